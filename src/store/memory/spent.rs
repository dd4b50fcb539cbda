//! The empty records of finished jobs, on their way back to callers' threads to be freed.
//!
//! When one thread allocates and another frees, the two fight over the allocator's free list, which
//! doubles the cost of a call. These records hold nothing of the user's, so they may be dropped
//! under a lock.

use crate::{job::Options, registry::Job};

const MOST: usize = 4096;
const FREED_TOGETHER: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Spent {
    jobs: Vec<Job>,
    /// Of calls that have left the archive.
    options: Vec<Options>,
}

impl Spent {
    #[inline]
    pub fn keep(&mut self, job: Option<Job>) {
        if let Some(job) = job.filter(|_| self.jobs.len() < MOST) {
            self.jobs.push(job);
        }
    }

    pub fn keep_options(&mut self, options: &Options) {
        if !options.is_none() && self.options.len() < MOST && options.is_small() {
            self.options.push(options.clone());
        }
    }

    /// Gives a caller's thread about as many as it has lately `made`.
    pub fn hand_to(&mut self, caller: &mut Self, made: usize) {
        fn top_up<T>(theirs: &mut Vec<T>, wanted: usize, ours: &mut Vec<T>) {
            let count = wanted.saturating_sub(theirs.len()).min(ours.len());
            theirs.extend(ours.drain(ours.len() - count..));
        }
        top_up(&mut caller.jobs, made * 2, &mut self.jobs);
        top_up(&mut caller.options, made * 2, &mut self.options);
    }

    /// For each call. `turn` changes by one from a call to the next.
    #[inline]
    pub fn free_some(&mut self, turn: usize) {
        if turn % FREED_TOGETHER == FREED_TOGETHER - 1 {
            let kept = self.jobs.len().saturating_sub(FREED_TOGETHER);
            Job::prefetch(self.jobs[kept..].iter());
            self.jobs.truncate(kept);
            self.options.truncate(self.options.len().saturating_sub(FREED_TOGETHER));
        }
    }
}
