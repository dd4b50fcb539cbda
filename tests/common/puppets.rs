//! Lets a function hand its attempts to the test, which acts in its place.

#![allow(dead_code, reason = "each test program uses a part")]

use std::{sync::Arc, time::Duration};

use afterward::{CancelCause, Error, JobContext};
use tokio::{
    sync::{Mutex, mpsc, oneshot},
    time::{sleep, timeout},
};

use crate::support::{AMPLE, HOUR, linger};

/// The body of a puppet. It runs until the test ends its [`Attempt`].
pub async fn perform(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    let (exit, told) = oneshot::channel();
    ctx.state::<Puppets>()?.begun.send(Attempt { n, ctx: ctx.clone(), exit })?;
    // A test that drops an attempt leaves it running.
    let Ok(exit) = told.await else { return std::future::pending().await };
    match exit {
        Exit::Succeed => Ok(n),
        Exit::Return(value) => Ok(value),
        Exit::Fail => anyhow::bail!("told to fail"),
        Exit::Panic => std::panic::resume_unwind(Box::new("told to panic")),
        Exit::GiveUp => Err(Error::permanent("told to give up").into()),
        Exit::RetryNow => Err(Error::retry_after(Duration::ZERO).into()),
        Exit::RetryLater => Err(Error::retry_after(HOUR).into()),
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    /// With the attempt's `n`.
    Succeed,
    Return(u64),
    Fail,
    Panic,
    GiveUp,
    RetryNow,
    RetryLater,
}

#[derive(Debug)]
pub struct Attempt {
    pub n: u64,
    pub ctx: JobContext,
    exit: oneshot::Sender<Exit>,
}

impl Attempt {
    pub async fn cancelled(&self) -> CancelCause {
        soon("the function to be asked to cancel", self.ctx.cancelled()).await
    }

    pub fn exit(self, exit: Exit) {
        self.exit.send(exit).expect("the function was stopped");
    }

    pub fn succeed(self) {
        self.exit(Exit::Succeed);
    }
}

/// The state that a queue needs to run puppets.
#[derive(Clone)]
pub struct Puppets {
    begun: mpsc::UnboundedSender<Attempt>,
    attempts: Arc<Mutex<mpsc::UnboundedReceiver<Attempt>>>,
}

impl Puppets {
    pub fn new() -> Self {
        let (begun, attempts) = mpsc::unbounded_channel();
        Self { begun, attempts: Arc::new(Mutex::new(attempts)) }
    }

    pub async fn next(&self) -> Attempt {
        soon("an attempt", self.attempts.lock().await.recv()).await.unwrap()
    }

    /// The next attempt, which must be for `n`.
    pub async fn start_of(&self, n: u64) -> Attempt {
        let attempt = self.next().await;
        assert_eq!(attempt.n, n, "another call started");
        attempt
    }

    /// Lets these calls succeed, and checks that they start in this order.
    pub async fn run(&self, order: impl IntoIterator<Item = u64>) {
        for n in order {
            self.start_of(n).await.succeed();
        }
    }

    pub async fn assert_none_starts(&self) {
        linger().await;
        self.assert_no_more().await;
    }

    pub async fn assert_no_more(&self) {
        let attempt = self.attempts.lock().await.try_recv().map(|attempt| attempt.n);
        assert!(attempt.is_err(), "a call started: {attempt:?}");
    }
}

pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(AMPLE, future).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// For a change that nothing tells of.
pub async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let asking = async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    soon(what, asking).await;
}
