//! What the attribute writes for each function, and the code that it leans on.

use std::{any::Any, iter, pin::Pin, time::Duration};

use futures::channel::oneshot;
use serde::{Serialize, de::DeserializeOwned};

use super::{Job, Output, threads};
use crate::{
    contain,
    context::{JobContext, Scope},
    error::{BoxError, Directive, Error, ErrorKind},
    job::{DEFAULT_PRIORITY, Options, Quota, names::DEFAULT_TUBE},
    json::{self, Part},
};

/// What a function returned, with its type erased.
pub type Value = Box<dyn Any + Send + Sync>;

/// One attempt's run of a function.
pub type Work = Pin<Box<dyn Future<Output = Result<Value, BoxError>> + Send>>;

/// Implemented by the struct that holds one function's arguments.
pub trait Definition: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// The arguments as callers give them: one value, or a tuple.
    type Arguments: 'static;
    /// The function's return type.
    type Returns: Returns;

    /// The function's options.
    fn spec() -> &'static Spec;
    /// From callers' form.
    fn pack(arguments: Self::Arguments) -> Self;
    /// To callers' form.
    fn unpack(self) -> Self::Arguments;
    /// Calls the function.
    fn run(arguments: Self, ctx: &JobContext) -> Work;
}

/// What a function may return.
#[diagnostic::on_unimplemented(
    message = "an #[afterward::func] cannot return `{Self}`",
    label = "return `()` or `Result<T, E>`",
    note = "`T` needs `Serialize`, `Deserialize`, `Clone`, `Send` and `Sync`",
    note = "`E` needs `Into<Box<dyn Error + Send + Sync>>`, as `anyhow::Error` and `String` have"
)]
pub trait Returns: 'static {
    /// What a ticket gives.
    type Value: Serialize + DeserializeOwned + Clone + Send + Sync + 'static;

    /// Erases the types.
    fn erase(self) -> Result<Value, BoxError>;
}

#[diagnostic::do_not_recommend]
impl Returns for () {
    type Value = ();

    #[inline]
    fn erase(self) -> Result<Value, BoxError> {
        Ok(Box::new(()))
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Returns for Result<T, E>
where
    T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static,
    E: Into<BoxError> + 'static,
{
    type Value = T;

    fn erase(self) -> Result<Value, BoxError> {
        Ok(Box::new(self.map_err(Into::into)?))
    }
}

/// A function's options, named as in the attribute.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Spec {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub tube: &'static str,
    pub priority: u32,
    pub retries: u32,
    pub backoff: Duration,
    pub timeout: Option<Duration>,
    pub concurrency: Option<u32>,
    pub quota: Option<Quota>,
    pub schedule: Option<Declared>,
    /// File and line.
    pub place: &'static str,
    /// `None` for one-off futures, which have no JSON form.
    pub codec: Option<Codec>,
}

/// The attribute's options for a schedule. It has `every` or `cron`.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Declared {
    pub every: Option<Duration>,
    pub cron: Option<&'static str>,
    pub zone: Option<&'static str>,
    pub skips_missed: bool,
    pub overlap: bool,
}

/// Moves one function's arguments and result to and from JSON.
#[derive(Debug)]
pub struct Codec {
    decode_arguments: fn(&str) -> Result<Job, Error>,
    encode_result: fn(&Value) -> Result<String, Error>,
    weigh_result: fn(&Value) -> usize,
}

/// Stands for every future that is given to `Queue::spawn`.
pub(crate) static ONE_OFF: Spec = Spec { retries: 0, ..Spec::bare("(spawned future)", "") };

impl Spec {
    /// The defaults.
    pub const fn new<D: Definition>(name: &'static str, place: &'static str) -> Self {
        let codec = Codec {
            decode_arguments: |json| {
                Part::Arguments.decode::<D>(D::spec().name, json).map(Job::new)
            },
            encode_result: |value| {
                let value = value.downcast_ref::<<D::Returns as Returns>::Value>();
                Part::Result.encode(D::spec().name, value.ok_or_else(wrong_result)?)
            },
            weigh_result: |value| {
                value.downcast_ref::<<D::Returns as Returns>::Value>().map_or(0, json::weigh)
            },
        };
        Self { codec: Some(codec), ..Self::bare(name, place) }
    }

    const fn bare(name: &'static str, place: &'static str) -> Self {
        Self {
            name,
            aliases: &[],
            tube: DEFAULT_TUBE,
            priority: DEFAULT_PRIORITY,
            retries: 10,
            backoff: Duration::from_secs(5),
            timeout: None,
            concurrency: None,
            quota: None,
            schedule: None,
            place,
            codec: None,
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// Tells functions apart without comparing names.
    #[inline]
    pub(crate) fn key(&'static self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    pub(crate) fn is_one_off(&self) -> bool {
        self.codec.is_none()
    }

    pub(crate) fn decode_arguments(&self, json: &str) -> Result<Job, Error> {
        let decode = self.codec.as_ref().ok_or_else(no_json_form)?.decode_arguments;
        contain::catch(|| decode(json))?
    }

    pub(crate) fn encode_result(&self, value: &Value) -> Result<String, Error> {
        let encode = self.codec.as_ref().ok_or_else(no_json_form)?.encode_result;
        contain::catch(|| encode(value))?
    }

    /// About how much memory it takes.
    pub(crate) fn weigh_result(&self, output: &Output) -> usize {
        match (output, &self.codec) {
            (Output::Json(json), _) => json.len(),
            (Output::Value(value), Some(codec)) => {
                contain::catch(|| (codec.weigh_result)(value)).unwrap_or_default()
            }
            (Output::Value(_), None) => 0,
        }
    }

    /// The tube of a call that has these options.
    pub(crate) fn tube_with<'a>(&self, options: &'a Options) -> &'a str {
        options.tube.as_deref().unwrap_or(self.tube)
    }
}

pub(super) fn no_json_form() -> Error {
    Error::new(ErrorKind::BadJson, "a spawned future has no JSON form")
}

pub(crate) fn wrong_result() -> Error {
    Error::new(
        ErrorKind::Config,
        "the result is not of the function's type: `finish_in` was given another, or a \
         `Builder::wrap` hook returned the `Done` of another call",
    )
}

/// Makes the job for one call.
#[inline]
pub fn job_of<D: Definition>(arguments: D::Arguments) -> Job {
    Job::new(D::pack(arguments))
}

/// Runs an async function.
#[inline]
pub fn run_async<F>(function: impl FnOnce() -> F) -> Work
where
    F: Future<Output: Returns> + Send + 'static,
{
    // Not an async block, which would hold the function's future twice.
    Box::pin(futures::FutureExt::map(function(), Returns::erase))
}

/// Runs a plain `fn` on another thread, within its context and span.
pub fn run_blocking<R: Returns>(
    ctx: &JobContext,
    function: impl FnOnce() -> R + Send + 'static,
) -> Work {
    let ctx = ctx.clone();
    Box::pin(async move {
        let span = tracing::Span::current();
        // Not tokio's, which may hold a value back from a busy task on the attempt's last poll.
        let (sender, returned) = oneshot::channel();
        threads::spawn(move || {
            let scoped = || {
                let mut lent = Some(ctx.clone());
                let _scope = Scope::enter(&mut lent);
                function().erase()
            };
            ctx.signals().on_thread(|| {
                let ending = contain::catch(|| span.in_scope(scoped))
                    .unwrap_or_else(|panic| Err(panic.into()));
                let is_done = ending.as_ref().err().is_none_or(gives_up);
                contain::swallow("the `Drop` of a call's result", || drop(sender.send(ending)));
                is_done
            });
        });
        match returned.await {
            Ok(ending) => ending,
            // Revoked, or the runtime is ending: either way the runner is about to drop this.
            Err(oneshot::Canceled) => std::future::pending().await,
        }
    })
}

fn gives_up(error: &BoxError) -> bool {
    // The error's `source` is the user's code.
    matches!(contain::catch(|| Directive::of(&**error)), Ok(Some(Directive::GiveUp)))
}
