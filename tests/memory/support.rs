//! Functions that tests steer and observe, and ways to wait for them.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use afterward::{Builder, Drained, Error, JobContext, Queue};
use tokio::{
    runtime::{self, Runtime},
    sync::{Semaphore, watch},
};

pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);

/// Turns a hang into a failure. No passing test waits this long in real time.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// One queue's state: what its functions have seen, and the gate that holds them.
#[derive(Clone)]
pub struct Probe {
    seen: watch::Sender<Vec<u32>>,
    gate: Arc<Semaphore>,
}

impl Probe {
    pub fn new() -> Self {
        Self { seen: watch::Sender::default(), gate: Arc::new(Semaphore::new(0)) }
    }

    pub fn of(ctx: &JobContext) -> &Self {
        ctx.state().unwrap()
    }

    pub fn builder(&self) -> Builder {
        Queue::builder().state(self.clone())
    }

    pub fn note(&self, number: u32) {
        self.seen.send_modify(|seen| seen.push(number));
    }

    pub fn seen(&self) -> Vec<u32> {
        self.seen.borrow().clone()
    }

    pub fn seen_sorted(&self) -> Vec<u32> {
        let mut seen = self.seen();
        seen.sort_unstable();
        seen
    }

    pub async fn until_seen(&self, count: usize) {
        soon(self.seen.subscribe().wait_for(|seen| seen.len() >= count)).await.unwrap();
    }

    /// Waits for a [`release`](Self::release).
    pub async fn pass(&self) {
        self.gate.acquire().await.unwrap().forget();
    }

    pub fn release(&self, calls: usize) {
        self.gate.add_permits(calls);
    }
}

#[afterward::func]
pub async fn note(ctx: JobContext, number: u32) {
    Probe::of(&ctx).note(number);
}

/// Notes its number, and runs until it is released.
#[afterward::func]
pub async fn hold(ctx: JobContext, number: u32) {
    Probe::of(&ctx).note(number);
    Probe::of(&ctx).pass().await;
}

#[afterward::func(retries = 0)]
pub async fn doomed() -> Result<(), String> {
    Err("out of luck".to_owned())
}

#[afterward::func(backoff = "1h")]
pub async fn fail_once(ctx: JobContext) -> Result<u32, String> {
    if ctx.attempt() == 1 { Err("not yet".to_owned()) } else { Ok(ctx.attempt()) }
}

/// A queue with a new probe, and with whatever `configure` adds.
pub fn probed(configure: impl FnOnce(Builder) -> Builder) -> (Queue, Probe) {
    let probe = Probe::new();
    (configure(probe.builder()).build().unwrap(), probe)
}

pub async fn soon<F: Future>(future: F) -> F::Output {
    tokio::time::timeout(PATIENCE, future).await.expect("it should have happened by now")
}

/// Polls once, and lets no other task run.
pub fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Runs a future with no tokio runtime around it.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let (mut future, waker) = (pin!(future), Arc::new(Unpark(thread::current())).into());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Under paused time, lets every other task run until it can go no further.
pub async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

/// The arguments of the cut calls, all of which must be calls of [`note`].
pub fn cut_notes(drained: &Drained) -> Vec<u32> {
    drained.cancelled.iter().map(|call| NOTE.arguments_of(call).unwrap()).collect()
}

#[track_caller]
pub fn assert_mentions(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "no {words:?} in: {error}");
}

pub fn one_thread() -> Runtime {
    runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn two_threads() -> Runtime {
    runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

/// Makes a test of each async function on both runtime flavours, and under paused time.
macro_rules! on_every_runtime {
    ($($test:ident),* $(,)?) => {
        mod current_thread {
            $(#[tokio::test] async fn $test() { super::$test().await })*
        }
        mod multi_thread {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() { super::$test().await })*
        }
        mod paused {
            $(#[tokio::test(start_paused = true)] async fn $test() { super::$test().await })*
        }
    };
}
pub(crate) use on_every_runtime;
