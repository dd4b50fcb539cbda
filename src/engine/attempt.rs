//! One attempt, from the job's arguments to the verdict on it.

use std::{
    task::{Context, Poll, ready},
    time::Duration,
};

use tracing::Span;

use super::{Seat, Settings, drive::Drive, hooks::Failure, span};
use crate::{
    contain,
    context::{JobContext, Scope},
    error::{BoxError, Directive, Error, describe},
    job::life::{AttemptOutcome, Next, Setback},
    registry::{
        Job, Output,
        definition::{Value, Work},
    },
};

/// What the store is to do with the job. A failure is already in the job's history.
pub(crate) enum Verdict {
    Finish(Output),
    /// Run it again after this long. A store aborts instead any job that was asked to cancel.
    Wait(Duration),
    /// With the last error.
    Bury(String),
    Abort,
    /// It goes back as it was, and does not start again during this drain.
    HandBack,
}

/// One attempt under way. It is polled by hand, since nested futures would be copied for each call.
pub(crate) struct Attempt {
    drive: Drive,
    ctx: JobContext,
    /// What the thread holds while it polls.
    lent_ctx: Option<JobContext>,
    has_begun: bool,
    /// Boxed, since an attempt is moved a few times and most have none.
    span: Option<Box<Span>>,
}

impl Attempt {
    /// Runs none of the user's code.
    #[inline]
    pub fn new(ctx: JobContext) -> Self {
        Self {
            drive: Drive::default(),
            lent_ctx: Some(ctx.clone()),
            ctx,
            has_begun: false,
            span: None,
        }
    }

    pub fn ctx(&self) -> &JobContext {
        &self.ctx
    }

    #[inline]
    pub fn poll(
        &mut self,
        cx: &mut Context<'_>,
        job: &Job,
        settings: &Settings,
        seat: &mut impl Seat,
    ) -> Poll<Verdict> {
        let (ctx, is_first) = (&self.ctx, !std::mem::replace(&mut self.has_begun, true));
        let _scope = Scope::enter(&mut self.lent_ctx);
        if is_first {
            self.span = span::of_run(job, ctx);
        }
        let _entered = self.span.as_deref().map(Span::enter);
        if is_first {
            match start(job, ctx, settings) {
                Ok(work) => self.drive.begin(work, job.spec().timeout),
                Err(error) => return Poll::Ready(judge(job, ctx, settings, error.into())),
            }
        }
        let ending = ready!(self.drive.poll(cx, ctx.signals(), seat));
        if ctx.signals().overruled().is_some() {
            contain::swallow("the `Drop` of what a function returned", || drop(ending));
            settings.hooks.tell_outcome(ctx, AttemptOutcome::Interrupted);
            return Poll::Ready(Verdict::HandBack);
        }
        Poll::Ready(match ending.and_then(|value| output(job, settings, value)) {
            Ok(output) => {
                settings.hooks.tell_outcome(ctx, AttemptOutcome::Finished);
                Verdict::Finish(output)
            }
            Err(error) => judge(job, ctx, settings, error),
        })
    }

    /// Closes the span, and drops the function's future if it has not ended.
    #[inline]
    pub fn end(self) -> JobContext {
        self.ctx
    }
}

#[inline]
fn start(job: &Job, ctx: &JobContext, settings: &Settings) -> Result<Work, Error> {
    contain::catch(|| Some(settings.hooks.wrap(ctx, job.start(ctx)?)))?
        .ok_or_else(|| Error::permanent("the future was stopped and cannot run again"))
}

#[inline]
fn output(job: &Job, settings: &Settings, value: Value) -> Result<Output, BoxError> {
    if !settings.encodes || job.spec().is_one_off() {
        return Ok(Output::Value(value));
    }
    let json = job.spec().encode_result(&value);
    contain::swallow("the `Drop` of a call's result", || drop(value));
    // The work is done, so a retry would only do it again.
    json.map(Output::Json).map_err(|error| Error::permanent(error).into())
}

#[cold]
fn judge(job: &Job, ctx: &JobContext, settings: &Settings, error: BoxError) -> Verdict {
    // The error's `Display`, `source` and `Drop` are the user's code.
    let (directive, text) = contain::catch(|| (Directive::of(&*error), describe(&*error)))
        .unwrap_or_else(|panic| (None, format!("the error's `Display` {panic}")));
    let setback = Setback {
        id: ctx.id(),
        attempt: ctx.attempt(),
        retries: job.spec().retries,
        is_once: job.history().is_once(ctx.metadata()),
        backoff: job.spec().backoff,
        directive,
        cancel: ctx.signals().cause(),
        met_drain: ctx.is_draining(),
    };
    let record = |retry_in| {
        job.change_history(|history| history.record_failure(text.clone()));
        log_failure(ctx, &text, retry_in);
        settings.hooks.report(&Failure { ctx, error: &*error, retry_in });
    };
    let next = setback.next();
    settings.hooks.tell_outcome(ctx, next.outcome());
    let verdict = match next {
        // Due again at once, it could keep a drain from ever ending.
        Next::Postpone(Duration::ZERO) if setback.met_drain => Verdict::HandBack,
        Next::Postpone(delay) => Verdict::Wait(delay),
        Next::HandBack => Verdict::HandBack,
        Next::Retry(delay) => {
            record(Some(delay));
            Verdict::Wait(delay)
        }
        Next::Abort | Next::Drop => {
            job.change_history(|history| history.record_failure(text.clone()));
            let (function, id, error) = (ctx.function(), ctx.id(), &*error);
            if next == Next::Abort {
                tracing::info!(function, %id, error = text, "call failed after it was cancelled; it is aborted");
            } else {
                tracing::warn!(function, %id, error = text, "call failed its only attempt; it is aborted");
            }
            settings.hooks.report(&Failure { ctx, error, retry_in: None });
            if next == Next::Abort { Verdict::Wait(Duration::ZERO) } else { Verdict::Abort }
        }
        Next::Bury => {
            record(None);
            Verdict::Bury(text)
        }
    };
    contain::swallow("the `Drop` of a function's error", || drop(error));
    verdict
}

/// The events name the job themselves, since their span may be filtered out.
fn log_failure(ctx: &JobContext, error: &str, retry_in: Option<Duration>) {
    let (function, id, attempt) = (ctx.function(), ctx.id(), ctx.attempt());
    match retry_in {
        Some(retry_in) => {
            tracing::warn!(function, %id, attempt, error, ?retry_in, "call failed; it will be retried");
        }
        None => {
            tracing::error!(function, %id, attempt, error, "call failed for good; it is buried")
        }
    }
}
