//! An ordered list of groups, offered to a handler on a timer.
//!
//! 1. None of the user's code runs under the line's lock: searches and callbacks get a snapshot.
//! 2. An entry is offered by at most one offer at a time.
//! 3. The line's lock comes before the queue's.

mod callbacks;
mod entries;
mod offer;
mod timer;

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};

pub use self::entries::Entries;
use self::{callbacks::Callbacks, entries::List, timer::Timer};
use crate::{
    contain::{self, lock},
    error::{BoxError, Error},
    queue::Queue,
};

type Handler<G, J> = Arc<dyn Fn(G, J) -> BoxFuture<'static, Result<bool, BoxError>> + Send + Sync>;

/// Groups that wait in order for a job, and are offered to a handler on a timer.
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
/// # let queue = afterward::testing::fresh();
/// let minute = Duration::from_secs(60);
/// let line = afterward::Line::new(&queue, minute, |crew: &str, map: &str| async move {
///     map == "harbour"
/// })?;
/// line.add("red", "desert");
/// line.add("blue", "harbour");
///
/// assert!(line.offer().await);
/// assert_eq!(line.entries(), [("red", "desert")]);
/// # Ok(()) }
/// ```
///
/// It lives in this process's memory, whichever store its queue has. It is a cheap handle: its clones
/// share everything. Once the last is dropped, the timer goes on until the line is empty. The handler
/// and the callbacks may use the line; one that holds a clone keeps it until it is
/// [destroyed](Self::destroy).
pub struct Line<G, J> {
    shared: Arc<Shared<G, J>>,
    /// Only handles hold this.
    _alive: Arc<()>,
}

struct Shared<G, J> {
    id: u64,
    queue: Queue,
    handles: Weak<()>,
    state: Mutex<State<G, J>>,
}

struct State<G, J> {
    list: List<G, J>,
    timer: Timer,
    /// `None` once it is destroyed.
    handler: Option<Handler<G, J>>,
    callbacks: Arc<Callbacks<G, J>>,
}

/// What a line's groups and jobs must be. Every such type has it.
pub trait Item: Clone + Send + Sync + 'static {}

impl<T: Clone + Send + Sync + 'static> Item for T {}

impl<G: Item, J: Item> Line<G, J> {
    /// An empty line, whose timer offers it every `interval`, or with `None` every minute.
    /// `handler` gives whether it accepts a group. Its panic is logged, and declines.
    ///
    /// # Errors
    /// `InvalidInput` for an interval of zero, and `Closed`.
    pub fn new<F>(
        queue: &Queue,
        interval: impl Into<Option<Duration>>,
        handler: impl Fn(G, J) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self::fallible(queue, interval, move |group, job| {
            handler(group, job).map(Ok::<_, BoxError>)
        })
    }

    /// [`new`](Self::new), for a handler that can fail. Its error is logged, and declines.
    ///
    /// # Errors
    /// As for `new`.
    pub fn fallible<F, E: Into<BoxError>>(
        queue: &Queue,
        interval: impl Into<Option<Duration>>,
        handler: impl Fn(G, J) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<bool, E>> + Send + 'static,
    {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let timer = Timer::new(interval.into(), queue.memory().clock.now())?;
        queue.memory().check_open()?;
        let handler: Handler<G, J> = Arc::new(move |group, job| {
            Box::pin(handler(group, job).map(|answer| answer.map_err(Into::into)))
        });
        let (list, callbacks, alive) = (List::default(), Arc::default(), Arc::default());
        let shared = Arc::new(Shared {
            id: NEXT_ID.fetch_add(1, Relaxed),
            queue: queue.clone(),
            handles: Arc::downgrade(&alive),
            state: Mutex::new(State { list, timer, handler: Some(handler), callbacks }),
        });
        shared.set_alarm(&shared.state());
        Ok(Self { shared, _alive: alive })
    }

    /// Differs from that of every other line in the process, and names it in the log.
    pub fn id(&self) -> u64 {
        self.shared.id
    }

    /// Adds a group at the back, even if it is already in line. Gives its position, counted from
    /// 0, and the number of entries.
    pub fn add(&self, group: G, job: J) -> (usize, usize) {
        self.insert(usize::MAX, group, job)
    }

    /// [`add`](Self::add) at a position, or at the back if that is past it.
    pub fn insert(&self, position: usize, group: G, job: J) -> (usize, usize) {
        let (entry, mut state) = (Arc::new((group, job)), self.shared.state());
        let placed = (state.list.insert(position, entry.clone()), state.list.len());
        self.shared.count(1, 0);
        let callbacks = state.callbacks.clone();
        drop(state);
        callbacks.added(&entry);
        self.shared.updated(&callbacks);
        placed
    }

    /// Removes the group's first entry, and gives whether there was one.
    pub fn remove(&self, group: &G) -> bool
    where
        G: PartialEq,
    {
        // Another thread may remove the entry between the search and the lock.
        while let Some(found) = self.shared.snapshot().find(group) {
            if self.shared.remove(found.position, found.id) {
                return true;
            }
        }
        false
    }

    /// Changes the job of the group's first entry, and gives whether there was one.
    pub fn set_job(&self, group: &G, job: J) -> bool
    where
        G: PartialEq,
    {
        while let Some(found) = self.shared.snapshot().find(group) {
            let new = Arc::new((found.entry.0.clone(), job.clone()));
            let mut state = self.shared.state();
            let (old, callbacks) = (state.list.replace(&found, &new), state.callbacks.clone());
            drop(state);
            if old.is_some() {
                self.shared.updated(&callbacks);
                return true;
            }
        }
        false
    }

    /// Of the group's first entry, counted from 0.
    pub fn position(&self, group: &G) -> Option<usize>
    where
        G: PartialEq,
    {
        self.shared.snapshot().find(group).map(|found| found.position)
    }

    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.shared.state().list.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many entries are for this job.
    pub fn count(&self, job: &J) -> usize
    where
        J: PartialEq,
    {
        self.shared.snapshot().iter().filter(|(_, own)| *own == job).count()
    }

    /// A copy of its entries, front first.
    pub fn entries(&self) -> Vec<(G, J)> {
        self.shared.snapshot().to_vec()
    }

    /// Stops the timer for good, reports each entry as removed, and drops the handler and the
    /// callbacks. Nothing is offered again. It is safe to call twice.
    pub fn destroy(&self) {
        let mut state = self.shared.state();
        let (entries, handler) = (state.list.clear(), state.handler.take());
        let callbacks = std::mem::take(&mut state.callbacks);
        self.shared.count(0, entries.len());
        self.shared.set_alarm(&state);
        drop(state);
        entries.iter().for_each(|(group, job)| callbacks.removed(group, job));
        if !entries.is_empty() {
            self.shared.updated(&callbacks);
        }
        contain::swallow("the `Drop` of a line's handler", || drop((handler, callbacks)));
    }
}

impl<G, J> Shared<G, J> {
    fn state(&self) -> MutexGuard<'_, State<G, J>> {
        lock(&self.state)
    }

    fn snapshot(&self) -> Entries<G, J> {
        self.state().list.snapshot()
    }

    /// For a drain's report.
    fn count(&self, added: usize, removed: usize) {
        let change = (added as u64).wrapping_sub(removed as u64);
        self.queue.memory().line_entries.fetch_add(change, Relaxed);
    }

    /// The entry is likely to be at `position`. Gives whether it was still in line.
    fn remove(&self, position: usize, id: u64) -> bool {
        let mut state = self.state();
        let Some(entry) = state.list.remove(position, id) else { return false };
        self.count(0, 1);
        let callbacks = state.callbacks.clone();
        drop(state);
        callbacks.removed(&entry.0, &entry.1);
        self.updated(&callbacks);
        true
    }

    fn updated(&self, callbacks: &Callbacks<G, J>) {
        callbacks.updated(|| self.snapshot());
    }
}

impl<G, J> Drop for Shared<G, J> {
    fn drop(&mut self) {
        self.count(0, self.state().list.len());
    }
}

impl<G, J> Clone for Line<G, J> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), _alive: self._alive.clone() }
    }
}

impl<G, J> fmt::Debug for Line<G, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.shared.state().list.len();
        f.debug_struct("Line")
            .field("id", &self.shared.id)
            .field("len", &len)
            .finish_non_exhaustive()
    }
}
