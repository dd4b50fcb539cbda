//! Which ticks of a schedule make a run. Every store follows these rules.

use std::{
    ops::RangeInclusive,
    time::{Duration, SystemTime},
};

use super::{Missed, Schedule, cron::Cron};
use crate::job::timetable::Turn;

const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(1)..=CENTURY;

/// A tick that is later than this is missed.
const GRACE: Duration = Duration::from_secs(60);

/// A clock that goes back by more was wrong, so the ticks that it went past may come again.
const LONGEST_REPEAT: Duration = Duration::from_hours(3);

#[derive(Debug)]
pub(crate) enum Timing {
    Every(Duration),
    Cron(Box<Cron>),
}

impl Timing {
    pub fn of(schedule: &Schedule) -> Result<Self, String> {
        match (&schedule.cron, schedule.every.unwrap_or_default()) {
            (Some(cron), _) => Ok(Self::Cron(Cron::parse(cron, schedule.zone.as_deref())?.into())),
            _ if schedule.zone.is_some() => {
                Err("it has a zone, which only a cron expression can have".into())
            }
            // A database keeps microseconds.
            (None, interval) if INTERVALS.contains(&interval) => {
                Ok(Self::Every(Duration::from_micros(interval.as_micros() as u64)))
            }
            (None, interval) => {
                Err(format!("its interval must be from 1 ms to a century, and is {interval:?}"))
            }
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Cron(cron) => cron.text.clone(),
            Self::Every(interval) => {
                let units = [(86_400, "d"), (3600, "h"), (60, "m")];
                let fits = |&(unit, _): &(u64, _)| {
                    interval.as_micros() % u128::from(unit * 1_000_000) == 0
                };
                match units.into_iter().find(fits) {
                    Some((unit, name)) => format!("every {}{name}", interval.as_secs() / unit),
                    None => format!("every {interval:?}"),
                }
            }
        }
    }

    fn next_after(&self, time: SystemTime) -> SystemTime {
        match self {
            Self::Every(interval) => time + *interval,
            Self::Cron(cron) => cron.next_after(time).unwrap_or(time + CENTURY),
        }
    }

    /// `last` is that of the turn before, or the time at which the schedule began.
    pub fn turn(&self, missed: Missed, last: SystemTime, now: SystemTime) -> Turn {
        let turn = |runs, last| Turn { runs, last, next: self.next_after(last) };
        let passed = match (now.duration_since(last), self) {
            (Ok(passed), _) => passed,
            // A cron tick is a time, which must not run twice. An interval starts over.
            (Err(back), Self::Cron(_)) if back.duration() <= LONGEST_REPEAT => Duration::ZERO,
            (Err(back), Self::Every(interval)) if back.duration() <= *interval => Duration::ZERO,
            (Err(_), _) => return turn(false, now),
        };
        if self.next_after(last) > now {
            return turn(false, last);
        }
        let (last, is_in_time) = match self {
            Self::Every(interval) => {
                let late = Duration::from_nanos((passed.as_nanos() % interval.as_nanos()) as u64);
                (now - late, late <= GRACE)
            }
            Self::Cron(_) => {
                (now, self.next_after(last.max(now - GRACE - Duration::from_secs(1))) <= now)
            }
        };
        turn(is_in_time || missed == Missed::RunOnce, last)
    }
}
