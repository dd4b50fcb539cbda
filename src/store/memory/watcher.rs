//! Looks at the lead every millisecond while there is work, and relieves one that is slow or stuck.
//!
//! It is a thread, because a task would share the lead's fate: a function that blocks its thread
//! can stall tokio's timers, and strands any task in that thread's LIFO slot. A runner spawned
//! from outside the runtime goes to its shared queue, where any free thread finds it.
//!
//! While anything runs it also nudges the runtime, at a slow tick. The thread that polled tokio's
//! timers and sockets may be the one that is now blocked, and a sleeping thread takes that duty
//! over only if something wakes it.

use std::{
    sync::{
        OnceLock, Weak,
        mpsc::{Receiver, RecvTimeoutError, Sender, channel},
    },
    thread,
    time::{Duration, Instant},
};

use tokio::task::JoinHandle;

use super::{Memory, pace::SLOW_CALL, schedule::Locked};

const TICK: Duration = Duration::from_millis(1);
const SLOW_TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    Nudge,
    /// Look at the lead, and nudge too.
    Watch,
}

#[derive(Debug)]
pub(super) struct Watcher {
    is_on: bool,
    /// The thread is started on first use, sleeps on this channel, and ends when it is dropped.
    thread: OnceLock<Sender<Duty>>,
}

impl Watcher {
    /// A runtime with only the caller's thread has no other to offer.
    pub fn new(is_multi_thread: bool) -> Self {
        Self { is_on: is_multi_thread, thread: OnceLock::new() }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn ask(&self, store: &Memory, duty: Duty) {
        // Without the thread, calls still run; they only lose its help.
        let _ = self.thread.get_or_init(|| start(store.this.clone())).send(duty);
    }
}

fn start(store: Weak<Memory>) -> Sender<Duty> {
    let (sender, duties) = channel();
    let watch = move || duties.iter().try_for_each(|duty| serve(&store, duty, &duties));
    if let Err(error) = thread::Builder::new().name("afterward-watcher".into()).spawn(watch) {
        tracing::error!(%error, "cannot start the watcher; calls that never await share one thread");
    }
    sender
}

/// Returns when the queue is idle, or with `None` when it is gone.
fn serve(store: &Weak<Memory>, first: Duty, duties: &Receiver<Duty>) -> Option<()> {
    let (mut watches, mut last_nudge) = (first == Duty::Watch, None);
    loop {
        let nudge_at = Instant::now() + SLOW_TICK;
        while let Some(left) = nudge_at.checked_duration_since(Instant::now()) {
            watches = if watches {
                thread::sleep(TICK);
                look(&*store.upgrade()?)
            } else {
                match duties.recv_timeout(left) {
                    Err(RecvTimeoutError::Disconnected) => return None,
                    duty => duty == Ok(Duty::Watch),
                }
            };
        }
        if !nudge(&*store.upgrade()?, &mut last_nudge) {
            return Some(());
        }
    }
}

/// Wakes a free thread with an empty task. Gives whether to go on.
fn nudge(store: &Memory, last: &mut Option<JoinHandle<()>>) -> bool {
    let mut schedule = store.lock();
    let is_busy = schedule.is_watched || schedule.needs_nudging();
    schedule.is_nudged = is_busy;
    drop(schedule);
    // If the last has not run, there is no free thread.
    if is_busy && last.as_ref().is_none_or(JoinHandle::is_finished) {
        *last = Some(store.runtime.spawn(async {}));
    }
    is_busy
}

/// Gives whether to look again.
fn look(store: &Memory) -> bool {
    let mut schedule = store.lock();
    schedule.read_time();
    let taken = std::mem::take(&mut schedule.taken_by_leads);
    schedule.is_watched = !schedule.is_halted && (taken > 0 || schedule.needs_watching());
    schedule.catch_up();
    let is_slow = u128::from(taken) < TICK.as_nanos() / SLOW_CALL.as_nanos();
    // One relief at a time: if the last has not started, there is no free thread.
    if is_slow && schedule.unstarted_relief.is_none() && schedule.has_work() {
        schedule.dismiss_lead();
    }
    let is_watched = schedule.is_watched;
    schedule.dispatch();
    if let Some(relief) = schedule.afterwards.new_lead {
        schedule.unstarted_relief = Some(relief);
    }
    // If `dispatch` has just asked for watching again, that request comes down the channel.
    is_watched
}

impl Locked<'_> {
    /// Whether a function that blocked its thread could strand the lead or the timer. A lone call
    /// cannot, so it is spared the watcher's quick tick.
    #[inline]
    pub fn needs_watching(&self) -> bool {
        let running = self.slots.running_count();
        let has_others = self.is_lingering
            || running + self.ready.len() + self.waiting.len() > 1
            || self.catalog.has_unburied_calls();
        let could_strand =
            (self.lead.is_some() && has_others) || (self.timer_is_called && running > 0);
        // A runtime that has ended leaves its lead on record for ever.
        could_strand && !self.is_halted
    }

    /// Whether a function runs or is about to, and so could block the thread that tokio's timers
    /// depend on. Counting the lead lets the caller wake the watcher while the runner starts.
    #[inline]
    pub fn needs_nudging(&self) -> bool {
        self.slots.running_count() > 0 || (self.lead.is_some() && !self.is_halted)
    }

    #[inline]
    pub fn watch_if_needed(&mut self) {
        if self.is_watched || !self.store().watcher.is_on() {
            return;
        }
        if self.needs_watching() {
            self.watch();
        } else if !self.is_nudged && self.needs_nudging() {
            self.is_nudged = true;
            self.afterwards.ask_watcher = Some(Duty::Nudge);
        }
    }

    pub fn watch(&mut self) {
        if !self.is_watched && self.store().watcher.is_on() {
            self.time();
            (self.is_watched, self.is_nudged) = (true, true);
            self.afterwards.ask_watcher = Some(Duty::Watch);
        }
    }
}
