//! What a running function can know about itself, and which function is running here.

mod current;
pub(crate) mod gate;
mod signals;

use std::{
    any::{Any, TypeId, type_name},
    fmt,
    sync::Arc,
};

use tokio::sync::Notify;

use self::gate::{Gate, Mark};
pub(crate) use self::{current::Scope, signals::Signals};
#[cfg(feature = "sql")]
use crate::job::Lease;
use crate::{
    error::{Error, ErrorKind},
    job::{JobId, Metadata, Options, life::CancelCause},
};

/// The queue, as far as its functions need it.
pub(crate) trait Host: Any + Send + Sync {
    fn gate(&self) -> &Gate;
    fn state(&self, of: TypeId) -> Option<&(dyn Any + Send + Sync)>;
}

/// One attempt at one job. A function gets it by taking `ctx: JobContext` as its first parameter.
///
/// It is cheap to clone.
#[derive(Clone)]
pub struct JobContext(pub(crate) Arc<Attempt>);

pub(crate) struct Attempt {
    pub host: Arc<dyn Host>,
    pub facts: Facts,
    pub signals: Signals,
}

pub(crate) struct Facts {
    pub id: JobId,
    pub function: &'static str,
    pub function_tube: &'static str,
    pub options: Options,
    pub number: u32,
    pub began: Mark,
    /// Nanoseconds from due to started, if the queue has a meter.
    pub waited: u64,
    #[cfg(feature = "sql")]
    pub lease: Option<Lease>,
}

impl JobContext {
    /// The job's id, which all of its attempts share.
    pub fn id(&self) -> JobId {
        self.0.facts.id
    }

    /// The function's name.
    pub fn function(&self) -> &str {
        self.0.facts.function
    }

    /// Which attempt this is, counted from 1.
    pub fn attempt(&self) -> u32 {
        self.0.facts.number
    }

    /// The tube that the call was put in.
    pub fn tube(&self) -> &str {
        self.0.facts.options.tube.as_deref().unwrap_or(self.0.facts.function_tube)
    }

    /// The metadata that came with the call.
    pub fn metadata(&self) -> &Metadata {
        &self.0.facts.options.metadata
    }

    /// The value of type `T` that was given to [`Builder::state`](crate::Builder::state).
    ///
    /// # Errors
    /// [`ErrorKind::Config`] if there is none.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<&T, Error> {
        let value = self.0.host.state(TypeId::of::<T>()).and_then(|value| value.downcast_ref());
        value.ok_or_else(|| {
            let wanted = type_name::<T>();
            let message = format!("the queue has no `{wanted}`; give one to `Builder::state`");
            Error::new(ErrorKind::Config, message)
        })
    }

    /// Whether a drain has been under way at any time during this attempt. Long work can take it
    /// as the cue to wrap up.
    pub fn is_draining(&self) -> bool {
        self.0.host.gate().was_shut_since(self.0.facts.began)
    }

    /// Resolves once [`is_draining`](Self::is_draining) is true. Cancel safe.
    pub async fn draining(&self) {
        self.0.host.gate().shut_since(self.0.facts.began).await;
    }

    /// Why this attempt was asked to stop, if it was. A plain `fn` checks this as it goes.
    pub fn cancel_cause(&self) -> Option<CancelCause> {
        self.signals().cause().cloned()
    }

    /// Resolves when this attempt is asked to stop. Cancel safe.
    ///
    /// After a timeout or a shutdown's deadline, an async function is polled once more and then
    /// dropped. If it returns `Ok` all the same, the job counts as finished.
    pub async fn cancelled(&self) -> CancelCause {
        self.signals().cancelled().await
    }

    /// Takes over the allocation of `last` if nothing else refers to it.
    #[inline]
    pub(crate) fn begin(last: Option<Self>, host: &Arc<impl Host>, facts: Facts) -> Self {
        if let Some(mut last) = last
            && let Some(attempt) = Arc::get_mut(&mut last.0)
        {
            (attempt.facts, attempt.signals) = (facts, Signals::default());
            return last;
        }
        Self(Arc::new(Attempt { host: host.clone(), facts, signals: Signals::default() }))
    }

    #[cfg(feature = "sql")]
    pub(crate) fn lease(&self) -> Option<Lease> {
        self.0.facts.lease
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.facts.options
    }

    #[inline]
    pub(crate) fn signals(&self) -> &Signals {
        &self.0.signals
    }

    #[inline]
    pub(crate) fn host<H: Host>(&self) -> Option<&H> {
        (&*self.0.host as &dyn Any).downcast_ref()
    }
}

impl fmt::Debug for JobContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContext")
            .field("id", &self.id())
            .field("function", &self.function())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}

/// Asks `check` now and after each `notify_waiters`, until it has an answer. Cancel safe.
pub(crate) async fn wait_for<T>(changed: &Notify, mut check: impl FnMut() -> Option<T>) -> T {
    loop {
        // Made before the check, so that a change just after it is not missed.
        let notified = changed.notified();
        match check() {
            Some(answer) => return answer,
            None => notified.await,
        }
    }
}
