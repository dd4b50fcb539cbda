//! The jobs that are not due yet, in a radix heap.
//!
//! A job sits in the bucket of the highest bit in which its due time differs from `base`, the time
//! of the last look. So every job of a bucket is due before any of the next, and a look sorts out
//! one bucket at most. A binary heap costs several times as much, in cache misses.

use std::{array, mem};

use super::ordered::{Entry, SMALL, growth};

#[derive(Debug)]
pub(super) struct Waiting {
    base: u64,
    buckets: Box<[Bucket; 64]>,
    /// A bit for each bucket that has jobs.
    filled: u64,
    len: usize,
}

#[derive(Debug)]
struct Bucket {
    entries: Vec<Entry>,
    first_due: u64,
}

impl Default for Waiting {
    fn default() -> Self {
        let buckets = array::from_fn(|_| Bucket { entries: Vec::new(), first_due: u64::MAX });
        Self { base: 0, buckets: Box::new(buckets), filled: 0, len: 0 }
    }
}

impl Waiting {
    /// A time that has passed belongs to the first bucket.
    #[inline]
    fn bucket_of(&self, due: u64) -> usize {
        ((due.max(self.base) ^ self.base) | 1).ilog2() as usize
    }

    /// The entry's rank is its due time.
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        let index = self.bucket_of(entry.rank);
        let Bucket { entries, first_due } = &mut self.buckets[index];
        *first_due = entry.rank.min(*first_due);
        entries.reserve_exact(growth(entries.len(), entries.capacity()));
        entries.push(entry);
        self.filled |= 1 << index;
        self.len += 1;
    }

    #[inline]
    pub fn first_due(&self) -> Option<u64> {
        self.buckets.get(self.filled.trailing_zeros() as usize).map(|first| first.first_due)
    }

    /// Hands over what is due by `now`, in no particular order.
    pub fn take_due(&mut self, now: u64, mut due: impl FnMut(Entry)) {
        if self.first_due().is_none_or(|first| first > now) {
            return;
        }
        let last = self.bucket_of(now);
        self.base = self.base.max(now);
        // Lowest first: what is not due moves down, into buckets that are done with.
        for index in 0..=last {
            if self.filled & (1 << index) == 0 {
                continue;
            }
            self.filled &= !(1 << index);
            self.buckets[index].first_due = u64::MAX;
            let mut entries = mem::take(&mut self.buckets[index].entries);
            self.len -= entries.len();
            for entry in entries.drain(..) {
                if entry.rank <= now { due(entry) } else { self.push(entry) }
            }
            if entries.capacity() <= SMALL && self.buckets[index].entries.is_empty() {
                self.buckets[index].entries = entries;
            }
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.buckets.iter().flat_map(|bucket| &bucket.entries)
    }

    /// Empties the set, in no particular order.
    pub fn take(&mut self) -> Vec<Entry> {
        let all = mem::replace(self, Self { base: self.base, ..Self::default() });
        let lists = all.buckets.into_iter().map(|bucket| bucket.entries);
        let join = |mut joined: Vec<_>, mut list| {
            if joined.is_empty() {
                return list;
            }
            joined.append(&mut list);
            joined
        };
        lists.fold(Vec::new(), join)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::Job;

    #[test]
    fn gives_exactly_what_is_due() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut waiting, mut model, mut now) = (Waiting::default(), Vec::new(), 0_u64);
        for serial in 0..20_000 {
            let span = random.u64(..) >> random.u32(0..64);
            let rank = if serial % 9 == 0 { span % (now + 1) } else { now.saturating_add(span) };
            waiting.push(Entry {
                rank,
                serial,
                job: Job::one_off(Box::pin(std::future::pending())),
            });
            model.push((rank, serial));
            if serial % 20 == 0 {
                now += random.u64(..) >> random.u32(16..64);
                let mut taken = Vec::new();
                waiting.take_due(now, |entry| taken.push((entry.rank, entry.serial)));
                taken.sort_by_key(|entry| entry.1);
                assert_eq!(taken, model.extract_if(.., |entry| entry.0 <= now).collect::<Vec<_>>());
                assert_eq!(waiting.first_due(), model.iter().map(|entry| entry.0).min());
                assert_eq!(waiting.len(), model.len());
            }
        }
        assert_eq!(waiting.take().len(), model.len());
    }
}
