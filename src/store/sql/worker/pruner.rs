//! Deletes jobs after their retention, and then their messages, a small batch at a time.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use tokio::time::sleep;

use super::{Permit, Worker};
use crate::{error::Error, store::sql::verbs::upkeep::BATCH};

const DEFAULT_RETENTION: Duration = Duration::from_hours(24);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

impl Worker {
    /// A queue with runners prunes every kind of job. One without them prunes only the kinds that it
    /// works on by hand, so that a mere producer's retention cuts no worker's short.
    pub fn prune_also(self: &Arc<Self>, kind: i64) {
        if self.pruned_kinds.fetch_or(1 << kind, SeqCst) == 0
            && let Some(memory) = self.memory.upgrade()
        {
            memory.runtime().spawn(run(self.clone()));
        }
    }
}

async fn run(worker: Arc<Worker>) {
    let retention = worker.settings.retention.unwrap_or(DEFAULT_RETENTION);
    let (mut pause, mut resume_at) = (SHORTEST_PAUSE, None);
    while worker.ended.run_until_cancelled(sleep(pause)).await.is_some() {
        pause = (retention / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        // Pruning can wait, so it causes no outage in the health call.
        if let Err(error) = prune(&worker, retention, &mut resume_at).await {
            tracing::warn!(error = error.to_string(), "cannot prune finished jobs");
        }
    }
}

async fn prune(
    worker: &Worker,
    retention: Duration,
    resume_at: &mut Option<i64>,
) -> Result<(), Error> {
    let database = &worker.database;
    if permit(worker).is_none() {
        return Ok(());
    }
    let kinds = worker.pruned_kinds.load(SeqCst);
    for stale in database.find_stale(retention).await? {
        while kinds & (1 << stale.kind()) != 0
            && let Some(_permit) = permit(worker)
            && database.prune(&stale).await? == BATCH
        {}
    }
    // Most jobs that are gone are the oldest. The rest are found by a walk that goes a step further
    // each time.
    let after_oldest = prune_tracks(worker, 0).await?;
    *resume_at = match after_oldest.and(after_oldest.max(*resume_at)) {
        Some(start) => prune_tracks(worker, start).await?,
        None => None,
    };
    Ok(())
}

/// Goes on for as long as it finds any. Gives where it stopped, unless that was the end.
async fn prune_tracks(worker: &Worker, mut start: i64) -> Result<Option<i64>, Error> {
    while let Some(_permit) = permit(worker) {
        match worker.database.prune_tracks(start).await? {
            (true, Some(next)) => start = next,
            (_, next) => return Ok(next),
        }
    }
    Ok(Some(start))
}

fn permit(worker: &Worker) -> Option<Permit<'_>> {
    worker.permit().filter(|_| worker.database.outage().is_none())
}
