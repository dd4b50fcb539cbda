//! Hears of new jobs from PostgreSQL. Polling finds them all the same, so its failures are no outage.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::Worker;

const PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn run(worker: Arc<Worker>) {
    let database = &worker.database;
    let listen = async {
        loop {
            let ended = database.dialer.source.listen(&database.jobs, &|| worker.tell_news()).await;
            tracing::debug!(
                error = ended.err().map(|error| error.to_string()),
                "stopped listening"
            );
            sleep(PAUSE).await;
            // The feeder is already trying to reconnect.
            while database.outage().is_some() {
                sleep(PAUSE).await;
            }
        }
    };
    worker.ended.run_until_cancelled(listen).await;
}
