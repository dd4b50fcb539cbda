//! Following a job: its state, status, channels, cancellation and result.
//!
//! Input is checked and JSON is decoded here. The rest is the tracker's, of which each store has one
//! with the same methods.

mod action;
mod events;
mod listing;
mod outside;
mod overview;

use std::{fmt, sync::Arc};

use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

pub use self::{
    action::Applied,
    events::{Event, Events},
    listing::{Jobs, Page},
    outside::OutsideJob,
};
use crate::{
    context::JobContext,
    error::{Error, check_size},
    job::{
        JobId, JobInfo, JobResult, JobState, Message, MessageId, Owner, Snapshot, Status,
        StatusUpdate, message::Note, names, track::Change,
    },
    json,
    queue::{Queue, on_store},
    store::{Target, memory::Memory},
};

const MAX_NOTE_BYTES: usize = 64 * 1024;
const MAX_REASON_BYTES: usize = 4096;

/// The way to follow and steer one job, from any process that shares its queue.
///
/// It is cheap to make and to clone. Every method fails with `NotFound` if the queue does not have
/// the job, and may fail as the database does. A change to a job in a final state fails with
/// `WrongState`. A change that is refused changes nothing; one whose future is dropped may take
/// effect.
///
/// ```
/// use afterward::{JobContext, JobState, Status};
///
/// #[afterward::func]
/// async fn import(ctx: JobContext, rows: u32) -> anyhow::Result<u32> {
///     ctx.job().set_status(Status::new("parsing").progress(40.0, "rows")).await?;
///     ctx.job().post("log", "half way").await?;
///     Ok(rows)
/// }
///
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// # let queue = afterward::testing::fresh();
/// let job = queue.job(IMPORT.call(80).await?.id());
/// assert_eq!(job.ended().await?, JobState::Finished);
/// assert_eq!(job.messages("log", None).await?[0].value, "half way");
/// assert_eq!(job.result().await?.unwrap().json::<u32>()?, 80);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct JobHandle {
    memory: Arc<Memory>,
    target: Target,
}

impl Queue {
    /// A handle to the job with this id. Nothing is looked up yet.
    pub fn job(&self, id: JobId) -> JobHandle {
        JobHandle {
            memory: self.shared_memory(),
            target: Target { id, owner: None, attempt: None },
        }
    }
}

impl JobContext {
    /// A handle to this job. Once this attempt has ended or lost its lease, changes through it fail
    /// with `LeaseLost`, so they cannot disturb a later attempt.
    pub fn job(&self) -> JobHandle {
        let memory = self.host::<Memory>().and_then(Memory::shared);
        let target = Target { id: self.id(), owner: None, attempt: Some(self.clone()) };
        JobHandle { memory: memory.expect("a context keeps its queue alive"), target }
    }
}

impl JobHandle {
    /// The job's id.
    pub fn id(&self) -> JobId {
        self.target.id
    }

    /// A handle that finds the job only if it has this owner. Use it for ids that come from users.
    #[must_use]
    pub fn owned_by(mut self, owner: impl AsRef<str>) -> Self {
        self.target.owner = Some(Owner::of(owner.as_ref()));
        self
    }

    async fn snapshot(&self) -> Result<Snapshot, Error> {
        on_store!(self.memory, tracker.inspect(&self.target))
    }

    /// Where the job is in its life.
    pub async fn state(&self) -> Result<JobState, Error> {
        Ok(self.snapshot().await?.info.state)
    }

    /// Its state, times, attempts, errors, cancellation and status.
    pub async fn info(&self) -> Result<JobInfo, Error> {
        self.snapshot().await?.into_info()
    }

    /// Its latest status, if it has had one.
    pub async fn status(&self) -> Result<Option<StatusUpdate>, Error> {
        Ok(self.info().await?.status)
    }

    /// Replaces its status. Only the latest is kept, so this may be done any number of times.
    ///
    /// # Errors
    /// `TooLarge` past 64 KiB as JSON. `BadJson` if the progress is not finite.
    pub async fn set_status(&self, status: Status) -> Result<MessageId, Error> {
        self.change(Change::Status { json: encode_status(&status)?, replaces: None }).await
    }

    /// [`set_status`](Self::set_status), if the latest status is `expected`; with `None`, if there
    /// is none. Of writers that race with the same expectation, exactly one succeeds.
    ///
    /// # Errors
    /// As for `set_status`, and `StatusChanged`, for which [`Error::current_status`] gives the latest.
    pub async fn set_status_if(
        &self,
        expected: impl Into<Option<MessageId>>,
        status: Status,
    ) -> Result<MessageId, Error> {
        let replaces = Some(expected.into().map_or(0, |id| id.0));
        self.change(Change::Status { json: encode_status(&status)?, replaces }).await
    }

    /// Adds a message to a channel, which is made if it is new. `value` is kept as JSON.
    ///
    /// # Errors
    /// `InvalidInput` unless the channel's name is 1 to 200 bytes without control characters.
    /// `BadJson` if the value has no JSON form. `TooLarge` past 64 KiB as JSON, or if the job has
    /// 100,000 messages or 1 GiB of them.
    pub async fn post(
        &self,
        channel: impl AsRef<str>,
        value: impl Serialize,
    ) -> Result<MessageId, Error> {
        names::check_label("a channel's name", channel.as_ref())?;
        let json = json::encode_note::<Value>("message", MAX_NOTE_BYTES, &value)?;
        self.change(Change::Post { channel: channel.as_ref().into(), json }).await
    }

    /// The channels that have messages, ordered by name.
    pub async fn channels(&self) -> Result<Vec<String>, Error> {
        on_store!(self.memory, tracker.channels(&self.target))
    }

    /// Up to 1,000 of a channel's messages in order, from the first or `after` a given one. Reading
    /// on from the last never misses or repeats a message, whoever posts meanwhile.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name.
    pub async fn messages(
        &self,
        channel: impl AsRef<str>,
        after: Option<MessageId>,
    ) -> Result<Vec<Message>, Error> {
        names::check_label("a channel's name", channel.as_ref())?;
        let after = after.map_or(0, |id| id.0);
        let notes =
            on_store!(self.memory, tracker.messages(&self.target, Some(channel.as_ref()), after))?;
        notes.iter().map(Note::to_message).collect()
    }

    /// Aborts the job if it is not running. If it is, this is a request, which its function hears
    /// of through [`JobContext::cancelled`]: a function that then fails is aborted and not retried,
    /// and one that succeeds is finished. The first reason stands.
    ///
    /// # Errors
    /// `TooLarge` for a reason past 4 KiB.
    pub async fn cancel(&self, reason: impl Into<String>) -> Result<(), Error> {
        self.cancel_in(None, reason.into()).await
    }

    async fn cancel_in(&self, only_in: Option<JobState>, reason: String) -> Result<(), Error> {
        self.change(Change::Cancel { reason: checked_reason(reason)?, only_in }).await.map(drop)
    }

    /// Makes the job `Aborted` at once. A function that is running is asked to cancel, and what it
    /// returns is not kept.
    ///
    /// # Errors
    /// `TooLarge` for a reason past 4 KiB.
    pub async fn abort(&self, reason: impl Into<String>) -> Result<(), Error> {
        self.change(Change::Abort(checked_reason(reason.into())?)).await.map(drop)
    }

    /// Like [`abort`](Self::abort), but makes the job `Expired`.
    pub async fn expire(&self) -> Result<(), Error> {
        self.change(Change::Expire).await.map(drop)
    }

    /// What the job produced, once it is `Finished`. A tube's job produces nothing.
    ///
    /// # Errors
    /// In memory, `BadJson` or `TooLarge` if a function's value cannot be encoded.
    pub async fn result(&self) -> Result<Option<JobResult>, Error> {
        match on_store!(self.memory, tracker.result(&self.target))? {
            Some(kept) => kept.read().await,
            None => Ok(None),
        }
    }

    /// A call's arguments as JSON, or the body that was put. `None` for outside work, and for a job
    /// that has ended, unless it is a call in a database. In memory, also for a running call that
    /// started in a burst, until [`Queue::activity`] has been called.
    ///
    /// # Errors
    /// `NotFound`; `BadJson` for arguments that have no JSON form; and those of the database.
    pub async fn arguments(&self) -> Result<Option<Bytes>, Error> {
        on_store!(self.memory, tracker.arguments(&self.target))
    }

    /// Gives the id of the job's latest status or message.
    async fn change(&self, change: Change) -> Result<MessageId, Error> {
        // In memory a function that only reports would otherwise never yield.
        tokio::task::coop::consume_budget().await;
        on_store!(self.memory, tracker.change(&self.target, change))
    }
}

fn encode_status(status: &Status) -> Result<Arc<str>, Error> {
    json::encode_note::<Status>("status", MAX_NOTE_BYTES, status)
}

fn checked_reason(reason: String) -> Result<String, Error> {
    check_size("the reason", reason.len(), MAX_REASON_BYTES).map(|()| reason)
}

impl fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobHandle").field("id", &self.id()).finish_non_exhaustive()
    }
}
