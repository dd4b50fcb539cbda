//! How many jobs a worker may claim. By default, only those that it can start at once, so that
//! priorities hold and other workers get the rest.

use std::{collections::HashMap, sync::atomic::Ordering::SeqCst};

use super::Worker;
use crate::{job::quota::Usage, registry::Spec, store::memory::Memory};

const DEFAULT_BATCH: usize = 1024;

pub(super) struct Room<'a> {
    memory: &'a Memory,
    pub free: usize,
    /// For the functions with a limit that have been asked about.
    free_of: HashMap<usize, usize>,
}

impl<'a> Room<'a> {
    pub fn new(worker: &Worker, memory: &'a Memory) -> Self {
        let batch = worker.settings.claim_batch.unwrap_or(memory.concurrency.min(DEFAULT_BATCH));
        let ahead = if worker.has_met_quota.load(SeqCst) { 0 } else { batch };
        let most = memory.concurrency.max(ahead);
        // Jobs whose outcomes are not stored would all run again after a crash.
        let is_behind = worker.unstored() / 2 >= most;
        let free = if is_behind { 0 } else { most.saturating_sub(memory.load(None)).min(batch) };
        Self { memory, free, free_of: HashMap::new() }
    }

    pub fn for_function(&mut self, spec: &'static Spec) -> usize {
        if spec.concurrency.is_none() && spec.quota.is_none() {
            return self.free;
        }
        let memory = self.memory;
        let unused = || {
            let local = spec
                .concurrency
                .map(|most| (most as usize).saturating_sub(memory.load(Some(spec))));
            let shared = spec.quota.and_then(|quota| quota.room(Usage::default()).try_into().ok());
            local.into_iter().chain(shared).min().unwrap_or(usize::MAX)
        };
        self.free.min(*self.free_of.entry(spec.key()).or_insert_with(unused))
    }

    /// Gives whether there was room.
    pub fn take(&mut self, spec: &'static Spec) -> bool {
        let fits = self.for_function(spec) > 0;
        if fits {
            self.free -= 1;
            self.free_of.entry(spec.key()).and_modify(|free| *free -= 1);
        }
        fits
    }
}
