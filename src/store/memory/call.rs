//! A call that counts as running. It is settled exactly once, even if its runner is dropped.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use super::{Closed, Memory, ordered::Entry, schedule::Locked};
use crate::{
    context::{Facts, JobContext},
    engine::{
        Seat,
        attempt::{Attempt, Verdict},
    },
    registry::{Outcome, definition::ONE_OFF},
};

pub(super) struct Call {
    attempt: Attempt,
    entry: Entry,
    /// Its place among the running.
    key: usize,
}

impl Call {
    /// Takes the call's slots. `spare` is the context of a call that has ended.
    #[inline]
    pub fn start(
        entry: Entry,
        store: &Arc<Memory>,
        schedule: &mut Locked<'_>,
        spare: Option<JobContext>,
    ) -> Self {
        let (spec, now) = (entry.job.spec(), schedule.time());
        let facts = Facts {
            id: store.id_of(&entry),
            function: spec.name,
            function_tube: spec.tube,
            options: entry.job.options().clone(),
            number: entry.job.attempts().saturating_add(1),
            began: store.gate.mark(),
            waited: if schedule.meter.is_some() { schedule.meter_start(&entry, now) } else { 0 },
            #[cfg(feature = "sql")]
            lease: entry.job.lease(),
        };
        let history = (facts.number > 1).then(|| Box::new(entry.job.history()));
        let ctx = JobContext::begin(spare, store, facts);
        let key = schedule.slots.start(ctx.clone(), spec, now, history);
        if !schedule.is_lingering || schedule.ready.len() == 0 || schedule.meter.is_some() {
            schedule.slots.show_job(key, entry.job.glimpse());
        }
        if !schedule.flow.is_empty() {
            schedule.count_start(entry.serial, key);
        }
        if !schedule.tracks.is_empty() {
            schedule.tell_followers(entry.serial);
        }
        Self { attempt: Attempt::new(ctx), entry, key }
    }

    #[inline]
    pub fn poll(&mut self, cx: &mut Context<'_>, store: &Memory) -> Poll<Verdict> {
        let mut slots = HeldSlots { store, key: self.key };
        let polled = self.attempt.poll(cx, &self.entry.job, &store.settings, &mut slots);
        if polled.is_pending()
            && let Some(state) = self.attempt.ctx().signals().overruled()
        {
            // Its tickets need not wait for a function that may never return.
            self.entry.job.resolve(Outcome::of_ending(state));
        }
        polled
    }

    /// Carries out `verdict`, and runs `then` under the lock with the call's context.
    #[inline]
    pub fn settle<T>(
        self,
        store: &Memory,
        verdict: Verdict,
        then: impl FnOnce(&mut Locked<'_>, JobContext) -> T,
    ) -> T {
        let ctx = self.attempt.end();
        let has_finished = matches!(verdict, Verdict::Finish(_));
        let has_failed = !has_finished && self.entry.job.attempts() >= ctx.attempt();
        store.settle(self.key, self.entry, verdict, |schedule| {
            if schedule.meter.is_some() && ctx.function() != ONE_OFF.name {
                schedule.meter_end(has_finished, has_failed);
            }
            then(schedule, ctx)
        })
    }

    /// The runtime is ending, so nothing will poll the call again.
    #[cold]
    pub fn abandon(self, store: &Memory) {
        store.close(Closed::RuntimeGone);
        if self.attempt.ctx().signals().revoke() {
            self.settle(store, Verdict::HandBack, |schedule, _| schedule.dispatch());
        } else {
            // Handed back, a plain `fn` that has started would run twice.
            self.bury(store, "the runtime ended while the function ran");
        }
    }

    #[cold]
    pub fn bury(self, store: &Memory, reason: &str) {
        self.settle(store, Verdict::Bury(reason.to_owned()), |schedule, _| schedule.dispatch());
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entry.fmt(f)
    }
}

struct HeldSlots<'a> {
    store: &'a Memory,
    key: usize,
}

impl Seat for HeldSlots<'_> {
    fn lend(&mut self) {
        let mut schedule = self.store.lock();
        schedule.lend_slots(self.key);
        schedule.dispatch();
        drop(schedule);
        #[cfg(feature = "sql")]
        self.store.ask_for_jobs();
    }

    fn regain(&mut self) -> bool {
        self.store.lock().slots.regain(self.key)
    }
}
