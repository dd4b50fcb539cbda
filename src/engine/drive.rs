//! Polls one attempt to its end, through timeouts, stops, panics and waits for tickets.
//!
//! 1. An async function is polled only while it holds its slots.
//! 2. An attempt does not end while its plain `fn` is still on a thread.
//! 3. A function that never awaits pays for none of this.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::time::{Sleep, sleep};

use crate::{
    contain,
    context::Signals,
    error::{BoxError, Error, ErrorKind},
    job::life::CancelCause,
    registry::definition::{Value, Work},
};

/// The runner's side of an attempt.
pub(crate) trait Seat {
    /// Gives up the function's concurrency slots.
    fn lend(&mut self);

    /// Asks for them back. If that takes time, [`Signals::runner`] is woken.
    fn regain(&mut self) -> bool;
}

type Ending = Result<Value, BoxError>;

#[derive(Default)]
pub(super) struct Drive {
    /// `None` once it has ended.
    work: Option<Work>,
    /// Set if the work ended while its plain `fn` ran on: a hook gave up on it.
    ending: Option<Ending>,
    timer: Option<Pin<Box<Sleep>>>,
    has_awaited: bool,
    has_timed_out: bool,
}

impl Drive {
    #[inline]
    pub fn begin(&mut self, work: Work, timeout: Option<Duration>) {
        self.work = Some(work);
        if let Some(timeout) = timeout {
            self.timer = Some(Box::pin(sleep(timeout)));
        }
    }

    #[inline]
    pub fn poll(
        &mut self,
        cx: &mut Context<'_>,
        signals: &Signals,
        seat: &mut impl Seat,
    ) -> Poll<Ending> {
        if self.has_awaited {
            let is_stopping = self.listen(cx, signals);
            // Read before the poll: if that has the result and still awaits, a hook is the cause.
            let has_returned = is_stopping && signals.has_returned();
            let may_run = may_run(signals, seat);
            if may_run && let Poll::Ready(ending) = self.step(cx, signals) {
                return Poll::Ready(ending);
            }
            if is_stopping && (signals.revoke() || (has_returned && may_run)) {
                self.drop_work();
                return Poll::Ready(Err(stopped(signals, self.has_timed_out).into()));
            }
        } else if let Poll::Ready(ending) = self.step(cx, signals) {
            return Poll::Ready(ending);
        } else {
            self.has_awaited = true;
            // Whatever happened before this woke nobody.
            if self.listen(cx, signals) || self.ending.is_some() {
                cx.waker().wake_by_ref();
            }
        }
        if signals.awaits_ticket() && !signals.slot_is_lent() {
            signals.set_slot_lent(true);
            seat.lend();
        }
        Poll::Pending
    }

    /// Asks to be woken by a stop or the timeout, and says whether either has come.
    fn listen(&mut self, cx: &mut Context<'_>, signals: &Signals) -> bool {
        signals.runner.register(cx.waker());
        if self.timer.take_if(|timer| timer.as_mut().poll(cx).is_ready()).is_some() {
            self.has_timed_out = !signals.must_stop();
            signals.stop(CancelCause::TimedOut);
        }
        signals.must_stop()
    }

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>, signals: &Signals) -> Poll<Ending> {
        if let Some(work) = &mut self.work {
            let polled = contain::catch(|| work.as_mut().poll(cx));
            let ending = ready!(polled.unwrap_or_else(|panic| Poll::Ready(Err(panic.into()))));
            self.drop_work();
            // Only an attempt that has awaited can have left a plain `fn` behind.
            if !self.has_awaited && ending.is_ok() {
                return Poll::Ready(ending);
            }
            signals.revoke();
            self.ending = Some(ending);
        }
        self.ending.take_if(|_| !signals.is_on_thread()).map_or(Poll::Pending, Poll::Ready)
    }

    #[inline]
    fn drop_work(&mut self) {
        if let Some(work) = self.work.take() {
            contain::swallow("the `Drop` of a function's future", || drop(work));
        }
    }
}

impl Drop for Drive {
    #[inline]
    fn drop(&mut self) {
        self.drop_work();
    }
}

fn may_run(signals: &Signals, seat: &mut impl Seat) -> bool {
    if !signals.slot_is_lent() {
        return true;
    }
    let still_blocked = signals.is_on_thread() && signals.awaits_ticket();
    let regained = !still_blocked && seat.regain();
    if regained {
        signals.set_slot_lent(false);
    }
    regained
}

fn stopped(signals: &Signals, has_timed_out: bool) -> Error {
    if has_timed_out {
        Error::new(ErrorKind::TimedOut, "timed out")
    } else if signals.is_done() {
        // Handed back, it would run twice.
        Error::permanent(
            "the function had returned, but a `wrap` hook was stopped at a shutdown's deadline",
        )
    } else {
        Error::new(ErrorKind::Closed, "stopped at a shutdown's deadline")
    }
}
