//! A line's timer, by its queue's clock. Times are in nanoseconds.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;

use super::{Item, Line, Shared, State};
use crate::{
    engine::clock::nanos,
    error::{Error, ErrorKind},
    store::memory::{Alarm, Memory},
};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Timer {
    interval: Duration,
    counts_from: u64,
    paused_at: Option<u64>,
    /// Its offer is under way.
    is_ringing: bool,
}

impl Timer {
    pub fn new(interval: Option<Duration>, now: u64) -> Result<Self, Error> {
        let interval = check(interval.unwrap_or(DEFAULT_INTERVAL))?;
        Ok(Self { interval, counts_from: now, paused_at: None, is_ringing: false })
    }

    pub fn is_paused(&self) -> bool {
        self.paused_at.is_some()
    }

    fn due(&self) -> u64 {
        self.counts_from.saturating_add(nanos(self.interval))
    }
}

fn check(interval: Duration) -> Result<Duration, Error> {
    let zero = || Error::new(ErrorKind::InvalidInput, "a line's interval must be longer than zero");
    Some(interval).filter(|interval| !interval.is_zero()).ok_or_else(zero)
}

impl<G: Item, J: Item> Line<G, J> {
    /// The time between the timer's offers.
    pub fn interval(&self) -> Duration {
        self.shared.state().timer.interval
    }

    /// Changes it. The time since the last offer counts toward the new one.
    ///
    /// # Errors
    /// `InvalidInput` for zero.
    pub fn set_interval(&self, interval: Duration) -> Result<(), Error> {
        let mut state = self.shared.state();
        state.timer.interval = check(interval)?;
        self.shared.set_alarm(&state);
        Ok(())
    }

    /// Whether it is paused.
    pub fn is_paused(&self) -> bool {
        self.shared.state().timer.is_paused()
    }

    /// Stops the timer's count, and all offers. One that is under way ends with its current group.
    pub fn pause(&self) {
        self.set_paused(true);
    }

    /// Lets the timer count on from where it stopped.
    pub fn resume(&self) {
        self.set_paused(false);
    }

    fn set_paused(&self, pauses: bool) {
        let mut state = self.shared.state();
        let (timer, now) = (&mut state.timer, self.shared.queue.memory().clock.now());
        if timer.is_paused() == pauses {
            return;
        }
        if let Some(since) = std::mem::replace(&mut timer.paused_at, pauses.then_some(now)) {
            timer.counts_from = timer.counts_from.saturating_add(now.saturating_sub(since));
        }
        self.shared.set_alarm(&state);
        let callbacks = state.callbacks.clone();
        drop(state);
        callbacks.paused_or_resumed(pauses);
    }
}

impl<G: Item, J: Item> Shared<G, J> {
    pub(super) fn set_alarm(self: &Arc<Self>, state: &State<G, J>) {
        let is_forsaken = self.handles.strong_count() == 0 && state.list.len() == 0;
        let is_on = state.handler.is_some() && !state.timer.is_paused() && !is_forsaken;
        let due = (is_on && !state.timer.is_ringing).then(|| state.timer.due());
        self.queue.memory().set_alarm(self, due);
    }
}

impl<G: Item, J: Item> Alarm for Shared<G, J> {
    fn ring(self: Arc<Self>, memory: Arc<Memory>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let is_due = {
                let (timer, now) = (&mut self.state().timer, memory.clock.now());
                let is_due = !timer.is_ringing && !timer.is_paused() && timer.due() <= now;
                if is_due {
                    // It keeps its rhythm, unless it is a whole interval late.
                    timer.counts_from = timer.due();
                    timer.counts_from = if timer.due() <= now { now } else { timer.counts_from };
                    timer.is_ringing = true;
                }
                is_due
            };
            if is_due {
                self.offer(0).await;
            }
            let mut state = self.state();
            state.timer.is_ringing &= !is_due;
            self.set_alarm(&state);
        })
    }
}
