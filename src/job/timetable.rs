use std::time::SystemTime;

use super::shown;

/// One schedule, from [`Queue::schedules`](crate::Queue::schedules).
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct ScheduleInfo {
    /// Its function's, unless it was [given one](crate::Schedule::name).
    pub name: String,
    /// The function that it calls.
    pub function: String,
    /// Its interval, or its cron expression and time zone, for people to read.
    pub timing: String,
    /// Its next tick. A time that has passed means that no process is serving it.
    #[serde(serialize_with = "shown::time")]
    pub next_at: SystemTime,
}

/// What a look at a schedule comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    /// Whether to call its function.
    pub runs: bool,
    /// No tick up to this time is left to deal with.
    pub last: SystemTime,
    pub next: SystemTime,
}
