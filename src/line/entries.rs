//! A line's entries, and how far each offer has come.

use std::{collections::VecDeque, fmt, sync::Arc};

use slab::Slab;

type Slots<G, J> = VecDeque<(u64, Arc<(G, J)>)>;

/// A line's entries at one moment, front first. Making one copies nothing. `Debug` does not show them.
pub struct Entries<G, J>(Arc<Slots<G, J>>);

pub(super) struct Found<G, J> {
    pub position: usize,
    pub id: u64,
    pub entry: Arc<(G, J)>,
}

impl<G, J> Entries<G, J> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each group with its job.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&G, &J)> {
        self.0.iter().map(|(_, entry)| (&entry.0, &entry.1))
    }

    /// A copy of each.
    pub fn to_vec(&self) -> Vec<(G, J)>
    where
        G: Clone,
        J: Clone,
    {
        self.0.iter().map(|(_, entry)| (**entry).clone()).collect()
    }

    /// By value, since a change copies the list while a snapshot of it lives.
    pub(super) fn find(self, group: &G) -> Option<Found<G, J>>
    where
        G: PartialEq,
    {
        let position = self.iter().position(|(own, _)| own == group)?;
        let (id, entry) = self.0[position].clone();
        Some(Found { position, id, entry })
    }
}

impl<G, J> fmt::Debug for Entries<G, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entries").field("len", &self.len()).finish_non_exhaustive()
    }
}

struct Cursor {
    next: usize,
    /// Entries from this id on came after the offer began. Without them, every offer ends.
    horizon: u64,
    offered: Option<u64>,
}

pub(super) struct List<G, J> {
    slots: Arc<Slots<G, J>>,
    cursors: Slab<Cursor>,
    next_id: u64,
}

impl<G, J> Default for List<G, J> {
    fn default() -> Self {
        Self { slots: Arc::default(), cursors: Slab::new(), next_id: 0 }
    }
}

impl<G, J> List<G, J> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn snapshot(&self) -> Entries<G, J> {
        Entries(self.slots.clone())
    }

    pub fn clear(&mut self) -> Entries<G, J> {
        self.cursors.iter_mut().for_each(|(_, cursor)| cursor.next = 0);
        Entries(std::mem::take(&mut self.slots))
    }

    pub fn insert(&mut self, position: usize, entry: Arc<(G, J)>) -> usize {
        let position = position.min(self.len());
        Arc::make_mut(&mut self.slots).insert(position, (self.next_id, entry));
        self.next_id += 1;
        self.cursors.iter_mut().for_each(|(_, one)| one.next += usize::from(position < one.next));
        position
    }

    fn locate(&self, likely: usize, id: u64) -> Option<usize> {
        let is_there = self.slots.get(likely).is_some_and(|slot| slot.0 == id);
        if is_there { Some(likely) } else { self.slots.iter().position(|slot| slot.0 == id) }
    }

    pub fn remove(&mut self, likely: usize, id: u64) -> Option<Arc<(G, J)>> {
        let position = self.locate(likely, id)?;
        self.cursors.iter_mut().for_each(|(_, one)| one.next -= usize::from(position < one.next));
        let slots = Arc::make_mut(&mut self.slots);
        if slots.capacity() > 8 * slots.len().max(64) {
            slots.shrink_to(2 * slots.len());
        }
        slots.remove(position).map(|slot| slot.1)
    }

    /// Gives the old entry.
    pub fn replace(&mut self, found: &Found<G, J>, new: &Arc<(G, J)>) -> Option<Arc<(G, J)>> {
        let position = self.locate(found.position, found.id)?;
        Some(std::mem::replace(&mut Arc::make_mut(&mut self.slots)[position].1, new.clone()))
    }

    /// Gives the key of a new offer.
    pub fn begin_offer(&mut self, next: usize) -> usize {
        self.cursors.insert(Cursor {
            next: next.min(self.len()),
            horizon: self.next_id,
            offered: None,
        })
    }

    /// Moves an offer on to the next entry that no other has.
    pub fn advance(&mut self, offer: usize) -> Option<Found<G, J>> {
        let Cursor { next, horizon, .. } = self.cursors[offer];
        let is_free =
            |id| id < horizon && self.cursors.iter().all(|(_, one)| one.offered != Some(id));
        let position = (next..self.len()).find(|&position| is_free(self.slots[position].0))?;
        let (id, entry) = self.slots[position].clone();
        self.cursors[offer] = Cursor { next: position + 1, horizon, offered: Some(id) };
        Some(Found { position, id, entry })
    }

    pub fn end_offer(&mut self, offer: usize) {
        self.cursors.remove(offer);
    }
}
