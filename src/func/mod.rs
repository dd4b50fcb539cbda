//! The ways to hand work over: typed calls, calls by name, calls on a schedule, and one-off futures.

mod keyed;
mod named;
mod scheduled;
mod spawn;
mod typed;

use std::{
    fmt,
    time::{Duration, SystemTime},
};

pub(crate) use self::typed::Linked;
pub use self::{named::ByName, typed::Signature};
use crate::{
    job::{Expiry, Owner, metadata},
    queue::{Queue, Request, When},
};

/// A function that can be called later, with the options for its calls.
///
/// [`#[afterward::func]`](macro@crate::func) makes one in a static. `S` is the function's shape,
/// such as `fn(u64, String) -> bool`; `call` takes those parameters. Each option returns a copy,
/// so they chain in any order, and a copy can be kept and called many times.
#[must_use = "nothing is called until `call` is awaited"]
pub struct Func<S: Signature> {
    target: S::Target,
    request: Request,
}

impl<S: Signature> Func<S> {
    /// Calls go to `queue`, not to the [current](Queue::current) one.
    #[inline]
    pub fn on(&self, queue: &Queue) -> Self {
        let (when, options) = (self.request.when, self.request.options.clone());
        let request = Request { queue: Some(queue.lane().clone()), when, options };
        Self { target: self.target.clone(), request }
    }

    /// Calls wait this long before they run. Zero is an ordinary call.
    #[inline]
    pub fn after(&self, delay: Duration) -> Self {
        self.with(|request| request.when = When::after(delay))
    }

    /// Calls wait until `time`. A past time is an ordinary call. The date types of chrono and time
    /// convert by themselves, and those of jiff with `SystemTime::try_from`.
    pub fn at(&self, time: impl Into<SystemTime>) -> Self {
        self.with(|request| request.when = When::At(time.into()))
    }

    /// Calls go in this tube, not in the function's. A bad name fails the call.
    pub fn tube(&self, name: impl AsRef<str>) -> Self {
        self.with(|request| request.options.change().tube = Some(name.as_ref().into()))
    }

    /// Calls have this priority, not the function's. Lower runs first.
    pub fn priority(&self, priority: u32) -> Self {
        self.with(|request| request.options.change().priority = Some(priority))
    }

    /// Calls carry this entry in their [`Metadata`](crate::Metadata).
    pub fn metadata(&self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|request| request.options.change().metadata.insert(key, value))
    }

    /// Calls belong to `owner`, a secret such as an API key, by which they can be
    /// [listed](crate::Jobs::owner) and [looked up](crate::JobHandle::owned_by). Only a digest of
    /// it is kept. An empty one fails the call.
    pub fn owner(&self, owner: impl AsRef<str>) -> Self {
        self.with(|request| request.options.change().owner = Some(Owner::of(owner.as_ref())))
    }

    /// A call that has not ended by `time` is `Expired`. It does not start after that, and if it is
    /// running, it is asked to cancel.
    pub fn expires_at(&self, time: impl Into<SystemTime>) -> Self {
        self.with(|request| request.options.change().expiry = Some(Expiry::At(time.into())))
    }

    /// [`expires_at`](Self::expires_at) this long after each call is made.
    pub fn expires_after(&self, time: Duration) -> Self {
        self.with(|request| request.options.change().expiry = Some(Expiry::After(time)))
    }

    /// Calls have one attempt, for a caller who does the retrying. If that fails, is stopped or loses
    /// its lease, the job is aborted. Only [`Error::permanent`](crate::Error::permanent) buries it,
    /// and once kicked it has the usual retries.
    pub fn once(&self) -> Self {
        self.metadata(metadata::ONCE, "true")
    }

    #[inline]
    fn with(&self, change: impl FnOnce(&mut Request)) -> Self {
        let mut copy = self.clone();
        change(&mut copy.request);
        copy
    }
}

impl<S: Signature> Clone for Func<S> {
    #[inline]
    fn clone(&self) -> Self {
        Self { target: self.target.clone(), request: self.request.clone() }
    }
}

impl<S: Signature> fmt::Debug for Func<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Request { when, options, .. } = &self.request;
        f.debug_struct("Func").field("when", when).field("options", options).finish_non_exhaustive()
    }
}
