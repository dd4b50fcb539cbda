//! What a queue has, and what its runners have done.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::{JobState, shown};

/// For how many seconds activity is kept.
pub(crate) const KEPT_SECONDS: u64 = 61 * 60;

/// How many jobs are in each unfinished state, from [`Queue::counts`](crate::Queue::counts).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Delayed, waiting to retry, or held back by a key.
    pub waiting: u64,
    /// Due, but not started.
    pub ready: u64,
    /// Started, or reserved by a [`Tube`](crate::Tube).
    pub running: u64,
    /// Out of retries or buried by hand, and kept until kicked or deleted.
    pub buried: u64,
    /// Outside work that has not been started.
    pub created: u64,
}

impl Counts {
    /// 0 for a final state.
    pub(crate) fn of(self, state: JobState) -> u64 {
        match state {
            JobState::Waiting => self.waiting,
            JobState::Ready => self.ready,
            JobState::Running => self.running,
            JobState::Buried => self.buried,
            JobState::Created => self.created,
            JobState::Finished | JobState::Aborted | JobState::Expired => 0,
        }
    }
}

/// How many jobs of one function in one tube are in one state, from
/// [`Queue::breakdown`](crate::Queue::breakdown).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JobCount {
    /// As in [`JobInfo`](crate::JobInfo).
    pub function: String,
    /// Empty if the producer left it to a worker, and none has seen the jobs.
    pub tube: String,
    /// Their state.
    pub state: JobState,
    /// How many there are.
    pub count: u64,
    /// Whether the counting stopped there.
    pub is_capped: bool,
}

/// What all runners did in one step of time, from [`Queue::activity`](crate::Queue::activity).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// When the step began.
    #[serde(serialize_with = "shown::time")]
    pub at: SystemTime,
    /// Attempts that succeeded.
    pub finished: u64,
    /// Attempts that failed, whether or not another follows.
    pub failed: u64,
    /// The mean time from due to started, if any attempt started.
    #[serde(serialize_with = "shown::maybe_seconds")]
    pub mean_wait: Option<Duration>,
}

/// The totals of some stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub started: u64,
    /// In microseconds.
    pub waited: u64,
    pub finished: u64,
    pub failed: u64,
}

impl Totals {
    pub fn add(&mut self, more: Self) {
        self.started += more.started;
        self.waited = self.waited.saturating_add(more.waited);
        self.finished += more.finished;
        self.failed += more.failed;
    }

    pub fn at(self, at: SystemTime) -> Activity {
        let mean_wait = self.waited.checked_div(self.started).map(Duration::from_micros);
        Activity { at, finished: self.finished, failed: self.failed, mean_wait }
    }
}
