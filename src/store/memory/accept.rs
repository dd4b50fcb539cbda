//! Takes jobs in. Delays are in nanoseconds.

use super::{
    Memory,
    inbox::Place,
    ordered::{Entry, rank_of},
    schedule::Locked,
};
use crate::{
    engine::clock::nanos,
    error::{Error, ErrorKind},
    job::{JobId, JobKind},
    registry::Job,
};

impl Memory {
    /// Counts the job before it returns. A job that is refused comes back with the error.
    #[inline]
    pub fn accept(&self, job: Job, delay: u64) -> Result<JobId, (Error, Job)> {
        let stamp = self.clock.stamp();
        let (expires, place) = (job.options().expiry.is_some(), self.place(&job, delay, stamp));
        if expires {
            return self.accept_without_credit(job, place, stamp);
        }
        let mut inbox = self.inboxes.own();
        if !inbox.spend_credit() {
            drop(inbox);
            return self.accept_without_credit(job, place, stamp);
        }
        let serial = inbox.next_serial(stamp);
        let must_ring = inbox.push(job, serial, place);
        drop(inbox);
        if must_ring {
            self.ring();
        }
        Ok(JobId { origin: self.origin, serial })
    }

    #[inline(never)]
    fn ring(&self) {
        let mut schedule = self.lock();
        schedule.collect();
        schedule.dispatch();
    }

    #[inline(never)]
    fn accept_without_credit(
        &self,
        job: Job,
        place: Place,
        stamp: u64,
    ) -> Result<JobId, (Error, Job)> {
        let mut schedule = self.lock();
        if let Err(error) = schedule.make_room(1) {
            return Err((error, job));
        }
        let id = schedule.admit(job, place, stamp);
        schedule.reopen();
        Ok(id)
    }

    /// Accepts all of `jobs` or none.
    pub fn accept_all(&self, jobs: Vec<Job>, delay: u64) -> Result<Vec<JobId>, Error> {
        let stamp = self.clock.stamp();
        let Some(place) = jobs.first().map(|job| self.place(job, delay, stamp)) else {
            return Ok(Vec::new());
        };
        let mut schedule = self.lock();
        if let Err(error) = schedule.make_room(jobs.len()) {
            drop(schedule);
            return Err(error);
        }
        let ids = jobs.into_iter().map(|job| schedule.admit(job, place, stamp)).collect();
        schedule.reopen();
        Ok(ids)
    }

    #[inline]
    fn place(&self, job: &Job, delay: u64, stamp: u64) -> Place {
        if delay == 0 {
            Place::Ready { rank: rank_of(job) }
        } else {
            Place::Waiting { due: self.clock.now_at(stamp).saturating_add(delay) }
        }
    }
}

impl Locked<'_> {
    /// Checks that `count` more jobs may be pending. If so, follow with [`reopen`](Self::reopen).
    pub(super) fn make_room(&mut self, count: usize) -> Result<(), Error> {
        if let Some(closed) = self.closed {
            return Err(closed.error());
        }
        self.collect_granting(false);
        let (pending, capacity) = (self.pending, self.store().capacity);
        if count <= capacity.saturating_sub(pending) {
            return Ok(());
        }
        self.dispatch();
        let message = format!(
            "the queue is full: {pending} of its {capacity} places are taken, so {count} more \
             cannot be accepted; try again later, or raise `Builder::capacity`"
        );
        Err(Error::new(ErrorKind::Full, message))
    }

    /// Counts `count` more jobs as pending, if there is room.
    pub(super) fn take_room(&mut self, count: usize) -> Result<(), Error> {
        let has_credit = count == 1 && self.store().inboxes.own().spend_credit();
        if !has_credit {
            self.make_room(count)?;
        }
        self.pending += count;
        if !has_credit {
            self.reopen();
        }
        Ok(())
    }

    /// Gives a new job its serial, and notes its expiry.
    pub(super) fn enroll(&mut self, job: &Job, stamp: u64) -> u64 {
        let serial = self.store().inboxes.own().next_serial(stamp);
        if let Some(expiry) = job.options().expiry {
            let left = nanos(self.store().time_until(expiry));
            let time = self.store().clock.now().saturating_add(left);
            self.tracks.set_expiry(serial, JobKind::Call, time);
        }
        serial
    }

    fn admit(&mut self, job: Job, place: Place, stamp: u64) -> JobId {
        let serial = self.enroll(&job, stamp);
        self.pending += 1;
        self.wake();
        match place {
            Place::Ready { rank } => {
                self.afterwards.note_ready([&job]);
                self.ready.push(Entry { rank, serial, job });
            }
            Place::Waiting { due } => self.waiting.push(Entry { rank: due, serial, job }),
        }
        JobId { origin: self.store().origin, serial }
    }

    pub(super) fn reopen(&mut self) {
        self.collect();
        self.set_timer();
        self.dispatch();
    }
}
