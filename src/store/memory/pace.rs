//! A runner's sense of time: whether its calls are slow, and how long to wait for more.

use std::time::Duration;

use crate::engine::clock::{Clock, nanos};

/// Past this, a second thread gains more than sharing the schedule's lock costs.
pub(super) const SLOW_CALL: Duration = Duration::from_micros(5);

/// How long a runner keeps its thread from the program's other tasks.
const TIME_SLICE: Duration = Duration::from_micros(500);

/// A reading of the clock costs a fifth of what a quick call does.
const QUICK_CALLS_A_READING: u64 = 8;

/// Covers the calls since the runner last gave its thread away.
#[derive(Debug, Default)]
pub(super) struct Pace {
    /// The first reading and the last.
    readings: Option<(u64, u64)>,
    unread_calls: u64,
    is_quick: bool,
}

impl Pace {
    /// Counts a call that did not await, and gives whether the time slice is used up.
    #[inline]
    pub fn count(&mut self, clock: &Clock) -> bool {
        self.unread_calls += 1;
        if !self.is_quick || self.unread_calls >= QUICK_CALLS_A_READING {
            self.read(clock);
        }
        self.readings.is_some_and(|(first, last)| last - first > nanos(TIME_SLICE))
    }

    /// Whether the latest calls were slow. One that was not timed is presumed so.
    pub fn is_slow(&mut self, clock: &Clock) -> bool {
        if self.unread_calls > 0 {
            self.read(clock);
        }
        !self.is_quick
    }

    fn read(&mut self, clock: &Clock) {
        let now = clock.stamp();
        let allowed = self.unread_calls * nanos(SLOW_CALL);
        self.is_quick = self.readings.is_some_and(|(_, last)| now - last <= allowed);
        self.readings.get_or_insert((now, now)).1 = now;
        self.unread_calls = 0;
    }
}

/// About what it costs to put a thread to sleep and wake it.
const LINGER: Duration = Duration::from_micros(30);

/// Callers that make calls faster than this are left alone for longer and longer.
const HOLD_OFF_A_CALL: Duration = Duration::from_nanos(400);

/// How long a lead that has run out of calls in a burst keeps looking for more.
#[derive(Debug, Default)]
pub(super) struct Linger {
    since: Option<u64>,
    hold_off: u64,
    is_over: bool,
}

impl Linger {
    /// Puts off the next look. Each takes the inboxes' cache lines from their callers, so it had
    /// better find many calls. The last found `haul`.
    pub fn hold_off(&mut self, haul: usize) {
        self.hold_off = (haul as u64 * nanos(HOLD_OFF_A_CALL)).min(nanos(LINGER));
    }

    /// For each turn that the runner gets. Gives whether it is too early to look.
    pub fn holds_off(&mut self, clock: &Clock) -> bool {
        let now = clock.stamp();
        let idle = now - *self.since.get_or_insert(now);
        self.is_over = idle > self.hold_off + nanos(LINGER);
        idle < self.hold_off
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.is_over
    }
}
