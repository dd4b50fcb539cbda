//! A worker with nothing else to claim stores its own process's calls already leased, and starts
//! them at the commit. That saves a survey and a claim.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::MutexGuard;

use super::{Permit, Ties, Worker, room::Room};
use crate::{
    job::Lease,
    registry::Spec,
    store::{memory::Memory, sql::NewJob},
};

/// No shortcut rests on an older survey, so after this long every worker heeds a pause.
pub(crate) const PAUSE_NOTICE: Duration = Duration::from_millis(250);

/// A survey that found nothing to run.
pub(super) struct Lull {
    /// The count of news when it began.
    pub news_count: u64,
    pub since: Instant,
    pub paused: HashSet<String>,
}

pub(in crate::store::sql) struct Shortcut<'a> {
    lull: Arc<Lull>,
    permit: Permit<'a>,
    memory: Arc<Memory>,
    token: i64,
    _turn: MutexGuard<'a, ()>,
}

impl Worker {
    /// Only if there is room for all of `jobs` that could run here, so that none passes another.
    pub fn shortcut<'j>(&self, jobs: impl Iterator<Item = &'j NewJob>) -> Option<Shortcut<'_>> {
        let lull = {
            let state = self.state();
            state.lull.clone().filter(|lull| lull.news_count == state.news_count)?
        };
        let turn = (lull.since.elapsed() < PAUSE_NOTICE).then(|| self.turn.try_lock().ok())??;
        let memory = self.memory.upgrade()?;
        let mut room = Room::new(self, &memory);
        let fits = jobs.filter_map(|job| self.could_start(job, &lull)).all(|spec| room.take(spec));
        let permit = fits.then(|| self.permit())??;
        Some(Shortcut { lull, permit, memory, token: self.new_token(), _turn: turn })
    }

    fn could_start(&self, job: &NewJob, lull: &Lull) -> Option<&'static Spec> {
        let is_served =
            |spec: &&Spec| self.functions.contains_key(spec.name) && spec.quota.is_none();
        job.spec().filter(is_served).filter(|_| {
            let is_plain = job.options.expiry.is_none() && job.options.keys.is_none();
            job.is_due()
                && is_plain
                && self.settings.serves_tube(job.tube())
                && !lull.paused.contains(job.tube())
        })
    }
}

impl Shortcut<'_> {
    /// The lease's token and length, if the job is to start here.
    pub fn lease_for(&self, job: &NewJob) -> Option<(i64, Duration)> {
        let worker = self.permit.0;
        worker.could_start(job, &self.lull).map(|_| (self.token, worker.settings.lease))
    }

    /// Takes all the jobs that were stored, with their ids.
    pub fn start<'j>(&self, stored: impl Iterator<Item = (&'j NewJob, i64)>) {
        let (worker, token) = (self.permit.0, self.token);
        let leased =
            |(new, job)| Some((new, worker.could_start(new, &self.lull)?, Lease { job, token }));
        let leased: Vec<_> = stored.filter_map(leased).collect();
        worker.hold(leased.iter().map(|&(.., lease)| (lease, Ties::default())));
        let mut jobs = Vec::with_capacity(leased.len());
        for (new, spec, lease) in leased {
            let history = new.history.clone();
            // Decoded like any other, so that a function sees the same wherever it runs.
            match spec.decode_arguments(&new.arguments) {
                Ok(job) => {
                    jobs.push((
                        lease,
                        job.with_options(new.options.clone()).with_history(history),
                        Duration::ZERO,
                    ));
                }
                Err(error) => {
                    worker.report(
                        lease,
                        worker.refusal(lease, spec, history, Duration::ZERO, &error),
                    );
                }
            }
        }
        self.memory.admit(jobs);
    }
}
