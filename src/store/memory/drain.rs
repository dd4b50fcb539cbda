//! The memory store's side of a drain and a shutdown.
//!
//! Waits stay in the schedule until the one step that cuts them, so a drain that is dropped has
//! nothing to put back, and of overlapping drains exactly one gets each call.

use std::{pin::pin, time::Duration};

use futures::future::select;

use super::{Closed, Memory, ordered::Entry, schedule::Locked};
use crate::context::{JobContext, wait_for};

/// How long a shutdown waits, past its deadline, for functions that it has told to stop.
const STOP_GRACE: Duration = Duration::from_millis(100);

/// An async function stops at its next poll, which a busy machine may be slow to give it.
const ASYNC_GRACES: usize = 10;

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

    /// Resolves when nothing runs and nothing is due.
    pub async fn idle(&self) {
        wait_for(&self.quiet, || {
            let mut schedule = self.lock();
            schedule.catch_up();
            schedule.is_quiet().then_some(())
        })
        .await;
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
    /// Every call that is due and not started, with a rank that says so as a due time.
    pub(super) fn take_ready(&mut self) -> Vec<Entry> {
        let mut entries = self.take_lines();
        entries.iter_mut().for_each(|entry| entry.rank = 0);
        entries
    }

    pub(super) fn cut(&mut self) -> Cut {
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
