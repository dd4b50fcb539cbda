//! Stores how attempts ended. Every write here is fenced: it needs the job's current lease.

use std::time::Duration;

use super::{
    BURIED, FINISHED, READY, WAITING, encode_errors, ending::DOOM_IF_CANCELLED, lease_columns,
};
use crate::{
    job::{Lease, life::History},
    store::sql::{
        Dialect,
        database::Database,
        script::{Column, Script},
    },
};

/// The columns that a job takes with it to the history.
pub(super) const KEPT: [&str; 13] = [
    "id",
    "priority",
    "created_at",
    "attempts",
    "func",
    "tube",
    "arguments",
    "metadata",
    "errors",
    "kind",
    "owner",
    "cancellation",
    "started_at",
];

/// A job that goes back among the unfinished.
#[derive(Debug)]
pub(in crate::store::sql) struct Return {
    state: i64,
    delay: Duration,
    /// Set when a worker has dealt with the job and lived, which also forgives its lost leases.
    attempts: Option<u32>,
    errors: Option<String>,
    is_declined: bool,
    pub is_aborted: bool,
    /// What a buried job's tickets say.
    pub burial: Option<String>,
}

impl Return {
    pub const AS_IT_WAS: Self = Self::postponed(Duration::ZERO);

    pub const fn postponed(delay: Duration) -> Self {
        let state = if delay.is_zero() { READY } else { WAITING };
        Self {
            state,
            delay,
            attempts: None,
            errors: None,
            is_declined: false,
            is_aborted: false,
            burial: None,
        }
    }

    pub fn declined(delay: Duration) -> Self {
        Self { is_declined: true, ..Self::postponed(delay) }
    }

    pub fn after_attempt(delay: Duration, history: &History) -> Self {
        let errors = encode_errors(&history.errors);
        Self { attempts: Some(history.attempts), errors, ..Self::postponed(delay) }
    }

    pub fn aborted(history: &History) -> Self {
        Self { is_aborted: true, ..Self::after_attempt(Duration::ZERO, history) }
    }

    pub fn buried(error: String, history: &History) -> Self {
        let kept = Self::after_attempt(Duration::ZERO, history);
        Self { state: BURIED, burial: Some(error), ..kept }
    }

    pub fn is_buried(&self) -> bool {
        self.state == BURIED
    }

    pub fn size(&self) -> usize {
        self.errors.as_ref().map_or(0, String::len)
    }
}

impl Database {
    /// Moves jobs to the history with their results. The last statement changes a row for each.
    pub fn finish<'a>(&self, results: &[(Lease, &'a str)]) -> Script<'a> {
        let (mut script, Self { jobs, history, dialect, .. }) = (self.script(), self);
        let [id, lease] = lease_columns(results.iter().map(|(lease, _)| *lease));
        let result = ("result", Column::texts(results.iter().map(|(_, result)| *result)));
        let batch = script.batch([id, lease, result]);
        let insert =
            format!("INSERT INTO {history} ({}, result, state, ended_at)", KEPT.join(", "));
        let kept = format!("job.{}, batch.result", KEPT.join(", job."));
        let ending = format!("{FINISHED}, {}", dialect.now());

        if *dialect == Dialect::Postgres {
            script.push(format!(
                "WITH ended AS (DELETE FROM {jobs} AS job USING {batch} \
                 WHERE job.id = batch.id AND job.lease = batch.lease RETURNING {kept}) \
                 {insert} SELECT *, {ending} FROM ended"
            ));
            return script;
        }
        let joined = dialect.join_by_id(&batch, jobs);
        // The lock keeps the lease from being lost between the two statements. Ids come again after
        // somebody has emptied the queue with `TRUNCATE`, which must not stop it for good.
        let more = (*dialect == Dialect::MySql).then(|| {
            let copies = KEPT.map(|column| format!("{history}.{column} = job.{column}")).join(", ");
            format!(
                "FOR UPDATE ON DUPLICATE KEY UPDATE {copies}, {history}.result = batch.result, \
                 {history}.ended_at = {}",
                dialect.now(),
            )
        });
        script.push(format!(
            "{insert} SELECT {kept}, {ending} FROM {joined} WHERE job.lease = batch.lease {}",
            more.unwrap_or_default(),
        ));
        let leases: Vec<_> = results.iter().map(|(lease, _)| *lease).collect();
        let held = self.held_under(&mut script, &leases);
        script.push(match dialect {
            Dialect::MySql => format!("DELETE job FROM {held}"),
            _ => format!("DELETE FROM {jobs} WHERE id IN (SELECT job.id FROM {held})"),
        });
        script
    }

    /// Without `takes_doomed`, it leaves out the jobs that must not run again.
    pub fn give_back<'a>(&self, returns: &[(Lease, &'a Return)], takes_doomed: bool) -> Script<'a> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let each = || returns.iter().map(|(_, one)| *one);
        let [id, lease] = lease_columns(returns.iter().map(|(lease, _)| *lease));
        let batch = script.batch([
            id,
            lease,
            ("state", Column::ints(each().map(|one| one.state))),
            ("delay", Column::ints(each().map(|one| self.delay(one.delay)))),
            ("attempts", Column::ints(each().map(|one| one.attempts.map(i64::from)))),
            ("errors", Column::texts(each().map(|one| one.errors.as_deref()))),
            ("is_declined", Column::ints(each().map(|one| i64::from(one.is_declined)))),
            ("is_aborted", Column::ints(each().map(|one| i64::from(one.is_aborted)))),
        ]);
        let changes = [
            "state = batch.state",
            "lease = NULL",
            &DOOM_IF_CANCELLED.replace("IS NULL", "IS NULL AND batch.is_aborted = 0"),
            &format!("due_at = {now} + batch.delay"),
            // No longer NULL, it shows that the job has lost its unique or debounce key.
            &format!(
                "buries = CASE batch.state WHEN {BURIED} THEN COALESCE(buries, 0) ELSE buries END"
            ),
            "attempts = COALESCE(batch.attempts, job.attempts)",
            "errors = COALESCE(batch.errors, job.errors)",
            "lost_leases = CASE WHEN batch.attempts IS NULL THEN job.lost_leases ELSE 0 END",
            &format!(
                "declined_at = CASE WHEN batch.is_declined = 1 \
                 THEN COALESCE(job.declined_at, {now}) END"
            ),
        ];
        let only =
            if takes_doomed { String::new() } else { format!("AND NOT {}", self.is_doomed()) };
        self.update_from(&mut script, &batch, &changes, &format!("job.lease = batch.lease {only}"));
        script
    }
}
