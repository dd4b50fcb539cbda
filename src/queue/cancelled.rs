//! Calls that a drain handed back, and putting them on a queue again.

use std::{any::Any, fmt, sync::Arc, time::SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::Queue;
#[cfg(feature = "sql")]
use super::stored::Outgoing;
#[cfg(feature = "sql")]
use crate::store::sql::{Due, NewJob};
use crate::{
    engine::clock::nanos,
    error::{Error, ErrorKind},
    job::{Chosen, Expiry, JobId, Keys, Metadata, Options, Owner, keys::Caller, life::History},
    registry::{self, Job},
    store::memory::Memory,
};

/// A call that a drain cut, with all that is needed to make it again.
///
/// It can be saved with serde_json and read back by any program, even one that lacks its function.
/// That fails if its arguments have no JSON form, so save calls one by one. `Debug` does not show
/// its arguments.
pub struct CancelledCall {
    id: JobId,
    due: SystemTime,
    body: Body,
}

enum Body {
    Live(Job),
    Saved(Box<Saved>),
}

/// The serialized form.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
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
            Body::Live(job) => job.options().tube.as_deref().unwrap_or(job.spec().tube),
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

    /// Puts the call on `memory`, or gives it back as it was.
    fn restore(self, memory: &Memory) -> Result<(), (Error, Self)> {
        let Self { id, due, body } = self;
        let refused = |error, body| (error, Self { id, due, body });
        let job = match body {
            Body::Live(job) => job.renew(),
            Body::Saved(saved) => {
                saved.decode().map_err(|error| refused(error, Body::Saved(saved)))?
            }
        };
        if memory.settings.encodes
            && let Err(error) = job.encode()
        {
            return Err(refused(error, Body::Live(job)));
        }
        let delay = nanos(memory.clock.reading().until(due));
        let accepted = match job.options().keys.clone() {
            Some(keys) => (memory.accept_keyed(vec![job], &keys, delay, Caller::RESTORE).map(drop))
                .map_err(|(error, mut jobs)| (error, jobs.remove(0))),
            None => memory.accept(job, delay).map(drop),
        };
        accepted.map_err(|(error, job)| refused(error, Body::Live(job)))
    }
}

#[cfg(feature = "sql")]
impl CancelledCall {
    fn encode(&self) -> Result<NewJob, Error> {
        // The due time is by this host's clock, which may not be the database's.
        let due = Due::After(self.due.duration_since(SystemTime::now()).unwrap_or_default());
        let encode = |job: &Job| {
            let mut new = NewJob::of(job, job.options(), due)?;
            new.caller = Caller::RESTORE;
            Ok(new)
        };
        match &self.body {
            Body::Live(job) => encode(job),
            Body::Saved(saved) => encode(&saved.decode()?),
        }
    }
}

/// The calls that a restore did not place, and why not the first.
#[derive(Default)]
struct Unplaced {
    calls: Vec<CancelledCall>,
    error: Option<Error>,
}

impl Unplaced {
    fn add(&mut self, error: Error, calls: impl IntoIterator<Item = CancelledCall>) {
        self.error.get_or_insert(error);
        self.calls.extend(calls);
    }

    fn into_result(self) -> Result<(), Error> {
        let Some(error) = self.error else { return Ok(()) };
        let message = format!(
            "{} calls were not restored, and `Error::into_cancelled` gives them back: {error}",
            self.calls.len(),
        );
        Err(Error::new(error.kind(), message).carrying(self.calls))
    }
}

impl Saved {
    fn history(&self) -> History {
        History { attempts: self.attempt.saturating_sub(1), errors: self.errors.clone() }
    }

    fn decode(&self) -> Result<Job, Error> {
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

impl Queue {
    /// Puts cut calls on this queue, each with its due time, options and attempt. They may come
    /// from any queue, or from a file.
    ///
    /// Their keys apply as for new calls, in the order given. But a debounced one never replaces
    /// the arguments of a call that was made since.
    ///
    /// # Errors
    /// It places every call that it can. The error is that of the first one refused, and
    /// [`Error::into_cancelled`] gives back all that were.
    pub async fn restore(
        &self,
        calls: impl IntoIterator<Item = CancelledCall>,
    ) -> Result<(), Error> {
        if !super::is_inside(self.memory()) {
            self.resume();
        }
        let mut unplaced = Unplaced::default();
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            let (mut encoded, mut jobs) = (Vec::new(), Vec::new());
            for call in calls {
                match call.encode().and_then(|job| sql.check_size(&job).map(|()| job)) {
                    Ok(job) => {
                        jobs.push(job);
                        encoded.push(call);
                    }
                    Err(error) => unplaced.add(error, [call]),
                }
            }
            let store = async { Outgoing::new(self.memory(), jobs)?.store_untracked().await };
            store.await.unwrap_or_else(|error| unplaced.add(error, encoded));
            return unplaced.into_result();
        }
        for call in calls {
            if let Err((error, call)) = call.restore(self.memory()) {
                unplaced.add(error, [call]);
            }
        }
        unplaced.into_result()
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
