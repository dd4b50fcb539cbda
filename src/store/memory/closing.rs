//! The end of a store: by a shutdown, with its runtime, or with its test.
//!
//! A closed store keeps what it could not run. Tickets say so at once, and a later drain still hands
//! those calls back.

use super::{Memory, afterwards::Later, schedule::Locked};
use crate::{
    error::{Error, ErrorKind},
    job::life::CancelCause,
    registry::Outcome,
};

/// Why a store takes no more calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Closed {
    ShutDown,
    RuntimeGone,
    TestEnded,
}

impl Closed {
    pub fn error(self) -> Error {
        let message = match self {
            Self::ShutDown => {
                "the queue was shut down and takes no more calls; to pause it and go on, use `drain`"
            }
            Self::RuntimeGone => {
                "the tokio runtime that the queue runs on has ended; build the queue on one that \
                 outlives its callers, or give one to `Builder::runtime`"
            }
            Self::TestEnded => {
                "the test's queue was dropped; keep the value of `testing::fresh()` in a variable \
                 until the test ends"
            }
        };
        Error::new(ErrorKind::Closed, message)
    }

    pub(super) fn consequence(self) -> &'static str {
        match self {
            Self::RuntimeGone => "the runtime ended before the queue was drained",
            Self::ShutDown | Self::TestEnded => {
                "the queue is shut down; a further drain hands it back"
            }
        }
    }
}

impl Memory {
    pub fn check_open(&self) -> Result<(), Error> {
        self.lock().closed.map_or(Ok(()), |closed| Err(closed.error()))
    }

    /// Fails if waiting is in vain, since the store is closed and nothing can come or start.
    pub fn check_can_wait(&self) -> Result<(), Error> {
        #[cfg(feature = "sql")]
        let is_stored = self.backing.get().is_some();
        #[cfg(not(feature = "sql"))]
        let is_stored = false;
        match self.lock().closed {
            Some(Closed::ShutDown) if is_stored => Ok(()),
            closed => closed.map_or(Ok(()), |closed| Err(closed.error())),
        }
    }

    /// Refuses calls from now on. The first reason stands.
    pub fn close(&self, reason: Closed) {
        #[cfg(feature = "sql")]
        self.withdraw(|_, _| true);
        let mut schedule = self.lock();
        let is_news = schedule.closed.is_none();
        // Every runner that the runtime drops comes here.
        if schedule.closed == Some(Closed::RuntimeGone) {
            return;
        }
        schedule.close(reason);
        schedule.give_up_holds(true);
        schedule.unfile_calls();
        if reason != Closed::ShutDown || schedule.is_halted {
            schedule.is_halted = true;
            for entry in schedule.take_ready() {
                schedule.waiting.push(entry);
            }
            schedule.afterwards.may_be_quiet = true;
        }
        let (all, afterwards) = schedule.parts();
        afterwards.later.extend(all.tracks.signals().map(Later::Signal));
        let count = schedule.waiting.len();
        let followed = schedule.waiting.iter().filter(|entry| entry.job.is_followed());
        let receipts: Vec<_> = followed.map(|entry| entry.job.receipt()).collect();
        let paused = (reason == Closed::RuntimeGone).then(|| schedule.paused.take());
        drop(schedule);

        self.lobby.ring_all();
        paused.into_iter().flatten().for_each(|call| call.abandon(self));
        for receipt in receipts {
            receipt.resolve(Outcome::Closed);
        }
        if is_news && count > 0 && reason != Closed::TestEnded {
            tracing::error!(count, "calls are left undone: {}", reason.consequence());
        }
    }

    /// Ends a test's queue: stops what runs, and drops the rest.
    pub fn discard(&self) {
        self.close(Closed::TestEnded);
        self.stop_running();
        let cut = self.lock().cut();
        drop(cut);
    }

    pub(super) fn stop_running(&self) {
        let mut schedule = self.lock();
        schedule.is_halted = true;
        let running: Vec<_> = schedule.slots.running().cloned().collect();
        schedule.afterwards.may_be_quiet = true;
        drop(schedule);
        running.iter().for_each(|ctx| ctx.signals().stop(CancelCause::Shutdown));
    }
}

impl Locked<'_> {
    pub(super) fn close(&mut self, reason: Closed) {
        self.closed.get_or_insert(reason);
        self.drop_alarms();
        // Takes the inboxes' credits away, so that callers come here and see it.
        self.collect();
        self.afterwards.wake_timer = self.timer.is_some();
    }
}
