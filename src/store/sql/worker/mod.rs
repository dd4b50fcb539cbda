//! What a process does for the jobs that it runs, a duty a file.
//!
//! 1. A lease is in `held` from its claim until its outcome is stored, and is renewed all that time.
//! 2. A claim or a chore begins only under a [`Permit`], and none is given while the gate is shut.
//!    So once a drain has seen no permit and no lease, nothing of this worker's is being written.
//! 3. Only the holder of `turn` claims, so the room that it finds is not taken by another.

mod admit;
mod appetite;
mod feeder;
mod gatekeeper;
mod keeper;
mod lookout;
mod plan;
mod pruner;
mod quarantine;
mod rations;
mod recorder;
mod reporter;
mod room;
mod shortcut;
mod shortlist;
mod survey;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicBool, AtomicI64, AtomicU8, Ordering::SeqCst},
    },
    time::Instant,
};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub(crate) use self::shortcut::PAUSE_NOTICE;
use self::{reporter::Fate, shortcut::Lull};
use super::{
    database::Database,
    tickets::Tickets,
    verbs::{CALL, OUTSIDE, PUT},
};
use crate::{
    contain::lock,
    error::Error,
    job::{JobId, Lease},
    registry::{self, Spec},
    store::{StoreSettings, lobby::Lobby, memory::Memory},
};

pub(super) struct Worker {
    pub database: Arc<Database>,
    pub settings: StoreSettings,
    /// Weak, since it owns the store.
    memory: Weak<Memory>,
    lobby: Arc<Lobby>,
    /// The functions that it runs, under their names and aliases.
    functions: HashMap<&'static str, &'static Spec>,
    state: Mutex<State>,
    turn: tokio::sync::Mutex<()>,
    last_token: AtomicI64,
    /// For the feeder: there may be a new job.
    news: Notify,
    /// For the feeder: there may be room for one.
    room: Notify,
    /// For the gatekeeper.
    gate: Notify,
    /// For the reporter.
    outcomes: Notify,
    /// For everybody else: a lease or a permit has ended, or the worker may or may not claim.
    pub changed: Notify,
    /// Set before the gate opens after a drain that was `Ok`.
    is_asleep: AtomicBool,
    /// A claim counts as a start, so a worker that has met a quota never claims ahead.
    has_met_quota: AtomicBool,
    /// A bit for each kind of job that it prunes.
    pruned_kinds: AtomicU8,
    /// Nothing will be claimed again.
    ended: CancellationToken,
}

#[derive(Default)]
struct State {
    held: BTreeMap<Lease, Held>,
    outbox: VecDeque<(Lease, Fate)>,
    /// Outcomes in the outbox or on their way to the database.
    unstored: usize,
    permits: usize,
    /// The feeder waits for room.
    wants_room: bool,
    news_count: u64,
    /// How many of `held` have keys.
    keyed_count: usize,
    lull: Option<Arc<Lull>>,
    /// How many jobs of functions with a quota have ended here.
    rationed_ends: u64,
}

impl State {
    fn leases_on(&self, job: i64) -> impl Iterator<Item = &Held> {
        let leases = Lease { job, token: i64::MIN }..=Lease { job, token: i64::MAX };
        self.held.range(leases).map(|(_, held)| held)
    }

    fn is_settled(&self) -> bool {
        self.held.is_empty() && self.permits == 0
    }
}

struct Held {
    since: Instant,
    /// Its row may be gone with no lease lost: its function's own transaction finished it, or
    /// it was aborted or has expired.
    may_be_gone: bool,
    ties: Ties,
}

/// What else may wait for a job to end.
#[derive(Clone, Copy, Default)]
struct Ties {
    has_keys: bool,
    is_rationed: bool,
    /// It has started on a pass, and the gate may not know.
    has_fresh_pass: bool,
}

impl Ties {
    fn any(self) -> bool {
        self.has_keys || self.is_rationed
    }
}

struct Permit<'a>(&'a Worker);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state().permits -= 1;
        self.0.changed.notify_waiters();
        if self.0.ended.is_cancelled() {
            self.0.outcomes.notify_one();
        }
    }
}

impl Worker {
    pub fn new(
        database: Arc<Database>,
        settings: StoreSettings,
        memory: &Arc<Memory>,
    ) -> Result<Self, Error> {
        let mut functions = registry::functions()?.clone();
        functions.retain(|_, spec| settings.serves(spec));
        Ok(Self {
            database,
            settings,
            memory: Arc::downgrade(memory),
            lobby: memory.lobby.clone(),
            functions,
            state: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            last_token: AtomicI64::new((JobId::new_origin() >> 2).cast_signed()),
            news: Notify::new(),
            room: Notify::new(),
            gate: Notify::new(),
            outcomes: Notify::new(),
            changed: Notify::new(),
            is_asleep: AtomicBool::new(false),
            has_met_quota: AtomicBool::new(false),
            pruned_kinds: AtomicU8::new(0),
            ended: CancellationToken::new(),
        })
    }

    /// A queue that only produces has no duties.
    pub fn start(self: &Arc<Self>, memory: Arc<Memory>, tickets: &Tickets) -> Result<(), Error> {
        if memory.concurrency == 0 {
            return Ok(());
        }
        let runtime = memory.runtime().clone();
        let keeper = keeper::start(self.clone())?;
        runtime.spawn(reporter::run(self.clone(), tickets.awaited.clone(), keeper));
        [CALL, PUT, OUTSIDE].into_iter().for_each(|kind| self.prune_also(kind));
        runtime.spawn(self.clone().listen());
        runtime.spawn(gatekeeper::run(self.clone()));
        runtime.spawn(recorder::run(self.clone(), memory.clone()));
        runtime.spawn(feeder::run(self.clone(), memory));
        Ok(())
    }

    async fn listen(self: Arc<Self>) {
        let (database, heard) = (&self.database, || self.tell_news());
        self.ended.run_until_cancelled(database.listen(&database.jobs, &heard)).await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// A worker starts at a random number and counts up, so no two claims share a token.
    pub fn new_token(&self) -> i64 {
        self.last_token.fetch_add(1, SeqCst)
    }

    fn permit(&self) -> Option<Permit<'_>> {
        let memory = self.memory.upgrade()?;
        let mut state = self.state();
        let may_write = self.may_claim(&memory);
        state.permits += usize::from(may_write);
        drop(state);
        may_write.then(|| Permit(self))
    }

    fn may_claim(&self, memory: &Memory) -> bool {
        !memory.gate.is_shut() && !self.is_asleep.load(SeqCst) && !self.ended.is_cancelled()
    }

    fn hold(&self, leases: impl Iterator<Item = (Lease, Ties)>) {
        let since = Instant::now();
        let mut state = self.state();
        for (lease, ties) in leases {
            state.keyed_count += usize::from(ties.has_keys);
            state.held.insert(lease, Held { since, may_be_gone: false, ties });
        }
    }

    /// The jobs among these that have keys.
    pub fn with_keys(&self, leases: impl Iterator<Item = Lease>) -> Vec<i64> {
        let may_have_any = self.state().keyed_count > 0;
        self.jobs_with(leases.take_while(|_| may_have_any), |ties| ties.has_keys)
    }

    fn jobs_with(&self, leases: impl Iterator<Item = Lease>, tie: fn(Ties) -> bool) -> Vec<i64> {
        let state = self.state();
        let has_it = |lease: &Lease| state.held.get(lease).is_some_and(|held| tie(held.ties));
        leases.filter(has_it).map(|lease| lease.job).collect()
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub fn holds(&self, job: i64) -> bool {
        self.state().leases_on(job).next().is_some()
    }

    /// Whether the job's outcome is sure to pass through here.
    pub fn will_report(&self, job: i64) -> bool {
        self.state().leases_on(job).any(|held| !held.may_be_gone)
    }

    pub fn note_may_be_gone(&self, lease: Lease) {
        self.state().held.entry(lease).and_modify(|held| held.may_be_gone = true);
    }

    pub fn is_settled(&self) -> bool {
        self.state().is_settled()
    }

    pub fn has_permits(&self) -> bool {
        self.state().permits > 0
    }

    pub fn unstored(&self) -> usize {
        self.state().unstored
    }

    pub fn tell_news(&self) {
        self.state().news_count += 1;
        self.news.notify_one();
        self.lobby.ring_finders();
    }

    /// Gives whether the feeder was waiting for it.
    pub fn tell_room(&self) -> bool {
        let was_wanted = std::mem::take(&mut self.state().wants_room);
        self.room.notify_one();
        was_wanted
    }

    pub fn sleep(&self) {
        self.is_asleep.store(true, SeqCst);
    }

    pub fn wake(&self) {
        if self.is_asleep.load(SeqCst) && self.is_asleep.swap(false, SeqCst) {
            self.memory.upgrade().inspect(|memory| memory.resume());
            self.tell_news();
            self.changed.notify_waiters();
        }
    }

    /// What it holds still runs to its end, and is stored.
    pub fn end(&self) {
        self.ended.cancel();
        self.outcomes.notify_one();
        self.changed.notify_waiters();
    }
}
