//! Remembers which functions have used up their quotas, so that no claim is spent on them.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use super::Worker;
use crate::{
    error::Error,
    registry::Spec,
    store::sql::verbs::claim::{Claimed, Stretch},
};

const BUSY_PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Rations(HashMap<usize, Closure>);

struct Closure {
    until: Instant,
    /// It also ends when the worker's count of ended rationed jobs is no longer this.
    ended_count: Option<u64>,
}

impl Rations {
    /// For how much longer a function's quota is known to be used up.
    pub fn closed_for(&self, worker: &Worker, spec: &'static Spec) -> Option<Duration> {
        let closure = self.0.get(&spec.key())?;
        let stands = closure.ended_count.is_none_or(|count| count == worker.state().rationed_ends);
        Some(closure.until - Instant::now()).filter(|left| stands && !left.is_zero())
    }

    pub async fn claim(
        &mut self,
        worker: &Worker,
        stretches: &[(&'static Spec, Stretch<'_>)],
    ) -> Result<Vec<Claimed>, Error> {
        let (ended_count, settings) = (worker.state().rationed_ends, &worker.settings);
        let claim = worker.database.claim_rationed(stretches, worker.new_token(), settings.lease);
        let Some((jobs, rations)) = claim.await? else {
            let closure = || Closure { until: Instant::now() + BUSY_PAUSE, ended_count: None };
            self.0.extend(stretches.iter().map(|(spec, _)| (spec.key(), closure())));
            return Ok(Vec::new());
        };
        for ration in rations.into_iter().filter(|ration| ration.is_full) {
            // A longer wait would miss a change of the database's clock.
            let wait = ration.rate_wait.unwrap_or(Duration::MAX).min(settings.poll_interval);
            let ended_count = ration.rate_wait.is_none().then_some(ended_count);
            self.0.insert(ration.spec.key(), Closure { until: Instant::now() + wait, ended_count });
        }
        Ok(jobs)
    }
}
