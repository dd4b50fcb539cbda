//! What the jobs do, and how a load calls them.

use std::{
    hint::black_box,
    io,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use afterward::{Builder, Queue};
use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use crate::loads::Twist;

pub const CALLERS: u64 = 64;
pub const BACKOFF: Duration = Duration::from_millis(1);

/// How many jobs have come to their end in this process.
pub static ENDED: AtomicU64 = AtomicU64::new(0);

fn note_end() {
    ENDED.fetch_add(1, Relaxed);
}

include!(concat!(env!("OUT_DIR"), "/many.rs"));

#[afterward::func]
pub async fn plain(n: u64) -> Result<u64> {
    note_end();
    Ok(n)
}

#[afterward::func]
pub async fn read(text: String) {
    black_box(text);
    note_end();
}

#[afterward::func]
pub async fn sleep(_n: u64) {
    tokio::time::sleep(Duration::from_millis(10)).await;
    note_end();
}

#[afterward::func]
pub async fn compute(_n: u64) {
    let began = Instant::now();
    while began.elapsed() < Duration::from_micros(100) {}
    note_end();
}

/// Each job fails once, so half of all attempts do.
pub fn fail_at_first(attempt: u32) -> io::Result<()> {
    if attempt == 1 {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    note_end();
    Ok(())
}

#[afterward::func(backoff = "1ms")]
async fn fail(ctx: afterward::JobContext, _n: u64) -> io::Result<()> {
    fail_at_first(ctx.attempt())
}

/// Random letters and digits, so that no database gains by compressing them.
pub fn text(bytes: usize) -> String {
    static TEXT: LazyLock<String> = LazyLock::new(|| {
        let mut random = fastrand::Rng::with_seed(1);
        (0..200_000).map(|_| random.alphanumeric()).collect()
    });
    TEXT[fastrand::usize(..TEXT.len() - bytes)..][..bytes].to_owned()
}

pub fn builder(twist: Twist) -> Builder {
    if twist != Twist::Hooks {
        return Queue::builder();
    }
    Queue::builder()
        .on_call(|metadata| metadata.insert("request", "5f0c9a1e-77b2-4d0e-9c55-0a6d3b8e41f7"))
        .on_failure(|failure| _ = black_box(failure))
        .wrap(|ctx, run| async move {
            black_box(ctx.metadata().get("request"));
            run.await
        })
}

pub async fn call(queue: &Queue, twist: Twist, n: u64) -> Result<()> {
    let tube = |tubes| format!("tube-{}", fastrand::u64(..tubes));
    match twist {
        Twist::Bytes(bytes) => drop(READ.on(queue).call(text(bytes)).await?),
        Twist::Functions => drop(MANY[fastrand::usize(..MANY.len())].on(queue).call(n).await?),
        Twist::Tubes(tubes) => drop(PLAIN.on(queue).tube(tube(tubes)).call(n).await?),
        Twist::Priorities(most) => {
            drop(PLAIN.on(queue).priority(fastrand::u32(..most)).call(n).await?);
        }
        Twist::TubesAndPriorities(tubes, most) => {
            let function = PLAIN.on(queue).tube(tube(tubes));
            drop(function.priority(fastrand::u32(..most)).call(n).await?);
        }
        Twist::Sleeps => drop(SLEEP.on(queue).call(n).await?),
        Twist::Computes => drop(COMPUTE.on(queue).call(n).await?),
        Twist::FailsHalf => drop(FAIL.on(queue).call(n).await?),
        Twist::Hooks => drop(PLAIN.on(queue).metadata("tenant", "acme").call(n).await?),
        Twist::Awaited => ensure!(PLAIN.on(queue).call(n).await?.wait().await? == n),
        _ => drop(PLAIN.on(queue).call(n).await?),
    }
    Ok(())
}

/// Has tasks each await one call at a time, until they have made `calls` or `time` is up. Gives how
/// many they made.
pub async fn make_calls<F: Future<Output = Result<()>> + Send>(
    tasks: u64,
    (calls, time): (u64, Duration),
    call: impl Fn(u64) -> F + Clone + Send + 'static,
) -> Result<u64> {
    let (began, mut callers) = (Instant::now(), JoinSet::new());
    for first in 0..tasks {
        let call = call.clone();
        callers.spawn(async move {
            let mut made = 0;
            for n in (first..calls).step_by(tasks as usize) {
                call(n).await?;
                made += 1;
                if made % 16 == 0 {
                    if began.elapsed() > time {
                        break;
                    }
                    tokio::task::yield_now().await;
                }
            }
            Ok(made)
        });
    }
    callers.join_all().await.into_iter().sum()
}

pub async fn until_ended(jobs: u64) {
    while ENDED.load(Relaxed) < jobs {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
