//! What passes between a running function and the runner that drives it.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::SeqCst},
};

use futures::task::AtomicWaker;
use tokio::sync::Notify;

use crate::job::{JobState, life::CancelCause};

#[derive(Debug, Default)]
pub(crate) struct Signals {
    /// Wakes the runner, once the function has awaited.
    pub runner: AtomicWaker,
    /// Wakes the function.
    changed: Notify,
    cause: OnceLock<CancelCause>,
    must_stop: AtomicBool,
    /// The final state that the job was given as it ran, or 0.
    overruled: AtomicU8,
    awaited_tickets: AtomicU32,
    slot_is_lent: AtomicBool,
    thread: AtomicU8,
}

// How far a plain `fn` is. An async function stays at the first.
const NOT_STARTED: u8 = 0;
const ON_THREAD: u8 = 1;
/// It returned an error, and may be run again.
const FAILED: u8 = 2;
/// It succeeded, or gave up for good.
const DONE: u8 = 3;
const REVOKED: u8 = 4;

impl Signals {
    /// Asks the function to stop. The first cause stands.
    pub fn cancel(&self, cause: CancelCause) {
        let state = match cause {
            CancelCause::Aborted(_) => JobState::Aborted as u8,
            CancelCause::Expired => JobState::Expired as u8,
            _ => 0,
        };
        let ends = state > 0 && self.overruled.compare_exchange(0, state, SeqCst, SeqCst).is_ok();
        if self.cause.set(cause).is_ok() {
            self.changed.notify_waiters();
        }
        if ends {
            self.runner.wake();
        }
    }

    /// The final state that the job was given as it ran, whatever the first cause was.
    #[inline]
    pub fn overruled(&self) -> Option<JobState> {
        let state = Some(self.overruled.load(SeqCst)).filter(|&state| state > 0)?;
        JobState::ALL.into_iter().find(|&one| one as u8 == state)
    }

    /// Cancels, and has the runner drop the function after one more poll.
    pub fn stop(&self, cause: CancelCause) {
        self.cancel(cause);
        self.must_stop.store(true, SeqCst);
        self.runner.wake();
    }

    pub fn cause(&self) -> Option<&CancelCause> {
        self.cause.get()
    }

    pub async fn cancelled(&self) -> CancelCause {
        super::wait_for(&self.changed, || self.cause().cloned()).await
    }

    #[inline]
    pub fn must_stop(&self) -> bool {
        self.must_stop.load(SeqCst)
    }

    /// Awaits `ticket`, and lets the runner lend out the function's slot meanwhile.
    pub async fn awaiting_ticket<T>(&self, ticket: impl Future<Output = T>) -> T {
        struct Awaiting<'a>(&'a Signals);
        impl Drop for Awaiting<'_> {
            fn drop(&mut self) {
                self.0.awaited_tickets.fetch_sub(1, SeqCst);
                self.0.wake_runner_of_thread();
            }
        }

        self.awaited_tickets.fetch_add(1, SeqCst);
        let awaiting = Awaiting(self);
        self.wake_runner_of_thread();
        let outcome = ticket.await;
        drop(awaiting);
        // An async function is not polled without its slot; a plain one has to hold itself back.
        let may_go_on = || !self.is_on_thread() || !self.slot_is_lent() || self.awaits_ticket();
        super::wait_for(&self.changed, || may_go_on().then_some(())).await;
        outcome
    }

    fn wake_runner_of_thread(&self) {
        if self.is_on_thread() {
            self.runner.wake();
        }
    }

    #[inline]
    pub fn awaits_ticket(&self) -> bool {
        self.awaited_tickets.load(SeqCst) > 0
    }

    #[inline]
    pub fn slot_is_lent(&self) -> bool {
        self.slot_is_lent.load(SeqCst)
    }

    pub fn set_slot_lent(&self, lent: bool) {
        self.slot_is_lent.store(lent, SeqCst);
        self.changed.notify_waiters();
    }

    /// Runs a plain `fn` on this thread, unless it was revoked while it waited for one. `function`
    /// passes the result on, and gives whether the call [is done](Self::is_done).
    pub fn on_thread(&self, function: impl FnOnce() -> bool) {
        if self.thread.compare_exchange(NOT_STARTED, ON_THREAD, SeqCst, SeqCst).is_ok() {
            self.thread.store(if function() { DONE } else { FAILED }, SeqCst);
            self.runner.wake();
        }
    }

    /// Whether a plain `fn` has passed its result on.
    pub fn has_returned(&self) -> bool {
        matches!(self.thread.load(SeqCst), FAILED | DONE)
    }

    /// Whether a plain `fn` has returned, and with no wish to run again.
    pub fn is_done(&self) -> bool {
        self.thread.load(SeqCst) == DONE
    }

    #[inline]
    pub fn is_on_thread(&self) -> bool {
        self.thread.load(SeqCst) == ON_THREAD
    }

    /// Makes sure that no plain `fn` starts. False if one already has.
    pub fn revoke(&self) -> bool {
        let before = self.thread.compare_exchange(NOT_STARTED, REVOKED, SeqCst, SeqCst);
        matches!(before, Ok(_) | Err(REVOKED))
    }
}
