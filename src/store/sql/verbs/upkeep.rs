//! What must happen as time passes. Each step takes a bounded batch, and waits for no row's lock.

use std::{collections::HashMap, time::Duration};

use super::{CALL, READY, RUNNING, UNSET_PRIORITY, UNSET_TUBE, WAITING, claim::Line, micros};
use crate::{
    error::Error,
    job::Lease,
    store::sql::{
        database::Database,
        link::Link,
        script::{Column, Script},
    },
};

/// The most rows that one step changes.
pub(in crate::store::sql) const BATCH: usize = 2048;

/// What a lease that has run out changes, besides the state.
pub(super) const LOST: &str = ", lease = NULL, lost_leases = lost_leases + 1";

/// What has become of a job whose lease could not be renewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store::sql) enum Loss {
    Recovered,
    Ended,
}

impl Database {
    /// Makes ready the waiting jobs that are due.
    pub async fn stage(&self) -> Result<usize, Error> {
        Ok(self.make_ready(WAITING, None, "").await?.unwrap_or_default())
    }

    /// Makes ready the running jobs whose leases ran out by `time`. `None` if it could not write.
    pub async fn recover(&self, time: i64) -> Result<Option<usize>, Error> {
        self.make_ready(RUNNING, Some(time), LOST).await
    }

    async fn make_ready(
        &self,
        state: i64,
        due_by: Option<i64>,
        more: &str,
    ) -> Result<Option<usize>, Error> {
        let mut script = self.script();
        let time = due_by.map_or_else(|| self.dialect.now().to_owned(), |time| script.number(time));
        let picker =
            self.pick(&format!("{} AND due_at <= {time} ORDER BY due_at", self.timed(CALL, state)));
        let change = format!("SET state = {READY}{more}");
        script.change_picked(&self.jobs, picker, |_, jobs| format!("UPDATE {jobs} {change}"), None);
        Ok(self.claims.run_if_free(&script).await?.map(|answer| answer.changed()))
    }

    /// Gives a line's jobs the options that their producer left open: the function's tube and priority.
    pub async fn adopt(
        &self,
        line: &Line,
        (own_tube, own_priority): (&str, u32),
    ) -> Result<usize, Error> {
        let mut script = self.script();
        let mut jobs = self.in_line(&mut script, CALL, line);
        if line.tube != UNSET_TUBE {
            jobs += &format!(" AND priority = {UNSET_PRIORITY}");
        }
        let picker = self.pick(&format!("{jobs} ORDER BY priority, id"));
        let tube = if line.tube == UNSET_TUBE { own_tube } else { &line.tube };
        let change = |script: &mut Script<'_>, jobs: &str| {
            let (tube, priority) = (script.text(tube.to_owned()), script.int(own_priority.into()));
            format!(
                "UPDATE {jobs} SET tube = {tube}, \
                 priority = CASE priority WHEN {UNSET_PRIORITY} THEN {priority} ELSE priority END"
            )
        };
        script.change_picked(&self.jobs, picker, change, None);
        Ok(self.claims.run_if_free(&script).await?.unwrap_or_default().changed())
    }

    /// Deletes jobs that ended longer ago than `retention`.
    pub async fn prune(&self, retention: Duration) -> Result<usize, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let history = self.dialect.through(&self.history, "ended");
        let age = script.number(micros(retention));
        let picker =
            self.pick(&format!("{history} WHERE ended_at < {now} - {age} ORDER BY ended_at"));
        script.change_picked(
            &self.history,
            picker,
            |_, table| format!("DELETE FROM {table}"),
            None,
        );
        Ok(self.outcomes.run_if_free(&script).await?.unwrap_or_default().changed())
    }

    pub(super) fn pick(&self, rows: &str) -> String {
        let (key, lock) = (self.dialect.row_key(), self.dialect.skip_locked());
        format!("SELECT {key} FROM {rows} LIMIT {BATCH} {lock}")
    }

    /// Extends leases to `length` from now, and gives those that are lost.
    pub async fn renew(
        &self,
        link: &Link,
        leases: &[Lease],
        length: Duration,
    ) -> Result<Vec<(Lease, Loss)>, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let held = self.held_under(&mut script, leases);
        let (key, lock) = (self.dialect.row_key(), self.dialect.skip_locked());
        let picker = format!("SELECT job.{key} FROM {held} {lock}");
        let change = |script: &mut Script<'_>, jobs: &str| {
            format!("UPDATE {jobs} SET due_at = {now} + {}", script.number(self.delay(length)))
        };
        script.change_picked(&self.jobs, picker, change, None);
        if link.run(&script).await?.changed() == leases.len() {
            return Ok(Vec::new());
        }

        // A row that was skipped may only be locked, by the function's own transaction.
        let mut script = self.script();
        let batch = script.batch([("id", Column::ints(leases.iter().map(|lease| lease.job)))]);
        let jobs = self.dialect.join_by_id(&batch, &self.jobs);
        script.push(format!("SELECT job.id, job.lease FROM {jobs}"));
        let rows = self.read(&link.run(&script).await?, |row| Ok((row.int(0)?, row.maybe_int(1)?)));
        let tokens = HashMap::<_, _>::from_iter(rows?);
        let loss = |&lease: &Lease| match tokens.get(&lease.job) {
            None => Some((lease, Loss::Ended)),
            Some(&token) => (token != Some(lease.token)).then_some((lease, Loss::Recovered)),
        };
        Ok(leases.iter().filter_map(loss).collect())
    }
}
