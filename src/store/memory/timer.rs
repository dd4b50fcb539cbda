//! The one task that sleeps for all waiting jobs. It ends when there are none.

use std::{sync::Arc, time::Duration};

use super::{Memory, schedule::Locked};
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

impl Locked<'_> {
    /// When the timer has something to do. A drain holds waits, but not expiries.
    pub fn next_look(&self) -> Option<u64> {
        if !self.waits_are_held() {
            return self.first_due();
        }
        self.tracks
            .call_expiries
            .first()
            .map(|&(time, _)| time)
            .filter(|_| self.closed.is_none() && !self.is_halted)
    }

    /// Makes sure that the timer looks no later than the first waiting job is due.
    pub fn set_timer(&mut self) {
        let Some(due) = self.next_look() else { return };
        if self.timer.is_some_and(|looks_at| looks_at <= due) {
            return;
        }
        match self.timer.replace(due) {
            Some(_) => self.afterwards.wake_timer = true,
            None => self.afterwards.start_timer = true,
        }
        self.timer_is_called = true;
        self.watch_if_needed();
    }
}
