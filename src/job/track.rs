//! What a job's handle may change, and when. Every store follows these rules.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    Expiry, JobId, JobKind, JobResult, JobState, MessageId, Owner, StatusUpdate, life::CancelCause,
    message::Note,
};
use crate::error::{Error, ErrorKind};

const MAX_MESSAGES: u64 = 100_000;
const MAX_MESSAGE_BYTES_A_JOB: u64 = 1 << 30;

/// The most messages that one read gives.
pub(crate) const MESSAGE_PAGE: usize = 1000;

/// How long outside work with no expiry of its own may go without a change.
pub(crate) const IDLE_LIMIT: Duration = Duration::from_hours(7 * 24);

/// Outside work to create. Its parts have been checked.
pub(crate) struct Creation {
    pub owner: Owner,
    pub name: String,
    pub job_type: String,
    pub status: Option<Arc<str>>,
    pub expiry: Option<Expiry>,
    pub started_at: Option<SystemTime>,
}

impl Creation {
    pub fn state(&self) -> JobState {
        if self.started_at.is_some() { JobState::Running } else { JobState::Created }
    }
}

/// Its parts have been checked.
pub(crate) enum Change {
    /// With `replaces`, only if that is the id of the latest status, which is 0 if there is none.
    Status {
        json: Arc<str>,
        replaces: Option<u64>,
    },
    Post {
        channel: Arc<str>,
        json: Arc<str>,
    },
    Cancel {
        reason: String,
        only_in: Option<JobState>,
    },
    Start,
    Finish(JobResult),
    Abort(String),
    Expire,
}

/// The running totals of a job's status and messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub last_id: u64,
    pub status_id: u64,
    pub messages: u64,
    pub bytes: u64,
}

/// All that decides whether a change is allowed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    pub id: JobId,
    pub kind: JobKind,
    pub state: JobState,
    pub is_cancelled: bool,
    pub tally: Tally,
}

/// How a job reaches a final state.
#[derive(Clone, Debug)]
pub(crate) struct Ending {
    pub state: JobState,
    pub reason: Option<String>,
    pub result: Option<JobResult>,
}

impl Ending {
    pub const fn bare(state: JobState) -> Self {
        Self { state, reason: None, result: None }
    }

    pub fn aborted(reason: &str) -> Self {
        Self { reason: Some(reason.to_owned()), ..Self::bare(JobState::Aborted) }
    }

    /// What a function that is still running is told.
    pub fn cause(&self) -> CancelCause {
        match self.state {
            JobState::Expired => CancelCause::Expired,
            _ => CancelCause::Aborted(self.reason.clone().unwrap_or_default()),
        }
    }
}

/// What a store must do for a change that is allowed.
#[derive(Debug, Default)]
pub(crate) struct Effect<'a> {
    pub status: Option<Note>,
    pub message: Option<Note>,
    /// The reason of a cancellation to record.
    pub cancels: Option<&'a str>,
    pub starts: bool,
    pub ending: Option<Ending>,
}

impl Standing {
    /// Judges `change`, and if it is allowed, becomes the standing after it. `is_stale` is whether
    /// it comes from an attempt that no longer has the job.
    pub fn apply<'a>(
        &mut self,
        change: &'a Change,
        is_stale: bool,
        now: SystemTime,
        status: Option<&Note>,
    ) -> Result<Effect<'a>, Error> {
        self.check(change, is_stale, status)?;
        let mut effect = Effect::default();
        let mut note = |channel, json: &Arc<str>| {
            self.tally.last_id += 1;
            Some(Note { id: MessageId(self.tally.last_id), at: now, channel, json: json.clone() })
        };
        match change {
            Change::Status { json, .. } => {
                effect.status = note(Arc::default(), json);
                self.tally.status_id = self.tally.last_id;
            }
            Change::Post { channel, json } => {
                effect.message = note(channel.clone(), json);
                self.tally.messages += 1;
                self.tally.bytes += json.len() as u64;
            }
            Change::Cancel { reason, .. } => {
                effect.cancels = (!self.is_cancelled).then_some(reason);
                effect.ending = (self.state != JobState::Running).then(|| Ending::aborted(reason));
                self.is_cancelled = true;
            }
            Change::Start => (effect.starts, self.state) = (true, JobState::Running),
            Change::Finish(result) => {
                let result = Some(result.clone());
                effect.ending = Some(Ending { result, ..Ending::bare(JobState::Finished) });
            }
            Change::Abort(reason) => effect.ending = Some(Ending::aborted(reason)),
            Change::Expire => effect.ending = Some(Ending::bare(JobState::Expired)),
        }
        self.state = effect.ending.as_ref().map_or(self.state, |ending| ending.state);
        Ok(effect)
    }

    fn check(&self, change: &Change, is_stale: bool, status: Option<&Note>) -> Result<(), Error> {
        let Self { id, state, tally, .. } = *self;
        let (kind, why) = match change {
            _ if state.is_final() => (ErrorKind::WrongState, format!("is {state}, which is final")),
            _ if is_stale => (
                ErrorKind::LeaseLost,
                "no longer belongs to this attempt: that has ended, or its lease was lost".into(),
            ),
            Change::Start | Change::Finish(_) if self.kind != JobKind::Outside => (
                ErrorKind::WrongState,
                "is not outside work, so only its runner or its tube starts and finishes it".into(),
            ),
            Change::Start if state != JobState::Created => {
                (ErrorKind::WrongState, format!("is already {state}"))
            }
            Change::Cancel { only_in: Some(expected), .. } if state != *expected => {
                (ErrorKind::WrongState, format!("is {state}, and no longer {expected}"))
            }
            Change::Status { replaces: Some(expected), .. } if *expected != tally.status_id => {
                let message = format!(
                    "job {id} has another status than the one expected; `Error::current_status` \
                     gives it"
                );
                let current = status.map(Note::to_status).transpose()?;
                return Err(Error::new(ErrorKind::StatusChanged, message).carrying(current));
            }
            Change::Post { .. } if tally.messages >= MAX_MESSAGES => (
                ErrorKind::TooLarge,
                format!(
                    "has {MAX_MESSAGES} messages, which is the limit; report progress as a status"
                ),
            ),
            Change::Post { json, .. }
                if tally.bytes + json.len() as u64 > MAX_MESSAGE_BYTES_A_JOB =>
            {
                (ErrorKind::TooLarge, "would have more than 1 GiB of messages, the limit".into())
            }
            _ => return Ok(()),
        };
        Err(Error::new(kind, format!("job {id} {why}")))
    }
}

impl Error {
    /// The status that a job had when [`set_status_if`](crate::JobHandle::set_status_if) expected
    /// another. `None` if it had none, and for any other error.
    pub fn current_status(&self) -> Option<&StatusUpdate> {
        self.carried::<Option<StatusUpdate>>()?.as_ref()
    }
}

/// Also for another owner's job, whose existence is not to be learned.
pub(crate) fn no_such_job(id: JobId) -> Error {
    let message = format!(
        "this queue has no job {id}: it is another queue's or owner's, was deleted or handed back \
         by a drain, or ended longer ago than jobs are kept"
    );
    Error::new(ErrorKind::NotFound, message)
}
