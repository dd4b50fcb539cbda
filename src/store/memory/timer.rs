//! The one task that sleeps for all waiting jobs. It ends when there are none.

use std::{sync::Arc, time::Duration};

use super::Memory;
use crate::engine::clock::LONGEST_SLEEP;

pub(super) fn spawn(store: &Memory) {
    store.spawn(run);
}

async fn run(store: Arc<Memory>) {
    while let Some(due) = look(&store) {
        let left = Duration::from_nanos(due.saturating_sub(store.clock.now()));
        let _ = tokio::time::timeout(left.min(LONGEST_SLEEP), store.timer_moved.notified()).await;
    }
}

/// Starts what is due, and gives the next due time.
fn look(store: &Memory) -> Option<u64> {
    let mut schedule = store.lock();
    schedule.catch_up();
    schedule.timer_is_called = false;
    schedule.dispatch();
    schedule.timer = schedule.next_look();
    schedule.timer
}
