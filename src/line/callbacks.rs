//! Tells the program of a line's changes.

use std::sync::Arc;

use super::{Entries, Item, Line};
use crate::contain::swallow;

type OnEntry<G, J> = Arc<dyn Fn(&G, &J) + Send + Sync>;
type OnList<G, J> = Arc<dyn Fn(&Entries<G, J>) + Send + Sync>;
type OnSwitch = Arc<dyn Fn() + Send + Sync>;

pub(super) struct Callbacks<G, J> {
    added: Vec<OnEntry<G, J>>,
    removed: Vec<OnEntry<G, J>>,
    updated: Vec<OnList<G, J>>,
    paused: Vec<OnSwitch>,
    resumed: Vec<OnSwitch>,
}

/// A callback runs after the change, on the thread that made it. Its panic is logged and changes
/// nothing. Each of these methods adds one, and gives the line for the next.
impl<G: Item, J: Item> Line<G, J> {
    /// Hears of each entry that is added.
    pub fn on_added(&self, callback: impl Fn(&G, &J) + Send + Sync + 'static) -> &Self {
        self.listen(|all| all.added.push(Arc::new(callback)))
    }

    /// Hears of each entry that is accepted, removed or destroyed.
    pub fn on_removed(&self, callback: impl Fn(&G, &J) + Send + Sync + 'static) -> &Self {
        self.listen(|all| all.removed.push(Arc::new(callback)))
    }

    /// Gets the entries after each change to them.
    pub fn on_updated(&self, callback: impl Fn(&Entries<G, J>) + Send + Sync + 'static) -> &Self {
        self.listen(|all| all.updated.push(Arc::new(callback)))
    }

    /// Hears when the line becomes paused.
    pub fn on_paused(&self, callback: impl Fn() + Send + Sync + 'static) -> &Self {
        self.listen(|all| all.paused.push(Arc::new(callback)))
    }

    /// Hears when it stops being so.
    pub fn on_resumed(&self, callback: impl Fn() + Send + Sync + 'static) -> &Self {
        self.listen(|all| all.resumed.push(Arc::new(callback)))
    }

    fn listen(&self, add: impl FnOnce(&mut Callbacks<G, J>)) -> &Self {
        add(Arc::make_mut(&mut self.shared.state().callbacks));
        self
    }
}

impl<G, J> Callbacks<G, J> {
    pub fn added(&self, (group, job): &(G, J)) {
        self.added.iter().for_each(|one| swallow("an `on_added` callback", || one(group, job)));
    }

    pub fn removed(&self, group: &G, job: &J) {
        self.removed.iter().for_each(|one| swallow("an `on_removed` callback", || one(group, job)));
    }

    pub fn updated(&self, entries: impl Fn() -> Entries<G, J>) {
        self.updated.iter().for_each(|one| swallow("an `on_updated` callback", || one(&entries())));
    }

    pub fn paused_or_resumed(&self, is_paused: bool) {
        let callbacks = if is_paused { &self.paused } else { &self.resumed };
        callbacks.iter().for_each(|one| swallow("an `on_paused` or `on_resumed` callback", &**one));
    }
}

impl<G, J> Default for Callbacks<G, J> {
    fn default() -> Self {
        let (added, removed, updated, paused, resumed) = Default::default();
        Self { added, removed, updated, paused, resumed }
    }
}

impl<G, J> Clone for Callbacks<G, J> {
    fn clone(&self) -> Self {
        Self {
            added: self.added.clone(),
            removed: self.removed.clone(),
            updated: self.updated.clone(),
            paused: self.paused.clone(),
            resumed: self.resumed.clone(),
        }
    }
}
