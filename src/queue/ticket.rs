use std::{fmt, pin::pin};

use futures::future::{Either, select};

#[cfg(feature = "sql")]
use super::stored::Stored;
use crate::{
    context::{JobContext, gate::Gate},
    error::{Directive, Error, ErrorKind},
    job::JobId,
    registry::{Outcome, Output, Receipt},
    store::memory::{Accepted, Memory},
};

/// Gives the output of the function with this name its type back.
pub(crate) type Reader<T> = fn(&str, &Output) -> Result<T, Error>;

/// Proof that a call was accepted, and the way to its result. Dropping it changes nothing.
pub struct Ticket<T> {
    id: JobId,
    source: Source,
    read: Reader<T>,
}

#[derive(Clone)]
enum Source {
    Memory {
        receipt: Receipt,
        began_waiting: bool,
        has_joined: bool,
    },
    #[cfg(feature = "sql")]
    Database(std::sync::Arc<Stored>),
}

impl<T> Ticket<T> {
    #[inline]
    pub(super) fn new(id: JobId, receipt: Receipt, began_waiting: bool, read: Reader<T>) -> Self {
        Self { id, source: Source::Memory { receipt, began_waiting, has_joined: false }, read }
    }

    /// The store knows whether a call with keys is waiting.
    pub(super) fn keyed(Accepted { id, receipt, has_joined }: Accepted, read: Reader<T>) -> Self {
        Self { id, source: Source::Memory { receipt, began_waiting: false, has_joined }, read }
    }

    #[cfg(feature = "sql")]
    pub(super) fn stored(id: JobId, stored: Stored, read: Reader<T>) -> Self {
        Self { id, source: Source::Database(stored.into()), read }
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// Whether the call made no job of its own, but joined one with the same
    /// [`unique`](crate::Func::unique) or [`debounce`](crate::Func::debounce) key. The ticket is
    /// then for that job.
    pub fn joined(&self) -> bool {
        match &self.source {
            Source::Memory { has_joined, .. } => *has_joined,
            #[cfg(feature = "sql")]
            Source::Database(stored) => stored.has_joined,
        }
    }

    /// Waits for the function's value, through any retries and outages, and whichever process
    /// runs it. Cancel safe.
    ///
    /// A function that waits here gives up its concurrency slots meanwhile, so calls that await
    /// each other cannot fill the queue and deadlock. It must not hold a lock across the wait that
    /// another call needs, since that call could take its slot and never give it back.
    ///
    /// # Errors
    /// - `Failed`: the call ran out of retries. The text has its last error.
    /// - `Cancelled`: a drain cut it and handed it back, or it was aborted.
    /// - `Expired`: its expiry came first.
    /// - `Closed`: its queue ended first.
    /// - `NotFound`: the queue does not have it. It was deleted or pruned, or the transaction
    ///   that made it has not committed.
    /// - `Draining`, only inside a function: the current drain will not run the call. A function
    ///   that fails with this error is handed back by the drain, with no attempt spent.
    pub fn wait(&self) -> impl Future<Output = Result<T, Error>> + Send + use<T> {
        let ticket = self.clone();
        async move {
            let outcome = match JobContext::current() {
                Some(ctx) => ctx.signals().awaiting_ticket(ticket.outcome_inside(&ctx)).await?,
                None => ticket.outcome().await,
            };
            ticket.explain(outcome)
        }
    }

    async fn outcome(&self) -> &Outcome {
        match &self.source {
            Source::Memory { receipt, .. } => receipt.outcome().await,
            #[cfg(feature = "sql")]
            Source::Database(stored) => stored.outcome(self.id).await,
        }
    }

    async fn outcome_inside(&self, ctx: &JobContext) -> Result<&Outcome, Error> {
        let Some(memory) = ctx.host::<Memory>() else { return Ok(self.outcome().await) };
        match select(pin!(self.outcome()), pin!(self.passed_over_by_drain(memory))).await {
            Either::Left((outcome, _)) | Either::Right((Some(outcome), _)) => Ok(outcome),
            Either::Right((None, _)) => Err(self
                .error(ErrorKind::Draining, "will not run now")
                .directing(Directive::HandBack, "the queue is draining")),
        }
    }

    /// Resolves when the job is `memory`'s and a drain will not run it, with any outcome that it has.
    async fn passed_over_by_drain(&self, memory: &Memory) -> Option<&Outcome> {
        match &self.source {
            Source::Memory { receipt, began_waiting, .. } if memory.origin == self.id.origin => {
                let never_starts = memory.concurrency == 0 && !receipt.spec().is_one_off();
                let waits = held_by_drain(&memory.gate, receipt, *began_waiting, never_starts);
                select(pin!(waits), pin!(memory.stalled_in_drain(self.id.serial))).await;
                None
            }
            #[cfg(feature = "sql")]
            Source::Database(stored) => stored.passed_over_by_drain(memory, self.id).await,
            Source::Memory { .. } => std::future::pending().await,
        }
    }

    fn function(&self) -> &str {
        match &self.source {
            Source::Memory { receipt, .. } => receipt.spec().name,
            #[cfg(feature = "sql")]
            Source::Database(stored) => stored.function.as_str(),
        }
    }

    fn explain(&self, outcome: &Outcome) -> Result<T, Error> {
        Err(match outcome {
            Outcome::Finished(output) => return (self.read)(self.function(), output),
            Outcome::Buried(error) => self.error(ErrorKind::Failed, &format!("failed: {error}")),
            Outcome::Cut => self
                .error(ErrorKind::Cancelled, "was cancelled")
                .directing(Directive::HandBack, "a drain cut it and handed it back"),
            Outcome::Closed => {
                self.error(ErrorKind::Closed, "did not finish before its queue ended")
            }
            Outcome::Aborted => self.error(ErrorKind::Cancelled, "was aborted"),
            Outcome::Expired => self.error(ErrorKind::Expired, "expired"),
            Outcome::Gone => self.error(
                ErrorKind::NotFound,
                "is not in the queue: it was deleted or pruned, or its transaction has not \
                 committed",
            ),
        })
    }

    fn error(&self, kind: ErrorKind, what: &str) -> Error {
        Error::new(kind, format!("call {} of `{}` {what}", self.id, self.function()))
    }
}

async fn held_by_drain(gate: &Gate, receipt: &Receipt, began_waiting: bool, never_starts: bool) {
    while !(gate.is_shut() && (never_starts || receipt.is_waiting(began_waiting))) {
        gate.shut_since(gate.mark()).await;
        if !never_starts {
            receipt.waiting(began_waiting).await;
        }
    }
}

impl<T> Clone for Ticket<T> {
    fn clone(&self) -> Self {
        Self { source: self.source.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Ticket<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = self.function();
        f.debug_struct("Ticket").field("id", &self.id).field("function", &function).finish()
    }
}
