//! Which repairs a job's state allows. Every store follows these rules.

use super::{JobInfo, JobKind, JobState};
use crate::error::{Error, ErrorKind};

/// What an operator can do to a job, with [`JobHandle::apply`](crate::JobHandle::apply) or
/// [`Jobs::apply`](crate::Jobs::apply).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Makes a buried job ready. A call gets all of its retries again.
    Kick,
    /// Makes a waiting job ready, unless a key holds it back.
    RunNow,
    /// [Cancels](crate::JobHandle::cancel) an unfinished job, for this reason.
    Cancel(String),
    /// Removes a job that is not running, or that has ended. Outside work must have ended.
    Delete,
}

impl Action {
    /// The state that it needs, if that is only one.
    pub(crate) fn state(&self) -> Option<JobState> {
        match self {
            Self::Kick => Some(JobState::Buried),
            Self::RunNow => Some(JobState::Waiting),
            Self::Cancel(_) | Self::Delete => None,
        }
    }

    pub(crate) fn check(&self, JobInfo { id, state, kind, .. }: &JobInfo) -> Result<(), Error> {
        let rule = match self {
            Self::Kick if *state != JobState::Buried => "only a buried job can be kicked",
            Self::RunNow if *state != JobState::Waiting => "only a waiting job can be run now",
            Self::Delete if state.is_final() => return Ok(()),
            Self::Delete if *state == JobState::Running || *kind == JobKind::Outside => {
                "cancel it, and delete it once it has ended"
            }
            _ if state.is_final() => "that is final",
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::WrongState, format!("job {id} is {state}; {rule}")))
    }
}
