//! Who uses, watches and waits for each tube of one queue.
//!
//! 1. A change rings one waiter, and a waiter that leaves rings the next. So a job wakes about one
//!    task however many wait, and none is missed when a wait is dropped.
//! 2. A waiter looks for a job after it has entered, and again after each ring.
//! 3. Nothing is woken under the lock.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::sync::Notify;

use crate::{
    contain::lock,
    job::{
        TubeStats,
        hand::{PLAIN, Want},
    },
};

#[derive(Debug, Default)]
pub(crate) struct Lobby {
    places: Mutex<Places>,
    /// How many wait for tubes, and how many for functions.
    waiters: [AtomicUsize; 2],
}

const TUBES: usize = 0;
const FUNCTIONS: usize = 1;

#[derive(Debug, Default)]
struct Places {
    by_name: [HashMap<Arc<str>, Place>; 2],
    last_arrival: u64,
}

#[derive(Debug, Default)]
struct Place {
    using: u64,
    watching: u64,
    /// First come first.
    waiters: BTreeMap<u64, Arc<Bell>>,
}

#[derive(Debug, Default)]
struct Bell {
    is_rung: AtomicBool,
    sound: Notify,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Interest {
    Uses,
    Watches,
}

impl Place {
    fn next_bell(&self) -> Option<Arc<Bell>> {
        self.waiters.values().find(|bell| !bell.is_rung.swap(true, SeqCst)).cloned()
    }
}

impl Places {
    fn change<T>(&mut self, side: usize, name: &Arc<str>, how: impl FnOnce(&mut Place) -> T) -> T {
        let place = self.by_name[side].entry(name.clone()).or_default();
        let answer = how(place);
        if place.using + place.watching == 0 && place.waiters.is_empty() {
            self.by_name[side].remove(name);
        }
        answer
    }
}

fn side_of(want: &Want) -> (usize, impl Iterator<Item = &Arc<str>>) {
    match want {
        Want::Tubes(names) => (TUBES, names.iter()),
        Want::Functions(names) => (FUNCTIONS, names.iter()),
    }
}

impl Lobby {
    /// `by` is 1 or -1.
    pub fn count(&self, tube: &Arc<str>, interest: Interest, by: i64) {
        lock(&self.places).change(TUBES, tube, |place| {
            let count = match interest {
                Interest::Uses => &mut place.using,
                Interest::Watches => &mut place.watching,
            };
            *count = count.saturating_add_signed(by);
        });
    }

    /// Fills in the counts of clients.
    pub fn describe(&self, tube: &str, stats: &mut TubeStats) {
        if let Some(place) = lock(&self.places).by_name[TUBES].get(tube) {
            (stats.using, stats.watching) = (place.using, place.watching);
            stats.waiting = place.waiters.len() as u64;
        }
    }

    /// Those that somebody uses or watches.
    pub fn tubes(&self) -> Vec<String> {
        lock(&self.places).by_name[TUBES].keys().map(ToString::to_string).collect()
    }

    pub fn enter<'a>(&'a self, want: &'a Want) -> Waiter<'a> {
        let (bell, (side, names)) = (Arc::<Bell>::default(), side_of(want));
        let mut places = lock(&self.places);
        places.last_arrival += 1;
        let arrival = places.last_arrival;
        for name in names {
            places.change(side, name, |place| place.waiters.insert(arrival, bell.clone()));
        }
        self.waiters[side].fetch_add(1, SeqCst);
        drop(places);
        Waiter { lobby: self, want, arrival, bell }
    }

    #[inline]
    pub fn has_finders(&self) -> bool {
        self.waiters[FUNCTIONS].load(SeqCst) > 0
    }

    #[cfg(feature = "sql")]
    pub fn has_waiters(&self) -> bool {
        self.waiters.iter().any(|count| count.load(SeqCst) > 0)
    }

    /// All tubes, and all functions, that somebody waits for.
    #[cfg(feature = "sql")]
    pub fn wants(&self) -> [Option<Want>; 2] {
        let [tubes, functions] = lock(&self.places).by_name.each_ref().map(|places| {
            let awaited = places.iter().filter(|(_, place)| !place.waiters.is_empty());
            let names: crate::job::hand::Names =
                Arc::new(awaited.map(|(name, _)| name.clone()).collect());
            Some(names).filter(|names| !names.is_empty())
        });
        [tubes.map(Want::Tubes), functions.map(Want::Functions)]
    }

    /// A job of this function and tube is ready, or will be at a time that waiters may not know.
    pub fn ring(&self, function: &str, tube: &str) {
        let (side, name) = if function == PLAIN { (TUBES, tube) } else { (FUNCTIONS, function) };
        if self.waiters[side].load(SeqCst) > 0 {
            let bell = lock(&self.places).by_name[side].get(name).and_then(Place::next_bell);
            sound(bell);
        }
    }

    /// For when it is not known which functions have news.
    pub fn ring_finders(&self) {
        self.ring_side(FUNCTIONS);
    }

    pub fn ring_all(&self) {
        self.ring_side(TUBES);
        self.ring_side(FUNCTIONS);
    }

    fn ring_side(&self, side: usize) {
        if self.waiters[side].load(SeqCst) == 0 {
            return;
        }
        let places = lock(&self.places);
        let bells: Vec<_> = places.by_name[side].values().filter_map(Place::next_bell).collect();
        drop(places);
        sound(bells);
    }
}

fn sound(bells: impl IntoIterator<Item = Arc<Bell>>) {
    bells.into_iter().for_each(|bell| bell.sound.notify_one());
}

/// A place in line for jobs.
pub(crate) struct Waiter<'a> {
    lobby: &'a Lobby,
    want: &'a Want,
    arrival: u64,
    bell: Arc<Bell>,
}

impl Waiter<'_> {
    /// Cancel safe.
    pub async fn rung(&self) {
        self.bell.sound.notified().await;
        self.bell.is_rung.store(false, SeqCst);
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let (side, names) = side_of(self.want);
        let mut places = lock(&self.lobby.places);
        self.lobby.waiters[side].fetch_sub(1, SeqCst);
        let leave = |place: &mut Place| {
            place.waiters.remove(&self.arrival);
            place.next_bell()
        };
        let bells: Vec<_> = names.filter_map(|name| places.change(side, name, leave)).collect();
        drop(places);
        sound(bells);
    }
}
