//! The measurements, which every contender's program includes.
//!
//! A program takes `<measurement> <url> [setting]`, expects an empty database, and prints one
//! figure: calls a second, or milliseconds for pick-up. `BYTES` sets the size of an argument, and
//! `DISTANCE` the milliseconds that are added to each round trip.

#[path = "../common/relay.rs"]
mod relay;

use std::{
    env,
    hash::{BuildHasher, RandomState},
    sync::{
        LazyLock, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};

const ENQUEUE_TIME: Duration = Duration::from_secs(2);
const PICK_UPS: u64 = 201;
/// Calls before the clock starts, which open connections and prepare statements.
const WARM_UPS: u64 = 20;
/// How long a measurement may take before its contender counts as stuck.
const PATIENCE: Duration = Duration::from_secs(300);

/// A queue whose only job calls [`started`].
pub trait Contender: Clone + Send + 'static {
    /// Creates the tables, and runs no worker.
    async fn open(url: &str, setting: Option<&str>) -> Result<Self>;

    /// Stores one job.
    fn call(&mut self, n: u64) -> impl Future<Output = Result<()>> + Send;

    /// Stores many jobs, in the fastest way. Not timed.
    async fn fill(&mut self, jobs: u64) -> Result<()>;

    /// Starts a worker that lasts as long as the process.
    async fn work(&mut self) -> Result<()>;

    /// Called once every job has started. Returns the time by which every outcome was stored.
    async fn settle(&mut self) -> Result<Instant>;
}

static FIRST_START: OnceLock<Instant> = OnceLock::new();
static STARTS: AtomicU64 = AtomicU64::new(0);
static AWAITED: AtomicU64 = AtomicU64::new(0);
/// When the awaited start happened, in nanoseconds after the first.
static REACHED_AT: AtomicU64 = AtomicU64::new(0);
static REACHED: Notify = Notify::const_new();

fn setting(name: &str, usual: u64) -> u64 {
    env::var(name).map_or(usual, |text| text.parse().expect("settings are whole numbers"))
}

/// The argument of a job: its number, or else random letters, which no database compresses.
pub fn argument(n: u64) -> String {
    static LETTERS: LazyLock<String> = LazyLock::new(|| {
        let letter = |n| char::from(b'a' + (RandomState::new().hash_one(n) % 26) as u8);
        (0..setting("BYTES", 0)).map(letter).collect()
    });
    format!("{n}{}", *LETTERS)
}

/// The whole body of a job.
pub fn started() {
    let first = FIRST_START.get_or_init(Instant::now);
    if STARTS.fetch_add(1, Relaxed) + 1 == AWAITED.load(Relaxed) {
        REACHED_AT.store(first.elapsed().as_nanos() as u64, Relaxed);
        REACHED.notify_one();
    }
}

/// When `busy` first said no. Timed from before the question, so that asking costs a peer nothing.
#[allow(dead_code, reason = "only for contenders that must be polled")]
pub async fn poll_while(mut busy: impl AsyncFnMut() -> Result<bool>) -> Result<Instant> {
    loop {
        let asked = Instant::now();
        if !busy().await? {
            return Ok(asked);
        }
        sleep(Duration::from_millis(1)).await;
    }
}

async fn enqueue(queue: impl Contender, tasks: usize) -> Result<f64> {
    call_for(ENQUEUE_TIME / 10, &queue, tasks).await?;
    call_for(ENQUEUE_TIME, &queue, tasks).await
}

async fn call_for(time: Duration, queue: &impl Contender, tasks: usize) -> Result<f64> {
    let start = Instant::now();
    let mut callers = JoinSet::new();
    for _ in 0..tasks {
        let mut queue = queue.clone();
        callers.spawn(async move {
            let mut calls = 0;
            while start.elapsed() < time {
                queue.call(calls).await?;
                calls += 1;
            }
            Ok(calls)
        });
    }
    let calls = callers.join_all().await.into_iter().sum::<Result<u64>>()?;
    Ok(calls as f64 / start.elapsed().as_secs_f64())
}

async fn work_off(mut queue: impl Contender) -> Result<f64> {
    let jobs = setting("JOBS", 100_000);
    queue.fill(jobs).await?;
    AWAITED.store(jobs, Relaxed);
    let launched = Instant::now();
    queue.work().await?;
    REACHED.notified().await;
    let end = queue.settle().await?;
    ensure!(STARTS.load(Relaxed) == jobs, "a job ran twice");
    // A peer reads thousands of jobs before it starts one, which is most of a backlog of large ones.
    let began = if setting("BYTES", 0) > 0 { launched } else { *FIRST_START.wait() };
    Ok(jobs as f64 / (end - began).as_secs_f64())
}

async fn pick_up(mut queue: impl Contender) -> Result<f64> {
    queue.work().await?;
    sleep(Duration::from_millis(500)).await;
    // In a task, as an application's calls are: the main thread is not one of the runtime's.
    let caller = tokio::spawn(async move {
        let mut times = Vec::new();
        for n in 1..=WARM_UPS + PICK_UPS {
            // Lets the worker go idle. It varies, so that calls do not fall in step with a poll.
            sleep(Duration::from_millis(10 + n * 7 % 11)).await;
            AWAITED.store(n, Relaxed);
            let called = Instant::now();
            queue.call(n).await?;
            REACHED.notified().await;
            let start = *FIRST_START.wait() + Duration::from_nanos(REACHED_AT.load(Relaxed));
            times.extend((n > WARM_UPS).then(|| start - called));
        }
        times.sort();
        Ok(times[times.len() / 2].as_secs_f64() * 1e3)
    });
    caller.await?
}

async fn measure<C: Contender>() -> Result<f64> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [measurement, url, setting @ ..] = &arguments[..] else {
        bail!("expected <measurement> <url> [setting]");
    };
    let url = match self::setting("DISTANCE", 0) {
        0 => url.clone(),
        distance => relay::at_a_distance(url, Duration::from_millis(distance))?,
    };
    let queue = C::open(&url, setting.first().map(String::as_str)).await?;
    match measurement.as_str() {
        "enqueue-1" => enqueue(queue, 1).await,
        "enqueue-64" => enqueue(queue, 64).await,
        "work-off" => work_off(queue).await,
        "pick-up" => pick_up(queue).await,
        _ => bail!("expected enqueue-1, enqueue-64, work-off or pick-up, not {measurement}"),
    }
}

pub fn main<C: Contender>() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let figure = runtime.block_on(async { timeout(PATIENCE, measure::<C>()).await })??;
    println!("{figure}");
    // The database is thrown away, so no worker needs a clean stop.
    std::process::exit(0)
}
