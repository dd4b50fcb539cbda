//! The memory store's side of a drain, a shutdown and the end of its runtime.
//!
//! 1. Waits stay in the schedule until the one step that cuts them, so a drain that is dropped has
//!    nothing to put back, and of overlapping drains exactly one gets each call.
//! 2. A closed store keeps what it could not run. Tickets say so at once, and a later drain still
//!    hands those calls back.

use std::{pin::pin, time::Duration};

use futures::{
    FutureExt,
    future::{Either, select},
};
use tokio::{runtime::Handle, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{Memory, afterwards::Later, ordered::Entry, schedule::Locked};
use crate::{
    context::{JobContext, wait_for},
    error::{Error, ErrorKind},
    job::life::CancelCause,
    registry::Outcome,
};

/// How long a shutdown waits, past its deadline, for functions that it has told to stop.
const STOP_GRACE: Duration = Duration::from_millis(100);

/// An async function stops at its next poll, which a busy machine may be slow to give it.
const ASYNC_GRACES: usize = 10;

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

/// What a drain found when it ended.
#[derive(Debug)]
pub(crate) struct Cut {
    /// In the order in which they were made, each with its due time as its rank.
    pub calls: Vec<Entry>,
    pub running: Vec<JobContext>,
    pub unstarted: usize,
    pub tube_jobs: u64,
    pub outside_jobs: u64,
}

/// One drain's hold on the gate.
#[derive(Debug)]
pub(crate) struct Draining<'a> {
    store: &'a Memory,
    pub closes: bool,
}

impl Memory {
    /// Makes ready what is due, and holds every other wait. With `closes` there is no way back.
    pub fn begin_drain(&self, closes: bool) -> Draining<'_> {
        let mut schedule = self.lock();
        schedule.is_asleep = false;
        if !self.gate.is_shut() {
            schedule.flow.drain_began = self.clock.now();
        }
        schedule.catch_up();
        self.gate.enter();
        schedule.tell_drain();
        schedule.dispatch();
        schedule.afterwards.wake_timer = schedule.timer.is_some();
        drop(schedule);
        #[cfg(feature = "sql")]
        self.withdraw(|_, _| true);
        self.gate.announce();
        Draining { store: self, closes }
    }

    /// Lets calls start that have come back from tubes since a drain, and alarms ring.
    pub fn resume(&self) {
        let mut schedule = self.lock();
        schedule.wake();
        schedule.dispatch();
    }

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

    /// A timer on the caller's runtime, which may outlive the queue's, or else on the queue's.
    pub fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + use<> {
        if Handle::try_current().is_ok() {
            return Either::Left(sleep(duration));
        }
        let _entered = self.runtime.enter();
        // As a task it ends with the runtime, where a bare `Sleep` would panic.
        Either::Right(AbortOnDropHandle::new(self.runtime.spawn(sleep(duration))).map(drop))
    }

    /// Resolves when nothing runs and nothing is due.
    pub async fn idle(&self) {
        wait_for(&self.quiet, || {
            let mut schedule = self.lock();
            schedule.catch_up();
            schedule.is_quiet().then_some(())
        })
        .await;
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

    fn stop_running(&self) {
        let mut schedule = self.lock();
        schedule.is_halted = true;
        let running: Vec<_> = schedule.slots.running().cloned().collect();
        schedule.afterwards.may_be_quiet = true;
        drop(schedule);
        running.iter().for_each(|ctx| ctx.signals().stop(CancelCause::Shutdown));
    }
}

impl Draining<'_> {
    /// Waits until nothing runs or could start, and cuts the waits in the same step. Cancel safe.
    pub async fn cut_when_quiet(&self) -> Cut {
        wait_for(&self.store.quiet, || {
            let mut schedule = self.store.lock();
            schedule.is_quiet().then(|| self.cut(&mut schedule, true))
        })
        .await
    }

    /// Waits until nothing runs or could start. Cancel safe.
    #[cfg(feature = "sql")]
    pub async fn quiet(&self) {
        wait_for(&self.store.quiet, || self.store.lock().is_quiet().then_some(())).await;
    }

    /// Cuts the waits, whatever still runs.
    pub fn cut_now(&self) -> Cut {
        self.cut(&mut self.store.lock(), false)
    }

    /// Starts nothing more, and gives what runs a moment to stop.
    pub async fn stop_running(&self) {
        self.store.stop_running();
        self.store.timer_moved.notify_one();
        self.store.tasks.close();
        for _ in 0..ASYNC_GRACES {
            select(pin!(self.store.tasks.wait()), pin!(self.store.sleep(STOP_GRACE))).await;
            if self.store.lock().slots.running().all(|ctx| ctx.signals().is_on_thread()) {
                break;
            }
        }
    }

    fn cut(&self, schedule: &mut Locked<'_>, is_quiet: bool) -> Cut {
        if self.closes {
            schedule.close(Closed::ShutDown);
        }
        // Ready calls are cut too if they have no prospect of starting. That includes those that
        // came in after a quiet drain last looked, if the store has closed since.
        schedule.is_halted |= self.closes;
        schedule.expire(self.store.clock.now());
        let starts_nothing = schedule.is_halted || self.store.concurrency == 0;
        schedule.give_up_holds(is_quiet || starts_nothing);
        schedule.unfile_calls();
        schedule.alarms.is_asleep |= is_quiet;
        if starts_nothing {
            schedule.collect();
            for entry in schedule.take_ready() {
                schedule.waiting.push(entry);
            }
        }
        let mut cut = schedule.cut();
        if is_quiet {
            // Any that are ready now were made after the quiet moment.
            cut.unstarted = 0;
        }
        cut
    }
}

impl Drop for Draining<'_> {
    fn drop(&mut self) {
        if self.closes {
            self.store.close(Closed::ShutDown);
        }
        let mut schedule = self.store.lock();
        self.store.gate.leave();
        schedule.catch_up();
        schedule.reopen();
    }
}

impl Locked<'_> {
    fn close(&mut self, reason: Closed) {
        self.closed.get_or_insert(reason);
        self.drop_alarms();
        // Takes the inboxes' credits away, so that callers come here and see it.
        self.collect();
        self.afterwards.wake_timer = self.timer.is_some();
    }

    /// Every call that is due and not started, with a rank that says so as a due time.
    fn take_ready(&mut self) -> Vec<Entry> {
        let mut entries = self.take_lines();
        entries.iter_mut().for_each(|entry| entry.rank = 0);
        entries
    }

    fn cut(&mut self) -> Cut {
        self.collect();
        self.unfile_calls();
        let mut calls = self.waiting.take();
        calls.sort_by_key(|entry| entry.serial);
        self.pending -= calls.len();
        let held_calls = self.catalog.call_timers.len() as u64;
        self.is_asleep = held_calls > 0;
        if !self.tracks.is_empty() {
            calls.iter().for_each(|entry| self.forget(entry.serial));
        }
        // Last first, so that none of them gets the turn of another.
        if !self.flow.is_empty() {
            calls.iter().rev().for_each(|entry| self.free_keys(entry.serial));
        }
        let [_, put, outside_jobs] = self.catalog.kind_counts;
        let tube_jobs = put + held_calls;
        self.reopen();
        let running = self.slots.running().cloned().collect();
        let unstarted = self.ready_count() + self.catalog.held.len();
        Cut { calls, running, unstarted, tube_jobs, outside_jobs }
    }
}
