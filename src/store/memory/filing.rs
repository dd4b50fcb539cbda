//! Moves calls between the schedule's lines, which are quick, and the catalog, which can be searched.
//!
//! A search first files every call that has come since the last one. Runners take filed calls in
//! their turn. So a call that nobody looks for pays nothing, and one that is filed pays once.

use super::{
    card::{Body, Card},
    catalog::ONE_OFF,
    inbox::stamp_of,
    ordered::{Entry, ONE_OFF_RANK, rank_of},
    schedule::Locked,
};
use crate::job::JobState;

impl Locked<'_> {
    /// Files every call that has not started. Follow with [`dispatch`](Self::dispatch).
    pub(super) fn file_calls(&mut self) {
        self.catch_up();
        self.file_unstarted();
    }

    /// [`file_calls`](Self::file_calls), with no regard to what has come due.
    pub(super) fn file_unstarted(&mut self) {
        self.collect();
        for entry in self.take_lines() {
            // These need no slot, and are about to start.
            if entry.rank == ONE_OFF_RANK {
                self.ready.push(entry);
            } else {
                self.file(entry, JobState::Ready);
            }
        }
        if self.waiting.len() > 0 {
            self.waiting.take().into_iter().for_each(|entry| self.file(entry, JobState::Waiting));
        }
        // The inboxes' terms name a ready call that is no longer in line.
        self.collect();
    }

    pub(super) fn file(&mut self, entry: Entry, state: JobState) {
        let (priority, time) = match state {
            JobState::Ready => ((entry.rank - 1) as u32, 0),
            JobState::Buried => (entry.job.priority(), self.catalog.next_number()),
            _ => (entry.job.priority(), entry.rank),
        };
        self.file_as(entry, state, (priority, time), false);
    }

    /// Files a call that was ready, or would be but for `due`, where no runner takes it.
    pub(super) fn file_held(&mut self, entry: Entry, state: JobState, due: u64) {
        let priority = (entry.rank - 1) as u32;
        self.file_as(entry, state, (priority, due), true);
    }

    fn file_as(
        &mut self,
        entry: Entry,
        state: JobState,
        (priority, time): (u32, u64),
        is_held: bool,
    ) {
        let Entry { serial, job, .. } = entry;
        let (spec, options) = (job.spec(), job.options().clone());
        let created = self.store().clock.time_of(stamp_of(serial));
        let mut card = Card::new(Body::Call(job), state, priority, time, created);
        card.is_held = is_held;
        let function = if spec.is_one_off() { ONE_OFF } else { spec.name };
        self.catalog.insert(serial, function, spec.tube_with(&options), card);
    }

    /// Puts a call back in line. One that a tube has reserved is due at once.
    pub(super) fn unfile(&mut self, serial: u64) {
        let Some(card) = self.catalog.remove(serial) else { return };
        let Card { body: Body::Call(job), state, priority, time, .. } = *card else { return };
        match state {
            JobState::Ready if job.spec().is_one_off() => {
                self.ready.push(Entry { rank: rank_of(&job), serial, job });
            }
            JobState::Ready => {
                if time > 0 && self.meter.is_some() {
                    job.set_due_at(time);
                }
                self.ready.push(Entry { rank: u64::from(priority) + 1, serial, job })
            }
            JobState::Waiting => self.waiting.push(Entry { rank: time, serial, job }),
            _ => self.waiting.push(Entry { rank: 0, serial, job }),
        }
    }

    /// For a drain, which takes calls from the lines. While the store is open, a call that a tube
    /// has reserved stays with it.
    pub(super) fn unfile_calls(&mut self) {
        let is_held = |serial| {
            self.catalog.get(serial).is_some_and(|(card, _)| card.state == JobState::Running)
        };
        let moves = |&serial: &u64| self.closed.is_some() || !is_held(serial);
        let serials: Vec<_> = self.catalog.unburied_calls().filter(moves).collect();
        serials.into_iter().for_each(|serial| self.unfile(serial));
    }

    /// Puts the best filed call that could start in line, if it goes before those that are there.
    #[inline(never)]
    pub(super) fn unfile_best(&mut self) {
        if !self.slots.has_room() || self.is_asleep {
            return;
        }
        let schedule = &mut **self;
        let groups = schedule.catalog.runnable.values();
        let open = groups.filter(|(spec, _)| schedule.slots.line_for(spec).is_none());
        if let Some((priority, serial)) = open.filter_map(|(_, calls)| calls.first()).min().copied()
            && self
                .ready
                .first()
                .is_none_or(|first| (priority + 1, serial) < (first.rank, first.serial))
        {
            self.unfile(serial);
        }
    }

    pub(super) fn note_if_findable(&mut self, serial: u64) {
        let (schedule, afterwards) = self.parts();
        afterwards.note_ready(schedule.catalog.get(serial).and_then(|(card, _)| card.call()));
    }

    /// Makes ready the filed calls that are due, and says if there were any.
    pub(super) fn wake_filed_calls(&mut self, now: u64) -> bool {
        let mut has_woken = false;
        while let Some(&(due, serial)) = self.catalog.call_timers.first()
            && due <= now
        {
            self.catalog.make_due(serial);
            self.note_if_findable(serial);
            self.review(serial, None);
            if self.catalog.get(serial).is_some_and(|(_, line)| !line.is_listed()) {
                self.unfile(serial);
            }
            has_woken = true;
        }
        has_woken
    }
}
