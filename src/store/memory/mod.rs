//! The memory store, and the runners that every queue has.
//!
//! A caller leaves a job in its thread's [`inbox`]. The [`schedule`] collects jobs in bulk, a
//! [`runner`] takes them one by one, and [`settle`] carries out each verdict. The [`timer`] makes
//! waiting jobs ready, and the [`watcher`] adds runners when calls are slow.
//!
//! Tubes work at the [`desk`], on the jobs in the [`catalog`]. The [`tracker`] finds any job,
//! also among those that have [`ended`]. Keys, quotas and pauses hold calls back in the [`flow`].

mod accept;
mod afterwards;
mod alarms;
#[cfg(feature = "sql")]
mod backed;
mod call;
mod card;
mod catalog;
mod closing;
mod describe;
mod desk;
mod drain;
mod ended;
mod ending;
mod filing;
mod flow;
mod holding;
mod inbox;
mod inspect;
mod keyed;
mod meter;
mod ordered;
mod overview;
mod pace;
mod paused;
mod runner;
mod schedule;
mod settle;
mod slots;
mod spent;
mod stalled;
mod steps;
mod sweeper;
mod timer;
mod tracker;
mod tracks;
mod waiting;
mod watcher;

use std::{
    any::{Any, TypeId},
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, Weak, atomic::AtomicU64},
    time::Duration,
};

use futures::{FutureExt, future::Either};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::{Notify, oneshot},
    time::sleep,
};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

pub(crate) use self::{
    alarms::Alarm,
    closing::Closed,
    drain::Cut,
    inbox::{Padded, thread_number},
    keyed::Accepted,
};
#[cfg(feature = "sql")]
pub(crate) use self::{backed::Backing, drain::Draining};
use self::{inbox::Inboxes, schedule::Schedule, watcher::Watcher};
use crate::{
    context::{Host, gate::Gate},
    engine::{
        Settings,
        clock::{Clock, nanos},
    },
    job::{Expiry, JobId, ScheduleInfo},
    store::lobby::Lobby,
};

const DEFAULT_RETENTION: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub capacity: usize,
    pub concurrency: usize,
    pub max_buried: usize,
}

/// Aligned, so that the reference count which runners write is not beside what callers read.
#[repr(align(128))]
pub(crate) struct Memory {
    pub origin: u64,
    pub clock: Clock,
    pub settings: Settings,
    pub gate: Gate,
    pub lobby: Arc<Lobby>,
    pub concurrency: usize,
    /// In all of its lines.
    pub line_entries: AtomicU64,
    /// Its schedules, unless a database keeps them.
    pub timetable: Mutex<BTreeMap<String, ScheduleInfo>>,
    capacity: usize,
    max_buried: usize,
    /// In nanoseconds.
    retention: u64,
    inboxes: Inboxes,
    schedule: Padded<Mutex<Schedule>>,
    /// Notified whenever the last running call ends.
    quiet: Padded<Notify>,
    timer_moved: Padded<Notify>,
    /// Notified during a drain, whenever a call may have become stalled.
    holds_changed: Notify,
    watcher: Watcher,
    runtime: Handle,
    threads: usize,
    /// The runners and the timer. Each keeps the store alive, so dropping a queue loses no call.
    tasks: TaskTracker,
    this: Weak<Self>,
    #[cfg(feature = "sql")]
    backing: std::sync::OnceLock<Arc<dyn Backing>>,
    /// Dropping this ends the task that stands guard over the runtime.
    _alive: oneshot::Sender<()>,
}

impl Memory {
    pub fn new(
        runtime: Handle,
        limits: Limits,
        retention: Option<Duration>,
        settings: Settings,
    ) -> Arc<Self> {
        let threads = runtime.metrics().num_workers();
        let (alive, dropped) = oneshot::channel();
        let store = Arc::new_cyclic(|this| Self {
            origin: JobId::new_origin(),
            clock: Clock::new(&runtime),
            settings,
            gate: Gate::default(),
            lobby: Arc::default(),
            concurrency: limits.concurrency,
            capacity: limits.capacity,
            max_buried: limits.max_buried,
            retention: nanos(retention.unwrap_or(DEFAULT_RETENTION)),
            inboxes: Inboxes::new(threads.max(2)),
            schedule: Padded(Mutex::new(Schedule::new(limits.concurrency))),
            quiet: Padded(Notify::new()),
            timer_moved: Padded(Notify::new()),
            holds_changed: Notify::new(),
            line_entries: AtomicU64::new(0),
            timetable: Mutex::default(),
            watcher: Watcher::new(runtime.runtime_flavor() != RuntimeFlavor::CurrentThread),
            runtime,
            threads,
            tasks: TaskTracker::new(),
            this: this.clone(),
            #[cfg(feature = "sql")]
            backing: std::sync::OnceLock::new(),
            _alive: alive,
        });
        let guard = RuntimeGuard(Arc::downgrade(&store));
        store.runtime.spawn(async move {
            let _guard = guard;
            let _ = dropped.await;
        });
        store
    }

    /// How many threads can call without sharing a cache line; a power of two.
    pub fn lanes(&self) -> usize {
        self.inboxes.len()
    }

    pub fn is_closed(&self) -> bool {
        self.lock().closed.is_some()
    }

    /// A timer on the caller's runtime, which may outlive the queue's, or else on the queue's.
    pub fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + use<> {
        if Handle::try_current().is_ok() {
            return Either::Left(sleep(duration));
        }
        let _entered = self.runtime.enter();
        // As a task it ends with the runtime, where a bare `Sleep` would panic.
        Either::Right(AbortOnDropHandle::new(self.runtime.spawn(sleep(duration))).map(drop))
    }

    fn time_until(&self, expiry: Expiry) -> Duration {
        match expiry {
            Expiry::After(time) => time,
            Expiry::At(time) => self.clock.reading().until(time),
        }
    }

    pub fn shared(&self) -> Option<Arc<Self>> {
        self.this.upgrade()
    }

    #[inline]
    fn id_of(&self, entry: &ordered::Entry) -> JobId {
        #[cfg(feature = "sql")]
        if let Some(backing) = self.backing.get().filter(|_| entry.job.lease().is_some()) {
            return JobId { origin: backing.origin(), serial: entry.serial };
        }
        JobId { origin: self.origin, serial: entry.serial }
    }

    fn spawn<F>(&self, task: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        if let Some(store) = self.shared() {
            self.tasks.spawn_on(task(store), &self.runtime);
        }
    }
}

/// A runtime drops its tasks when it ends, and gives no other notice.
struct RuntimeGuard(Weak<Memory>);

impl Drop for RuntimeGuard {
    fn drop(&mut self) {
        if let Some(store) = self.0.upgrade() {
            store.close(Closed::RuntimeGone);
        }
    }
}

impl Host for Memory {
    fn gate(&self) -> &Gate {
        &self.gate
    }

    fn state(&self, of: TypeId) -> Option<&(dyn Any + Send + Sync)> {
        self.settings.states.get(&of).map(|value| &**value)
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}
