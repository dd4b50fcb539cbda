//! Carries out the verdict on an attempt.

use super::{Closed, Memory, ordered::Entry, schedule::Locked};
use crate::{
    contain,
    engine::{attempt::Verdict, clock::nanos},
    job::{JobId, JobState},
    registry::{Job, Outcome},
};

impl Memory {
    /// Ends the running call at `key`, and runs `then` under the lock.
    #[inline]
    pub(super) fn settle<T>(
        &self,
        key: usize,
        entry: Entry,
        verdict: Verdict,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        #[cfg(feature = "sql")]
        if entry.job.lease().is_some() {
            return self.settle_leased(key, entry.job, verdict, then);
        }
        let Verdict::Finish(output) = verdict else {
            return self.settle_setback(key, entry, verdict, then);
        };
        // Users' values are dropped while the call still counts as running.
        let job = entry.job;
        job.discard();
        if job.is_followed() {
            let tell = |()| job.resolve(Outcome::Finished(output));
            return self.end_and_tell(key, |schedule| schedule.pending -= 1, tell, then);
        }
        contain::swallow("the `Drop` of a call's result", || drop(output));
        let spent = Some(job).filter(Job::is_small);
        let place = |schedule: &mut Locked<'_>| {
            schedule.pending -= 1;
            schedule.batch.spent.keep(spent);
        };
        self.end(key, place, then)
    }

    #[inline(never)]
    fn settle_setback<T>(
        &self,
        key: usize,
        mut entry: Entry,
        verdict: Verdict,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let delay = match verdict {
            Verdict::Bury(error) => return self.bury(key, entry, error, then),
            Verdict::Wait(delay) => Some(nanos(delay)),
            Verdict::HandBack | Verdict::Finish(_) => None,
        };
        let is_due = delay == Some(0);
        let has_woken = !is_due && entry.job.set_waiting();
        if !is_due {
            entry.rank = self.clock.now().saturating_add(delay.unwrap_or(0));
        }
        let (receipt, serial) = (entry.job.receipt(), entry.serial);
        let mut closed = None;
        let place = |schedule: &mut Locked<'_>| {
            if is_due && !schedule.is_halted {
                schedule.ready.push(entry);
            } else {
                entry.rank = if is_due { 0 } else { entry.rank };
                schedule.waiting.push(entry);
                schedule.set_timer();
                closed = schedule.closed;
            }
            closed.is_some()
        };
        let tell = |is_closed| (is_closed && receipt.resolve(Outcome::Closed)) || has_woken;
        let answer = self.end_and_tell(key, place, tell, then);
        if let Some(closed) = closed.filter(|&closed| closed != Closed::TestEnded) {
            let (function, id) = (receipt.spec().name, JobId { origin: self.origin, serial });
            tracing::error!(function, %id, "a call is left undone: {}", closed.consequence());
        }
        answer
    }

    fn bury<T>(
        &self,
        key: usize,
        entry: Entry,
        error: String,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let receipt = entry.job.is_followed().then(|| entry.job.receipt());
        let mut has_woken = false;
        // A one-off future cannot run again, so there is nothing to keep.
        let kept = Some(entry).filter(|entry| {
            let is_kept = !entry.job.spec().is_one_off();
            if !is_kept {
                has_woken = entry.job.resolve(Outcome::Buried(error.clone()));
            }
            is_kept
        });
        let mut evicted = None;
        let place = |schedule: &mut Locked<'_>| {
            schedule.pending -= 1;
            kept.into_iter().for_each(|entry| schedule.file(entry, JobState::Buried));
            evicted = Some(schedule.evict_buried());
        };
        let tell = |()| {
            receipt.as_ref().is_some_and(|receipt| receipt.resolve(Outcome::Buried(error)))
                || has_woken
        };
        let answer = self.end_and_tell(key, place, tell, then);
        evicted.into_iter().for_each(|aftermath| aftermath.finish(self));
        answer
    }

    #[inline]
    fn end<T>(
        &self,
        key: usize,
        place: impl FnOnce(&mut Locked<'_>),
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let mut schedule = self.lock();
        schedule.free_slots(key, true);
        place(&mut schedule);
        go_on(&mut schedule, then)
    }

    /// Tickets hear after `place`, so that whoever they wake finds the job's room free, and before
    /// `then`, so that it knows of that. `tell` gives whether it woke anybody.
    pub(super) fn end_and_tell<P, T>(
        &self,
        key: usize,
        place: impl FnOnce(&mut Locked<'_>) -> P,
        tell: impl FnOnce(P) -> bool,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let mut schedule = self.lock();
        schedule.free_slots(key, true);
        let (placed, has_woken) = (place(&mut schedule), schedule.wakes_a_task());
        drop(schedule);
        let has_woken = tell(placed) || has_woken;
        let mut schedule = self.lock();
        schedule.afterwards.has_woken = has_woken;
        go_on(&mut schedule, then)
    }
}

#[inline]
fn go_on<T>(schedule: &mut Locked<'_>, then: impl FnOnce(&mut Locked<'_>) -> T) -> T {
    let answer = then(schedule);
    schedule.afterwards.may_be_quiet = schedule.slots.running_count() == 0;
    answer
}
