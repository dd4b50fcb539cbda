//! Hears of new jobs from PostgreSQL. Polling finds them all the same, so its failures are no outage.

use std::{future::pending, time::Duration};

use tokio::time::sleep;

use super::{Dialect, database::Database};

const PAUSE: Duration = Duration::from_secs(1);

impl Database {
    /// Calls `heard` for each notice on `channel`, if notices can reach this queue. It never ends.
    pub async fn listen(&self, channel: &str, heard: &(dyn Fn() + Sync)) {
        if self.dialect != Dialect::Postgres || !self.dialer.is_direct {
            return pending().await;
        }
        loop {
            let ended = self.dialer.source.listen(channel, heard).await;
            tracing::debug!(
                error = ended.err().map(|error| error.to_string()),
                "stopped listening"
            );
            sleep(PAUSE).await;
            // Another duty is already trying to reconnect.
            while self.outage().is_some() {
                sleep(PAUSE).await;
            }
        }
    }
}
