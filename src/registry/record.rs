//! One job in memory: a single allocation that its owner and its tickets share.
//!
//! 1. A record has one [`Job`], its owner, and any number of [`Receipt`]s.
//! 2. A receipt always gets an outcome: a `Job` that is dropped without one gives `Closed`.
//! 3. A call whose ticket was dropped, and that does not fail, never allocates its [`Extra`]. That
//!    is what keeps it small and quick.
//! 4. Dropping a `Job` runs users' code, so it is never done under a queue's lock.

use std::{
    any::Any,
    fmt,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use once_cell::race::OnceBox;
use tokio::sync::Notify;
use tracing::{Id, Span};

use super::{
    Outcome, Output, Spec,
    definition::{Definition, Work},
    payload::{Finished, Held, OneOff, Payload},
};
#[cfg(feature = "sql")]
use crate::job::Lease;
use crate::{
    contain::{self, lock},
    context::{JobContext, wait_for},
    error::Error,
    job::{Options, life::History},
    json::Part,
};

struct Record<P: ?Sized = dyn Payload> {
    extra: OnceBox<Extra>,
    options: Options,
    payload: P,
}

#[derive(Default)]
struct Extra {
    progress: Mutex<Progress>,
    outcome: OnceLock<Outcome>,
    changed: Notify,
    /// A ticket has been awaited, and not just held.
    is_awaited: AtomicBool,
    #[cfg(feature = "sql")]
    lease: OnceLock<Lease>,
}

#[derive(Default)]
struct Progress {
    history: History,
    /// `None` until that has changed since the call.
    is_waiting: Option<bool>,
    /// By the queue's clock, if it has waited. Only a meter needs it.
    due_at: Option<u64>,
    /// For how long it had been due when it came from a database.
    waited_before: u64,
    caller: Option<Id>,
    first_span: Option<Span>,
}

impl Extra {
    /// Gives whether that may have woken a task.
    fn announce(&self) -> bool {
        self.changed.notify_waiters();
        self.is_awaited.load(SeqCst)
    }
}

impl Drop for Extra {
    fn drop(&mut self) {
        let outcome = self.outcome.take();
        contain::swallow("the `Drop` of a call's result", || drop(outcome));
    }
}

impl Record {
    #[inline]
    fn new(options: Options, payload: impl Payload) -> Arc<Self> {
        Arc::new(Record { extra: OnceBox::new(), options, payload })
    }

    fn extra(&self) -> &Extra {
        self.extra.get_or_init(Box::default)
    }

    fn history(&self) -> History {
        self.extra.get().map_or_default(|extra| lock(&extra.progress).history.clone())
    }

    fn resolve(&self, outcome: Outcome) -> bool {
        let extra = self.extra();
        let Err(late) = extra.outcome.set(outcome) else { return extra.announce() };
        contain::swallow("the `Drop` of a call's result", || drop(late));
        false
    }
}

/// The owner of one job's record.
pub struct Job(Arc<Record>);

impl Job {
    #[inline]
    pub(super) fn new<D: Definition>(arguments: D) -> Self {
        Self(Record::new(Options::NONE, Held::new(arguments)))
    }

    pub(crate) fn one_off(work: Work) -> Self {
        Self(Record::new(Options::NONE, OneOff(Held::new(work))))
    }

    #[inline]
    pub(crate) fn spec(&self) -> &'static Spec {
        self.0.payload.spec()
    }

    #[inline]
    pub(crate) fn options(&self) -> &Options {
        &self.0.options
    }

    /// Only for a new job, of which there is no receipt.
    #[inline]
    pub(crate) fn with_options(mut self, options: Options) -> Self {
        if !options.is_none() {
            Arc::get_mut(&mut self.0).expect("a new job is not shared").options = options;
        }
        self
    }

    pub(crate) fn tube(&self) -> &str {
        self.spec().tube_with(self.options())
    }

    #[inline]
    pub(crate) fn priority(&self) -> u32 {
        self.options().priority.unwrap_or(self.spec().priority)
    }

    /// Attempts spent.
    #[inline]
    pub(crate) fn attempts(&self) -> u32 {
        self.0.extra.get().map_or(0, |extra| lock(&extra.progress).history.attempts)
    }

    pub(crate) fn history(&self) -> History {
        self.0.history()
    }

    pub(crate) fn change_history(&self, change: impl FnOnce(&mut History)) {
        change(&mut lock(&self.0.extra().progress).history);
    }

    pub(crate) fn with_history(self, history: History) -> Self {
        if history.attempts > 0 || !history.errors.is_empty() {
            self.change_history(|own| *own = history);
        }
        self
    }

    pub(crate) fn set_due_at(&self, time: u64) {
        lock(&self.0.extra().progress).due_at = Some(time);
    }

    /// `None` if it has been due since it was made.
    pub(crate) fn waited(&self, now: u64) -> Option<u64> {
        let progress = lock(&self.0.extra.get()?.progress);
        Some(now.saturating_sub(progress.due_at?).saturating_add(progress.waited_before))
    }

    pub(crate) fn set_link(&self, caller: Id, first_span: Option<Span>) {
        let mut progress = lock(&self.0.extra().progress);
        (progress.caller, progress.first_span) = (Some(caller), first_span);
    }

    /// The caller's span, and the first run's if that was opened with the call.
    #[inline]
    pub(crate) fn take_link(&self) -> (Option<Id>, Option<Span>) {
        let Some(extra) = self.0.extra.get() else { return (None, None) };
        let mut progress = lock(&extra.progress);
        (progress.caller.clone(), progress.first_span.take())
    }

    #[inline]
    pub(crate) fn start(&self, ctx: &JobContext) -> Option<Work> {
        self.0.payload.start(ctx)
    }

    /// The arguments as JSON, within their size limit.
    pub(crate) fn encode(&self) -> Result<String, Error> {
        self.0.payload.encode(Part::Arguments.max_bytes())
    }

    /// For saving a call that was accepted without a limit, and must not be lost to one now.
    pub(crate) fn encode_whole(&self) -> Result<String, Error> {
        self.receipt().encode()
    }

    pub(crate) fn arguments<A: Any>(&self) -> Option<A> {
        self.receipt().arguments()
    }

    /// Moves the call to a record that no old ticket sees.
    pub(crate) fn renew(self) -> Self {
        match self.0.payload.detach() {
            Some(job) => job.with_options(self.options().clone()).with_history(self.history()),
            None => self,
        }
    }

    #[inline]
    pub(crate) fn receipt(&self) -> Receipt {
        Receipt(self.0.clone())
    }

    #[inline]
    pub(crate) fn glimpse(&self) -> Glimpse {
        Glimpse(Arc::downgrade(&self.0))
    }

    /// Once false it stays so for tickets, since only the owner or a receipt can make one.
    #[inline]
    pub(crate) fn is_followed(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The first outcome stands. Gives whether a task may have been woken.
    #[inline]
    pub(crate) fn resolve(&self, outcome: Outcome) -> bool {
        if self.is_followed() {
            return self.0.resolve(outcome);
        }
        contain::swallow("the `Drop` of a call's result", || drop(outcome));
        false
    }

    /// Drops the arguments. If no ticket follows the job, what is left holds nothing of the user's.
    #[inline]
    pub(crate) fn discard(&self) {
        self.0.payload.discard();
    }

    /// Whether it has had no failures and no ticket that waited, and has no ticket now.
    #[inline]
    pub(crate) fn is_uneventful(&self) -> bool {
        !self.is_followed() && self.0.extra.get().is_none()
    }

    /// All there is to keep of an [uneventful](Self::is_uneventful) job that has finished.
    pub(crate) fn summary(&self, output: Output) -> Receipt {
        Receipt(Record::new(self.options().clone(), Finished::new(self.spec(), output)))
    }

    #[inline]
    pub(crate) fn is_small(&self) -> bool {
        size_of_val(&*self.0) <= 128 && self.options().is_small()
    }

    /// Reads the records in one go, so that their cache misses overlap.
    #[inline]
    pub(crate) fn prefetch<'a>(jobs: impl Iterator<Item = &'a Self>) {
        let read =
            |job: &Self| Arc::strong_count(&job.0) + usize::from(job.0.extra.get().is_some());
        std::hint::black_box(jobs.map(read).sum::<usize>());
    }

    /// Gives whether a task may have been woken.
    pub(crate) fn set_waiting(&self) -> bool {
        self.is_followed() && self.receipt().set_waiting()
    }

    /// Wakes nobody, so it may be called under a lock.
    #[inline]
    pub(crate) fn set_ready(&self) {
        if self.is_followed() {
            lock(&self.0.extra().progress).is_waiting = Some(false);
        }
    }
}

#[cfg(feature = "sql")]
impl Job {
    /// It has been due for this many nanoseconds.
    pub(crate) fn with_lease(self, lease: Lease, waited: u64, now: u64) -> Self {
        let mut progress = lock(&self.0.extra().progress);
        (progress.due_at, progress.waited_before) = (Some(now), waited);
        drop(progress);
        self.0.extra().lease.get_or_init(|| lease);
        self
    }

    /// Set if a database keeps the job.
    #[inline]
    pub(crate) fn lease(&self) -> Option<Lease> {
        self.0.extra.get()?.lease.get().copied()
    }
}

impl Drop for Job {
    #[inline]
    fn drop(&mut self) {
        if self.is_followed() {
            self.0.payload.discard();
            self.0.resolve(Outcome::Closed);
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.spec().name).finish()
    }
}

/// A way to a running job's arguments that does not count as following it.
#[derive(Debug)]
pub(crate) struct Glimpse(Weak<Record>);

impl Glimpse {
    pub fn upgrade(&self) -> Option<Receipt> {
        self.0.upgrade().map(Receipt)
    }
}

/// A view of a job that somebody else owns.
#[derive(Clone)]
pub(crate) struct Receipt(Arc<Record>);

impl Receipt {
    pub fn spec(&self) -> &'static Spec {
        self.0.payload.spec()
    }

    pub fn arguments<A: Any>(&self) -> Option<A> {
        self.0.payload.arguments()?.downcast().ok().map(|arguments| *arguments)
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    pub fn history(&self) -> History {
        self.0.history()
    }

    /// The arguments as JSON, of any size.
    pub fn encode(&self) -> Result<String, Error> {
        self.0.payload.encode(usize::MAX)
    }

    /// `new` gets the old ones, to drop them.
    pub fn swap_arguments(&self, new: &Job) {
        self.0.payload.swap(&new.0.payload);
    }

    pub fn set_waiting(&self) -> bool {
        lock(&self.0.extra().progress).is_waiting = Some(true);
        self.0.extra().announce()
    }

    /// As [`Job::resolve`].
    pub fn resolve(&self, outcome: Outcome) -> bool {
        self.0.resolve(outcome)
    }

    pub async fn outcome(&self) -> &Outcome {
        if let Some(outcome) = self.0.payload.outcome() {
            return outcome;
        }
        let extra = self.0.extra();
        extra.is_awaited.store(true, SeqCst);
        wait_for(&extra.changed, || extra.outcome.get()).await
    }

    /// `began_waiting` is whether the call was made with a delay.
    pub fn is_waiting(&self, began_waiting: bool) -> bool {
        lock(&self.0.extra().progress).is_waiting.unwrap_or(began_waiting)
    }

    pub async fn waiting(&self, began_waiting: bool) {
        wait_for(&self.0.extra().changed, || self.is_waiting(began_waiting).then_some(())).await;
    }
}
