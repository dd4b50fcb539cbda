//! The tasks that run calls.
//!
//! 1. The lead takes call after call. When one awaits, the lead stays with it as an ordinary task,
//!    and a new lead takes over.
//! 2. A runner that is not the lead goes on only if it is of use: its last call awaited (which
//!    saves a spawn), or was slow while a thread has no runner.
//! 3. A call that was started is settled exactly once, even if its runner is dropped.

use std::{sync::Arc, time::Duration};

use super::{
    Memory,
    ordered::Entry,
    schedule::{Locked, RunnerId},
};
use crate::{
    context::{Attempt, JobContext, Signals},
    engine::{
        Seat,
        attempt::{self, Verdict},
        clock::nanos,
    },
    job::JobId,
};

/// Past this, a second thread gains more than sharing the schedule's lock costs.
pub(super) const SLOW_CALL: Duration = Duration::from_micros(5);

/// How long a runner keeps its thread from the program's other tasks.
const TIME_SLICE: Duration = Duration::from_micros(500);

pub(super) fn spawn(store: &Memory, id: RunnerId) {
    store.spawn(|store| run(store, id));
}

async fn run(store: Arc<Memory>, id: RunnerId) {
    let mut runner =
        Runner { store: &store, id, is_lead: true, is_helper: false, has_awaited: false, key: 0 };
    let mut next = runner.take(&mut store.lock());
    let mut started_at = store.clock.stamp();
    let mut slice_began = started_at;
    while let Some(mut call) = next {
        let Started { entry: Some(entry), ctx, .. } = &call else { break };
        let verdict = attempt::run(&entry.job, ctx, &store.settings, &mut runner).await;

        let now = store.clock.stamp();
        if runner.has_awaited {
            slice_began = now;
        }
        let was_slow = !runner.has_awaited && now - started_at > nanos(SLOW_CALL);
        let must_yield = now - slice_began > nanos(TIME_SLICE);
        started_at = now;

        let mut goes_on = false;
        next = call.settle(verdict, |schedule| {
            goes_on = runner.stays(schedule, was_slow);
            if goes_on && must_yield {
                runner.lead_if_nobody_does(schedule);
            }
            (goes_on && !must_yield).then(|| runner.take(schedule)).flatten()
        });
        drop(call);
        if goes_on && must_yield {
            tokio::task::yield_now().await;
            next = runner.take(&mut store.lock());
            started_at = store.clock.stamp();
            slice_began = started_at;
        }
    }
}

struct Runner<'a> {
    store: &'a Arc<Memory>,
    id: RunnerId,
    /// May be stale: the watcher replaces a lead without telling it.
    is_lead: bool,
    is_helper: bool,
    has_awaited: bool,
    /// Of the running call.
    key: usize,
}

impl<'a> Runner<'a> {
    /// Starts the best ready call. With none, this runner is done.
    #[inline]
    fn take(&mut self, schedule: &mut Locked<'_>) -> Option<Started<'a>> {
        schedule.unstarted_relief.take_if(|relief| *relief == self.id);
        schedule.lead.take_if(|lead| *lead == self.id);
        self.is_lead = false;
        let Some(entry) = schedule.can_start().then(|| schedule.ready.pop()).flatten() else {
            self.set_helper(schedule, false);
            return None;
        };
        let spec = entry.job.spec();
        let ctx = JobContext(Arc::new(Attempt {
            host: self.store.clone(),
            id: JobId { origin: self.store.origin, serial: entry.serial },
            function: spec.name,
            function_tube: spec.tube,
            options: entry.job.options().clone(),
            number: entry.job.attempts().saturating_add(1),
            began: self.store.gate.mark(),
            signals: Signals::default(),
        }));
        self.key = schedule.slots.start(ctx.clone(), spec);
        self.has_awaited = false;
        // With every slot taken, whoever frees one comes for the next call: no lead is needed.
        if schedule.has_room_for_first() {
            self.lead_if_nobody_does(schedule);
        }
        schedule.taken_by_leads += u64::from(self.is_lead);
        Some(Started { store: self.store, key: self.key, entry: Some(entry), ctx })
    }

    #[inline]
    fn lead_if_nobody_does(&mut self, schedule: &mut Locked<'_>) {
        self.is_lead = *schedule.lead.get_or_insert(self.id) == self.id;
        schedule.watch_if_needed();
    }

    #[inline]
    fn stays(&mut self, schedule: &mut Locked<'_>, was_slow: bool) -> bool {
        self.set_helper(schedule, false);
        if self.has_awaited || schedule.lead.is_none_or(|lead| lead == self.id) {
            return true;
        }
        let has_thread = schedule.helpers + 1 < self.store.threads;
        self.set_helper(schedule, was_slow && has_thread);
        self.is_helper
    }

    #[inline]
    fn set_helper(&mut self, schedule: &mut Locked<'_>, is_helper: bool) {
        schedule.helpers = schedule.helpers + usize::from(is_helper) - usize::from(self.is_helper);
        self.is_helper = is_helper;
    }

    fn step_down(&mut self) {
        if self.is_lead || self.is_helper {
            let mut schedule = self.store.lock();
            self.set_helper(&mut schedule, false);
            self.is_lead = false;
            schedule.lead.take_if(|lead| *lead == self.id);
            schedule.dispatch();
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.step_down();
        }
    }
}

impl Seat for Runner<'_> {
    fn pause(&mut self) {
        self.has_awaited = true;
        self.step_down();
    }

    fn lend(&mut self) {
        let mut schedule = self.store.lock();
        schedule.free_slots(self.key, false);
        schedule.dispatch();
    }

    fn regain(&mut self) -> bool {
        self.store.lock().slots.regain(self.key)
    }
}

/// A call that counts as running.
struct Started<'a> {
    store: &'a Memory,
    key: usize,
    /// `None` once settled.
    entry: Option<Entry>,
    ctx: JobContext,
}

impl Started<'_> {
    #[inline]
    fn settle<T>(
        &mut self,
        verdict: Verdict,
        then: impl FnOnce(&mut Locked<'_>) -> Option<T>,
    ) -> Option<T> {
        self.store.settle(self.key, self.entry.take()?, verdict, then)
    }
}

impl Drop for Started<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.entry.is_some() {
            self.abandon();
        }
    }
}

impl Started<'_> {
    /// The runner was dropped in the middle of the call.
    #[cold]
    fn abandon(&mut self) {
        let verdict = if std::thread::panicking() {
            Verdict::Bury("the tracing subscriber panicked".to_owned())
        } else {
            self.store.close(super::Closed::RuntimeGone);
            if self.ctx.signals().revoke() {
                Verdict::HandBack
            } else {
                // Handed back, a plain `fn` that has started would run twice.
                Verdict::Bury("the runtime ended while the function ran".to_owned())
            }
        };
        self.settle(verdict, |schedule| {
            schedule.dispatch();
            None::<()>
        });
    }
}
