//! Deletes what is no longer kept. Each step takes a bounded batch, and waits for no row's lock.

use std::time::Duration;

use super::{kind_of, list::Group, micros};
use crate::{
    error::Error,
    job::{Filter, JobState},
    store::sql::{
        database::Database,
        reading::Reading,
        script::{Column, Script, runs_of},
    },
};

/// How many tracks one step looks at.
const TRACKS_A_STEP: usize = 1024;
/// About how many messages one statement deletes, unless a single job has more.
const MESSAGES_A_STATEMENT: usize = 20_000;

/// Part of the history, which has jobs to prune.
pub(in crate::store::sql) struct Stale(JobState, Group, i64);

impl Stale {
    /// One of the known kinds.
    pub fn kind(&self) -> i64 {
        kind_of(self.1.kind) as i64
    }
}

impl Database {
    /// Where there are jobs that ended longer ago than `retention`.
    pub async fn find_stale(&self, retention: Duration) -> Result<Vec<Stale>, Error> {
        let now = self.now().await?;
        let (mut stale, kept_since) = (Vec::new(), now - micros(retention));
        let mut reading = Reading::begin(&self.reads, self.dialect).await?;
        for state in JobState::ALL.into_iter().filter(|state| state.is_final()) {
            let groups = self.groups(&mut reading, state, &Filter::default()).await?.into_iter();
            let old = groups.filter(|(group, _)| group.rank < kept_since);
            stale.extend(old.map(|(group, _)| Stale(state, group, kept_since)));
        }
        reading.end().await?;
        Ok(stale)
    }

    pub async fn prune(&self, stale: &Stale) -> Result<usize, Error> {
        Ok(self
            .outcomes
            .run_if_free(&self.prune_script(stale))
            .await?
            .unwrap_or_default()
            .changed())
    }

    pub fn prune_script<'a>(&self, Stale(state, group, kept_since): &'a Stale) -> Script<'a> {
        let mut script = self.script();
        let jobs = self.in_group(&mut script, *state, &Filter::default(), group);
        let picker = self
            .pick(&format!("{jobs} AND ended_at < {} ORDER BY ended_at", script.int(*kept_since)));
        script.change_picked(
            &self.history,
            picker,
            |_, table| format!("DELETE FROM {table}"),
            None,
        );
        script
    }

    /// Deletes these jobs, which have ended, with their status and messages.
    pub async fn purge(&self, ids: &[i64]) -> Result<u64, Error> {
        let mut script = self.script();
        for (table, key) in [(&self.messages, "job"), (&self.tracks, "job"), (&self.history, "id")]
        {
            self.delete_among(&mut script, (table, key), Column::ints(ids.iter().copied()), "TRUE");
        }
        Ok(self.changes.run(&script).await?.changed() as u64)
    }

    /// Deletes the status and messages of jobs that are gone, however they went, among some from
    /// the id `start` on. Gives whether there were any, and where to go on if there may be more.
    pub async fn prune_tracks(&self, start: i64) -> Result<(bool, Option<i64>), Error> {
        let (mut script, Self { jobs, history, tracks, messages, .. }) = (self.script(), self);
        let start = script.int(start);
        script.push(format!(
            "SELECT job, messages, COALESCE((SELECT 1 FROM {jobs} WHERE id = job), \
             (SELECT 1 FROM {history} WHERE id = job), 0) \
             FROM {tracks} WHERE job >= {start} ORDER BY job LIMIT {TRACKS_A_STEP}"
        ));
        let answer = self.reads.run(&script).await?;
        let mut seen =
            self.read(&answer, |row| Ok((row.int(0)?, row.int(1)? as usize, row.int(2)?)))?;
        let next = seen.get(TRACKS_A_STEP - 1).map(|last| last.0 + 1);
        seen.retain(|&(.., has_job)| has_job == 0);
        for run in runs_of(&seen, (TRACKS_A_STEP, MESSAGES_A_STATEMENT), |track| track.1) {
            let ids = run.iter().map(|track| track.0.to_string()).collect::<Vec<_>>().join(", ");
            let mut script = self.script();
            for table in [messages, tracks] {
                script.push_once(format!("DELETE FROM {table} WHERE job IN ({ids})"));
            }
            self.outcomes.run_if_free(&script).await?;
        }
        Ok((!seen.is_empty(), next))
    }
}
