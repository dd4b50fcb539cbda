//! The jobs that can be found by their id, their tube or their function.
//!
//! Outside work and a job that was put are here until they end, and a buried call while it is buried. Other calls come
//! only when somebody looks for one; see [`filing`](super::filing).
//!
//! 1. A card is in exactly the indexes that [`Catalog::index`] names for it, so it changes only
//!    through [`Catalog::change`].
//! 2. A line exists while it has cards.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use slab::Slab;

use super::card::Card;
use crate::{
    job::{
        Cursor, Filter, JobState, Owner, URGENT_BELOW,
        hand::{Counter, PLAIN},
    },
    registry::{Job, Spec},
};

/// What one-off futures are filed under. No function can have this name.
pub(super) const ONE_OFF: &str = "\0";

/// A priority or a time, and then a serial.
pub(super) type Key = (u64, u64);

/// The jobs of one function in one tube.
#[derive(Debug)]
pub(super) struct Line {
    pub function: Arc<str>,
    pub tube: Arc<str>,
    pub urgent: u64,
    by_state: [BTreeSet<Key>; 8],
}

impl Line {
    pub fn is_listed(&self) -> bool {
        &*self.function != ONE_OFF
    }

    /// In the order in which they leave that state.
    pub fn jobs(&self, state: JobState) -> &BTreeSet<Key> {
        &self.by_state[state as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pause {
    pub length: u64,
    pub end: u64,
}

#[derive(Debug, Default)]
pub(super) struct Catalog {
    cards: BTreeMap<u64, Box<Card>>,
    lines: Slab<Line>,
    /// By function, and then by tube.
    line_keys: HashMap<Arc<str>, HashMap<Arc<str>, usize>>,
    /// The delays and reservations of jobs that were put.
    pub put_timers: BTreeSet<Key>,
    /// Those of calls, which a drain holds.
    pub call_timers: BTreeSet<Key>,
    /// Ready calls: those of each function with a limit under its key, and the others under 0.
    pub runnable: BTreeMap<usize, (&'static Spec, BTreeSet<Key>)>,
    pub buried_calls: BTreeSet<Key>,
    /// Those of them that count against `max_buried`.
    pub droppable: BTreeSet<Key>,
    pub held: BTreeSet<Key>,
    /// By state.
    pub counts: [u64; 8],
    /// By kind.
    pub kind_counts: [u64; 3],
    /// Built for the first listing.
    by_age: Option<ByAge>,
    pub pauses: HashMap<Arc<str>, Pause>,
    last_number: u64,
}

impl Catalog {
    /// For a burial or a reservation. It never repeats.
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn get(&self, serial: u64) -> Option<(&Card, &Line)> {
        self.cards.get(&serial).map(|card| (&**card, &self.lines[card.line]))
    }

    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().map(|(_, line)| line)
    }

    pub fn plain_line(&self, tube: &str) -> Option<&Line> {
        Some(&self.lines[*self.line_keys.get(PLAIN)?.get(tube)?])
    }

    pub fn lines_of(&self, function: &str) -> impl Iterator<Item = &Line> {
        let keys = self.line_keys.get(function).into_iter().flat_map(HashMap::values);
        keys.map(|&key| &self.lines[key])
    }

    pub fn held_calls(&self) -> impl Iterator<Item = u64> {
        self.held.iter().map(|&(_, serial)| serial)
    }

    /// The calls that are neither buried nor held back.
    pub fn unburied_calls(&self) -> impl Iterator<Item = u64> {
        let ready = self.runnable.values().flat_map(|(_, calls)| calls);
        ready.chain(&self.call_timers).map(|&(_, serial)| serial)
    }

    #[inline]
    pub fn has_unburied_calls(&self) -> bool {
        !self.runnable.is_empty() || !self.call_timers.is_empty()
    }

    pub fn insert(&mut self, serial: u64, function: &str, tube: &str, mut card: Card) {
        let known = self.line_keys.get(function).and_then(|tubes| tubes.get(tube)).copied();
        card.line = known.unwrap_or_else(|| self.add_line(function, tube));
        let card = Box::new(card);
        self.index(serial, &card, true);
        self.cards.insert(serial, card);
    }

    fn add_line(&mut self, function: &str, tube: &str) -> usize {
        let (function, tube) = (Arc::<str>::from(function), Arc::<str>::from(tube));
        let tubes = self.line_keys.entry(function.clone()).or_default();
        let line = Line { function, tube: tube.clone(), urgent: 0, by_state: Default::default() };
        *tubes.entry(tube).or_insert(self.lines.insert(line))
    }

    /// A call's card must not be dropped under the lock.
    #[must_use]
    pub fn remove(&mut self, serial: u64) -> Option<Box<Card>> {
        let card = self.cards.remove(&serial)?;
        self.index(serial, &card, false);
        if self.lines[card.line].by_state.iter().all(BTreeSet::is_empty) {
            let Line { function, tube, .. } = self.lines.remove(card.line);
            let tubes = self.line_keys.get_mut(&function)?;
            tubes.remove(&tube);
            if tubes.is_empty() && &*function != PLAIN {
                self.line_keys.remove(&function);
            }
        }
        Some(card)
    }

    pub fn change(&mut self, serial: u64, change: impl FnOnce(&mut Card)) {
        // Set aside, so that the indexes can be borrowed meanwhile.
        let mut cards = std::mem::take(&mut self.cards);
        if let Some(card) = cards.get_mut(&serial) {
            self.index(serial, card, false);
            change(card);
            self.index(serial, card, true);
        }
        self.cards = cards;
    }

    /// Makes ready a job whose delay or reservation has ended.
    pub fn make_due(&mut self, serial: u64) {
        self.change(serial, |card| {
            if card.state == JobState::Running {
                card.add_one(Counter::Timeouts);
            }
            card.state = JobState::Ready;
            card.call().inspect(|job| job.set_ready());
        });
    }

    /// Adds the card to its indexes, or takes it out.
    fn index(&mut self, serial: u64, card: &Card, adds: bool) {
        let is_ready = card.state == JobState::Ready;
        let key = (if is_ready { card.priority.into() } else { card.time }, serial);
        let mark =
            |set: &mut BTreeSet<Key>| _ = if adds { set.insert(key) } else { set.remove(&key) };
        let tally = |count: &mut u64| *count = if adds { *count + 1 } else { *count - 1 };

        let line = &mut self.lines[card.line];
        mark(&mut line.by_state[card.state as usize]);
        tally(&mut self.counts[card.state as usize]);
        if is_ready && card.priority < URGENT_BELOW {
            tally(&mut line.urgent);
        }
        match (card.call().map(Job::spec), card.state) {
            (None, _) if card.timer().is_some() => mark(&mut self.put_timers),
            (None, _) => {}
            (Some(_), _) if card.is_held => mark(&mut self.held),
            (Some(_), JobState::Buried) => {
                mark(&mut self.buried_calls);
                if !card.is_never_dropped() {
                    mark(&mut self.droppable);
                }
            }
            (Some(spec), JobState::Ready) => {
                let group = spec.concurrency.map_or(0, |_| spec.key());
                let (_, calls) = self.runnable.entry(group).or_insert((spec, BTreeSet::new()));
                mark(calls);
                if calls.is_empty() {
                    self.runnable.remove(&group);
                }
            }
            (Some(_), _) => mark(&mut self.call_timers),
        }
        tally(&mut self.kind_counts[card.kind() as usize]);
        if let Some(by_age) = &mut self.by_age {
            index_by_age(by_age, serial, card, adds);
        }
    }

    /// Among others, the places of the first `count` jobs here that `filter` has.
    pub fn newest(&mut self, filter: &Filter, count: usize) -> Vec<Cursor> {
        let by_age = self.by_age.get_or_insert_with(|| {
            let mut by_age = ByAge::new();
            self.cards
                .iter()
                .for_each(|(&serial, card)| index_by_age(&mut by_age, serial, card, true));
            by_age
        });
        let Some(jobs) = by_age.get(&filter.owner) else { return Vec::new() };
        let is_wanted =
            |line: &Line| line.is_listed() && filter.has_line(&line.function, &line.tube);
        let mut places = Vec::new();
        for (line, _) in self.lines.iter().filter(|(_, line)| is_wanted(line)) {
            for state in filter.unfinished_states() {
                let group = jobs.range((line, state, 0)..(line, state, filter.bound().serial));
                places.extend(
                    group.rev().take(count).map(|&(.., serial)| Cursor::unfinished(serial)),
                );
            }
        }
        places
    }
}

/// The line, state and serial of each card: under no owner, and again under its own.
type ByAge = BTreeMap<Option<Owner>, BTreeSet<(usize, JobState, u64)>>;

fn index_by_age(by_age: &mut ByAge, serial: u64, card: &Card, adds: bool) {
    let key = (card.line, card.state, serial);
    for owner in std::iter::once(None).chain(card.owner().map(Some)) {
        let jobs = by_age.entry(owner).or_default();
        if adds {
            jobs.insert(key);
        } else if jobs.remove(&key) && jobs.is_empty() {
            by_age.remove(&owner);
        }
    }
}
