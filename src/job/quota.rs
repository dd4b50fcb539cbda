use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};

const LONGEST_PERIOD: Duration = Duration::from_hours(366 * 24);

/// A call that must wait for longer than this for its function's rate gives back what its key has
/// granted it. For a shorter wait, lining up again would cost more than it gains.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(2);

/// Up to this many starts a period, each is remembered by itself.
const EXACT_STARTS: u32 = 256;

/// How much the calls under one key may do, for all workers together. See
/// [`Func::limit`](crate::Func::limit).
///
/// ```
/// use std::time::Duration;
///
/// let polite = afterward::Quota::new().rate(10, Duration::from_secs(1)).max_running(2);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Quota {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_running: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub starts: u32,
    pub period: Duration,
}

impl Quota {
    /// No limit yet. It needs a rate, a most running, or both.
    pub const fn new() -> Self {
        Self { max_running: None, rate: None }
    }

    /// At most this many attempts start in any stretch of time as long as `period`.
    pub const fn rate(mut self, starts: u32, period: Duration) -> Self {
        self.rate = Some(Rate { starts, period });
        self
    }

    /// At most this many calls run at once.
    pub const fn max_running(mut self, calls: u32) -> Self {
        self.max_running = Some(calls);
        self
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        let problem = match (self.max_running, self.rate) {
            (None, None) => "limits nothing; give it a `rate` or a `max_running`",
            (Some(0), _) => "has a `max_running` of zero, so no call would ever start",
            (_, Some(Rate { starts: 0, .. })) => "has a rate of zero, so no call would ever start",
            (_, Some(rate)) if rate.period.is_zero() => "has a rate whose period is zero",
            (_, Some(rate)) if rate.period > LONGEST_PERIOD => {
                "has a rate whose period is over 366 days, the limit"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidInput, format!("the `Quota` {problem}")))
    }

    /// How many more calls may start.
    pub(crate) fn room(self, usage: Usage) -> u64 {
        let left = |most: u32| u64::from(most).saturating_sub(usage.running + usage.granted);
        self.max_running.map_or(u64::MAX, left).min(self.rate_room(usage))
    }

    pub(crate) fn rate_room(self, usage: Usage) -> u64 {
        let left = |rate: Rate| u64::from(rate.starts).saturating_sub(usage.starts + usage.granted);
        self.rate.map_or(u64::MAX, left)
    }
}

/// What counts against a quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Calls that have been let through and have yet to start.
    pub granted: u64,
    pub running: u64,
    /// Those within the period.
    pub starts: u64,
}

impl Rate {
    /// When a start stops counting, in the unit of `time` and `period`. For a high rate it is
    /// rounded up, so that the starts of a period take a bounded number of entries.
    pub fn lapse(self, time: u64, period: u64) -> u64 {
        let step = if self.starts > EXACT_STARTS { period / u64::from(EXACT_STARTS) } else { 1 };
        time.saturating_add(period).checked_next_multiple_of(step.max(1)).unwrap_or(u64::MAX)
    }
}
