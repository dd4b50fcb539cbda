//! The drain gate: whether a drain is under way.
//!
//! Drains are counted, so that overlapping ones each hold the gate shut until the last has left.
//! The store changes the gate under its own lock, so the two never disagree.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::Notify;

#[derive(Debug, Default)]
pub(crate) struct Gate {
    entered: AtomicU64,
    left: AtomicU64,
    shut: Notify,
}

/// A moment, from which to ask whether any drain has been under way since.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark(u64);

impl Gate {
    /// Call [`announce`](Self::announce) afterwards, outside any lock.
    pub fn enter(&self) {
        self.entered.fetch_add(1, SeqCst);
    }

    pub fn announce(&self) {
        self.shut.notify_waiters();
    }

    pub fn leave(&self) {
        self.left.fetch_add(1, SeqCst);
    }

    pub fn is_shut(&self) -> bool {
        self.was_shut_since(self.mark())
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.left.load(SeqCst))
    }

    pub fn was_shut_since(&self, mark: Mark) -> bool {
        self.entered.load(SeqCst) > mark.0
    }

    pub async fn shut_since(&self, mark: Mark) {
        super::wait_for(&self.shut, || self.was_shut_since(mark).then_some(())).await;
    }
}
