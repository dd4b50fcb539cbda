//! What a tube can tell of jobs and tubes.

use std::time::Duration;

use super::{JobId, JobState};

/// Ready jobs with a priority below this are urgent.
pub(crate) const URGENT_BELOW: u32 = 1024;

/// One job, from [`Tube::job_stats`](crate::Tube::job_stats). beanstalkd gives whole seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobStats {
    /// The job's id.
    pub id: JobId,
    /// The tube that it is in.
    pub tube: String,
    /// Its function, unless it is a plain job.
    pub function: Option<String>,
    /// `Waiting` is what beanstalkd calls delayed, and `Running` is reserved.
    pub state: JobState,
    /// From its last put, release or burial.
    pub priority: u32,
    /// How long ago it was made.
    pub age: Duration,
    /// From its last put or release.
    pub delay: Duration,
    /// Its time to run.
    pub ttr: Duration,
    /// Until its delay or its reservation ends; zero in other states.
    pub time_left: Duration,
    /// How often it was reserved.
    pub reserves: u64,
    /// How often its time to run passed.
    pub timeouts: u64,
    /// How often it was released, or failed.
    pub releases: u64,
    /// How often it was buried.
    pub buries: u64,
    /// How often it was kicked.
    pub kicks: u64,
}

/// One tube's plain jobs and users, from [`Tube::tube_stats`](crate::Tube::tube_stats).
///
/// On a database, `using`, `watching` and `waiting` count only the `Tube`s of the same `Queue`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TubeStats {
    /// Ready jobs with a priority below 1,024.
    pub urgent: u64,
    /// Jobs that can be reserved.
    pub ready: u64,
    /// Jobs that are reserved.
    pub reserved: u64,
    /// Jobs that are not due yet.
    pub delayed: u64,
    /// Jobs that are buried.
    pub buried: u64,
    /// Clients that put into it.
    pub using: u64,
    /// Clients that watch it.
    pub watching: u64,
    /// Clients that wait in a reserve on it.
    pub waiting: u64,
    /// The whole length of its current pause, or zero.
    pub pause: Duration,
    /// How much of that is left.
    pub pause_left: Duration,
}
