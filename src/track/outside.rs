//! Work that the program does itself, and only reports on.

use std::time::{Duration, SystemTime};

use super::{JobHandle, encode_status};
use crate::{
    error::{Error, ErrorKind, check_size},
    job::{
        Expiry, JobResult, Owner, Status, names,
        track::{Change, Creation},
    },
    json::Part,
    queue::{Queue, on_store},
};

const MAX_NAME_BYTES: usize = 4096;
const MAX_MEDIA_TYPES: usize = 16;

/// Outside work, for [`Queue::create`].
#[derive(Clone, Debug)]
#[must_use = "nothing happens until it is given to `Queue::create`"]
pub struct OutsideJob {
    owner: Owner,
    name: String,
    job_type: String,
    status: Option<Status>,
    expiry: Option<Expiry>,
    started_at: Option<SystemTime>,
}

impl OutsideJob {
    /// `owner` is a secret such as an API key, of which only a digest is kept. `name` is any text.
    /// `job_type` groups jobs in a listing, as a function's name does.
    pub fn new(
        owner: impl AsRef<str>,
        name: impl Into<String>,
        job_type: impl Into<String>,
    ) -> Self {
        let (owner, name, job_type) = (Owner::of(owner.as_ref()), name.into(), job_type.into());
        Self { owner, name, job_type, status: None, expiry: None, started_at: None }
    }

    /// Its first status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// It expires at `time` unless it has ended. Without an expiry of its own, it does so after a
    /// week without any change.
    pub fn expires_at(self, time: impl Into<SystemTime>) -> Self {
        Self { expiry: Some(Expiry::At(time.into())), ..self }
    }

    /// [`expires_at`](Self::expires_at) this long after it is created.
    pub fn expires_after(self, time: Duration) -> Self {
        Self { expiry: Some(Expiry::After(time)), ..self }
    }

    /// It began at `time`, so it is `Running` and needs no [`start`](JobHandle::start).
    pub fn started_at(self, time: impl Into<SystemTime>) -> Self {
        Self { started_at: Some(time.into()), ..self }
    }

    fn checked(self) -> Result<Creation, Error> {
        let Self { owner, name, job_type, status, expiry, started_at } = self;
        owner.check()?;
        names::check_label("a job's type", &job_type)?;
        check_size("the job's name", name.len(), MAX_NAME_BYTES)?;
        if started_at.is_some_and(|time| time < SystemTime::UNIX_EPOCH) {
            return Err(Error::new(ErrorKind::InvalidInput, "the start time is before 1970"));
        }
        let status = status.as_ref().map(encode_status).transpose()?;
        Ok(Creation { owner, name, job_type, status, expiry, started_at })
    }
}

impl Queue {
    /// Records work that the program does itself, so that others can follow it. Nothing runs it.
    ///
    /// ```
    /// use afterward::{JobResult, OutsideJob};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
    /// # let queue = afterward::testing::fresh();
    /// let job = queue.create(OutsideJob::new("an API key", "March orders", "export")).await?;
    /// job.start().await?;
    /// job.finish(JobResult::new("id,total\n").media_type("text/csv")).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` for an empty owner, or a type that is not 1 to 200 bytes without control
    /// characters. `TooLarge` for a name past 4 KiB. Those of a status, and of any call.
    pub async fn create(&self, job: OutsideJob) -> Result<JobHandle, Error> {
        let job = job.checked()?;
        Ok(self.job(on_store!(self.memory(), tracker.create(job))?))
    }
}

impl JobHandle {
    /// Makes outside work `Running`.
    ///
    /// # Errors
    /// `WrongState` unless it is `Created`.
    pub async fn start(&self) -> Result<(), Error> {
        self.change(Change::Start).await.map(drop)
    }

    /// Makes outside work `Finished`, whether or not it was started.
    ///
    /// # Errors
    /// `WrongState` for a call or a tube's job. `TooLarge` past 16 MiB or 16 media types.
    /// `InvalidInput` unless each media type is 1 to 200 bytes without control characters.
    pub async fn finish(&self, result: JobResult) -> Result<(), Error> {
        check_size("the result", result.bytes.len(), Part::Result.max_bytes())?;
        if result.media_types.len() > MAX_MEDIA_TYPES {
            let message = format!("a result has at most {MAX_MEDIA_TYPES} media types");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        result.media_types.iter().try_for_each(|one| names::check_label("a media type", one))?;
        self.change(Change::Finish(result)).await.map(drop)
    }
}
