//! Where callers leave jobs without touching anything that another thread writes.
//!
//! 1. A caller spends one credit a job. Credits and pending jobs never add up to more than the
//!    capacity, so a caller that has none goes to the schedule, which knows the exact count.
//! 2. A caller rings (has the schedule collect) unless somebody is sure to collect before the job
//!    could start. The two thresholds in [`Terms`] say which jobs those are.
//! 3. Collecting locks every inbox at once. A task that moves between threads therefore never has
//!    a later call collected without its earlier ones.
//! 4. The schedule's lock comes before an inbox's, and inboxes are locked in order.

use std::{
    cell::Cell,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{ordered::Entry, spent::Spent};
use crate::{contain::lock, registry::Job};

const INDEX_BITS: u32 = 4;
const MAX_INBOXES: usize = 1 << INDEX_BITS;

/// Bounds an inbox's buffers, and the time that one collection holds the locks.
const MAX_CREDITS: usize = 2048;

/// A small number for this thread, which picks its inbox.
#[inline]
pub(crate) fn thread_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}

/// When the job with this serial was made.
pub(super) fn stamp_of(serial: u64) -> u64 {
    serial >> INDEX_BITS
}

/// Where a new job goes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Ready { rank: u64 },
    Waiting { due: u64 },
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Terms {
    pub credits: usize,
    pub ring_below_rank: u64,
    pub ring_until_due: u64,
}

/// Jobs on their way from callers to the schedule.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub ready: Vec<Entry>,
    pub waiting: Vec<Entry>,
    /// These go the other way.
    pub spent: Spent,
}

/// What a collection found, known without reading its entries.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub best_rank: u64,
    pub earliest_due: u64,
}

impl Default for Found {
    fn default() -> Self {
        Self { best_rank: u64::MAX, earliest_due: u64::MAX }
    }
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    jobs: Batch,
    found: Found,
    terms: Terms,
    index: u64,
    last_stamp: u64,
}

impl Inbox {
    #[inline]
    pub fn spend_credit(&mut self) -> bool {
        self.terms.credits.checked_sub(1).map(|left| self.terms.credits = left).is_some()
    }

    /// A serial is a time and an inbox, so it is unique without a shared counter.
    #[inline]
    pub fn next_serial(&mut self, stamp: u64) -> u64 {
        self.last_stamp = stamp.max(self.last_stamp + 1);
        (self.last_stamp << INDEX_BITS) | self.index
    }

    /// Gives whether the caller must ring.
    #[inline]
    pub fn push(&mut self, job: Job, serial: u64, place: Place) -> bool {
        self.jobs.spent.free_some(self.terms.credits);
        match place {
            Place::Ready { rank } => {
                self.jobs.ready.push(Entry { rank, serial, job });
                self.found.best_rank = self.found.best_rank.min(rank);
                rank < self.terms.ring_below_rank
            }
            Place::Waiting { due } => {
                self.jobs.waiting.push(Entry { rank: due, serial, job });
                self.found.earliest_due = self.found.earliest_due.min(due);
                due <= self.terms.ring_until_due
            }
        }
    }
}

/// Two cache lines, because processors fetch them in pairs.
#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Debug)]
pub(super) struct Inboxes(Box<[Padded<Mutex<Inbox>>]>);

impl Inboxes {
    pub fn new(threads: usize) -> Self {
        let count = (threads * 2).next_power_of_two().min(MAX_INBOXES) as u64;
        Self(
            (0..count)
                .map(|index| Padded(Mutex::new(Inbox { index, ..Inbox::default() })))
                .collect(),
        )
    }

    /// A power of two.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn own(&self) -> MutexGuard<'_, Inbox> {
        lock(&self.0[thread_number() & (self.0.len() - 1)].0)
    }

    /// Each inbox's share of the room that is left.
    pub fn credits(&self, room: usize) -> usize {
        (room >> self.len().trailing_zeros()).min(MAX_CREDITS)
    }

    /// Moves every job to `batch`, and leaves each inbox with the terms that follow from them.
    pub fn collect(&self, batch: &mut Batch, terms: impl FnOnce(&Batch, Found) -> Terms) {
        let mut held: [Option<MutexGuard<'_, Inbox>>; MAX_INBOXES] = Default::default();
        let mut found = Found::default();
        for (inbox, held) in self.0.iter().zip(&mut held) {
            let inbox = &mut **held.insert(lock(&inbox.0));
            let made = inbox.jobs.ready.len() + inbox.jobs.waiting.len();
            batch.spent.hand_to(&mut inbox.jobs.spent, made);
            batch.ready.append(&mut inbox.jobs.ready);
            batch.waiting.append(&mut inbox.jobs.waiting);
            let Found { best_rank, earliest_due } = std::mem::take(&mut inbox.found);
            found.best_rank = found.best_rank.min(best_rank);
            found.earliest_due = found.earliest_due.min(earliest_due);
        }
        let terms = terms(batch, found);
        for mut inbox in held.into_iter().map_while(|inbox| inbox) {
            inbox.terms = terms;
        }
    }
}
