//! The program's own code around every call.

use std::{
    error::Error as StdError,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use crate::{
    contain,
    context::JobContext,
    error::BoxError,
    job::{Metadata, life::AttemptOutcome},
    registry::definition::{Value, Work},
};

type OnCall = Box<dyn Fn(&mut Metadata) + Send + Sync>;
pub(crate) type OnAccepted = Arc<dyn Fn(&str, usize) + Send + Sync>;
type Wrap = Arc<dyn Fn(JobContext, Run) -> Work + Send + Sync>;
type OnFailure = Box<dyn Fn(&Failure<'_>) + Send + Sync>;
type OnOutcome = Box<dyn Fn(&JobContext, AttemptOutcome) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub on_call: Vec<OnCall>,
    pub on_accepted: Vec<OnAccepted>,
    pub wraps: Vec<Wrap>,
    pub on_failure: Vec<OnFailure>,
    pub on_outcome: Vec<OnOutcome>,
}

impl Hooks {
    pub fn add_wrap<F>(&mut self, hook: impl Fn(JobContext, Run) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Done, BoxError>> + Send + 'static,
    {
        self.wraps.push(Arc::new(move |ctx, run| {
            let wrapped = hook(ctx, run);
            Box::pin(async move { wrapped.await.map(|done| done.0) })
        }));
    }

    /// The first hook ends up outermost.
    #[inline]
    pub fn wrap(&self, ctx: &JobContext, work: Work) -> Work {
        self.wraps.iter().rev().fold(work, |inner, hook| {
            let (hook, ctx) = (hook.clone(), ctx.clone());
            // Called only when the hook outside it awaits, so that it sees that hook's set-up.
            let waited = Duration::from_nanos(ctx.0.facts.waited);
            Box::pin(async move { hook(ctx, Run(inner, waited)).await })
        })
    }

    #[inline]
    pub fn tell_outcome(&self, ctx: &JobContext, outcome: AttemptOutcome) {
        for hook in &self.on_outcome {
            contain::swallow("an `on_outcome` hook", || hook(ctx, outcome));
        }
    }

    pub fn report(&self, failure: &Failure<'_>) {
        for hook in &self.on_failure {
            contain::swallow("an `on_failure` hook", || hook(failure));
        }
    }
}

#[inline]
pub(crate) fn tell_accepted(hooks: &[OnAccepted], function: &str, calls: usize) {
    for hook in hooks {
        contain::swallow("an `on_accepted` hook", || hook(function, calls));
    }
}

/// One attempt's run of a function, for a [`Builder::wrap`](crate::Builder::wrap) hook to await.
#[must_use = "the function does not run unless this is awaited"]
pub struct Run(Work, Duration);

impl Run {
    /// How long the attempt was due before it started.
    pub fn waited(&self) -> Duration {
        self.1
    }
}

impl Future for Run {
    type Output = Result<Done, BoxError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx).map_ok(Done)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Run")
    }
}

/// Proof that a [`Run`] succeeded. It carries the function's value to its ticket.
pub struct Done(Value);

impl fmt::Debug for Done {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Done")
    }
}

/// A failed attempt, as a [`Builder::on_failure`](crate::Builder::on_failure) hook hears of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure<'a> {
    /// The attempt that failed.
    pub ctx: &'a JobContext,
    /// The function's error. For a panic or a timeout it is an [`Error`](crate::Error) of that
    /// kind.
    pub error: &'a (dyn StdError + Send + Sync + 'static),
    /// How long until the next attempt, or `None` if there will be none.
    pub retry_in: Option<Duration>,
}

impl Failure<'_> {
    /// Whether there will be another attempt.
    pub fn will_retry(&self) -> bool {
        self.retry_in.is_some()
    }
}
