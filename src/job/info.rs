//! What can be learned of a job.

use std::{fmt, time::SystemTime};

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{JobId, JobState, Keys, Metadata, StatusUpdate, message::Note};
use crate::error::{Error, ErrorKind};

use super::shown;

/// How a job came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobKind {
    /// A call of a function.
    Call = 0,
    /// Put by a [`Tube`](crate::Tube).
    Put = 1,
    /// Work that the program does itself; see [`Queue::create`](crate::Queue::create).
    Outside = 2,
}

/// A job at one moment, from [`JobHandle::info`](crate::JobHandle::info) or a listing.
///
/// Like the other reports, it serializes with its times in RFC 3339 and its durations in seconds.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct JobInfo {
    /// The job's id.
    pub id: JobId,
    /// How it came to be.
    pub kind: JobKind,
    /// Where it is in its life.
    pub state: JobState,
    /// The function's name, or the type of outside work. Empty for a tube's plain job.
    pub function: String,
    /// The name of outside work.
    pub name: Option<String>,
    /// The tube that it is in.
    pub tube: String,
    /// Lower runs first.
    pub priority: u32,
    /// What came with the call.
    pub metadata: Metadata,
    /// The keys of a call that has not ended.
    pub keys: Keys,
    /// When it was made.
    #[serde(serialize_with = "shown::time")]
    pub created_at: SystemTime,
    /// When its delay ends, while it is waiting for that.
    #[serde(serialize_with = "shown::maybe_time")]
    pub due_at: Option<SystemTime>,
    /// When the attempt began that is running, or that it ended in.
    #[serde(serialize_with = "shown::maybe_time")]
    pub started_at: Option<SystemTime>,
    /// When it reached its final state.
    #[serde(serialize_with = "shown::maybe_time")]
    pub ended_at: Option<SystemTime>,
    /// When it will expire, while it is unfinished.
    #[serde(serialize_with = "shown::maybe_time")]
    pub expires_at: Option<SystemTime>,
    /// Its failed attempts, and the one that is running or that finished it.
    pub attempts: u32,
    /// Its last ten errors, oldest first.
    pub errors: Vec<String>,
    /// The first request to cancel it.
    #[serde(serialize_with = "shown::cancellation")]
    pub cancellation: Option<Cancellation>,
    /// Why it was aborted, if a reason was given.
    pub abort_reason: Option<String>,
    /// Its latest status.
    pub status: Option<StatusUpdate>,
}

impl JobInfo {
    /// With `spent` attempts, and nothing else known yet.
    pub(crate) fn new(id: JobId, kind: JobKind, state: JobState, spent: u32) -> Self {
        let is_attempted = matches!(state, JobState::Running | JobState::Finished);
        Self {
            id,
            kind,
            state,
            function: String::new(),
            name: None,
            tube: String::new(),
            priority: super::DEFAULT_PRIORITY,
            metadata: Metadata::new(),
            keys: Keys::default(),
            created_at: SystemTime::UNIX_EPOCH,
            due_at: None,
            started_at: None,
            ended_at: None,
            expires_at: None,
            attempts: spent.saturating_add(is_attempted.into()),
            errors: Vec::new(),
            cancellation: None,
            abort_reason: None,
            status: None,
        }
    }
}

/// A job as a store gives it. Its status is decoded later, outside any lock.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub info: JobInfo,
    pub status: Option<Note>,
    /// The id of its latest status or message, or 0.
    pub last_note: u64,
    /// How soon it changes by itself, if nothing else will tell of that.
    pub changes_in: Option<std::time::Duration>,
}

impl Snapshot {
    pub fn into_info(self) -> Result<JobInfo, Error> {
        Ok(JobInfo { status: self.status.as_ref().map(Note::to_status).transpose()?, ..self.info })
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

/// A request to cancel a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cancellation {
    /// As given to [`JobHandle::cancel`](crate::JobHandle::cancel).
    pub reason: String,
    /// When it was made.
    pub at: SystemTime,
}

/// What a finished job produced. `Debug` does not show its bytes.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobResult {
    /// For a call, its function's value as JSON.
    pub bytes: Bytes,
    /// For a call, `application/json`.
    pub media_types: Vec<String>,
}

impl JobResult {
    /// Any bytes, with no media type yet.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into().into_boxed_slice().into(), media_types: Vec::new() }
    }

    /// Adds a media type, such as `text/csv`.
    #[must_use]
    pub fn media_type(mut self, media_type: impl AsRef<str>) -> Self {
        self.media_types.push(media_type.as_ref().trim().to_owned());
        self
    }

    /// Reads the bytes as JSON.
    ///
    /// # Errors
    /// `BadJson` if they are not the JSON of a `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes).map_err(|_| {
            let wanted = std::any::type_name::<T>();
            Error::new(ErrorKind::BadJson, format!("the result is not the JSON of a `{wanted}`"))
        })
    }

    pub(crate) fn of_call(json: impl Into<Vec<u8>>) -> Self {
        Self::new(json).media_type("application/json")
    }
}

impl fmt::Debug for JobResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobResult").field("media_types", &self.media_types).finish_non_exhaustive()
    }
}
