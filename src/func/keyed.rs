//! The options by which calls merge, take turns and share a limit.

use std::{sync::Arc, time::Duration};

use super::{Func, Signature};
use crate::job::{Keys, Quota};

/// A key is 1 to 500 bytes without control characters, and any other fails the call. On a database,
/// keys hold across processes.
impl<S: Signature> Func<S> {
    /// A call joins this function's unfinished job with the same key, if there is one. Its own
    /// arguments and options are then dropped, and its ticket is [for that job](crate::Ticket::joined).
    ///
    /// A running job is joined too, but never by its own function. Burial frees the key.
    pub fn unique(&self, key: impl Into<String>) -> Self {
        self.with_keys(|keys| keys.unique = Some(key.into()))
    }

    /// A call runs once `delay` has passed with no further call of this function with the same key.
    /// Such a call joins the job, and replaces its arguments.
    ///
    /// A call during a run makes one more job, which starts once the first has ended or is buried.
    pub fn debounce(&self, key: impl Into<String>, delay: Duration) -> Self {
        self.with_keys(|keys| keys.debounce = Some((key.into(), delay)))
    }

    /// A [debounced](Self::debounce) job is due no later than this long after its first call,
    /// however many follow.
    pub fn max_wait(&self, time: Duration) -> Self {
        self.with_keys(|keys| keys.max_wait = Some(time))
    }

    /// Calls with the same key, of any function, run one at a time and in the order in which they
    /// were made. A job that is delayed, waits to retry or is buried holds back those after it.
    ///
    /// So a function must not await the ticket of a later call with its own key.
    pub fn serial(&self, key: impl Into<String>) -> Self {
        self.with_keys(|keys| keys.serial = Some(key.into()))
    }

    /// Calls with the same key, of any function, share `quota`. One that is held back is `Waiting`,
    /// and spends no attempt.
    ///
    /// If calls disagree on a key's quota, each starts when its own allows. A call counts as
    /// running also while it awaits a ticket.
    pub fn limit(&self, key: impl Into<String>, quota: Quota) -> Self {
        self.with_keys(|keys| keys.limit = Some((key.into(), quota)))
    }

    fn with_keys(&self, change: impl FnOnce(&mut Keys)) -> Self {
        self.with(|request| {
            change(Arc::make_mut(request.options.change().keys.get_or_insert_default()));
        })
    }
}
