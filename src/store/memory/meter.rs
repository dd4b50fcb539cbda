//! Totals of what the runners do, for each second. It is off until something needs it, since a call
//! that has waited then has to remember until when.

use std::collections::VecDeque;

use super::{Memory, inbox::stamp_of, ordered::Entry, schedule::Locked};
use crate::job::activity::{KEPT_SECONDS, Totals};

const SECOND: u64 = 1_000_000_000;

/// By the seconds of the queue's clock, oldest first.
#[derive(Debug, Default)]
pub(super) struct Meter(pub VecDeque<(u64, Totals)>);

impl Meter {
    #[inline]
    fn at(&mut self, time: u64) -> &mut Totals {
        let second = time / SECOND;
        if self.0.back().is_none_or(|&(last, _)| last < second) {
            while self.0.pop_front_if(|(first, _)| *first + KEPT_SECONDS < second).is_some() {}
            self.0.push_back((second, Totals::default()));
        }
        let last = self.0.len() - 1;
        &mut self.0[last].1
    }
}

impl Memory {
    pub fn start_meter(&self) {
        self.lock().meter.get_or_insert_default();
    }

    /// Takes the totals of the seconds that are over, or of `all`, each with how many seconds ago it began.
    #[cfg(feature = "sql")]
    pub fn take_totals(&self, all: bool) -> Vec<(u64, Totals)> {
        let mut schedule = self.lock();
        let now = schedule.read_time() / SECOND;
        let Some(Meter(seconds)) = &mut schedule.meter else { return Vec::new() };
        let over = std::iter::from_fn(|| seconds.pop_front_if(|(second, _)| all || *second < now));
        over.map(|(second, totals)| (now.saturating_sub(second), totals)).collect()
    }

    /// How long until the queue's next second.
    #[cfg(feature = "sql")]
    pub fn rest_of_second(&self) -> std::time::Duration {
        std::time::Duration::from_nanos(SECOND - self.clock.stamp() % SECOND)
    }
}

impl Locked<'_> {
    /// Gives for how long the call has been due.
    #[inline(never)]
    pub(super) fn meter_start(&mut self, Entry { job, serial, .. }: &Entry, now: u64) -> u64 {
        let made = || self.store().clock.time_of(stamp_of(*serial));
        let waited = job.waited(now).unwrap_or_else(|| now.saturating_sub(made()));
        if let Some(meter) = self.meter.as_mut().filter(|_| !job.spec().is_one_off()) {
            meter.at(now).add(Totals { started: 1, waited: waited / 1000, ..Totals::default() });
        }
        waited
    }

    #[inline(never)]
    pub(super) fn meter_end(&mut self, has_finished: bool, has_failed: bool) {
        let (now, finished, failed) = (self.time(), has_finished.into(), has_failed.into());
        if let Some(meter) = &mut self.meter {
            meter.at(now).add(Totals { finished, failed, ..Totals::default() });
        }
    }
}
