//! The two ways to run a function later, behind one interface.

use std::{
    hint::black_box,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use afterward::Queue;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Nothing,
    YieldOnce,
    Sleep,
    Count,
    Compute,
    Record,
}

#[afterward::func]
async fn nothing(number: u64) {
    black_box(number);
}

#[afterward::func]
async fn yield_once(number: u64) {
    tokio::task::yield_now().await;
    black_box(number);
}

#[afterward::func]
async fn sleep(number: u64) {
    tokio::time::sleep(Duration::from_millis(1)).await;
    black_box(number);
}

/// Tells a case with delays when its calls have run, since a drain would cut them.
pub static LEFT: AtomicU64 = AtomicU64::new(0);
pub static NONE_LEFT: Notify = Notify::const_new();

#[afterward::func]
async fn count(number: u64) {
    black_box(number);
    if LEFT.fetch_sub(1, Relaxed) == 1 {
        NONE_LEFT.notify_one();
    }
}

/// A fixed amount of work, so that threads which share a core take longer.
#[afterward::func]
async fn compute(steps: u64) {
    spin(steps);
}

pub fn spin(steps: u64) {
    (0..steps).fold(1_u64, |state, step| black_box(state.rotate_left(5) ^ step));
}

pub static EPOCH: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
pub static DELAYS: std::sync::Mutex<Vec<f64>> = std::sync::Mutex::new(Vec::new());

/// Records how many microseconds after `expected` it started.
#[afterward::func]
async fn record(expected: u64) {
    let late = EPOCH.elapsed().checked_sub(Duration::from_nanos(expected)).expect("not early");
    DELAYS.lock().unwrap().push(late.as_secs_f64() * 1e6);
}

pub trait Contender: Clone + Send + Sync + 'static {
    /// With room for `calls` pending ones.
    fn new(calls: u64) -> Self;

    fn call(
        &self,
        function: Function,
        argument: u64,
        delay: Duration,
    ) -> impl Future<Output = ()> + Send;

    /// Finishes what is due, and cancels the rest.
    fn drain(&self) -> impl Future<Output = ()> + Send;
}

#[derive(Clone, Debug)]
pub struct ByHand {
    tracker: TaskTracker,
    token: CancellationToken,
}

impl ByHand {
    fn spawn<F>(&self, delay: Duration, function: impl FnOnce() -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        if delay.is_zero() {
            self.tracker.spawn(function());
            return;
        }
        let token = self.token.clone();
        self.tracker.spawn(async move {
            tokio::select! {
                () = token.cancelled() => {}
                () = tokio::time::sleep(delay) => function().await,
            }
        });
    }
}

impl Contender for ByHand {
    fn new(_: u64) -> Self {
        Self { tracker: TaskTracker::new(), token: CancellationToken::new() }
    }

    async fn call(&self, function: Function, argument: u64, delay: Duration) {
        match function {
            Function::Nothing => self.spawn(delay, move || nothing(argument)),
            Function::YieldOnce => self.spawn(delay, move || yield_once(argument)),
            Function::Sleep => self.spawn(delay, move || sleep(argument)),
            Function::Count => self.spawn(delay, move || count(argument)),
            Function::Compute => self.spawn(delay, move || compute(argument)),
            Function::Record => self.spawn(delay, move || record(argument)),
        }
    }

    async fn drain(&self) {
        self.token.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

#[derive(Clone, Debug)]
pub struct Ours<const IS_INSTALLED: bool, const CONCURRENCY: usize = 1024>(Queue);

pub type Afterward = Ours<false>;
pub type Installed = Ours<true>;
/// Like the baseline, for calls that spend their time asleep.
pub type Unlimited = Ours<false, { usize::MAX }>;

impl<const IS_INSTALLED: bool, const CONCURRENCY: usize> Contender
    for Ours<IS_INSTALLED, CONCURRENCY>
{
    fn new(calls: u64) -> Self {
        // The default, unless `CALLS` asks for more than it allows.
        let capacity = calls.max(1_000_000) as usize;
        let queue = Queue::builder().capacity(capacity).concurrency(CONCURRENCY).build().unwrap();
        if IS_INSTALLED {
            queue.install().unwrap();
        }
        Self(queue)
    }

    async fn call(&self, function: Function, argument: u64, delay: Duration) {
        let function = match function {
            Function::Nothing => &NOTHING,
            Function::YieldOnce => &YIELD_ONCE,
            Function::Sleep => &SLEEP,
            Function::Count => &COUNT,
            Function::Compute => &COMPUTE,
            Function::Record => &RECORD,
        };
        let accepted = if IS_INSTALLED {
            function.after(delay).call(argument).await
        } else {
            function.on(&self.0).after(delay).call(argument).await
        };
        drop(accepted.unwrap());
    }

    async fn drain(&self) {
        drop(self.0.drain(Duration::from_secs(600)).await.unwrap());
    }
}
