//! What a job is and how its life goes, as plain data: no I/O and no tokio.

mod action;
pub(crate) mod activity;
pub(crate) mod filter;
pub(crate) mod hand;
mod health;
mod id;
mod info;
pub(crate) mod keys;
pub(crate) mod life;
pub(crate) mod message;
pub(crate) mod metadata;
pub(crate) mod names;
mod options;
mod owner;
mod put;
pub(crate) mod quota;
mod shown;
mod state;
mod stats;
pub(crate) mod timetable;
pub(crate) mod track;

pub use self::{
    action::Action,
    activity::{Activity, JobCount},
    filter::Cursor,
    health::{Health, Outage},
    id::JobId,
    info::{Cancellation, JobInfo, JobKind, JobResult},
    keys::Keys,
    message::{Message, MessageId, Progress, Status, StatusUpdate},
    metadata::Metadata,
    put::{FunctionJob, Put, TubeJob},
    quota::Quota,
    state::JobState,
    stats::{JobStats, TubeStats},
    timetable::ScheduleInfo,
};
pub(crate) use self::{
    filter::Filter,
    info::Snapshot,
    options::{Chosen, Expiry, Options},
    owner::Owner,
    put::DEFAULT_TTR,
    stats::URGENT_BELOW,
};

/// The priority of a function that sets none. Lower runs first.
pub const DEFAULT_PRIORITY: u32 = 1024;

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

/// A call that ran out of retries, from [`Queue::buried`](crate::Queue::buried).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuriedCall {
    /// The id to kick or delete it by.
    pub id: JobId,
    /// The function's name.
    pub function: String,
    /// How many attempts it spent.
    pub attempts: u32,
    /// Its last ten errors, oldest first.
    pub errors: Vec<String>,
}

/// One worker's hold on one stored job.
#[cfg(feature = "sql")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lease {
    pub job: i64,
    /// Differs from that of every other claim, so it fences off a worker that has lost the job.
    pub token: i64,
}
