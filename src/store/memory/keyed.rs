//! Takes in calls with keys, and frees their keys again. See [`flow`](super::flow).

use std::{collections::hash_map, time::Duration};

use super::{
    Memory,
    afterwards::Later,
    flow::{Hold, Lane, Member, Merge},
    ordered::{Entry, rank_of},
    schedule::Locked,
};
use crate::{
    engine::clock::nanos,
    error::Error,
    job::{
        JobId, JobState, Keys,
        keys::{Caller, KeyName, burial_frees},
    },
    registry::{Job, Receipt},
};

/// The job that a call made, or joined.
pub(crate) struct Accepted {
    pub id: JobId,
    pub receipt: Receipt,
    pub has_joined: bool,
}

impl Memory {
    /// Accepts all of `jobs` or none. They are of one function, and have the same `keys`.
    pub fn accept_keyed(
        &self,
        jobs: Vec<Job>,
        keys: &Keys,
        delay: u64,
        caller: Caller,
    ) -> Result<Vec<Accepted>, (Error, Vec<Job>)> {
        let Some(function) = jobs.first().map(|job| job.spec().name) else { return Ok(Vec::new()) };
        let (merge, lane) = (keys.merge_name(function), keys.lane_name(function));
        let limit = keys.limit_name().zip(keys.quota());

        let mut schedule = self.lock();
        let now = self.clock.now();
        // The earlier calls of this task go first.
        schedule.collect();
        schedule.expire(now);
        let mut target = merge.as_ref().and_then(|name| schedule.joinable(name, keys, caller));
        let new_jobs = if merge.is_some() { usize::from(target.is_none()) } else { jobs.len() };
        let room = match schedule.closed {
            Some(closed) => Err(closed.error()),
            None if new_jobs > 0 => schedule.take_room(new_jobs),
            None => Ok(()),
        };
        if let Err(error) = room {
            return Err((error, jobs));
        }
        schedule.wake();

        let mut accepted = Vec::with_capacity(jobs.len());
        for job in jobs {
            let id = |serial| JobId { origin: self.origin, serial };
            if let Some((serial, receipt)) = target.clone() {
                schedule.join(serial, job, keys, delay, caller);
                accepted.push(Accepted { id: id(serial), receipt, has_joined: true });
                continue;
            }
            let (serial, receipt) = (schedule.enroll(&job, self.clock.stamp()), job.receipt());
            if let Some(name) = merge.clone() {
                target = Some((serial, receipt.clone()));
                let is_restored = caller.is_restore;
                let new = Merge { serial, receipt: receipt.clone(), made: now, is_restored };
                if let Some(old) = schedule.flow.merges.insert(name, new) {
                    schedule.later(Later::DropReceipt(old.receipt));
                }
            }
            let (merge, lane, limit) = (merge.clone(), lane.clone(), limit.clone());
            let delay = delay.max(nanos(keys.wait(caller, Duration::ZERO)));
            let member = Member { merge, lane, limit, ..Member::default() };
            schedule.line_up(serial, job, member, due(now, delay));
            accepted.push(Accepted { id: id(serial), receipt, has_joined: false });
        }
        schedule.set_timer();
        schedule.dispatch();
        Ok(accepted)
    }
}

/// 0 for a call that does not wait, which is due even by the clock of a drain.
fn due(now: u64, delay: u64) -> u64 {
    if delay == 0 { 0 } else { now.saturating_add(delay) }
}

impl Locked<'_> {
    fn joinable(&mut self, name: &str, keys: &Keys, caller: Caller) -> Option<(u64, Receipt)> {
        let &Merge { serial, is_restored, .. } = self.flow.merges.get(name)?;
        let brings_news = caller.brings_news(keys.debounce.is_some(), is_restored);
        let has_started = match self.flow.members.get(&serial)?.seat {
            Some(seat) if !self.slots.get(seat)?.is_listed() => return None,
            Some(_) => true,
            // Finding out whether a tube has it takes a search, and only matters for news.
            None if !brings_news => false,
            None => {
                if self.catalog.get(serial).is_none() {
                    self.file_unstarted();
                }
                self.catalog.get(serial)?.0.state == JobState::Running
            }
        };
        let is_open = caller.joins(serial, has_started, brings_news);
        is_open.then(|| Some((serial, self.flow.merges.get(name)?.receipt.clone())))?
    }

    fn join(&mut self, serial: u64, call: Job, keys: &Keys, delay: u64, caller: Caller) {
        let (now, flow) = (self.store().clock.now(), &mut self.flow);
        let name = flow.members.get(&serial).and_then(|member| member.merge.as_ref());
        let merge = name.and_then(|name| flow.merges.get_mut(name));
        if let Some(merge) = merge
            && caller.brings_news(keys.debounce.is_some(), merge.is_restored)
        {
            merge.is_restored = caller.is_restore;
            merge.receipt.swap_arguments(&call);
            let age = Duration::from_nanos(now.saturating_sub(merge.made));
            self.put_off(serial, due(now, delay.max(nanos(keys.wait(caller, age)))));
        }
        self.later(Later::DropJob(call));
    }

    /// Gives a debounced job a new due time, and all of its retries for its new arguments.
    fn put_off(&mut self, serial: u64, due: u64) {
        if due > 0 {
            self.leave_turnstiles(serial);
        }
        self.catalog.change(serial, |card| {
            card.time = due;
            if !card.is_held {
                card.state = if due == 0 { JobState::Ready } else { JobState::Waiting };
            }
            let Some(job) = card.call() else { return };
            job.set_ready();
            if job.attempts() > 0 {
                job.change_history(|history| history.attempts = 0);
            }
        });
        self.note_if_findable(serial);
        self.review(serial, None);
    }

    fn line_up(&mut self, serial: u64, job: Job, mut member: Member, due: u64) {
        if let Some(name) = member.lane.clone() {
            match self.flow.lanes.entry(name) {
                hash_map::Entry::Vacant(free) => {
                    free.insert(Lane { holder: serial, line: Default::default() });
                }
                hash_map::Entry::Occupied(mut lane) => {
                    lane.get_mut().line.insert(serial);
                    member.hold = Some(Hold::Lane);
                }
            }
        }
        let (is_held, limit) = (member.hold.is_some(), member.limit.clone());
        self.flow.members.insert(serial, Box::new(member));
        let entry = Entry { rank: rank_of(&job), serial, job };
        match limit {
            _ if is_held => self.file_held(entry, JobState::Waiting, due),
            _ if due > 0 => self.file(Entry { rank: due, ..entry }, JobState::Waiting),
            Some((name, quota)) if !self.grant(serial, &name, quota) => {
                self.hold_at(entry, name, quota, JobState::Waiting);
            }
            // Filed, so that the calls that join it find it.
            _ if entry.job.options().keys.as_ref().is_some_and(|keys| keys.debounce.is_some()) => {
                self.file(entry, JobState::Ready);
                self.note_if_findable(serial);
            }
            _ => {
                self.afterwards.note_ready([&entry.job]);
                self.ready.push(entry);
            }
        }
    }

    /// For a call that has ended, or has left the queue. Follow with `dispatch`.
    #[inline]
    pub(super) fn free_keys(&mut self, serial: u64) {
        if !self.flow.is_empty() {
            self.dismiss(serial);
        }
    }

    #[inline(never)]
    fn dismiss(&mut self, serial: u64) {
        self.leave_turnstiles(serial);
        let Some(member) = self.flow.members.remove(&serial) else { return };
        self.free(serial, member.merge, member.lane);
        self.flow.shrink();
    }

    /// For a call whose state has changed.
    pub(super) fn review_keys(&mut self, serial: u64) {
        let is_buried =
            self.catalog.get(serial).is_some_and(|(card, _)| card.state == JobState::Buried);
        let Some(member) = self.flow.members.get_mut(&serial) else { return };
        if is_buried {
            let (merge, lane) = (member.merge.take(), member.lane.take_if(|one| burial_frees(one)));
            self.free(serial, merge, lane);
        }
        self.tell_drain();
    }

    fn free(&mut self, serial: u64, merge: Option<KeyName>, lane: Option<KeyName>) {
        if let Some(name) = merge
            && self.flow.merges.get(&name).is_some_and(|merge| merge.serial == serial)
            && let Some(merge) = self.flow.merges.remove(&name)
        {
            self.later(Later::DropReceipt(merge.receipt));
        }
        let Some(name) = lane else { return };
        let Some(lane) = self.flow.lanes.get_mut(&name) else { return };
        if lane.holder != serial {
            lane.line.remove(&serial);
        } else if let Some(next) = lane.line.pop_first() {
            lane.holder = next;
            self.release(next);
        } else {
            self.flow.lanes.remove(&name);
        }
    }
}
