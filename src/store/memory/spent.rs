//! The empty records of finished jobs, on their way back to callers' threads to be freed.
//!
//! When one thread allocates and another frees, the two fight over the allocator's free list, which
//! doubles the cost of a call. These records hold nothing of the user's, so they may be dropped
//! under a lock.

use crate::registry::Job;

const MOST: usize = 4096;
const FREED_TOGETHER: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Spent(Vec<Job>);

impl Spent {
    #[inline]
    pub fn keep(&mut self, job: Option<Job>) {
        if let Some(job) = job.filter(|_| self.0.len() < MOST) {
            self.0.push(job);
        }
    }

    /// Gives a caller's thread about as many as it has lately `made`.
    pub fn hand_to(&mut self, caller: &mut Self, made: usize) {
        let count = (made * 2).saturating_sub(caller.0.len()).min(self.0.len());
        caller.0.extend(self.0.drain(self.0.len() - count..));
    }

    /// For each call. `turn` changes by one from a call to the next.
    #[inline]
    pub fn free_some(&mut self, turn: usize) {
        if turn % FREED_TOGETHER == FREED_TOGETHER - 1 && !self.0.is_empty() {
            let kept = self.0.len().saturating_sub(FREED_TOGETHER);
            Job::prefetch(self.0[kept..].iter());
            self.0.truncate(kept);
        }
    }
}
