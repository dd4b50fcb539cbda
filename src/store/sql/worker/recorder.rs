//! Stores what the runners did in each second, for charts. An idle worker writes nothing.

use std::sync::Arc;

use tokio::time::sleep;

use super::Worker;
use crate::store::memory::Memory;

const WRITES_A_PRUNING: u64 = 64;

impl Worker {
    /// For the end of a drain, after which nothing is written.
    pub async fn record_the_rest(&self) {
        let seconds = self.memory.upgrade().map(|memory| memory.take_totals(true));
        if let Some(seconds) = seconds.filter(|seconds| !seconds.is_empty()) {
            let _ = self.database.add_activity(&seconds, false).await;
        }
    }
}

pub(super) async fn run(worker: Arc<Worker>, memory: Arc<Memory>) {
    let (mut seconds, mut writes) = (Vec::new(), 0_u64);
    while worker.ended.run_until_cancelled(sleep(memory.rest_of_second())).await.is_some() {
        // Meanwhile the totals stay in memory.
        let Some(_permit) = worker.permit().filter(|_| worker.database.outage().is_none()) else {
            seconds.clear();
            continue;
        };
        seconds.append(&mut memory.take_totals(false));
        if seconds.is_empty() {
            continue;
        }
        // Charts can do without a second, so a failure is no outage.
        match worker.database.add_activity(&seconds, writes % WRITES_A_PRUNING == 0).await {
            Ok(false) => seconds.iter_mut().for_each(|(age, _)| *age += 1),
            Ok(true) => (seconds, writes) = (Vec::new(), writes + 1),
            Err(error) => {
                tracing::debug!(error = error.to_string(), "cannot store a second's activity");
                seconds.clear();
            }
        }
    }
}
