//! Functions that hand their attempts to the test, which acts in their place.

use std::{sync::Arc, time::Duration};

use afterward::{CancelCause, Error, JobContext};
use tokio::{
    runtime::Handle,
    sync::{Mutex, mpsc, oneshot},
};

use crate::{site::soon, support::HOUR};

/// A retry comes at once, so one that must not happen would show.
#[afterward::func(retries = 3, backoff = "1ms")]
pub async fn puppet(ctx: JobContext) -> anyhow::Result<u64> {
    let (exit, told) = oneshot::channel();
    ctx.state::<Puppets>()?.begun.send(Attempt { ctx: ctx.clone(), exit })?;
    // A test that drops an attempt leaves it running.
    let Ok(exit) = told.await else { return std::future::pending().await };
    match exit {
        Exit::Succeed(value) => Ok(value),
        Exit::Fail => anyhow::bail!("told to fail"),
        Exit::Panic => std::panic::resume_unwind(Box::new("told to panic")),
        Exit::GiveUp => Err(Error::permanent("told to give up").into()),
        Exit::RetryNow => Err(Error::retry_after(Duration::ZERO).into()),
        Exit::RetryLater => Err(Error::retry_after(HOUR).into()),
    }
}

#[afterward::func(retries = 3, backoff = "1ms")]
pub fn plain_puppet(ctx: JobContext) -> anyhow::Result<u64> {
    Handle::current().block_on(puppet(ctx))
}

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Succeed(u64),
    Fail,
    Panic,
    GiveUp,
    RetryNow,
    RetryLater,
}

#[derive(Debug)]
pub struct Attempt {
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

    pub async fn assert_no_more(&self) {
        let attempt = self.attempts.lock().await.try_recv();
        assert!(attempt.is_err(), "another attempt began: {attempt:?}");
    }
}
