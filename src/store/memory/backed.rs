//! Runs calls that a database keeps. They come leased, and every verdict on them goes back there.
//!
//! They count against no capacity, never wait here, and are never cut by a drain.

use std::{any::Any, sync::Arc, time::Duration};

use super::{
    Memory,
    ordered::{Entry, rank_of},
    schedule::Locked,
};
use crate::{
    context::JobContext,
    engine::{attempt::Verdict, clock::nanos},
    job::{Counts, Lease},
    registry::{Job, Spec},
};

/// The store that keeps a queue's calls. It is never called under the schedule's lock.
pub(crate) trait Backing: Any + Send + Sync {
    /// Of its jobs' ids.
    fn origin(&self) -> u64;
    /// Gives whether it woke a task.
    fn settle(&self, lease: Lease, job: Job, verdict: Verdict) -> bool;
    /// A slot is free, and no job here is waiting for it. Gives whether it woke a task.
    fn feed(&self) -> bool;
}

impl Memory {
    pub fn back_with(&self, backing: Arc<dyn Backing>) {
        self.backing.get_or_init(|| backing);
    }

    #[inline]
    pub fn backing<B: Backing>(&self) -> Option<&B> {
        (&**self.backing.get()? as &dyn Any).downcast_ref()
    }

    pub fn runtime(&self) -> &tokio::runtime::Handle {
        &self.runtime
    }

    /// Makes leased jobs ready, or hands them back if a drain has begun. Each has been due for so long.
    pub fn admit(&self, jobs: Vec<(Lease, Job, Duration)>) {
        let now = self.clock.stamp();
        let entry = |(lease, job, waited): (Lease, Job, Duration)| Entry {
            rank: rank_of(&job),
            serial: lease.job.cast_unsigned(),
            job: job.with_lease(lease, nanos(waited), now),
        };
        let mut entries: Vec<_> = jobs.into_iter().map(entry).collect();
        let mut schedule = self.lock();
        if !schedule.waits_are_held() {
            schedule.ready.append(&mut entries);
            schedule.reopen();
        }
        drop(schedule);
        self.hand_back(entries);
    }

    /// Hands back the leased jobs that have not started and are `among` those meant, by lease and tube.
    pub fn withdraw(&self, among: impl Fn(Lease, &str) -> bool) {
        if self.backing.get().is_none() {
            return;
        }
        let mut schedule = self.lock();
        let mut entries = schedule.take_lines();
        let withdrawn = entries.extract_if(.., |entry| {
            let Entry { job, .. } = entry;
            job.lease().is_some_and(|lease| among(lease, job.tube()))
        });
        let withdrawn = withdrawn.collect();
        schedule.ready.append(&mut entries);
        schedule.reopen();
        schedule.afterwards.may_be_quiet = true;
        drop(schedule);
        self.hand_back(withdrawn);
    }

    fn hand_back(&self, entries: Vec<Entry>) {
        for entry in entries {
            self.pass_on(entry.job, Verdict::HandBack);
        }
    }

    fn pass_on(&self, job: Job, verdict: Verdict) -> bool {
        let to = self.backing.get().zip(job.lease());
        to.is_some_and(|(backing, lease)| backing.settle(lease, job, verdict))
    }

    #[inline(never)]
    pub(super) fn settle_leased<T>(
        &self,
        key: usize,
        job: Job,
        verdict: Verdict,
        then: impl FnOnce(&mut Locked<'_>) -> T,
    ) -> T {
        job.discard();
        // Asking while jobs are still ready would make for many small claims.
        let has_run_dry = |schedule: &mut Locked<'_>, _| schedule.ready.len() == 0;
        let tell = |has_run_dry| self.pass_on(job, verdict) | (has_run_dry && self.ask_for_jobs());
        self.end_and_tell(key, has_run_dry, tell, then)
    }

    pub(super) fn ask_for_jobs(&self) -> bool {
        self.backing.get().is_some_and(|backing| backing.feed())
    }

    pub fn running(&self) -> Vec<JobContext> {
        self.lock().slots.running().cloned().collect()
    }

    /// How many calls hold a slot or are in line for one: all, or those of a function with a limit.
    pub fn load(&self, of: Option<&'static Spec>) -> usize {
        let mut schedule = self.lock();
        let Some(spec) = of else {
            return self.concurrency - schedule.slots.free() + schedule.ready_count();
        };
        let ready = schedule.ready.iter().filter(|entry| entry.job.spec().key() == spec.key());
        ready.count() + schedule.slots.load_of(spec)
    }

    /// The jobs that are only here.
    pub fn counts_of_futures(&self) -> Counts {
        let schedule = self.lock_current();
        let ready = schedule.ready.iter().filter(|entry| entry.job.lease().is_none());
        let running = schedule.slots.running().filter(|ctx| ctx.lease().is_none());
        Counts {
            waiting: schedule.waiting.len() as u64,
            ready: ready.count() as u64,
            running: running.count() as u64,
            ..Counts::default()
        }
    }
}
