//! Carries out the verdict on an attempt.

use super::{
    Closed, Memory, afterwards::Later, describe::Spot, ended::Remains, ordered::Entry,
    schedule::Locked, slots::Vacated,
};
use crate::{
    contain,
    engine::{attempt::Verdict, clock::nanos},
    job::{JobId, JobState, track::Ending},
    registry::{Job, Outcome, Output, Receipt},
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
        // Users' arguments are dropped while the call still counts as running.
        let Entry { job, serial, .. } = entry;
        job.discard();
        if !job.is_uneventful() || !job.options().is_none() || !output.is_unit() {
            return self.settle_with_output(key, serial, job, output, then);
        }
        let (spec, spent) = (job.spec(), Some(job).filter(Job::is_small));
        let place = |schedule: &mut Locked<'_>, vacated: Vacated| {
            schedule.pending -= 1;
            schedule.batch.spent.keep(spent);
            if vacated.overruled.is_none() && !spec.is_one_off() {
                schedule.retire_bare(serial, vacated.started, spec);
            }
        };
        self.end(key, place, then)
    }

    #[inline(never)]
    fn settle_with_output<T>(
        &self,
        key: usize,
        serial: u64,
        job: Job,
        output: Output,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let (is_followed, bytes) = (job.is_followed(), job.spec().weigh_result(&output));
        let place = |schedule: &mut Locked<'_>, vacated: Vacated, kept: &mut Option<Receipt>| {
            schedule.pending -= 1;
            schedule.free_keys(serial);
            if let Some(receipt) = kept.take_if(|_| vacated.overruled.is_none()) {
                schedule.retire(serial, vacated.started, Remains::Call(receipt, bytes));
            }
            vacated.overruled
        };
        if job.is_uneventful() && !job.spec().is_one_off() {
            // The caller's thread frees the record that it made, while that is still in its cache.
            let (mut kept, spent) = (Some(job.summary(output)), Some(job).filter(Job::is_small));
            let place = |schedule: &mut Locked<'_>, vacated| {
                schedule.batch.spent.keep(spent);
                place(schedule, vacated, &mut kept);
            };
            return self.end(key, place, then);
        }
        let mut kept = (!job.spec().is_one_off()).then(|| job.receipt());
        let mut place = |schedule: &mut Locked<'_>, vacated| place(schedule, vacated, &mut kept);
        if !is_followed {
            job.resolve(Outcome::Finished(output));
            drop(job);
            return self.end(key, |schedule, vacated| _ = place(schedule, vacated), then);
        }
        let tell = |overruled: Option<JobState>| match overruled {
            None => job.resolve(Outcome::Finished(output)),
            Some(state) => {
                contain::swallow("the `Drop` of a call's result", || drop(output));
                job.resolve(Outcome::of_ending(state))
            }
        };
        self.end_and_tell(key, place, tell, then)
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
            Verdict::Abort => return self.abort(key, entry, then),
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
        let place = |schedule: &mut Locked<'_>, vacated| {
            schedule.put_back(entry, vacated, |schedule, mut entry| {
                if is_due && !schedule.is_halted {
                    entry.job.set_due_at(schedule.time());
                    return schedule.ready.push(entry);
                }
                entry.rank = if is_due { 0 } else { entry.rank };
                // The calls behind it must be able to find it.
                if schedule.flow.has(serial) && schedule.closed.is_none() {
                    schedule.file(entry, JobState::Waiting);
                } else {
                    schedule.waiting.push(entry);
                }
                schedule.set_timer();
                closed = schedule.closed;
            });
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

    fn abort<T>(&self, key: usize, entry: Entry, then: impl FnOnce(&mut Locked<'_>) -> T) -> T {
        let place = |schedule: &mut Locked<'_>, vacated: Vacated| {
            schedule.put_back(entry, vacated, |schedule, entry| {
                let (serial, started) = (entry.serial, schedule.wall_time(vacated.started));
                schedule.file(entry, JobState::Ready);
                schedule.end_job(
                    serial,
                    Spot::Catalog,
                    Ending::bare(JobState::Aborted),
                    Some(started),
                );
            });
        };
        self.end_and_tell(key, place, |()| false, then)
    }

    fn bury<T>(
        &self,
        key: usize,
        entry: Entry,
        error: String,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let receipt = entry.job.is_followed().then(|| entry.job.receipt());
        // A one-off future cannot run again, so there is nothing to keep. Dropped before its ticket
        // is told, it would tell that itself.
        let (kept, _unkept) =
            if entry.job.spec().is_one_off() { (None, Some(entry)) } else { (Some(entry), None) };
        let place = |schedule: &mut Locked<'_>, vacated| match kept {
            None => schedule.pending -= 1,
            Some(entry) => {
                schedule.put_back(entry, vacated, |schedule, entry| {
                    schedule.pending -= usize::from(!entry.job.options().is_serial());
                    schedule.file(entry, JobState::Buried);
                });
                schedule.evict_buried();
            }
        };
        let tell = |()| receipt.as_ref().is_some_and(|own| own.resolve(Outcome::Buried(error)));
        self.end_and_tell(key, place, tell, then)
    }

    #[inline]
    fn end<T>(
        &self,
        key: usize,
        place: impl FnOnce(&mut Locked<'_>, Vacated),
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let mut schedule = self.lock();
        let vacated = schedule.vacate(key);
        place(&mut schedule, vacated);
        go_on(&mut schedule, then)
    }

    /// Tickets hear after `place`, so that whoever they wake finds the job's room free, and before
    /// `then`, so that it knows of that. `tell` gives whether it woke anybody.
    pub(super) fn end_and_tell<P, T>(
        &self,
        key: usize,
        place: impl FnOnce(&mut Locked<'_>, Vacated) -> P,
        tell: impl FnOnce(P) -> bool,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        let mut schedule = self.lock();
        let vacated = schedule.vacate(key);
        let (placed, has_woken) = (place(&mut schedule, vacated), schedule.wakes_a_task());
        drop(schedule);
        let has_woken = tell(placed) || has_woken;
        let mut schedule = self.lock();
        schedule.afterwards.has_woken = has_woken;
        go_on(&mut schedule, then)
    }
}

impl Locked<'_> {
    /// Has `place` keep a call that did not finish, unless it was ended or cancelled as it ran.
    fn put_back(&mut self, entry: Entry, vacated: Vacated, place: impl FnOnce(&mut Self, Entry)) {
        let serial = entry.serial;
        let Some(state) = vacated.overruled else {
            place(self, entry);
            return self.review(serial, Some(vacated.started));
        };
        self.pending -= 1;
        self.free_keys(serial);
        self.later(Later::Resolve(entry.job.receipt(), Outcome::of_ending(state)));
        self.later(Later::DropJob(entry.job));
    }
}

#[inline]
fn go_on<T>(schedule: &mut Locked<'_>, then: impl FnOnce(&mut Locked<'_>) -> T) -> T {
    let answer = then(schedule);
    schedule.afterwards.may_be_quiet = schedule.slots.running_count() == 0;
    answer
}
