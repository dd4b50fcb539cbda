//! Looks at jobs that are not running, and moves buried ones.

use super::{
    Memory,
    ordered::{Entry, rank_of},
    schedule::Locked,
};
use crate::{
    error::Error,
    job::{BuriedCall, Counts, JobId, not_buried},
    registry::{Receipt, Spec},
};

impl Memory {
    pub fn counts(&self) -> Counts {
        let mut schedule = self.lock_current();
        Counts {
            waiting: schedule.waiting.len() as u64,
            ready: schedule.ready_count() as u64,
            running: schedule.slots.running_count() as u64,
            buried: schedule.buried.len() as u64,
        }
    }

    /// One function's unstarted calls with their due times, in the order in which they were made.
    pub fn unstarted(&self, spec: &'static Spec) -> Vec<(JobId, u64, Receipt)> {
        let mut schedule = self.lock_current();
        let mut calls = Vec::new();
        let mut add = |entry: &Entry, due| {
            if entry.job.spec().key() == spec.key() {
                calls.push((self.id_of(entry), due, entry.job.receipt()));
            }
        };
        schedule.waiting.iter().for_each(|entry| add(entry, entry.rank));
        schedule.ready.iter().for_each(|entry| add(entry, 0));
        schedule.slots.held_back().flat_map(|line| line.iter()).for_each(|entry| add(entry, 0));
        drop(schedule);
        calls.sort_by_key(|call| call.0);
        calls
    }

    pub fn buried(&self, limit: usize) -> Vec<BuriedCall> {
        let describe = |entry: &Entry| {
            let history = entry.job.history();
            let function = entry.job.spec().name.to_owned();
            BuriedCall {
                id: self.id_of(entry),
                function,
                attempts: history.attempts,
                errors: history.errors,
            }
        };
        self.lock().buried.iter().take(limit).map(describe).collect()
    }

    pub fn kick(&self, id: JobId) -> Result<(), Error> {
        let mut schedule = self.lock();
        let position = schedule.position_among_buried(id)?;
        schedule.make_room(1)?;
        if let Some(mut entry) = schedule.buried.remove(position) {
            entry.job.change_history(|history| history.attempts = 0);
            entry.rank = rank_of(&entry.job);
            schedule.pending += 1;
            schedule.ready.push(entry);
        }
        schedule.reopen();
        Ok(())
    }

    pub fn delete(&self, id: JobId) -> Result<(), Error> {
        let mut schedule = self.lock();
        let position = schedule.position_among_buried(id)?;
        let entry = schedule.buried.remove(position);
        drop(schedule);
        drop(entry);
        Ok(())
    }

    /// Starts what has come due. For when the clock has jumped.
    pub fn notice_time(&self) {
        self.lock_current().afterwards.wake_timer = true;
    }

    pub(super) fn lock_current(&self) -> Locked<'_> {
        let mut schedule = self.lock();
        schedule.catch_up();
        schedule.dispatch();
        schedule
    }
}

impl Locked<'_> {
    fn position_among_buried(&self, id: JobId) -> Result<usize, Error> {
        let position = self.buried.iter().position(|entry| self.store().id_of(entry) == id);
        position.ok_or_else(|| not_buried(id))
    }
}
