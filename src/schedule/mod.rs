//! Calls functions at intervals and on cron expressions.

mod cron;
mod ticker;
mod timing;

use std::{sync::Arc, time::Duration};

pub(crate) use self::ticker::{Planned, Tickers};
use crate::{
    error::Error,
    func::{Func, Linked, Signature},
    job::ScheduleInfo,
    queue::{Builder, Queue},
};

/// When to call a function, for [`Builder::schedule`]. A function without parameters can declare
/// the same in [its attribute](macro@crate::func).
///
/// On a database each tick makes one job, however many processes have the schedule. Everything is
/// checked when the queue is built.
#[derive(Clone, Debug)]
#[must_use]
pub struct Schedule {
    every: Option<Duration>,
    cron: Option<String>,
    zone: Option<String>,
    name: Option<String>,
    missed: Missed,
    overlaps: bool,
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
    pub fn cron(expression: impl Into<String>) -> Self {
        Self { cron: Some(expression.into()), ..Self::BLANK }
    }

    /// The IANA time zone of a cron expression, such as `Europe/Paris`; UTC by default.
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
}

impl Builder {
    /// Calls `function` at each tick of `schedule`, with its options and these `arguments`: `()`,
    /// its only parameter, or a tuple of its parameters.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use afterward::{Queue, Schedule};
    ///
    /// #[afterward::func]
    /// async fn refresh(feed: String) {}
    ///
    /// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
    /// let often = Schedule::every(Duration::from_secs(300));
    /// let queue = Queue::builder().schedule(often, &REFRESH, "news".to_owned()).build()?;
    /// # Ok(()) }
    /// ```
    pub fn schedule<A, S>(mut self, schedule: Schedule, function: &Func<S>, arguments: A) -> Self
    where
        S: Signature<Arguments = A, Target = Linked<A>>,
        A: Clone + Send + Sync + 'static,
    {
        let (spec, request, job_of) = function.parts();
        let make = Arc::new(move || Ok(job_of(arguments.clone())));
        self.schedules.push(Planned { schedule, spec, request, make });
        self
    }
}

impl Queue {
    /// Its schedules, by name. With a database, those of every process.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn schedules(&self) -> Result<Vec<ScheduleInfo>, Error> {
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            return sql.schedules().await;
        }
        Ok(crate::contain::lock(&self.memory().timetable).values().cloned().collect())
    }
}
