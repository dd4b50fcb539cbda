//! What tubes read of jobs and of each other.

use std::time::Duration;

use super::{Contents, Desk};
use crate::{
    error::Error,
    job::{
        JobId,
        JobState::{self, Buried, Ready, Running, Waiting},
        JobStats, TubeJob, TubeStats,
        hand::{Counter, PLAIN, Reach},
    },
    store::memory::catalog::Pause,
};

impl Desk<'_> {
    pub fn peek(mut self, id: JobId, reach: &Reach) -> Result<Option<TubeJob>, Error> {
        let contents = self.find(id, reach).map(|(card, _)| Contents::of(card));
        drop(self);
        contents.map(|contents| Ok(TubeJob { id, body: contents.read()? })).transpose()
    }

    pub fn peek_first(self, tube: &str, state: JobState) -> Result<Option<TubeJob>, Error> {
        let line = self.schedule.catalog.plain_line(tube);
        let first = line.and_then(|line| line.jobs(state).first()).map(|key| self.id_of(key.1));
        first.map_or(Ok(None), |id| self.peek(id, &Reach::Plain))
    }

    pub fn job_stats(mut self, id: JobId, reach: &Reach) -> Result<Option<JobStats>, Error> {
        let now = self.now;
        Ok(self.find(id, reach).map(|(card, line)| {
            let end = if matches!(card.state, Waiting | Running) { card.time } else { now };
            JobStats {
                id,
                tube: line.tube.to_string(),
                function: (&*line.function != PLAIN).then(|| line.function.to_string()),
                state: card.state,
                priority: card.priority,
                age: Duration::from_nanos(now.saturating_sub(card.created)),
                delay: Duration::from_nanos(card.delay),
                ttr: Duration::from_nanos(card.ttr),
                time_left: Duration::from_nanos(end.saturating_sub(now)),
                reserves: card.count(Counter::Reserves),
                timeouts: card.count(Counter::Timeouts),
                releases: card.count(Counter::Releases),
                buries: card.count(Counter::Buries),
                kicks: card.count(Counter::Kicks),
            }
        }))
    }

    /// Without the counts of clients.
    pub fn tube_stats(self, tube: &str) -> Result<TubeStats, Error> {
        let mut stats = TubeStats::default();
        if let Some(line) = self.schedule.catalog.plain_line(tube) {
            [stats.delayed, stats.ready, stats.reserved, stats.buried] =
                [Waiting, Ready, Running, Buried].map(|state| line.jobs(state).len() as u64);
            stats.urgent = line.urgent;
        }
        if let Some(Pause { length, end }) = self.pause_of(tube) {
            stats.pause = Duration::from_nanos(length);
            stats.pause_left = Duration::from_nanos(end - self.now);
        }
        Ok(stats)
    }

    /// Whether it has plain jobs or a pause.
    pub fn has_tube(self, tube: &str) -> Result<bool, Error> {
        Ok(self.schedule.catalog.plain_line(tube).is_some() || self.pause_of(tube).is_some())
    }

    pub fn paused_tubes(self) -> Result<Vec<String>, Error> {
        let names = self.schedule.catalog.pauses.keys();
        Ok(names.filter(|tube| self.pause_of(tube).is_some()).map(ToString::to_string).collect())
    }

    /// Those with plain jobs or a pause.
    pub fn tubes(self) -> Result<Vec<String>, Error> {
        let lines = self.schedule.catalog.lines_of(PLAIN);
        let mut names: Vec<_> = lines.map(|line| line.tube.to_string()).collect();
        names.append(&mut self.paused_tubes()?);
        Ok(names)
    }
}
