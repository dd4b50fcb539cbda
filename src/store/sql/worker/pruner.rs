//! Deletes finished jobs after their retention, a small batch at a time.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::Worker;
use crate::store::sql::verbs::upkeep::BATCH;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(super) async fn run(worker: Arc<Worker>) {
    let retention = worker.settings.retention;
    let pause = (retention / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    while worker.ended.run_until_cancelled(sleep(pause)).await.is_some() {
        while let Some(_permit) = worker.permit() {
            let pruned = worker.database.prune(retention).await;
            if worker.database.note("prune finished jobs", pruned) != Some(BATCH) {
                break;
            }
        }
    }
}
