//! Frees the results and messages of jobs past their retention, when no other job ends to do it.

use std::{sync::Weak, time::Duration};

use super::Memory;
use crate::engine::clock::LONGEST_SLEEP;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// Not on a runtime whose time can be paused, which its sleep would make jump by an hour.
pub(super) fn spawn(store: &Memory) {
    if !store.clock.can_pause() {
        store.runtime.spawn(run(store.this.clone()));
    }
}

async fn run(store: Weak<Memory>) {
    while let Some(pause) = store.upgrade().and_then(|store| sweep(&store)) {
        tokio::time::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_SLEEP)).await;
    }
}

/// Gives how long until there is more to free.
fn sweep(store: &Memory) -> Option<Duration> {
    let mut schedule = store.lock();
    let now = schedule.read_time();
    schedule.prune_archive(now);
    let oldest = schedule.archive.next_to_free();
    schedule.archive.is_swept = oldest.is_some();
    Some(Duration::from_nanos(oldest?.saturating_add(store.retention).saturating_sub(now)))
}
