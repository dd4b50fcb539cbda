//! Everything behind the memory store's one lock, and the steps that keep it consistent.
//!
//! 1. While a job could start or is paused there is a lead: the runner that must come back for it, or pass the
//!    duty on. While jobs wait and no drain holds them, there is a timer.
//! 2. A job in an inbox that did not ring ranks no better than `ring_below_rank`, so the inboxes
//!    are collected before anything worse starts, and before the lead gives up.
//! 3. While the gate is shut, no waiting job becomes ready.
//! 4. Nothing under the lock runs users' code, wakes a task or spawns one. Those are noted in
//!    [`Afterwards`], which acts once the lock is released.

use std::{
    ops::{Deref, DerefMut},
    sync::MutexGuard,
};

use super::{
    Closed, Memory,
    afterwards::{Afterwards, Later},
    alarms::Alarms,
    catalog::Catalog,
    ended::Archive,
    flow::Flow,
    inbox::{Batch, Terms},
    meter::Meter,
    ordered::{Entry, ONE_OFF_RANK, Ordered, rank_of},
    paused::Paused,
    slots::{Slots, Vacated},
    tracks::Tracks,
    waiting::Waiting,
};
use crate::contain::lock;

/// Tells runners apart.
pub(super) type RunnerId = u64;

#[derive(Debug)]
pub(super) struct Schedule {
    pub ready: Ordered,
    pub waiting: Waiting,
    pub slots: Slots,
    pub paused: Paused,
    pub catalog: Catalog,
    pub tracks: Tracks,
    pub flow: Flow,
    pub alarms: Alarms,
    pub meter: Option<Meter>,
    pub archive: Archive,
    /// The last reading for [`Locked::time`].
    time: u64,
    /// Collected jobs that have not ended or been handed back, apart from buried calls.
    pub pending: usize,

    pub lead: Option<RunnerId>,
    /// The lead may have found nothing, but will look again soon, so callers need not ring.
    pub is_lingering: bool,
    /// How many ready jobs the last collection found.
    pub last_haul: usize,
    /// A lead that the watcher spawned and that no thread has been free to start.
    pub unstarted_relief: Option<RunnerId>,
    last_runner: RunnerId,
    /// Runners that stay beside the lead because calls are slow.
    pub helpers: usize,
    /// Calls that leads have taken since the watcher last looked.
    pub taken_by_leads: u64,
    pub is_watched: bool,
    /// The watcher is awake, if only for its slow tick.
    pub is_nudged: bool,
    /// When the timer will next look, if there is one.
    pub timer: Option<u64>,
    /// The timer has been spawned or woken, and has yet to look.
    pub timer_is_called: bool,

    /// A drain has left calls with tubes. If they come back, they wait until the program asks again.
    pub is_asleep: bool,
    /// Nothing more starts.
    pub is_halted: bool,
    /// Nothing more is accepted.
    pub closed: Option<Closed>,
    ring_below_rank: u64,
    pub batch: Batch,
}

impl Schedule {
    pub fn new(concurrency: usize) -> Self {
        Self {
            ready: Ordered::default(),
            waiting: Waiting::default(),
            slots: Slots::new(concurrency),
            paused: Paused::default(),
            catalog: Catalog::default(),
            tracks: Tracks::default(),
            flow: Flow::default(),
            alarms: Alarms::default(),
            meter: None,
            archive: Archive::default(),
            time: 0,
            pending: 0,
            lead: None,
            is_lingering: false,
            last_haul: 0,
            unstarted_relief: None,
            last_runner: 0,
            helpers: 0,
            taken_by_leads: 0,
            is_watched: false,
            is_nudged: false,
            timer: None,
            timer_is_called: false,
            is_asleep: false,
            is_halted: false,
            closed: None,
            ring_below_rank: u64::MAX,
            batch: Batch::default(),
        }
    }

    #[inline]
    pub fn has_room_for_first(&self) -> bool {
        self.slots.has_room() || self.ready.first().is_some_and(|first| first.rank == ONE_OFF_RANK)
    }

    pub fn new_runner(&mut self) -> RunnerId {
        self.last_runner += 1;
        self.last_runner
    }

    /// When a call next comes due or expires, or an alarm rings.
    #[inline]
    pub fn first_due(&self) -> Option<u64> {
        let others = [&self.catalog.call_timers, &self.tracks.call_expiries];
        let others = others.into_iter().filter_map(|timers| Some(timers.first()?.0));
        let own = [self.waiting.first_due(), self.flow.first_timer(), self.alarms.first()];
        others.chain(own.into_iter().flatten()).min()
    }

    /// Takes the ready calls out of line, also those that their function's limit holds back.
    pub fn take_lines(&mut self) -> Vec<Entry> {
        let mut entries = self.ready.take();
        self.slots.held_back().for_each(|line| entries.append(&mut line.take()));
        entries
    }

    /// Of those that are not filed.
    pub fn ready_count(&mut self) -> usize {
        self.ready.len() + self.slots.held_back().map(|line| line.len()).sum::<usize>()
    }
}

/// The schedule, locked.
pub(super) struct Locked<'a> {
    // Fields drop in this order, so the lock is released first.
    schedule: MutexGuard<'a, Schedule>,
    pub afterwards: Afterwards<'a>,
}

impl Memory {
    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        let afterwards = Afterwards::new(self);
        Locked { schedule: lock(&self.schedule.0), afterwards }
    }
}

impl Deref for Locked<'_> {
    type Target = Schedule;

    #[inline]
    fn deref(&self) -> &Schedule {
        &self.schedule
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Schedule {
        &mut self.schedule
    }
}

impl<'a> Locked<'a> {
    #[inline]
    pub fn store(&self) -> &'a Memory {
        self.afterwards.store
    }

    /// Whether a task that waited for a ticket or a slot is woken on this thread.
    #[inline]
    pub fn wakes_a_task(&self) -> bool {
        self.afterwards.has_woken
            || !self.afterwards.freed.woken.is_empty()
            || self.afterwards.later.iter().any(Later::wakes_a_task)
    }

    pub fn later(&mut self, task: Later) {
        self.afterwards.later.push(task);
    }

    /// The time for a call's record. Reading the clock would add a tenth to a quick call, so while
    /// the watcher reads it every millisecond, that will do.
    #[inline]
    pub fn time(&mut self) -> u64 {
        if self.is_watched || self.afterwards.has_read_time { self.time } else { self.read_time() }
    }

    pub fn read_time(&mut self) -> u64 {
        let clock = &self.store().clock;
        (self.time, self.afterwards.has_read_time) = (clock.time_of(clock.stamp()), true);
        self.time
    }

    #[inline]
    pub fn parts(&mut self) -> (&mut Schedule, &mut Afterwards<'a>) {
        (&mut self.schedule, &mut self.afterwards)
    }

    /// Takes in what the inboxes hold, and renews their credits.
    pub fn collect(&mut self) {
        self.collect_granting(self.closed.is_none());
    }

    /// Without credits every caller needs the lock, so `pending` is exact for as long as it is held.
    pub fn collect_granting(&mut self, grants_credits: bool) {
        let store = self.store();
        let schedule = &mut *self.schedule;
        let best_ready = schedule.ready.first().map_or(u64::MAX, |entry| entry.rank);
        let first_due = schedule.first_due().unwrap_or(u64::MAX);
        // A lead that nobody watches may have blocked its thread.
        let can_wait = !store.watcher.is_on() || !schedule.slots.has_room();
        let is_attended = schedule.is_watched || (can_wait && !store.lobby.has_finders());
        store.inboxes.collect(&mut schedule.batch, |batch, found| {
            schedule.last_haul = batch.ready.len();
            schedule.pending += batch.ready.len() + batch.waiting.len();
            let best_rank = match found.best_rank.min(best_ready) {
                u64::MAX if schedule.is_lingering => schedule.ring_below_rank,
                best_rank => best_rank.max(ONE_OFF_RANK + 1),
            };
            schedule.ring_below_rank = if is_attended { best_rank } else { u64::MAX };
            let room =
                if grants_credits { store.capacity.saturating_sub(schedule.pending) } else { 0 };
            Terms {
                credits: store.inboxes.credits(room),
                ring_below_rank: schedule.ring_below_rank,
                ring_until_due: found.earliest_due.min(first_due),
            }
        });
        let has_calls = !schedule.batch.ready.is_empty() || !schedule.batch.waiting.is_empty();
        self.afterwards.note_ready(schedule.batch.ready.iter().map(|entry| &entry.job));
        schedule.ready.append(&mut schedule.batch.ready);
        if !schedule.batch.waiting.is_empty() {
            schedule.batch.waiting.drain(..).for_each(|entry| schedule.waiting.push(entry));
            self.set_timer();
        }
        if has_calls {
            self.wake();
        }
    }

    /// The program asks for work again, which ends the sleep after a drain.
    #[inline]
    pub fn wake(&mut self) {
        self.is_asleep = false;
        if std::mem::take(&mut self.alarms.is_asleep) {
            self.set_timer();
        }
    }

    /// Collects, and makes ready what has come due, unless a drain holds it.
    pub fn catch_up(&mut self) {
        self.collect();
        let now = self.store().clock.now();
        self.expire(now);
        if self.waits_are_held() {
            return;
        }
        let schedule = &mut *self.schedule;
        schedule.waiting.take_due(now, |mut entry| {
            entry.job.set_ready();
            if schedule.meter.is_some() {
                entry.job.set_due_at(entry.rank);
            }
            entry.rank = rank_of(&entry.job);
            schedule.batch.ready.push(entry);
        });
        let has_woken = !schedule.batch.ready.is_empty();
        self.afterwards.note_ready(schedule.batch.ready.iter().map(|entry| &entry.job));
        schedule.ready.append(&mut schedule.batch.ready);
        if self.wake_filed_calls(now) | self.turn_due(now) | self.ring_alarms(now) | has_woken {
            self.batch.ready.shrink_to(16 * 1024);
            // The inboxes' terms name a due time that has just passed.
            self.collect();
        }
    }

    pub fn waits_are_held(&self) -> bool {
        self.closed.is_some() || self.store().gate.is_shut()
    }

    /// Brings the best job that could start to the front of `ready`, and says if there is one.
    #[inline]
    pub fn can_start(&mut self) -> bool {
        // The timer may be late, behind a function that blocked its thread.
        if !self.tracks.is_empty()
            && let Some(&(expiry, _)) = self.tracks.call_expiries.first()
            && expiry <= self.time()
        {
            self.expire(self.store().clock.now());
        }
        let mut has_collected = false;
        while !self.is_halted {
            if !self.catalog.runnable.is_empty() {
                self.unfile_best();
            }
            let first = self.ready.first().map(|first| (first.rank, first.job.spec()));
            match first {
                None if self.ring_below_rank == u64::MAX
                    || (has_collected && self.is_lingering) =>
                {
                    self.ready.shrink();
                    self.flow.shrink();
                    break;
                }
                Some((ONE_OFF_RANK, _)) => return true,
                Some(_) if !self.slots.has_room() => break,
                Some((rank, spec)) if rank <= self.ring_below_rank => {
                    if self.may_hold_back(spec) && self.hold_back_first() {
                        continue;
                    }
                    let schedule = &mut *self.schedule;
                    let Some(line) = schedule.slots.line_for(spec) else { return true };
                    schedule.ready.pop().into_iter().for_each(|entry| line.push(entry));
                }
                None | Some(_) => {
                    self.collect();
                    has_collected = true;
                }
            }
        }
        false
    }

    /// Whether a runner would find something to do.
    pub fn has_work(&mut self) -> bool {
        self.can_start() || !self.paused.is_empty()
    }

    /// Leaves the queue without a lead. Follow with [`can_start`](Self::can_start), which has
    /// callers ring again if it finds nothing.
    #[inline]
    pub fn dismiss_lead(&mut self) {
        (self.lead, self.is_lingering) = (None, false);
    }

    /// Restores the first invariant after any change.
    pub fn dispatch(&mut self) {
        if self.lead.is_none() && self.has_work() {
            (self.lead, self.is_lingering) = (Some(self.new_runner()), self.is_watched);
            self.afterwards.new_lead = self.lead;
        }
        self.watch_if_needed();
    }

    pub fn lend_slots(&mut self, key: usize) {
        self.schedule.slots.lend(key, &mut self.afterwards.freed);
        self.ready_released();
    }

    /// Gives up a running call's slots, and its place among the running.
    #[inline]
    pub fn vacate(&mut self, key: usize) -> Vacated {
        if !self.flow.is_empty()
            && let Some(serial) = self.slots.get(key).map(|running| running.ctx.id().serial)
        {
            self.leave_turnstiles(serial);
        }
        let vacated = self.schedule.slots.end(key, &mut self.afterwards.freed);
        self.ready_released();
        vacated
    }

    #[inline]
    fn ready_released(&mut self) {
        if let Some(entry) = self.afterwards.freed.released.take() {
            self.schedule.ready.push(entry);
        }
    }

    /// Whether nothing runs and nothing could start.
    pub fn is_quiet(&mut self) -> bool {
        self.collect();
        self.dispatch();
        self.slots.running_count() == 0 && self.alarms.ringing == 0 && !self.can_start()
    }
}
