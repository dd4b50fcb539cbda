//! One span a run. It is a root that follows from its caller's, so a chain of calls neither nests
//! nor keeps any caller's span open.

use tracing::{Level, Span, field, level_filters::LevelFilter};

use crate::{context::JobContext, registry::Job};

/// Remembers the current span as `job`'s caller.
///
/// Most subscribers ignore a link to a span that has closed, and a caller's often closes before
/// the run. So a call that is due opens its span here; one that waits holds only the id.
#[inline]
pub(crate) fn link_to_caller(job: &Job, is_due: bool) {
    if tracing::span_enabled!(Level::INFO)
        && let Some(caller) = Span::current().id()
    {
        let first_span = is_due.then(|| open(job, Some(&caller)));
        job.set_link(caller, first_span);
    }
}

#[inline]
pub(super) fn of_run(job: &Job, ctx: &JobContext) -> Option<Box<Span>> {
    if Level::INFO <= LevelFilter::current() { open_for_run(job, ctx) } else { None }
}

#[inline(never)]
fn open_for_run(job: &Job, ctx: &JobContext) -> Option<Box<Span>> {
    let (caller, first_span) = job.take_link();
    let span = first_span.unwrap_or_else(|| open(job, caller.as_ref()));
    (!span.is_disabled()).then(|| {
        tracing::record_all!(span, id = %ctx.id(), attempt = ctx.attempt());
        Box::new(span)
    })
}

#[inline]
fn open(job: &Job, caller: Option<&tracing::Id>) -> Span {
    let span = tracing::info_span!(
        parent: None,
        "job",
        function = job.spec().name,
        tube = job.tube(),
        id = field::Empty,
        attempt = field::Empty,
    );
    if let Some(caller) = caller {
        span.follows_from(caller);
    }
    span
}
