//! Deletes finished jobs after their retention, a small batch at a time.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::Worker;
use crate::store::sql::verbs::upkeep::BATCH;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(super) async fn run(worker: Arc<Worker>) {
    let (database, retention) = (&worker.database, worker.settings.retention);
    let mut pause = SHORTEST_PAUSE;
    while worker.ended.run_until_cancelled(sleep(pause)).await.is_some() {
        pause = (retention / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        // Pruning can wait, so it neither causes an outage in the health call nor tries during one.
        while let Some(_permit) = worker.permit().filter(|_| database.outage().is_none()) {
            match database.prune(retention).await {
                Ok(BATCH) => continue,
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(error = error.to_string(), "cannot prune finished jobs")
                }
            }
            break;
        }
    }
}
