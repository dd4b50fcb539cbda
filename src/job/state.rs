use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::names::excerpt;
use crate::error::{Error, ErrorKind};

/// Where a job is in its life. `Finished`, `Aborted` and `Expired` are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// Delayed, waiting to retry, or held back by one of its keys.
    Waiting = 0,
    /// Due, but not started.
    Ready = 1,
    /// Started, or reserved by a [`Tube`](crate::Tube).
    Running = 2,
    /// Set aside until it is kicked or deleted.
    Buried = 3,
    /// It succeeded.
    Finished = 4,
    /// It was cancelled, or given up.
    Aborted = 5,
    /// Its expiry came first.
    Expired = 6,
    /// Outside work that has not been started.
    Created = 7,
}

impl JobState {
    /// Every state, in the order of a job's life.
    pub const ALL: [Self; 8] = [
        Self::Created,
        Self::Waiting,
        Self::Ready,
        Self::Running,
        Self::Buried,
        Self::Finished,
        Self::Aborted,
        Self::Expired,
    ];

    /// Whether the job has ended, and can never change again.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Finished | Self::Aborted | Self::Expired)
    }
}

impl FromStr for JobState {
    type Err = Error;

    /// Reads a state's name, in any case.
    fn from_str(text: &str) -> Result<Self, Error> {
        let names = Self::ALL.map(|state| state.to_string());
        let place = names.iter().position(|name| name.eq_ignore_ascii_case(text.trim()));
        place.map(|place| Self::ALL[place]).ok_or_else(|| {
            let message = format!("{} is no state; use one of {}", excerpt(text), names.join(", "));
            Error::new(ErrorKind::InvalidInput, message)
        })
    }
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
            Self::Expired => "expired",
            Self::Created => "created",
        })
    }
}
