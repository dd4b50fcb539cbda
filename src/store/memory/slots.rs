//! The running calls, and the concurrency slots that they hold.
//!
//! 1. A call holds a slot of the queue and, if its function has a limit, one of the function's.
//!    A one-off future holds neither.
//! 2. A call that lent its slots takes them back in that order, function first. Whoever holds a
//!    queue slot is never waiting for a slot, so this cannot deadlock.
//! 3. A freed slot goes to a call that is taking one back, before any new call.

use std::collections::{HashMap, VecDeque};

use slab::Slab;

use super::ordered::{Entry, Ordered};
use crate::{
    context::JobContext,
    job::{JobState, life::History},
    registry::{Glimpse, Spec},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holding {
    Nothing,
    AwaitsFunctionSlot,
    AwaitsQueueSlot,
    Everything,
}

#[derive(Debug)]
pub(super) struct Running {
    pub ctx: JobContext,
    pub spec: &'static Spec,
    pub started: u64,
    /// Of its earlier attempts.
    pub history: Option<Box<History>>,
    /// Calls in a burst are spared the cost of it.
    pub job: Option<Glimpse>,
    holding: Holding,
    overruled: Option<JobState>,
}

impl Running {
    /// Whether it is a call that has not ended.
    pub fn is_listed(&self) -> bool {
        self.overruled.is_none() && !self.spec.is_one_off()
    }
}

/// What is known of an attempt that has left the running.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vacated {
    pub started: u64,
    /// The final state that its job was given as it ran.
    pub overruled: Option<JobState>,
}

#[derive(Debug, Default)]
struct Pool {
    free: usize,
    /// Keys of running calls, first come first.
    regaining: VecDeque<usize>,
}

impl Pool {
    fn take_or_queue(&mut self, key: usize) -> bool {
        let taken = self.free.checked_sub(1).map(|left| self.free = left).is_some();
        if !taken {
            self.regaining.push_back(key);
        }
        taken
    }

    /// Gives the call that now has the slot, if one was waiting.
    #[inline]
    fn give_back(&mut self) -> Option<usize> {
        let heir = self.regaining.pop_front();
        self.free += usize::from(heir.is_none());
        heir
    }
}

#[derive(Debug)]
struct Limited {
    pool: Pool,
    /// Ready calls that found no slot, out of the way of other functions' calls.
    held_back: Ordered,
}

/// What follows from giving up slots.
#[derive(Debug, Default)]
pub(super) struct Freed {
    /// Calls that have their slots back, to be woken.
    pub woken: Vec<JobContext>,
    /// A call that was held back, to be made ready again.
    pub released: Option<Entry>,
}

#[derive(Debug)]
pub(super) struct Slots {
    running: Slab<Running>,
    queue: Pool,
    functions: HashMap<usize, Limited>,
    /// How many of the running have already ended.
    pub overruled: usize,
}

impl Slots {
    pub fn new(concurrency: usize) -> Self {
        let queue = Pool { free: concurrency, regaining: VecDeque::new() };
        Self { running: Slab::new(), queue, functions: HashMap::new(), overruled: 0 }
    }

    #[inline]
    fn limited(&mut self, spec: &'static Spec) -> Option<&mut Limited> {
        let limit = spec.concurrency?;
        Some(self.functions.entry(spec.key()).or_insert_with(|| Limited {
            pool: Pool { free: limit as usize, regaining: VecDeque::new() },
            held_back: Ordered::default(),
        }))
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.queue.free > 0
    }

    #[cfg(feature = "sql")]
    pub fn free(&self) -> usize {
        self.queue.free
    }

    /// How many calls of a function with a limit hold one of its slots, or are in line for one.
    #[cfg(feature = "sql")]
    pub fn load_of(&mut self, spec: &'static Spec) -> usize {
        let limit = spec.concurrency.unwrap_or_default() as usize;
        self.limited(spec).map_or(0, |Limited { pool, held_back }| {
            limit - pool.free + pool.regaining.len() + held_back.len()
        })
    }

    /// Where a call must wait if its function is at its limit.
    #[inline]
    pub fn line_for(&mut self, spec: &'static Spec) -> Option<&mut Ordered> {
        self.limited(spec).filter(|limited| limited.pool.free == 0).map(|full| &mut full.held_back)
    }

    pub fn held_back(&mut self) -> impl Iterator<Item = &mut Ordered> {
        self.functions.values_mut().map(|limited| &mut limited.held_back)
    }

    pub fn lines(&self) -> impl Iterator<Item = &Ordered> {
        self.functions.values().map(|limited| &limited.held_back)
    }

    pub fn show_job(&mut self, key: usize, job: Glimpse) {
        self.running[key].job = Some(job);
    }

    #[inline]
    pub fn running_count(&self) -> usize {
        self.running.len()
    }

    pub fn running(&self) -> impl Iterator<Item = &JobContext> {
        self.running.iter().map(|(_, running)| &running.ctx)
    }

    pub fn get(&self, key: usize) -> Option<&Running> {
        self.running.get(key)
    }

    /// With their keys.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Running)> {
        self.running.iter()
    }

    /// Notes that a running call's job has ended, whatever its function returns.
    pub fn overrule(&mut self, key: usize, state: JobState) -> JobContext {
        self.overruled += usize::from(self.running[key].overruled.replace(state).is_none());
        self.running[key].ctx.clone()
    }

    /// The caller has made sure that there is room. Gives the call's key.
    #[inline]
    pub fn start(
        &mut self,
        ctx: JobContext,
        spec: &'static Spec,
        started: u64,
        history: Option<Box<History>>,
    ) -> usize {
        let mut holding = Holding::Nothing;
        if !spec.is_one_off() {
            holding = Holding::Everything;
            self.queue.free -= 1;
            if let Some(limited) = self.limited(spec) {
                limited.pool.free -= 1;
            }
        }
        self.running.insert(Running {
            ctx,
            spec,
            started,
            history,
            job: None,
            holding,
            overruled: None,
        })
    }

    /// A context holds nothing of the user's, so it may be dropped under the lock.
    #[inline]
    pub fn end(&mut self, key: usize, freed: &mut Freed) -> Vacated {
        self.lend(key, freed);
        let Running { started, overruled, .. } = self.running.remove(key);
        self.overruled -= usize::from(overruled.is_some());
        Vacated { started, overruled }
    }

    #[inline]
    pub fn lend(&mut self, key: usize, freed: &mut Freed) {
        let running = &mut self.running[key];
        let spec = running.spec;
        match std::mem::replace(&mut running.holding, Holding::Nothing) {
            Holding::Nothing => return,
            Holding::AwaitsFunctionSlot => {
                if let Some(limited) = self.limited(spec) {
                    limited.pool.regaining.retain(|&waiter| waiter != key);
                }
                return;
            }
            Holding::AwaitsQueueSlot => self.queue.regaining.retain(|&waiter| waiter != key),
            Holding::Everything => {
                if let Some(heir) = self.queue.give_back() {
                    self.running[heir].holding = Holding::Everything;
                    freed.woken.push(self.running[heir].ctx.clone());
                }
            }
        }
        let Some(limited) = self.limited(spec) else { return };
        match limited.pool.give_back() {
            Some(heir) if self.ask_for_queue_slot(heir) => {
                freed.woken.push(self.running[heir].ctx.clone());
            }
            Some(_) => {}
            None => freed.released = self.limited(spec).and_then(|full| full.held_back.pop()),
        }
    }

    /// Gives whether the call holds its slots again. If not, it is in line for them.
    pub fn regain(&mut self, key: usize) -> bool {
        let Running { spec, holding, .. } = self.running[key];
        if holding != Holding::Nothing || spec.is_one_off() {
            return holding == Holding::Everything || spec.is_one_off();
        }
        self.running[key].holding = Holding::AwaitsFunctionSlot;
        self.limited(spec).is_none_or(|limited| limited.pool.take_or_queue(key))
            && self.ask_for_queue_slot(key)
    }

    fn ask_for_queue_slot(&mut self, key: usize) -> bool {
        let taken = self.queue.take_or_queue(key);
        self.running[key].holding =
            if taken { Holding::Everything } else { Holding::AwaitsQueueSlot };
        taken
    }
}
