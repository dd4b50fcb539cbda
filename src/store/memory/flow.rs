//! What the memory store knows of keys, quotas and paused tubes.
//!
//! 1. A call passes its lane, its tube, its key's quota and its function's, in that order. It keeps
//!    what it has been granted through a short wait, so two quotas cannot pass it to and fro.
//! 2. A call that is held back is a card in the catalog which no runner sees, and is in exactly one
//!    lane's or turnstile's line.
//! 3. A call is a member from its acceptance to its end if it has keys, and otherwise only while
//!    it is held back, or counts against its function's quota.
//! 4. A lane exists while it has calls, and a turnstile while anything counts against it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use super::catalog::Key;
use crate::{
    engine::clock::nanos,
    job::{
        Quota,
        keys::KeyName,
        quota::{LONG_WAIT, Rate, Usage},
    },
    registry::Receipt,
};

/// Empty tables larger than this give their memory back.
const KEPT_CAPACITY: usize = 1024;

#[derive(Default)]
pub(super) struct Flow {
    pub members: HashMap<u64, Box<Member>>,
    /// The job that a call with this unique or debounce key joins.
    pub merges: HashMap<KeyName, Merge>,
    pub lanes: HashMap<KeyName, Lane>,
    pub turnstiles: HashMap<KeyName, Turnstile>,
    /// When to look at which turnstile.
    pub timers: BTreeSet<(u64, KeyName)>,
    /// While a drain is under way, no wait ends that ended after this.
    pub drain_began: u64,
}

pub(super) struct Merge {
    pub serial: u64,
    pub receipt: Receipt,
    pub made: u64,
    /// Its arguments came from a restored call.
    pub is_restored: bool,
}

#[derive(Default)]
pub(super) struct Member {
    pub merge: Option<KeyName>,
    pub lane: Option<KeyName>,
    pub limit: Option<(KeyName, Quota)>,
    pub hold: Option<Hold>,
    /// The turnstiles that have let it through for its next or its current attempt.
    pub passes: Vec<(KeyName, Quota)>,
    /// Its key among the running.
    pub seat: Option<usize>,
}

impl Member {
    pub fn is_idle(&self) -> bool {
        let has_keys = self.merge.is_some() || self.lane.is_some() || self.limit.is_some();
        !has_keys && self.hold.is_none() && self.passes.is_empty()
    }
}

#[derive(Clone)]
pub(super) enum Hold {
    Lane,
    Turnstile(KeyName, Key),
}

pub(super) struct Lane {
    pub holder: u64,
    pub line: BTreeSet<u64>,
}

/// Where calls wait for a quota, or for the end of a pause.
#[derive(Default)]
pub(super) struct Turnstile {
    pub tube: Option<Arc<str>>,
    pub line: BTreeMap<Key, Quota>,
    pub usage: Usage,
    /// When starts stop counting, and how many.
    lapses: VecDeque<(u64, u64)>,
    /// Only time will let the first in line through.
    pub awaits_time: bool,
    pub timer: Option<u64>,
}

impl Turnstile {
    pub fn count_start(&mut self, rate: Rate, now: u64) {
        let lapse = rate.lapse(now, nanos(rate.period));
        let place = self.lapses.partition_point(|&(time, _)| time < lapse);
        match self.lapses.get_mut(place) {
            Some((time, count)) if *time == lapse => *count += 1,
            _ => self.lapses.insert(place, (lapse, 1)),
        }
        self.usage.starts += 1;
    }

    pub fn forget_starts(&mut self, now: u64) {
        while let Some((_, count)) = self.lapses.pop_front_if(|&mut (time, _)| time <= now) {
            self.usage.starts -= count;
        }
    }

    pub fn is_shut_for_long(&self, quota: Quota, now: u64) -> bool {
        let wait = |rate: Rate| {
            self.lapses.front().map_or(nanos(rate.period), |first| first.0.saturating_sub(now))
        };
        quota.rate_room(self.usage) == 0 && quota.rate.map(wait) > Some(nanos(LONG_WAIT))
    }

    /// When a call may be let through, or else when there is nothing left to remember.
    pub fn next_change(&self) -> Option<u64> {
        let lapse = if self.awaits_time { self.lapses.front() } else { self.lapses.back() };
        lapse.map(|&(time, _)| time)
    }
}

impl Flow {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn has(&self, serial: u64) -> bool {
        self.members.contains_key(&serial)
    }

    #[inline]
    pub fn first_timer(&self) -> Option<u64> {
        self.timers.first().map(|&(time, _)| time)
    }

    /// Makes sure of a look at `name` by `time`, or with `None` of none at all.
    pub fn set_timer(&mut self, name: &KeyName, time: Option<u64>) {
        let Some(turnstile) = self.turnstiles.get_mut(name) else { return };
        if time.is_some() && turnstile.timer.is_some() && turnstile.timer <= time {
            return;
        }
        if let Some(old) = std::mem::replace(&mut turnstile.timer, time) {
            self.timers.remove(&(old, name.clone()));
        }
        self.timers.extend(time.map(|time| (time, name.clone())));
    }

    /// Gives back the memory of a burst that has passed.
    pub fn shrink(&mut self) {
        fn shrink<K: Eq + std::hash::Hash, V>(table: &mut HashMap<K, V>) {
            if table.capacity() > KEPT_CAPACITY.max(table.len() * 8) {
                table.shrink_to(table.len() * 2);
            }
        }
        shrink(&mut self.members);
        shrink(&mut self.merges);
        shrink(&mut self.lanes);
        shrink(&mut self.turnstiles);
    }
}

impl std::fmt::Debug for Flow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Flow").field("members", &self.members.len()).finish_non_exhaustive()
    }
}
