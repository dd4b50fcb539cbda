//! Calls that a drain handed back, and their saved form.

use std::{any::Any, fmt, sync::Arc, time::SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

use crate::{
    error::{Error, ErrorKind},
    job::{Chosen, Expiry, JobId, Keys, Metadata, Options, Owner, life::History},
    registry::{self, Job},
};

/// A call that a drain cut, with all that is needed to make it again.
///
/// It can be saved with serde_json and read back by any program, even one that lacks its function.
/// That fails if its arguments have no JSON form, so save calls one by one. `Debug` does not show
/// its arguments.
pub struct CancelledCall {
    pub(super) id: JobId,
    pub(super) due: SystemTime,
    pub(super) body: Body,
}

pub(super) enum Body {
    Live(Job),
    Saved(Box<Saved>),
}

/// The serialized form.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saved {
    id: JobId,
    function: String,
    arguments: Box<RawValue>,
    due: SystemTime,
    tube: String,
    priority: u32,
    attempt: u32,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    metadata: Metadata,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    owner: Option<Owner>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires: Option<SystemTime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keys: Option<Keys>,
}

impl CancelledCall {
    #[inline]
    pub(super) fn new(id: JobId, due: SystemTime, job: Job) -> Self {
        Self { id, due, body: Body::Live(job) }
    }

    /// The id that it had. Restoring it makes a job with a new one.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// The function's name.
    pub fn function(&self) -> &str {
        match &self.body {
            Body::Live(job) => job.spec().name,
            Body::Saved(saved) => &saved.function,
        }
    }

    /// The tube that it was put in.
    pub fn tube(&self) -> &str {
        match &self.body {
            Body::Live(job) => job.tube(),
            Body::Saved(saved) => &saved.tube,
        }
    }

    /// Its priority.
    pub fn priority(&self) -> u32 {
        match &self.body {
            Body::Live(job) => job.priority(),
            Body::Saved(saved) => saved.priority,
        }
    }

    /// The metadata that came with it.
    pub fn metadata(&self) -> &Metadata {
        match &self.body {
            Body::Live(job) => &job.options().metadata,
            Body::Saved(saved) => &saved.metadata,
        }
    }

    /// Its keys, if it has any.
    pub fn keys(&self) -> Option<&Keys> {
        match &self.body {
            Body::Live(job) => job.options().keys.as_deref(),
            Body::Saved(saved) => saved.keys.as_ref(),
        }
    }

    /// The attempt that it would have made next, counted from 1.
    pub fn attempt(&self) -> u32 {
        match &self.body {
            Body::Live(job) => job.attempts().saturating_add(1),
            Body::Saved(saved) => saved.attempt,
        }
    }

    /// When it would have run.
    pub fn due(&self) -> SystemTime {
        self.due
    }

    /// Drops its wait, so that it runs as soon as it is restored.
    pub fn make_due_now(&mut self) {
        self.due = self.due.min(SystemTime::now());
    }

    /// Its arguments, as a JSON object keyed by parameter name. For typed ones, see
    /// [`Func::arguments_of`](crate::Func::arguments_of).
    ///
    /// # Errors
    /// `BadJson` if they have no JSON form, as a NaN has none.
    pub fn arguments_json(&self) -> Result<String, Error> {
        match &self.body {
            Body::Live(job) => job
                .encode_whole()
                .map_err(|error| Error::new(error.kind(), format!("call {}: {error}", self.id))),
            Body::Saved(saved) => Ok(saved.arguments.get().to_owned()),
        }
    }

    pub(crate) fn arguments<A: Any>(&self) -> Option<A> {
        match &self.body {
            Body::Live(job) => job.arguments(),
            Body::Saved(saved) => saved.decode().ok()?.arguments(),
        }
    }

    fn history(&self) -> History {
        match &self.body {
            Body::Live(job) => job.history(),
            Body::Saved(saved) => saved.history(),
        }
    }

    fn save(&self) -> Result<Saved, Error> {
        let arguments = RawValue::from_string(self.arguments_json()?)
            .map_err(|error| Error::new(ErrorKind::BadJson, error.to_string()))?;
        let (owner, expires) = match &self.body {
            Body::Live(job) => match job.options().expiry {
                Some(Expiry::At(time)) => {
                    (job.options().owner, Some(time.max(SystemTime::UNIX_EPOCH)))
                }
                _ => (job.options().owner, None),
            },
            Body::Saved(saved) => (saved.owner, saved.expires),
        };
        Ok(Saved {
            owner,
            expires,
            keys: self.keys().cloned(),
            id: self.id,
            function: self.function().to_owned(),
            arguments,
            due: self.due,
            tube: self.tube().to_owned(),
            priority: self.priority(),
            attempt: self.attempt(),
            metadata: self.metadata().clone(),
            errors: self.history().errors,
        })
    }
}

impl Saved {
    fn history(&self) -> History {
        History { attempts: self.attempt.saturating_sub(1), errors: self.errors.clone() }
    }

    pub fn decode(&self) -> Result<Job, Error> {
        let options = Options::from(Chosen {
            priority: Some(self.priority),
            tube: Some(self.tube.as_str().into()),
            metadata: self.metadata.clone(),
            owner: self.owner,
            expiry: self.expires.map(Expiry::At),
            keys: self.keys.clone().map(Arc::new),
        });
        options.check()?;
        let job = registry::find(&self.function)?.decode_arguments(self.arguments.get())?;
        Ok(job.with_options(options).with_history(self.history()))
    }
}

impl Serialize for CancelledCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.save().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for CancelledCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = Box::<Saved>::deserialize(deserializer)?;
        Ok(Self { id: saved.id, due: saved.due, body: Body::Saved(saved) })
    }
}

impl fmt::Debug for CancelledCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelledCall")
            .field("id", &self.id)
            .field("function", &self.function())
            .field("due", &self.due)
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
