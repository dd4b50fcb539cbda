//! Looks at the lead every millisecond while there is work, and relieves one that is slow or stuck.
//!
//! It is a thread, because a task would share the lead's fate: a function that blocks its thread
//! can stall tokio's timers, and strands any task in that thread's LIFO slot. A runner spawned
//! from outside the runtime goes to its shared queue, where any free thread finds it.

use std::{
    sync::{
        Arc, OnceLock,
        mpsc::{Sender, channel},
    },
    thread,
    time::Duration,
};

use super::{Memory, pace::SLOW_CALL};

const TICK: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(super) struct Watcher {
    is_on: bool,
    /// The thread is started on first use, sleeps on this channel, and ends when it is dropped.
    thread: OnceLock<Sender<Arc<Memory>>>,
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

    pub fn watch(&self, store: &Memory) {
        if let Some(store) = store.this.upgrade() {
            // Without the thread, calls still run; they only lose its help.
            let _ = self.thread.get_or_init(start).send(store);
        }
    }
}

fn start() -> Sender<Arc<Memory>> {
    let (sender, receiver) = channel::<Arc<Memory>>();
    let watch = move || {
        for store in receiver {
            thread::sleep(TICK);
            while look(&store) {
                thread::sleep(TICK);
            }
        }
    };
    if let Err(error) = thread::Builder::new().name("afterward-watcher".into()).spawn(watch) {
        tracing::error!(%error, "cannot start the watcher; calls that never await share one thread");
    }
    sender
}

/// Gives whether to look again.
fn look(store: &Memory) -> bool {
    let mut schedule = store.lock();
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
