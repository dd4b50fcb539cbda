//! Counts jobs. Each count reads the index entries of the jobs that it counts, and no others.

use super::{CALL, OUTSIDE, PUT, RUNNING, WAITING};
use crate::{
    error::Error,
    job::{
        Counts,
        JobState::{self, Buried, Created, Ready, Running, Waiting},
    },
    store::sql::database::Database,
};

const KINDS: [i64; 3] = [CALL, PUT, OUTSIDE];
const UNFINISHED: [JobState; 5] = [Waiting, Ready, Running, Buried, Created];

impl Database {
    pub async fn counts(&self) -> Result<Counts, Error> {
        self.end_overdue().await?;
        let [waiting, ready, running, buried, created] =
            self.sums(UNFINISHED.map(|state| self.in_all_kinds(state))).await?;
        Ok(Counts { waiting, ready, running, buried, created })
    }

    pub async fn count(&self, state: JobState) -> Result<u64, Error> {
        self.end_overdue().await?;
        Ok(self.sums([self.in_all_kinds(state)]).await?[0])
    }

    /// What a drain leaves: the jobs that were put or that a tube has reserved, and outside work.
    pub async fn count_left(&self) -> Result<[u64; 2], Error> {
        let [mut put, outside] = [PUT, OUTSIDE].map(|kind| {
            Vec::from_iter(UNFINISHED.iter().flat_map(|&state| self.sets(kind, state)))
        });
        put.push(self.timed(CALL, RUNNING) + " AND lease < 0");
        self.sums([put, outside]).await
    }

    fn in_all_kinds(&self, state: JobState) -> Vec<String> {
        if state.is_final() {
            let history = self.dialect.through(&self.history, "ended");
            return vec![format!("{history} WHERE state = {}", state as i64)];
        }
        KINDS.into_iter().flat_map(|kind| self.sets(kind, state)).collect()
    }

    /// The jobs in an unfinished state, whether or not a chore has yet noticed that they are.
    fn sets(&self, kind: i64, state: JobState) -> Vec<String> {
        let (jobs, now) = (self.timed(kind, state as i64), self.dialect.statement_time());
        let lapsed = format!("COALESCE(lease, 0) < 0 AND due_at <= {now}");
        match state {
            Waiting => vec![format!("{jobs} AND due_at > {now}")],
            Running => vec![format!("{jobs} AND NOT ({lapsed})")],
            Ready => vec![
                self.ready(kind),
                format!("{} AND due_at <= {now}", self.timed(kind, WAITING)),
                format!("{} AND {lapsed}", self.timed(kind, RUNNING)),
            ],
            _ => vec![jobs],
        }
    }

    /// The size of each list of sets, all at one moment.
    async fn sums<const N: usize>(&self, lists: [Vec<String>; N]) -> Result<[u64; N], Error> {
        let sum = |sets: Vec<String>| {
            let counts = sets.iter().map(|jobs| format!("(SELECT COUNT(*) FROM {jobs})"));
            counts.collect::<Vec<_>>().join(" + ")
        };
        let mut script = self.script();
        script.push(format!("SELECT {}", lists.map(sum).join(", ")));
        let sums = self.first_row(&script, |row| {
            let mut sums = [0; N];
            for (column, sum) in sums.iter_mut().enumerate() {
                *sum = row.int(column)?.cast_unsigned();
            }
            Ok(sums)
        });
        Ok(sums.await?.unwrap_or([0; N]))
    }
}
