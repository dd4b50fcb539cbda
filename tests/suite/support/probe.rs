//! A test's window on the functions that its queue runs.

use std::{sync::Arc, time::Duration};

use afterward::{Builder, CancellationToken, Error, ErrorKind, Failure, JobContext, JobId, Queue};
use tokio::{sync::watch, time::timeout};

use super::AMPLE;
use crate::stores::Store;

/// Functions leave notes here, and wait here until the test lets them go.
#[derive(Clone, Default)]
pub struct Probe {
    seen: Arc<watch::Sender<Seen>>,
    released: CancellationToken,
}

#[derive(Debug, Default)]
struct Seen {
    notes: Vec<String>,
    failures: Vec<Heard>,
    drain: bool,
}

/// What the `on_failure` hook was told.
#[derive(Clone, Debug)]
pub struct Heard {
    pub id: JobId,
    pub attempt: u32,
    pub text: String,
    /// Set if the error is the library's own.
    pub kind: Option<ErrorKind>,
    pub retry_in: Option<Duration>,
}

impl Store {
    /// A new, empty queue with a probe as its state.
    pub async fn probed(&self, builder: Builder) -> (Queue, Probe) {
        let probe = Probe::default();
        let listener = probe.clone();
        let builder =
            builder.state(probe.clone()).on_failure(move |failure| listener.hear(failure));
        (self.queue(builder).await, probe)
    }
}

pub fn probe(ctx: &JobContext) -> &Probe {
    ctx.state().unwrap()
}

impl Probe {
    pub fn note(&self, note: impl Into<String>) {
        self.seen.send_modify(|seen| seen.notes.push(note.into()));
    }

    pub fn notes(&self) -> Vec<String> {
        self.seen.borrow().notes.clone()
    }

    pub fn failures(&self) -> Vec<Heard> {
        self.seen.borrow().failures.clone()
    }

    pub async fn until_note(&self, note: &str) {
        self.until(note, |seen| seen.notes.iter().any(|seen| seen == note)).await;
    }

    pub async fn until_notes(&self, count: usize) {
        self.until(&format!("{count} notes"), |seen| seen.notes.len() >= count).await;
    }

    pub async fn until_failures(&self, count: usize) -> Vec<Heard> {
        self.until(&format!("{count} failures"), |seen| seen.failures.len() >= count).await;
        self.failures()
    }

    /// Waits until a function in [`hold`](Self::hold) sees that a drain has begun.
    pub async fn until_draining(&self) {
        self.until("a drain", |seen| seen.drain).await;
    }

    /// Keeps a function running until [`release`](Self::release).
    pub async fn hold(&self, ctx: &JobContext) {
        if self.released.run_until_cancelled(ctx.draining()).await.is_some() {
            self.seen.send_modify(|seen| seen.drain = true);
            self.released.cancelled().await;
        }
    }

    /// Lets go of every function that is held, now or later.
    pub fn release(&self) {
        self.released.cancel();
    }

    fn hear(&self, failure: &Failure<'_>) {
        let heard = Heard {
            id: failure.ctx.id(),
            attempt: failure.ctx.attempt(),
            text: failure.error.to_string(),
            kind: failure.error.downcast_ref().map(Error::kind),
            retry_in: failure.retry_in,
        };
        self.seen.send_modify(|seen| seen.failures.push(heard));
    }

    async fn until(&self, what: &str, check: impl FnMut(&Seen) -> bool) {
        let came = timeout(AMPLE, self.seen.subscribe().wait_for(check)).await.is_ok();
        assert!(came, "waited in vain for {what}; saw {:?}", *self.seen.borrow());
    }
}
