use std::{fmt, pin::pin};

use futures::future::{Either, select};

use crate::{
    context::{JobContext, gate::Gate},
    error::{Directive, Error, ErrorKind},
    job::JobId,
    registry::{Outcome, Output, Receipt, Spec},
    store::memory::Memory,
};

/// Gives a function's output its type back.
pub(crate) type Reader<T> = fn(&'static Spec, &Output) -> Result<T, Error>;

/// Proof that a call was accepted, and the way to its result. Dropping it changes nothing.
pub struct Ticket<T> {
    id: JobId,
    receipt: Receipt,
    began_waiting: bool,
    read: Reader<T>,
}

impl<T> Ticket<T> {
    #[inline]
    pub(super) fn new(id: JobId, receipt: Receipt, began_waiting: bool, read: Reader<T>) -> Self {
        Self { id, receipt, began_waiting, read }
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// Waits for the function's value, through any retries. Cancel safe.
    ///
    /// A function that waits here gives up its concurrency slots meanwhile, so calls that await
    /// each other cannot fill the queue and deadlock.
    ///
    /// # Errors
    /// - `Failed`: the call ran out of retries. The text has its last error.
    /// - `Cancelled`: a drain cut it and handed it back.
    /// - `Closed`: its queue ended first.
    /// - `Draining`, only inside a function: the current drain will not run the call. A function
    ///   that fails with this error is handed back by the drain, with no attempt spent.
    pub fn wait(&self) -> impl Future<Output = Result<T, Error>> + Send + use<T> {
        let ticket = self.clone();
        async move {
            let outcome = match JobContext::current() {
                Some(ctx) => ctx.signals().awaiting_ticket(ticket.outcome_inside(&ctx)).await?,
                None => ticket.receipt.outcome().await,
            };
            ticket.explain(outcome)
        }
    }

    async fn outcome_inside(&self, ctx: &JobContext) -> Result<&Outcome, Error> {
        let own_queue = ctx.host::<Memory>().filter(|memory| memory.origin == self.id.origin);
        let Some(memory) = own_queue else { return Ok(self.receipt.outcome().await) };
        let never_starts = memory.concurrency == 0 && !self.receipt.spec().is_one_off();
        let held = self.held_by_drain(&memory.gate, never_starts);
        match select(pin!(self.receipt.outcome()), pin!(held)).await {
            Either::Left((outcome, _)) => Ok(outcome),
            Either::Right(((), _)) => Err(self
                .error(ErrorKind::Draining, "will not run now")
                .directing(Directive::HandBack, "the queue is draining")),
        }
    }

    async fn held_by_drain(&self, gate: &Gate, never_starts: bool) {
        let is_held =
            || gate.is_shut() && (never_starts || self.receipt.is_waiting(self.began_waiting));
        while !is_held() {
            gate.shut_since(gate.mark()).await;
            if !never_starts {
                self.receipt.waiting(self.began_waiting).await;
            }
        }
    }

    fn explain(&self, outcome: &Outcome) -> Result<T, Error> {
        Err(match outcome {
            Outcome::Finished(output) => return (self.read)(self.receipt.spec(), output),
            Outcome::Buried(error) => self.error(ErrorKind::Failed, &format!("failed: {error}")),
            Outcome::Cut => self
                .error(ErrorKind::Cancelled, "was cancelled")
                .directing(Directive::HandBack, "a drain cut it and handed it back"),
            Outcome::Closed => {
                self.error(ErrorKind::Closed, "did not finish before its queue ended")
            }
        })
    }

    fn error(&self, kind: ErrorKind, what: &str) -> Error {
        Error::new(kind, format!("call {} of `{}` {what}", self.id, self.receipt.spec().name))
    }
}

impl<T> Clone for Ticket<T> {
    fn clone(&self) -> Self {
        Self { receipt: self.receipt.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Ticket<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = self.receipt.spec().name;
        f.debug_struct("Ticket").field("id", &self.id).field("function", &function).finish()
    }
}
