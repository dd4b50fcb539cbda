//! The reservations that one client believes it has. The store has the last word.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use crate::engine::clock::nanos;

/// The end of a reservation, during which its client is not made to wait for another job.
const SAFETY_MARGIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub(super) struct Hold {
    pub token: i64,
    ttr: Duration,
    /// By the queue's clock.
    end: u64,
}

impl Hold {
    pub fn new(token: i64, ttr: Duration, now: u64) -> Self {
        Self { token, ttr, end: now.saturating_add(nanos(ttr)) }
    }

    pub fn renewed(self, now: u64) -> Self {
        Self::new(self.token, self.ttr, now)
    }
}

#[derive(Debug, Default)]
pub(super) struct Holds {
    by_serial: HashMap<u64, Hold>,
    by_end: BTreeSet<(u64, u64)>,
}

impl Holds {
    /// Gives the hold that there was.
    pub fn set(&mut self, serial: u64, hold: Option<Hold>) -> Option<Hold> {
        let old = self.by_serial.remove(&serial);
        old.inspect(|old| _ = self.by_end.remove(&(old.end, serial)));
        self.by_serial.extend(hold.map(|hold| (serial, hold)));
        self.by_end.extend(hold.map(|hold| (hold.end, serial)));
        old
    }

    pub fn get(&self, serial: u64) -> Option<Hold> {
        self.by_serial.get(&serial).copied()
    }

    /// Keeps them a little longer than they last, since a database has a clock of its own.
    pub fn forget_lapsed(&mut self, now: u64) {
        while let Some(&(end, serial)) = self.by_end.first()
            && end.saturating_add(nanos(SAFETY_MARGIN)) < now
        {
            self.set(serial, None);
        }
    }

    /// How long until a safety margin begins. A time to run that is shorter than one has none.
    pub fn until_margin(&self, now: u64) -> Option<Duration> {
        let mut live = self.by_end.range((now, u64::MAX)..);
        let (end, _) = live.find(|(_, serial)| self.by_serial[serial].ttr >= SAFETY_MARGIN)?;
        Some(Duration::from_nanos(end - now).saturating_sub(SAFETY_MARGIN))
    }

    /// Serials with their tokens.
    pub fn all(&self) -> Vec<(u64, i64)> {
        self.by_serial.iter().map(|(&serial, hold)| (serial, hold.token)).collect()
    }
}
