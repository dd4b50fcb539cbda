//! The ordered set behind the ready and the held-back jobs.

use std::{
    cmp::{Ordering, Reverse},
    collections::{BinaryHeap, VecDeque},
};

use crate::registry::Job;

/// A job and its place in line.
#[derive(Debug)]
pub(crate) struct Entry {
    /// The due time of a waiting job; [`rank_of`] a ready one.
    pub rank: u64,
    pub serial: u64,
    pub job: Job,
}

/// One-off futures go first, since they need no slot and must not queue behind calls that do.
pub(super) const ONE_OFF_RANK: u64 = 0;

#[inline]
pub(super) fn rank_of(job: &Job) -> u64 {
    if job.spec().is_one_off() { ONE_OFF_RANK } else { u64::from(job.priority()) + 1 }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.rank, self.serial).cmp(&(other.rank, other.serial))
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}

/// Buffers up to this size are kept when empty, and grow by doubling.
pub(super) const SMALL: usize = 4096;

const PREFETCHED: usize = 32;

/// A priority queue that costs constant time for entries that arrive in order, as most do.
#[derive(Debug, Default)]
pub(super) struct Ordered {
    in_order: VecDeque<Entry>,
    out_of_order: BinaryHeap<Reverse<Entry>>,
}

/// Doubling a large buffer would nearly double what a waiting call costs.
#[inline]
pub(super) fn growth(len: usize, capacity: usize) -> usize {
    if len == capacity && len >= SMALL { len / 4 } else { 0 }
}

impl Ordered {
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        let (line, heap) = (&mut self.in_order, &mut self.out_of_order);
        if line.back().is_none_or(|last| *last < entry) {
            line.reserve_exact(growth(line.len(), line.capacity()));
            line.push_back(entry);
        } else {
            heap.reserve_exact(growth(heap.len(), heap.capacity()));
            heap.push(Reverse(entry));
        }
    }

    /// Empties `batch` into the set.
    pub fn append(&mut self, batch: &mut Vec<Entry>) {
        batch.sort();
        let Some(first) = batch.first() else { return };
        let line = &mut self.in_order;
        let is_after_all = line.back().is_none_or(|last| last < first);
        let passed =
            if is_after_all { line.len() } else { line.partition_point(|own| own < first) };
        // Merging beats the heap, unless a few would move many.
        if line.len() - passed > batch.len() * 8 {
            return batch.drain(..).for_each(|entry| self.push(entry));
        }
        if !is_after_all {
            batch.extend(line.drain(passed..));
            batch.sort();
        }
        line.extend(batch.drain(..));
    }

    #[inline]
    fn heap_is_first(&self) -> bool {
        let Some(Reverse(top)) = self.out_of_order.peek() else { return false };
        self.in_order.front().is_none_or(|front| top < front)
    }

    #[inline]
    pub fn first(&self) -> Option<&Entry> {
        if self.heap_is_first() {
            self.out_of_order.peek().map(|top| &top.0)
        } else {
            self.in_order.front()
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Entry> {
        if self.heap_is_first() {
            self.out_of_order.pop().map(|top| top.0)
        } else {
            if self.in_order.len().is_multiple_of(PREFETCHED) {
                Job::prefetch(self.in_order.iter().take(PREFETCHED).map(|entry| &entry.job));
            }
            self.in_order.pop_front()
        }
    }

    /// Gives back the memory of a burst that has passed.
    pub fn shrink(&mut self) {
        let room = (self.len() * 2).max(SMALL * 4);
        if self.in_order.capacity() + self.out_of_order.capacity() > room * 4 {
            self.in_order.shrink_to(room);
            self.out_of_order.shrink_to(room);
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.in_order.len() + self.out_of_order.len()
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.in_order.iter().chain(self.out_of_order.iter().map(|entry| &entry.0))
    }

    /// Empties the set, in no particular order.
    pub fn take(&mut self) -> Vec<Entry> {
        let Self { in_order, out_of_order } = std::mem::take(self);
        let mut entries = Vec::from(in_order);
        entries.extend(out_of_order.into_iter().map(|entry| entry.0));
        entries
    }
}
