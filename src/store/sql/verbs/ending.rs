//! Ends jobs that no runner has finished.
//!
//! A job is overdue once its `expires_at` has passed. One that stops running after a request to
//! cancel is given the expiry 0, so that the same chore ends it, as aborted.

use super::{ABORTED, EXPIRED, RUNNING, settle::KEPT, upkeep::BATCH};
use crate::{
    error::Error,
    store::sql::{
        Dialect,
        database::Database,
        script::{Column, PICKED, Script},
    },
};

/// For `SET`, wherever a job stops running.
pub(super) const DOOM_IF_CANCELLED: &str =
    "expires_at = CASE WHEN cancellation IS NULL THEN expires_at ELSE 0 END";

/// The history's `state`, `result` and `body`, as SQL.
pub(super) type Final = [String; 3];

impl Database {
    /// The jobs with an expiry, by way of the index that orders them by it.
    pub(super) fn expiring(&self) -> String {
        format!("{} WHERE expires_at IS NOT NULL", self.dialect.through(&self.jobs, "expiring"))
    }

    /// Whether `job` must not run again.
    pub(super) fn is_doomed(&self) -> String {
        let now = self.dialect.now();
        format!("(cancellation IS NOT NULL OR COALESCE(expires_at <= {now}, FALSE))")
    }

    /// Moves locked jobs to the history. `ids` gives what follows `WHERE id`.
    pub(super) fn move_to_history<'a>(
        &self,
        script: &mut Script<'a>,
        ids: impl Fn(&mut Script<'a>) -> String,
        ending: Final,
    ) {
        // Ids come again after somebody has emptied the queue with `TRUNCATE`.
        let insert = if self.dialect == Dialect::MySql { "REPLACE" } else { "INSERT" };
        let (Self { jobs, history, .. }, kept, now) = (self, KEPT.join(", "), self.dialect.now());
        let started = format!("CASE WHEN state = {RUNNING} OR expires_at = 0 THEN started_at END");
        let (selected, among) = (kept.replace("started_at", &started), ids(script));
        script.push(format!(
            "{insert} INTO {history} ({kept}, state, result, body, ended_at) \
             SELECT {selected}, {}, {now} FROM {jobs} WHERE id {among}",
            ending.join(", "),
        ));
        let among = ids(script);
        script.push(format!("DELETE FROM {jobs} WHERE id {among}"));
    }

    pub(super) fn move_picked_to_history(
        &self,
        script: &mut Script<'_>,
        state: String,
        result: &str,
    ) {
        let ending = [state, result.to_owned(), "NULL".to_owned()];
        self.move_to_history(script, |_| format!("IN ({PICKED})"), ending);
    }

    /// Ends a batch of overdue jobs, or those `among` some, and gives their number. It waits for no
    /// lock.
    pub async fn end_some_overdue(&self, among: Option<&[i64]>) -> Result<usize, Error> {
        let (mut script, now, lock) =
            (self.script(), self.dialect.now(), self.dialect.skip_locked());
        let picker = match among {
            Some(ids) => {
                let batch = script.batch([("id", Column::ints(ids.iter().copied()))]);
                let jobs = self.dialect.join_by_id(&batch, &self.jobs);
                format!("SELECT job.id FROM {jobs} WHERE expires_at + 0 <= {now} {lock}")
            }
            None => format!(
                "SELECT id FROM {} AND expires_at <= {now} ORDER BY expires_at LIMIT {BATCH} {lock}",
                self.expiring(),
            ),
        };
        script.pick_and_give(picker);
        self.nudge_overruled(&mut script, &format!("{} WHERE id IN ({PICKED})", self.jobs));
        let state = format!("CASE expires_at WHEN 0 THEN {ABORTED} ELSE {EXPIRED} END");
        self.move_picked_to_history(&mut script, state, "NULL");
        Ok(self.outcomes.run_if_free(&script).await?.map_or(0, |answer| answer.rows.len()))
    }

    /// Writes only if some job is overdue.
    pub async fn end_overdue(&self) -> Result<(), Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let jobs = self.expiring();
        script.push(format!(
            "SELECT id FROM {jobs} AND expires_at <= {now} ORDER BY expires_at LIMIT 1"
        ));
        if !self.reads.run(&script).await?.rows.is_empty() {
            while self.end_some_overdue(None).await? == BATCH {}
        }
        Ok(())
    }
}
