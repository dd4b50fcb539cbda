//! Looks at jobs that are not running.

use super::{Memory, ordered::Entry, schedule::Locked};
use crate::{
    job::{BuriedCall, Counts, JobId, JobState},
    registry::{Job, Receipt, Spec},
};

impl Memory {
    pub fn counts(&self) -> Counts {
        let mut schedule = self.lock_current();
        schedule.wake_put_jobs(self.clock.now());
        schedule.counts()
    }

    /// One function's unstarted calls with their due times, in the order in which they were made.
    pub fn unstarted(&self, spec: &'static Spec) -> Vec<(JobId, u64, Receipt)> {
        let mut schedule = self.lock_current();
        let mut calls = Vec::new();
        let mut add = |job: &Job, serial, due| {
            if job.spec().key() == spec.key() {
                calls.push((JobId { origin: self.origin, serial }, due, job.receipt()));
            }
        };
        for serial in schedule.catalog.unburied_calls().chain(schedule.catalog.held_calls()) {
            if let Some((card, _)) = schedule.catalog.get(serial)
                && let Some(job) = card.call().filter(|_| card.state != JobState::Running)
            {
                add(job, serial, if card.state == JobState::Waiting { card.time } else { 0 });
            }
        }
        schedule.waiting.iter().for_each(|entry| add(&entry.job, entry.serial, entry.rank));
        let mut add_ready = |entry: &Entry| add(&entry.job, entry.serial, 0);
        schedule.ready.iter().for_each(&mut add_ready);
        schedule.slots.held_back().flat_map(|line| line.iter()).for_each(add_ready);
        drop(schedule);
        calls.sort_by_key(|call| call.0);
        calls
    }

    pub fn buried(&self, limit: usize) -> Vec<BuriedCall> {
        let schedule = self.lock();
        let describe = |&(_, serial): &(u64, u64)| {
            let job = schedule.catalog.get(serial)?.0.call()?;
            let history = job.history();
            Some(BuriedCall {
                id: JobId { origin: self.origin, serial },
                function: job.spec().name.to_owned(),
                attempts: history.attempts,
                errors: history.errors,
            })
        };
        schedule.catalog.buried_calls.iter().take(limit).filter_map(describe).collect()
    }

    /// Starts what has come due. For when the clock has jumped.
    pub fn notice_time(&self) {
        self.lock_current().afterwards.wake_timer = true;
        self.lobby.ring_all();
    }

    pub(super) fn lock_current(&self) -> Locked<'_> {
        let mut schedule = self.lock();
        schedule.catch_up();
        schedule.dispatch();
        schedule
    }
}

impl Locked<'_> {
    pub(super) fn counts(&mut self) -> Counts {
        let (ready, slots) = (self.ready_count(), &self.slots);
        let with_filed = |state, more: usize| self.catalog.counts[state as usize] + more as u64;
        Counts {
            waiting: with_filed(JobState::Waiting, self.waiting.len()),
            ready: with_filed(JobState::Ready, ready),
            running: with_filed(JobState::Running, slots.running_count() - slots.overruled),
            buried: with_filed(JobState::Buried, 0),
            created: with_filed(JobState::Created, 0),
        }
    }
}
