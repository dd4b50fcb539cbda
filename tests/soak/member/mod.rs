//! A process that makes jobs and works them, and follows the conductor's orders.

mod drains;
mod functions;
mod gauges;
mod hands;
mod janitor;
mod producer;
mod scenarios;

use std::{
    io, panic, process,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use afterward::{ErrorKind, Queue, Schedule};
use fastrand::Rng;
use tokio::{runtime, sync::mpsc, time::sleep};
use tokio_util::sync::CancellationToken;

pub use self::functions::WORK;
use crate::{
    ledger::{Event, Writer},
    pool::Pool,
    settings::{ELDER, LEASE, Order, RETENTION, Setup, TICK},
};

/// Short, so that a pool is back soon after its database.
const POOL_PATIENCE: Duration = Duration::from_secs(2);

static MEMBER: OnceLock<Member> = OnceLock::new();

struct Member {
    setup: Setup,
    ledger: Writer,
    pool: Option<Pool>,
    queue: Mutex<Option<Queue>>,
    numbers: AtomicU64,
    /// Lets a drain come to its end.
    is_hushed: AtomicBool,
    /// Keeps a slow machine from piling up a backlog.
    is_crowded: AtomicBool,
}

/// In each queue's state: `Start::queue`.
struct QueueNumber(u64);

fn member() -> &'static Member {
    MEMBER.get().unwrap()
}

fn tell(event: Event) {
    member().ledger.write(event);
}

fn queue() -> Queue {
    member().queue.lock().unwrap().clone().unwrap()
}

/// No other process has it.
fn fresh_number() -> u64 {
    member().numbers.fetch_add(1, Relaxed)
}

fn is_in_memory() -> bool {
    member().pool.is_none()
}

fn is_elder() -> bool {
    member().setup.process == ELDER
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Any error but one that a fault explains, or one of `expected`, is a broken promise.
fn tolerate<T>(
    what: &str,
    expected: &[ErrorKind],
    result: Result<T, afterward::Error>,
) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    let is_explained = match error.kind() {
        ErrorKind::Unavailable | ErrorKind::Conflict => !is_in_memory(),
        ErrorKind::Closed => !is_elder(),
        kind => expected.contains(&kind),
    };
    if !is_explained {
        tell(Event::Wrong(format!("{what} failed with {:?}: {error}", error.kind())));
    }
    None
}

pub fn main(setup: Setup) -> ! {
    let runtime = runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.unwrap().block_on(serve(setup));
    process::exit(0)
}

async fn serve(setup: Setup) {
    let mut rng = Rng::with_seed(setup.seed);
    MEMBER.get_or_init(|| Member {
        ledger: Writer::new(&setup.ledger, setup.process),
        pool: setup.url.as_ref().map(|url| Pool::with_patience(url, 2, POOL_PATIENCE)),
        queue: Mutex::new(None),
        numbers: AtomicU64::new((u64::from(setup.process) + 1) * 1_000_000_000),
        is_hushed: AtomicBool::new(false),
        is_crowded: AtomicBool::new(false),
        setup,
    });
    // Planned panics pass the hook by, so this is one that the queue might otherwise hide.
    panic::set_hook(Box::new(|panic| tell(Event::Wrong(panic.to_string()))));
    tracing_subscriber::fmt().with_ansi(false).with_writer(io::stderr).init();
    let mut orders = listen();

    let sockets_at_start = gauges::count_connections();
    gauges::start_pulse();
    open_queue().await;

    let rest = CancellationToken::new();
    tokio::spawn(producer::run(rng.fork(), rest.clone()));
    tokio::spawn(janitor::run());
    if hands::are_here() {
        tokio::spawn(hands::run(rng.fork()));
        tokio::spawn(hands::run(rng.fork()));
    }
    if is_elder() {
        tokio::spawn(gauges::sample(sockets_at_start));
    }
    while let Some(order) = orders.recv().await {
        match order {
            Order::Drain => drains::overlap(&mut rng).await,
            Order::Shutdown => drains::shut_down(&mut rng).await,
            Order::Rest => rest.cancel(),
        }
    }
}

fn listen() -> mpsc::UnboundedReceiver<Order> {
    let (sender, orders) = mpsc::unbounded_channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            sender.send(serde_json::from_str(&line).unwrap()).unwrap();
        }
        // Even a conductor that was killed leaves no process behind.
        process::exit(0);
    });
    orders
}

async fn open_queue() {
    let builder = |number| {
        // With overlaps, no unique key hides a second job for one tick.
        let schedule = Schedule::every(TICK).overlap(true);
        let builder = Queue::builder().state(QueueNumber(number)).concurrency(64);
        builder.retention(RETENTION).schedule(schedule, &functions::TICK, ())
    };
    let queue = match &member().setup.url {
        None => builder(fresh_number()).build().unwrap(),
        Some(url) => loop {
            match tolerate("connecting", &[], builder(0).lease(LEASE).connect(url).await) {
                Some(queue) => break queue,
                None => sleep(millis(200)).await,
            }
        },
    };
    *member().queue.lock().unwrap() = Some(queue);
}
