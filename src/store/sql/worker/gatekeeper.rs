//! Works the [gate](crate::store::sql::verbs::gate) when there is something to do there. It is apart
//! from the feeder, so that jobs which are held back delay no claim.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::Worker;
use crate::store::sql::database::RETRY_PAUSE;

const DUTY: &str = "let through the jobs that keys hold back";

/// The process that has the gate may have looked before the change that brought this one here.
const BUSY_PAUSE: Duration = Duration::from_millis(3);

pub(super) async fn run(worker: Arc<Worker>) {
    while worker.ended.run_until_cancelled(worker.gate.notified()).await.is_some() {
        let mut busy_pause = BUSY_PAUSE;
        while let Some(permit) = worker.permit() {
            let round = worker.database.pass_gate().await;
            drop(permit);
            match worker.database.note(DUTY, round) {
                Some(Some(passage)) => {
                    if passage.is_news {
                        worker.tell_news();
                    }
                    if !passage.has_more {
                        break;
                    }
                }
                Some(None) => {
                    sleep(busy_pause).await;
                    busy_pause = (busy_pause * 2).min(RETRY_PAUSE);
                }
                None => sleep(RETRY_PAUSE).await,
            }
        }
        worker.database.forget(DUTY);
    }
}
