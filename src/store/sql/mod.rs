//! The store for SQLite, PostgreSQL and MySQL.
//!
//! [`calls`] stores new jobs. The [`worker`] leases ready ones, runs them on the queue's runners
//! and stores their outcomes, for which [`tickets`] wait. Tubes work at the [`desk`], and jobs' handles at the [`tracker`]. All of them speak in [`verbs`], which go
//! as a [`script`] over a [`link`] to a [`driver`].

#![cfg_attr(
    not(any(feature = "sqlite", feature = "postgres", feature = "mysql")),
    allow(dead_code, unused_imports, reason = "there is no driver")
)]

mod calls;
mod database;
mod desk;
mod dialect;
mod dialer;
mod driver;
mod keyed_calls;
mod link;
mod listener;
mod patience;
mod reading;
pub(crate) mod schema;
mod script;
mod sending;
mod talk;
mod tickets;
mod tracker;
mod transaction;
mod verbs;
mod worker;

use std::{
    sync::{Arc, OnceLock, Weak},
    time::{Duration, SystemTime},
};

use futures::future::join;

use self::{
    calls::Calls, database::Database, desk::Desk, tickets::Tickets, tracker::Tracker,
    verbs::timetable::Judge, worker::Worker,
};
pub use self::{
    dialect::Dialect,
    driver::{Driver, Transaction},
};
pub(crate) use self::{
    driver::{Session, Source, from_pool, from_url},
    link::apart,
    verbs::insert::{Due, Name, NewJob},
    worker::PAUSE_NOTICE,
};
use super::{
    StoreSettings,
    memory::{Backing, Memory},
};
use crate::{
    context::wait_for,
    engine::attempt::Verdict,
    error::{Error, ErrorKind},
    job::{BuriedCall, Counts, Health, Lease, Outage, ScheduleInfo},
    registry::Job,
};

/// How long the health call waits for the database.
const HEALTH_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Sql {
    database: Arc<Database>,
    calls: Calls,
    pub desk: Desk,
    pub tracker: Tracker,
    tickets: Tickets,
    worker: Arc<Worker>,
    this: Weak<Self>,
    handle: OnceLock<Weak<Handle>>,
}

/// What a program's queues and tickets hold. When the last is dropped, nothing more is claimed.
pub(crate) struct Handle(pub Arc<Sql>);

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.worker.end();
    }
}

impl Sql {
    /// Makes the database the keeper of `memory`'s calls.
    pub async fn open(
        source: Arc<dyn Source>,
        settings: StoreSettings,
        memory: Arc<Memory>,
    ) -> Result<Arc<Handle>, Error> {
        let database = Arc::new(Database::open(source, &settings).await?);
        let worker = Arc::new(Worker::new(database.clone(), settings, &memory)?);
        let sql = Arc::new_cyclic(|this| Self {
            database,
            calls: Calls::start(&worker, memory.runtime()),
            desk: Desk::start(&worker, &memory),
            tracker: Tracker::start(&worker, &memory),
            tickets: Tickets::start(&worker, memory.runtime()),
            worker,
            this: this.clone(),
            handle: OnceLock::new(),
        });
        memory.back_with(sql.clone());
        memory.start_meter();
        let handle = sql.handle();
        sql.worker.start(memory, &sql.tickets)?;
        Ok(handle)
    }

    pub fn handle(&self) -> Arc<Handle> {
        // Once the first is gone the worker has ended, so later ones need not be shared.
        self.handle.get().and_then(Weak::upgrade).unwrap_or_else(|| {
            let handle = Arc::new(Handle(self.this.upgrade().expect("a store is always shared")));
            self.handle.get_or_init(|| Arc::downgrade(&handle));
            handle
        })
    }

    /// Lets stored work start after a drain.
    pub fn resume(&self) {
        self.worker.wake();
    }

    /// Follows a drain, from just before its gate shuts to just after it opens.
    pub fn follow_drain(&self, closes: bool) -> Drain<'_> {
        if closes {
            self.worker.end();
        }
        Drain(self)
    }

    pub async fn counts(&self) -> Result<Counts, Error> {
        self.database.counts().await
    }

    pub async fn buried(&self, limit: usize) -> Result<Vec<BuriedCall>, Error> {
        self.database.buried(limit).await
    }

    pub async fn declare(&self, schedule: &ScheduleInfo, judge: Judge<'_>) -> Result<(), Error> {
        self.database.declare(schedule, judge).await
    }

    pub async fn forget_schedules(&self, own: &[&str]) -> Result<(), Error> {
        self.database.forget_schedules(own).await
    }

    /// Gives how long until the next tick, and if this one made a call, whether that joined.
    pub async fn tick(
        &self,
        schedule: &ScheduleInfo,
        judge: Judge<'_>,
        job: impl FnOnce() -> Result<NewJob, Error>,
    ) -> Result<(Duration, Option<bool>), Error> {
        if self.worker.has_ended() {
            return Err(Error::new(ErrorKind::Closed, "the queue was dropped"));
        }
        let (turn, now, has_joined) = self.database.tick(schedule, judge, job).await?;
        if turn.runs {
            self.worker.tell_news();
        }
        Ok((turn.next.duration_since(now).unwrap_or_default(), turn.runs.then_some(has_joined)))
    }

    pub async fn schedules(&self) -> Result<Vec<ScheduleInfo>, Error> {
        self.database.schedules().await
    }

    pub async fn health(&self) -> Health {
        let asked = SystemTime::now();
        let cause = match tokio::time::timeout(HEALTH_LIMIT, self.database.backlog()).await {
            Ok(Ok(health)) => return Health { outage: self.database.outage(), ..health },
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("{} gave no answer in {HEALTH_LIMIT:?}", self.database.dialect),
        };
        let since = self.database.outage().map_or(asked, |outage| outage.since.min(asked));
        Health { outage: Some(Outage { since, cause }), ..Health::default() }
    }
}

impl Backing for Sql {
    fn origin(&self) -> u64 {
        self.database.origin
    }

    fn settle(&self, lease: Lease, job: Job, verdict: Verdict) -> bool {
        self.worker.settle(lease, &job, verdict)
    }

    fn feed(&self) -> bool {
        self.worker.tell_room()
    }
}

/// The database's side of one drain.
pub(crate) struct Drain<'a>(&'a Sql);

impl Drain<'_> {
    /// With the gate shut, resolves once every leased job has ended and every write so far is done.
    pub async fn stored(&self) {
        let Sql { worker, calls, desk, tracker, .. } = self.0;
        worker.changed.notify_waiters();
        wait_for(&worker.changed, || worker.is_settled().then_some(())).await;
        calls.flushed().await;
        let _ = desk.flush().await;
        tracker.flush().await;
    }

    /// How many jobs that were put, and how much outside work, are unfinished. It also stores the last
    /// activity, which is no more worth waiting for than these.
    pub async fn count_left(&self) -> Option<(u64, u64)> {
        let Sql { database, worker, .. } = self.0;
        join(database.count_left(), worker.record_the_rest()).await.0.ok().map(Into::into)
    }

    /// Resolves once the outcomes that there are so far are stored.
    pub async fn outcomes_stored(&self) {
        wait_for(&self.0.worker.changed, || (self.unstored() == 0).then_some(())).await;
    }

    pub fn unstored(&self) -> usize {
        self.0.worker.unstored()
    }

    pub fn is_writing(&self) -> bool {
        self.0.worker.has_permits() || !self.0.calls.is_flushed()
    }

    /// The drain is `Ok`.
    pub fn put_to_sleep(&self) {
        self.0.worker.sleep();
    }
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        self.0.worker.tell_news();
        self.0.worker.changed.notify_waiters();
    }
}
