//! Jobs as a tube puts and gives them.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;

use super::{DEFAULT_PRIORITY, JobId};

pub(crate) const DEFAULT_TTR: Duration = Duration::from_secs(60);

/// A job for [`Tube::put`](crate::Tube::put). `Debug` does not show its body.
#[derive(Clone)]
#[must_use = "nothing happens until it is given to `Tube::put`"]
pub struct Put {
    pub(crate) body: Bytes,
    pub(crate) function: Option<Arc<str>>,
    pub(crate) priority: u32,
    pub(crate) delay: Duration,
    pub(crate) ttr: Duration,
}

impl Put {
    /// A job that is ready at once, with priority 1,024 and a minute to run. The body is any bytes.
    pub fn new(body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into().into_boxed_slice().into(),
            function: None,
            priority: DEFAULT_PRIORITY,
            delay: Duration::ZERO,
            ttr: DEFAULT_TTR,
        }
    }

    /// Lower is reserved first.
    pub fn priority(self, priority: u32) -> Self {
        Self { priority, ..self }
    }

    /// How long the job waits before it is ready. For beanstalkd it is rounded up to seconds.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// The time to run: how long a reservation lasts without a [`touch`](crate::Tube::touch). Zero
    /// means one second. For beanstalkd it is rounded up to seconds.
    pub fn ttr(self, ttr: Duration) -> Self {
        Self { ttr: if ttr.is_zero() { Duration::from_secs(1) } else { ttr }, ..self }
    }

    /// Makes it a job of this function, which [`Tube::find`](crate::Tube::find) takes and `reserve`
    /// does not. The name is only a label: to have a runner call a function, use
    /// [`Func::named`](crate::Func::named).
    pub fn function(self, name: impl AsRef<str>) -> Self {
        Self { function: Some(name.as_ref().into()), ..self }
    }
}

impl fmt::Debug for Put {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Put")
            .field("function", &self.function)
            .field("priority", &self.priority)
            .field("delay", &self.delay)
            .field("ttr", &self.ttr)
            .finish_non_exhaustive()
    }
}

/// A job that was reserved or peeked at. `Debug` does not show its body.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TubeJob {
    /// The id to delete, release or bury it by.
    pub id: JobId,
    /// The bytes that were put.
    pub body: Bytes,
}

impl fmt::Debug for TubeJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TubeJob").field("id", &self.id).finish_non_exhaustive()
    }
}

/// A function's job that a tube has taken. `Debug` does not show its body.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionJob {
    /// The id to complete, fail or abort it by.
    pub id: JobId,
    /// The function's name.
    pub function: String,
    /// The argument: the bytes that were put, or a call's arguments as a JSON object.
    pub body: Bytes,
    /// When the job was made.
    pub enqueued_at: SystemTime,
    /// How often it has failed or been released.
    pub retries: u64,
    /// Lower is found first.
    pub priority: u32,
}

impl From<FunctionJob> for TubeJob {
    fn from(job: FunctionJob) -> Self {
        Self { id: job.id, body: job.body }
    }
}

impl fmt::Debug for FunctionJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FunctionJob")
            .field("id", &self.id)
            .field("function", &self.function)
            .field("retries", &self.retries)
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}
