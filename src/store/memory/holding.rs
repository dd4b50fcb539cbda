//! Holds calls back at quotas and paused tubes, and lets them go. See [`flow`](super::flow).

use std::sync::Arc;

use super::{afterwards::Later, flow::Hold, ordered::Entry, schedule::Locked};
use crate::{
    job::{
        JobState, Quota,
        keys::{KeyName, function_name},
    },
    registry::{Outcome, Spec},
};

fn tube_name(tube: &str) -> KeyName {
    format!("tube:{tube}").into()
}

impl Locked<'_> {
    /// Whether anything could hold back a call of this function.
    #[inline]
    pub(super) fn may_hold_back(&self, spec: &Spec) -> bool {
        spec.quota.is_some() || !self.flow.is_empty() || !self.catalog.pauses.is_empty()
    }

    /// Takes the first ready call out of line if it may not start now, and gives whether it did.
    #[inline(never)]
    pub(super) fn hold_back_first(&mut self) -> bool {
        let Some(Entry { serial, job, .. }) = self.ready.first() else { return false };
        // A database has already let it through.
        #[cfg(feature = "sql")]
        if job.lease().is_some() {
            return false;
        }
        let (serial, spec, options) = (*serial, job.spec(), job.options().clone());
        let tube = spec.tube_with(&options);
        let limit = self.flow.members.get(&serial).and_then(|member| member.limit.clone());
        let own = spec.quota.map(|quota| (function_name(spec.name), quota));

        let (name, quota, state) = if self.pause_end(tube).is_some() {
            self.leave_turnstiles(serial);
            let name = tube_name(tube);
            self.flow.turnstiles.entry(name.clone()).or_default().tube = Some(Arc::from(tube));
            (name, Quota::new(), JobState::Ready)
        } else if let Some((name, quota)) = limit.filter(|one| !self.grant(serial, &one.0, one.1)) {
            (name, quota, JobState::Waiting)
        } else if let Some((name, quota)) = own.filter(|one| !self.grant(serial, &one.0, one.1)) {
            let now = self.store().clock.now();
            if self.flow.turnstiles.get(&name).is_some_and(|own| own.is_shut_for_long(quota, now)) {
                self.leave_turnstiles(serial);
            }
            (name, quota, JobState::Ready)
        } else {
            return false;
        };
        if let Some(entry) = self.ready.pop() {
            self.hold_at(entry, name, quota, state);
        }
        true
    }

    fn pause_end(&mut self, tube: &str) -> Option<u64> {
        let end = self.catalog.pauses.get(tube)?.end;
        if end <= self.store().clock.now() {
            self.catalog.pauses.remove(tube);
            return None;
        }
        Some(end)
    }

    /// Lets a call through a turnstile if there is room and nobody waits, or if it already has been.
    pub(super) fn grant(&mut self, serial: u64, name: &KeyName, quota: Quota) -> bool {
        let (now, flow) = (self.store().clock.now(), &mut self.flow);
        let member = flow.members.entry(serial).or_default();
        if member.passes.iter().any(|(passed, _)| passed == name) {
            return true;
        }
        let turnstile = flow.turnstiles.entry(name.clone()).or_default();
        turnstile.forget_starts(now);
        let has_room = turnstile.line.is_empty() && quota.room(turnstile.usage) > 0;
        if has_room {
            turnstile.usage.granted += 1;
            member.passes.push((name.clone(), quota));
        }
        has_room
    }

    pub(super) fn hold_at(&mut self, entry: Entry, name: KeyName, quota: Quota, state: JobState) {
        let (serial, place) = (entry.serial, (entry.rank, entry.serial));
        if self.closed.is_some() {
            self.later(Later::Resolve(entry.job.receipt(), Outcome::Closed));
            return self.waiting.push(Entry { rank: 0, ..entry });
        }
        self.flow.members.entry(serial).or_default().hold =
            Some(Hold::Turnstile(name.clone(), place));
        self.flow.turnstiles.entry(name.clone()).or_default().line.insert(place, quota);
        self.file_held(entry, state, 0);
        self.tell_followers(serial);
        self.turn(&name);
    }

    /// Lets through those that there is room for, and sees to the next look.
    pub(super) fn turn(&mut self, name: &KeyName) {
        let (now, waits_are_held) = (self.store().clock.now(), self.waits_are_held());
        let tube = self.flow.turnstiles.get(name).and_then(|turnstile| turnstile.tube.clone());
        let pause_end = tube.as_deref().and_then(|tube| self.pause_end(tube));
        let flow = &mut self.flow;
        let Some(turnstile) = flow.turnstiles.get_mut(name) else { return };
        turnstile.forget_starts(now);

        // A drain lets no wait end, but the timer makes up for that if the drain is dropped.
        let is_stopped = waits_are_held && turnstile.awaits_time && !turnstile.line.is_empty();
        let mut released = Vec::new();
        while let Some(first) = turnstile.line.first_entry().filter(|_| !is_stopped)
            && pause_end.is_none()
            && first.get().room(turnstile.usage) > 0
        {
            let ((_, serial), quota) = first.remove_entry();
            if let Some(member) = flow.members.get_mut(&serial).filter(|_| tube.is_none()) {
                turnstile.usage.granted += 1;
                member.passes.push((name.clone(), quota));
            }
            released.push(serial);
        }
        let lacks_rate =
            |quota: &Quota| pause_end.is_some() || quota.rate_room(turnstile.usage) == 0;
        turnstile.awaits_time =
            is_stopped || turnstile.line.values().next().is_some_and(lacks_rate);

        let is_unused = turnstile.line.is_empty() && turnstile.usage == Default::default();
        let next_look = match pause_end {
            _ if is_unused => None,
            _ if is_stopped => Some(now),
            Some(end) => Some(end).filter(|&end| end < u64::MAX),
            None => turnstile.next_change(),
        };
        flow.set_timer(name, next_look);
        if is_unused {
            flow.turnstiles.remove(name);
        }
        released.into_iter().for_each(|serial| self.release(serial));
        self.set_timer();
        self.tell_drain();
    }

    /// Looks at the turnstiles whose time has come, and says if there were any.
    pub(super) fn turn_due(&mut self, now: u64) -> bool {
        let mut has_turned = false;
        while let Some((_, name)) = self.flow.timers.first().filter(|timer| timer.0 <= now).cloned()
        {
            self.flow.set_timer(&name, None);
            self.turn(&name);
            has_turned = true;
        }
        if has_turned {
            self.flow.shrink();
        }
        has_turned
    }

    /// For a tube whose pause has changed.
    pub(super) fn turn_tube(&mut self, tube: &str) {
        self.pause_end(tube);
        self.turn(&tube_name(tube));
    }

    /// Ends the hold on a call that is no longer in any line.
    pub(super) fn release(&mut self, serial: u64) {
        let member = self.flow.members.get_mut(&serial);
        let Some(member) = member.filter(|member| member.hold.is_some()) else { return };
        member.hold = None;
        if member.is_idle() {
            self.flow.members.remove(&serial);
        }
        let now =
            if self.waits_are_held() { self.flow.drain_began } else { self.store().clock.now() };
        self.catalog.change(serial, |card| {
            card.is_held = false;
            card.state = if card.time <= now { JobState::Ready } else { JobState::Waiting };
        });
        self.note_if_findable(serial);
        self.tell_followers(serial);
        self.set_timer();
    }

    /// Counts a call that starts against the quotas that have let it through.
    #[inline(never)]
    pub(super) fn count_start(&mut self, serial: u64, seat: usize) {
        let Some(member) = self.flow.members.get_mut(&serial) else { return };
        member.seat = Some(seat);
        for (name, quota) in member.passes.clone() {
            let now = self.store().clock.now();
            let Some(turnstile) = self.flow.turnstiles.get_mut(&name) else { continue };
            turnstile.usage.granted -= 1;
            turnstile.usage.running += 1;
            if let Some(rate) = quota.rate {
                turnstile.count_start(rate, now);
                self.turn(&name);
            }
        }
    }

    /// Takes a call out of any turnstile's line, and gives back what it was granted.
    #[inline(never)]
    pub(super) fn leave_turnstiles(&mut self, serial: u64) {
        let Some(member) = self.flow.members.get_mut(&serial) else { return };
        let (passes, has_run) = (std::mem::take(&mut member.passes), member.seat.take().is_some());
        let hold = member.hold.take_if(|hold| matches!(hold, Hold::Turnstile(..)));
        if member.is_idle() {
            self.flow.members.remove(&serial);
        }
        if let Some(Hold::Turnstile(name, place)) = hold {
            self.flow.turnstiles.get_mut(&name).and_then(|own| own.line.remove(&place));
            self.catalog.change(serial, |card| card.is_held = false);
            self.turn(&name);
        }
        for (name, _) in passes {
            if let Some(usage) = self.flow.turnstiles.get_mut(&name).map(|own| &mut own.usage) {
                *(if has_run { &mut usage.running } else { &mut usage.granted }) -= 1;
            }
            self.turn(&name);
        }
    }
}
