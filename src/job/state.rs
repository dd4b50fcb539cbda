use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a job is in its life. `Finished` and `Aborted` are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// Not due yet: delayed, or waiting to retry.
    Waiting = 0,
    /// Due, but not started.
    Ready = 1,
    /// Started, or reserved by a [`Tube`](crate::Tube).
    Running = 2,
    /// Set aside until it is kicked or deleted.
    Buried = 3,
    /// It succeeded.
    Finished = 4,
    /// It was given up.
    Aborted = 5,
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Waiting => "waiting",
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Buried => "buried",
            Self::Finished => "finished",
            Self::Aborted => "aborted",
        })
    }
}
