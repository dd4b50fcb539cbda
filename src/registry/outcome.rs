//! What became of a job.

use super::definition::Value;
use crate::job::JobState;

/// How a job ended, for its tickets.
pub(crate) enum Outcome {
    Finished(Output),
    /// With the last error.
    Buried(String),
    Cut,
    Closed,
    Aborted,
    Expired,
    /// The store does not have it.
    Gone,
}

/// What a function returned.
pub(crate) enum Output {
    Value(Value),
    Json(String),
}

impl Outcome {
    /// For a call that something other than its function has ended.
    pub fn of_ending(state: JobState) -> Self {
        match state {
            JobState::Finished => Self::Finished(Output::Json("null".to_owned())),
            JobState::Expired => Self::Expired,
            _ => Self::Aborted,
        }
    }
}

impl Output {
    #[inline]
    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Value(value) if value.is::<()>())
    }
}
