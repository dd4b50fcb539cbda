//! What must happen as time passes. Each step takes a bounded batch, and waits for no row's lock.

use std::{collections::HashMap, time::Duration};

use super::{
    ABORTED, CALL, EXPIRED, FINISHED, HELD, READY, RUNNING, UNSET_PRIORITY, UNSET_TUBE, WAITING,
    claim::Line, ending::DOOM_IF_CANCELLED, follow::json, standing::PASS,
};
use crate::{
    error::Error,
    job::{Cancellation, Lease, life::CancelCause},
    store::sql::{database::Database, link::Link, script::Script},
};

/// The most rows that one step changes.
pub(in crate::store::sql) const BATCH: usize = 2048;

/// Why a leased job should not go on.
#[derive(Clone, Debug)]
pub(in crate::store::sql) enum Trouble {
    Cause(CancelCause),
    /// It was finished or deleted.
    Gone,
}

impl Database {
    /// Makes ready the waiting jobs that are due.
    pub async fn stage(&self) -> Result<usize, Error> {
        Ok(self.make_ready(WAITING, None).await?.unwrap_or_default())
    }

    /// Makes ready the running jobs whose leases ran out by `time`. `None` if it could not write.
    pub async fn recover(&self, time: i64) -> Result<Option<usize>, Error> {
        self.make_ready(RUNNING, Some(time)).await
    }

    async fn make_ready(&self, state: i64, due_by: Option<i64>) -> Result<Option<usize>, Error> {
        let mut script = self.script();
        if let Some(time) = due_by.map(|time| script.number(time)) {
            let lapsed = format!("{} AND due_at <= {time}", self.timed(CALL, state));
            self.nudge_among(&mut script, &lapsed);
        }
        let time = due_by.map_or_else(|| self.dialect.now().to_owned(), |time| script.number(time));
        self.make_ready_in(&mut script, &self.timed(CALL, state), state, &time);
        Ok(self.claims.run_if_free(&script).await?.map(|answer| answer.changed()))
    }

    /// Makes ready a batch of `jobs`, which are in `state`, whose delays or leases end by `time`.
    pub(super) fn make_ready_in(
        &self,
        script: &mut Script<'_>,
        jobs: &str,
        state: i64,
        time: &str,
    ) {
        let picker = self.pick(&format!("{jobs} AND due_at <= {time} ORDER BY due_at"));
        let change = if state == RUNNING {
            format!(
                "SET state = {READY}, lease = NULL, lost_leases = lost_leases + 1, {DOOM_IF_CANCELLED}"
            )
        } else {
            format!(
                "SET state = CASE WHEN pass < {PASS} THEN {WAITING} ELSE {READY} END, \
                 due_at = CASE WHEN pass < {PASS} THEN {HELD} ELSE due_at END"
            )
        };
        script.change_picked(&self.jobs, picker, |_, jobs| format!("UPDATE {jobs} {change}"), None);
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

    pub(super) fn pick(&self, rows: &str) -> String {
        let (key, lock) = (self.dialect.row_key(), self.dialect.skip_locked());
        format!("SELECT {key} FROM {rows} LIMIT {BATCH} {lock}")
    }

    /// Extends leases to `length` from now, and gives the jobs for which it did. It skips a locked row.
    pub async fn renew(
        &self,
        link: &Link,
        leases: &[Lease],
        length: Duration,
    ) -> Result<Vec<i64>, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let held = self.held_under(&mut script, leases);
        let (key, lock) = (self.dialect.row_key(), self.dialect.skip_locked());
        let picker = format!("SELECT job.{key} FROM {held} {lock}");
        let change = |script: &mut Script<'_>, jobs: &str| {
            format!("UPDATE {jobs} SET due_at = {now} + {}", script.number(self.delay(length)))
        };
        script.change_picked(&self.jobs, picker, change, Some("id"));
        self.read(&link.run(&script).await?, |row| row.int(0))
    }

    /// Those of these leases whose jobs should not go on.
    pub async fn check(
        &self,
        link: &Link,
        leases: &[Lease],
    ) -> Result<Vec<(Lease, Trouble)>, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let ids: Vec<_> = leases.iter().map(|lease| lease.job).collect();
        let unfinished = format!(
            "CASE WHEN expires_at <= {now} THEN {EXPIRED} ELSE {RUNNING} END, lease, cancellation, NULL"
        );
        let ended = format!("state, NULL, NULL, CASE state WHEN {ABORTED} THEN result END");
        self.select_from_both(&mut script, &ids, [&unfinished, &ended], "");
        let rows = self.read(&link.run(&script).await?, |row| {
            let cause = match row.int(1)? {
                ABORTED => Some(CancelCause::Aborted(json(row.bytes(4)?).unwrap_or_default())),
                EXPIRED => Some(CancelCause::Expired),
                _ => json(row.bytes(3)?)
                    .map(|request: Cancellation| CancelCause::Requested(request.reason)),
            };
            Ok((row.int(0)?, (row.int(1)?, row.maybe_int(2)?, cause)))
        })?;
        let jobs = HashMap::<_, _>::from_iter(rows);
        let trouble = |&lease: &Lease| {
            let trouble = match jobs.get(&lease.job) {
                None | Some((FINISHED, ..)) => Trouble::Gone,
                Some((RUNNING, token, _)) if *token != Some(lease.token) => {
                    Trouble::Cause(CancelCause::LeaseLost)
                }
                Some((.., cause)) => Trouble::Cause(cause.clone()?),
            };
            Some((lease, trouble))
        };
        Ok(leases.iter().filter_map(trouble).collect())
    }
}
