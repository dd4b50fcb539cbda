//! What must wait until the schedule's lock is released, since it wakes a task or runs users' code.

use std::sync::Arc;

use tokio::sync::watch;

use super::{
    Alarm, Memory, card::Card, ended::Ended, runner, schedule::RunnerId, slots::Freed, sweeper,
    timer, tracks::Track, watcher::Duty,
};
use crate::{
    contain,
    context::JobContext,
    job::{JobId, life::CancelCause},
    registry::{Job, Outcome, Receipt},
};

pub(super) struct Afterwards<'a> {
    pub store: &'a Memory,
    pub freed: Freed,
    pub new_lead: Option<RunnerId>,
    pub start_timer: bool,
    pub wake_timer: bool,
    pub ask_watcher: Option<Duty>,
    pub may_be_quiet: bool,
    pub later: Vec<Later>,
    pub has_read_time: bool,
    /// This thread woke a task just before it took the lock.
    pub has_woken: bool,
}

impl<'a> Afterwards<'a> {
    #[inline]
    pub fn new(store: &'a Memory) -> Self {
        Self {
            store,
            freed: Freed::default(),
            new_lead: None,
            start_timer: false,
            wake_timer: false,
            ask_watcher: None,
            may_be_quiet: false,
            later: Vec::new(),
            has_read_time: false,
            has_woken: false,
        }
    }

    /// For tubes that wait to find a call.
    #[inline]
    pub fn note_ready<'j>(&mut self, jobs: impl IntoIterator<Item = &'j Job>) {
        if self.store.lobby.has_finders() {
            for name in jobs.into_iter().map(|job| job.spec().name) {
                if !matches!(self.later.last(), Some(&Later::RingFinders(last)) if last == name) {
                    self.later.push(Later::RingFinders(name));
                }
            }
        }
    }
}

impl Drop for Afterwards<'_> {
    #[inline]
    fn drop(&mut self) {
        let store = self.store;
        if !self.later.is_empty() {
            Later::run_all(&mut self.later, store);
        }
        if let Some(id) = self.new_lead {
            runner::spawn(store, id, None);
        }
        for ctx in &self.freed.woken {
            ctx.signals().runner.wake();
        }
        if self.start_timer {
            timer::spawn(store);
        }
        if self.wake_timer {
            store.timer_moved.notify_one();
        }
        if let Some(duty) = self.ask_watcher {
            store.watcher.ask(store, duty);
        }
        if self.may_be_quiet {
            store.quiet.notify_waiters();
        }
    }
}

/// The rarer things to do.
pub(super) enum Later {
    Resolve(Receipt, Outcome),
    SetWaiting(Receipt),
    Signal(watch::Sender<()>),
    RingFinders(&'static str),
    Cancel(JobContext, CancelCause),
    /// A buried call that there is no room for.
    Evict(u64, Box<Card>),
    StartSweeper,
    HoldsChanged,
    Ring(Arc<dyn Alarm>),
    DropAlarm(Arc<dyn Alarm>),
    DropReceipt(Receipt),
    DropJob(Job),
    DropBody(bytes::Bytes),
    DropEnded(Ended),
    DropTrack(Box<Track>),
}

impl Later {
    pub fn wakes_a_task(&self) -> bool {
        !matches!(self, Self::DropEnded(_) | Self::DropReceipt(_))
    }

    #[inline(never)]
    fn run_all(tasks: &mut Vec<Self>, store: &Memory) {
        tasks.drain(..).for_each(|task| task.run(store));
    }

    fn run(self, store: &Memory) {
        match self {
            Self::Resolve(receipt, outcome) => _ = receipt.resolve(outcome),
            Self::SetWaiting(receipt) => _ = receipt.set_waiting(),
            Self::Signal(signal) => signal.send_replace(()),
            Self::RingFinders(function) => store.lobby.ring(function, ""),
            Self::Cancel(ctx, cause) => ctx.signals().cancel(cause),
            Self::Evict(serial, card) => {
                let Some(job) = card.call() else { return };
                // Its own runner may not have told its ticket yet.
                job.resolve(Outcome::Buried(job.history().errors.pop().unwrap_or_default()));
                let (function, id) = (job.spec().name, JobId { origin: store.origin, serial });
                let limit = store.max_buried;
                tracing::error!(function, %id, limit, "dropped the oldest buried call");
            }
            Self::StartSweeper => sweeper::spawn(store),
            Self::HoldsChanged => store.holds_changed.notify_waiters(),
            Self::Ring(alarm) => store.ring_alarm(alarm),
            Self::DropAlarm(alarm) => contain::swallow("the `Drop` of a line", || drop(alarm)),
            Self::DropReceipt(receipt) => drop(receipt),
            Self::DropJob(job) => drop(job),
            Self::DropBody(body) => drop(body),
            Self::DropEnded(ended) => drop(ended),
            Self::DropTrack(track) => drop(track),
        }
    }
}
