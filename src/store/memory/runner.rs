//! The tasks that run calls.
//!
//! 1. The lead takes call after call. When one awaits, the lead sets it aside as
//!    [`paused`](super::paused), or else stays with it as an ordinary task while a new lead takes
//!    over.
//! 2. A runner that is not the lead goes on only if it is of use: calls await for long (so it saves
//!    a spawn), or are slow while a thread has no runner.
//! 3. In a burst, a lead that finds nothing lingers, so that it stays on a thread of its own and
//!    callers need not ring for every few calls.
//! 4. A runner that has woken a ticket's waiter yields before its next call. The waiter is in this
//!    thread's LIFO slot, where no other thread can take it.

use std::{
    future::poll_fn,
    mem,
    sync::Arc,
    task::{Context, Poll},
};

use super::{
    Memory,
    call::Call,
    pace::{Linger, Pace},
    schedule::{Locked, RunnerId},
};
use crate::{context::JobContext, engine::attempt::Verdict};

/// With `call`, the runner begins as that call's task, and not as the lead.
pub(super) fn spawn(store: &Memory, id: RunnerId, call: Option<Call>) {
    store.spawn(|store| run(Start { store, call }, id));
}

/// What a runner is spawned with. A runtime that ends may drop it unused.
struct Start {
    store: Arc<Memory>,
    call: Option<Call>,
}

impl Drop for Start {
    fn drop(&mut self) {
        self.call.take().into_iter().for_each(|call| call.abandon(&self.store));
    }
}

async fn run(mut start: Start, id: RunnerId) {
    let mut runner = Runner::new(&start.store, id, start.call.take());
    while (runner.call.is_some() || runner.begin_turn()) && poll_fn(|cx| runner.poll(cx)).await {
        tokio::task::yield_now().await;
    }
}

/// Methods that give a `bool` say whether the runner goes on: with its call, or else after a yield.
struct Runner<'a> {
    store: &'a Arc<Memory>,
    id: RunnerId,
    /// May be stale: the watcher replaces a lead without telling it.
    is_lead: bool,
    is_helper: bool,
    /// Tells a panic of the runner's own from one that drops the whole runtime.
    is_polling: bool,
    call: Option<Call>,
    stage: Stage,
    /// Of calls that have ended, to be used again.
    contexts: Vec<JobContext>,
    pace: Pace,
    linger: Linger,
}

/// How far the runner is with its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Started,
    Resumed,
    Awaiting,
}

impl<'a> Runner<'a> {
    fn new(store: &'a Arc<Memory>, id: RunnerId, call: Option<Call>) -> Self {
        Self {
            store,
            id,
            is_lead: false,
            is_helper: false,
            is_polling: false,
            call,
            stage: Stage::Awaiting,
            contexts: Vec::new(),
            pace: Pace::default(),
            linger: Linger::default(),
        }
    }

    fn begin_turn(&mut self) -> bool {
        if self.linger.holds_off(&self.store.clock) {
            return true;
        }
        self.pace = Pace::default();
        let mut schedule = self.store.lock();
        schedule.unstarted_relief.take_if(|relief| *relief == self.id);
        schedule.paused.note_turn();
        self.take(&mut schedule)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        self.is_polling = true;
        let polled = self.run_calls(cx);
        self.is_polling = false;
        polled
    }

    /// Runs calls until the runner has none.
    #[inline]
    fn run_calls(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        while let Some(call) = &mut self.call {
            let goes_on = match call.poll(cx, self.store) {
                Poll::Ready(verdict) => self.settle(verdict),
                Poll::Pending if self.stage != Stage::Awaiting && self.set_aside() => true,
                Poll::Pending => return Poll::Pending,
            };
            if !goes_on {
                return Poll::Ready(false);
            }
        }
        Poll::Ready(true)
    }

    /// Takes up a paused call, or starts the best ready one, if there is any.
    #[inline]
    fn take(&mut self, schedule: &mut Locked<'_>) -> bool {
        self.is_lead = *schedule.lead.get_or_insert(self.id) == self.id;
        if self.is_lead {
            schedule.is_lingering =
                schedule.is_watched && !schedule.is_halted && !self.linger.is_over();
        }
        let lingers = self.is_lead && schedule.is_lingering;
        if let Some(call) = schedule.paused.pop_rested() {
            (self.call, self.stage) = (Some(call), Stage::Resumed);
        } else if self.is_lead && schedule.paused.is_full() {
            return true;
        } else if lingers && schedule.ready.len() == 0 && schedule.last_haul > 1 {
            if schedule.paused.is_empty() {
                self.linger.hold_off(mem::take(&mut schedule.last_haul));
            }
            return true;
        } else if let Some(entry) = schedule.can_start().then(|| schedule.ready.pop()).flatten() {
            let call = Call::start(entry, self.store, schedule, self.contexts.pop());
            (self.call, self.stage) = (Some(call), Stage::Started);
        } else {
            let goes_on = lingers || (self.is_lead && !schedule.paused.is_empty());
            if !goes_on {
                self.resign(schedule);
            }
            return goes_on;
        }
        // With every slot taken, whoever frees one comes for the next call: no lead is needed.
        if !schedule.has_room_for_first() && schedule.paused.is_empty() {
            self.resign_lead(schedule);
        }
        schedule.watch_if_needed();
        schedule.taken_by_leads += u64::from(self.is_lead);
        self.linger = Linger::default();
        true
    }

    /// The call awaits. Gives whether the runner is rid of it.
    fn set_aside(&mut self) -> bool {
        let stage = mem::replace(&mut self.stage, Stage::Awaiting);
        if stage == Stage::Started && !self.is_lead && !self.is_helper {
            return false;
        }
        let must_yield = self.pace.count(&self.store.clock);
        let mut schedule = self.store.lock();
        let is_burst = schedule.is_lingering && !schedule.is_halted;
        let mut long_awaits = Vec::new();
        if stage == Stage::Resumed {
            schedule.paused.awaits_are_long = true;
            while let Some(call) = schedule.paused.pop_rested() {
                long_awaits.push((schedule.new_runner(), call));
            }
        } else if is_burst
            && schedule.lead == Some(self.id)
            && let Some(call) = self.call.take()
        {
            schedule.paused.push(call);
            return must_yield || self.take(&mut schedule);
        }
        self.resign(&mut schedule);
        schedule.dispatch();
        drop(schedule);
        long_awaits.into_iter().for_each(|(id, call)| spawn(self.store, id, Some(call)));
        false
    }

    /// Ends the call, and takes the next under the same lock.
    #[inline]
    fn settle(&mut self, verdict: Verdict) -> bool {
        let Some(call) = self.call.take() else { return true };
        if self.stage == Stage::Awaiting {
            self.pace = Pace::default();
        }
        let must_yield = self.stage != Stage::Awaiting && self.pace.count(&self.store.clock);
        call.settle(self.store, verdict, |schedule, ctx| {
            self.contexts.push(ctx);
            schedule.paused.awaits_are_long &= self.stage != Stage::Resumed;
            if !self.is_of_use(schedule) {
                return false;
            }
            if schedule.wakes_a_task() {
                if !schedule.is_watched && !schedule.has_work() {
                    self.resign(schedule);
                    return false;
                }
                // That task may block the thread in its turn.
                schedule.watch();
            } else if !must_yield {
                return self.take(schedule);
            }
            self.is_lead = *schedule.lead.get_or_insert(self.id) == self.id;
            schedule.watch_if_needed();
            true
        })
    }

    #[inline]
    fn is_of_use(&mut self, schedule: &mut Locked<'_>) -> bool {
        self.set_helper(schedule, false);
        if schedule.lead.is_none_or(|lead| lead == self.id) {
            return true;
        }
        if self.stage == Stage::Awaiting {
            return schedule.paused.awaits_are_long || !schedule.is_lingering;
        }
        let has_thread = schedule.helpers + 1 < self.store.threads;
        let is_helper = has_thread && self.pace.is_slow(&self.store.clock);
        self.set_helper(schedule, is_helper);
        is_helper
    }

    #[inline]
    fn set_helper(&mut self, schedule: &mut Locked<'_>, is_helper: bool) {
        schedule.helpers = schedule.helpers + usize::from(is_helper) - usize::from(self.is_helper);
        self.is_helper = is_helper;
    }

    fn resign_lead(&mut self, schedule: &mut Locked<'_>) {
        self.is_lead = false;
        if schedule.lead == Some(self.id) {
            schedule.dismiss_lead();
        }
    }

    fn resign(&mut self, schedule: &mut Locked<'_>) {
        self.set_helper(schedule, false);
        self.resign_lead(schedule);
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        match self.call.take() {
            // All other code of the user's has its panics caught.
            Some(call) if self.is_polling => {
                call.bury(self.store, "the tracing subscriber panicked")
            }
            Some(call) => call.abandon(self.store),
            None => {}
        }
        if self.is_polling {
            let mut schedule = self.store.lock();
            self.resign(&mut schedule);
            schedule.dispatch();
        }
    }
}
