//! When a schedule ticks, and which ticks make a run. It has no I/O: the queue's tickers act on it.

mod cron;
mod timing;

use std::time::Duration;

pub(crate) use self::timing::Timing;
use crate::registry::definition::Declared;

/// When to call a function, for [`Builder::schedule`](crate::Builder::schedule).
/// A function without parameters can declare the same in
/// [its attribute](macro@crate::func).
///
/// On a database each tick makes one job, however many processes have the schedule. Everything is
/// checked when the queue is built.
#[derive(Clone, Debug)]
#[must_use]
pub struct Schedule {
    every: Option<Duration>,
    cron: Option<String>,
    zone: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) missed: Missed,
    pub(crate) overlaps: bool,
}

/// What becomes of the ticks that pass while no process serves a schedule, or that the clock jumps
/// over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missed {
    /// However many there were, they make one run, at once.
    #[default]
    RunOnce,
    /// A tick that is more than a minute late makes no run.
    Skip,
}

impl Schedule {
    const BLANK: Self = Self {
        every: None,
        cron: None,
        zone: None,
        name: None,
        missed: Missed::RunOnce,
        overlaps: false,
    };

    /// A tick every `interval`, the first one interval from now. A database keeps the rhythm across
    /// restarts.
    pub fn every(interval: Duration) -> Self {
        Self { every: Some(interval), ..Self::BLANK }
    }

    /// A tick at each minute that `expression` matches. It needs the feature `cron`.
    ///
    /// It has five fields: minute, hour, day of month, month and day of week. `@hourly`, `@daily`,
    /// `@weekly`, `@monthly` and `@yearly` stand for the usual ones.
    #[cfg_attr(docsrs, doc(cfg(feature = "cron")))]
    pub fn cron(expression: impl Into<String>) -> Self {
        Self { cron: Some(expression.into()), ..Self::BLANK }
    }

    /// The IANA time zone of a cron expression, such as `Europe/Paris`; UTC by default.
    #[cfg_attr(docsrs, doc(cfg(feature = "cron")))]
    pub fn zone(self, zone: impl Into<String>) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }

    /// Tells it from the function's other schedules. By default it has the function's name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The rule for missed ticks; [`Missed::RunOnce`] by default.
    pub fn missed(self, missed: Missed) -> Self {
        Self { missed, ..self }
    }

    /// Whether a tick makes a job while the last one is unfinished. By default it does not.
    pub fn overlap(self, overlaps: bool) -> Self {
        Self { overlaps, ..self }
    }

    pub(crate) fn of_attribute(declared: &Declared) -> Self {
        Self {
            every: declared.every,
            cron: declared.cron.map(str::to_owned),
            zone: declared.zone.map(str::to_owned),
            name: None,
            missed: if declared.skips_missed { Missed::Skip } else { Missed::RunOnce },
            overlaps: declared.overlap,
        }
    }
}
