//! What keys and quotas need to know of a job.

use std::collections::HashMap;

use super::{BURIED, CALL, HELD, READY, RUNNING, WAITING, state_of};
use crate::store::sql::{database::Database, driver::Row, script::Column, talk::Talk};

// The `pass` column, which is NULL for a job without keys.
/// Its key's quota has to let it through before it starts.
pub(super) const NO_PASS: i64 = 0;
/// Its latest claim took the pass that it had.
pub(super) const USED_PASS: i64 = 1;
pub(super) const PASS: i64 = 2;
/// It has keys, but none with a quota.
pub(super) const NEEDS_NO_PASS: i64 = 3;

/// For `SET`, wherever a job starts.
pub(super) const USE_PASS: &str = "pass = CASE WHEN pass IN (1, 2) THEN pass - 1 ELSE pass END";

#[derive(Clone, Debug)]
pub(super) struct Standing {
    pub state: i64,
    pub pass: i64,
    pub due_at: i64,
    pub created_at: i64,
    pub started_at: Option<i64>,
    pub function: String,
    pub tube: String,
    pub was_buried: bool,
    /// It has expired, and nobody has noticed.
    pub is_overdue: bool,
    /// The database's time.
    pub now: i64,
}

impl Standing {
    pub fn is_unfinished(&self) -> bool {
        !state_of(self.state).is_final()
    }

    pub fn is_unstarted(&self) -> bool {
        matches!(self.state, WAITING | READY)
    }

    pub fn is_held(&self) -> bool {
        self.state == WAITING && self.due_at > HELD
    }

    pub fn has_pass(&self) -> bool {
        self.state == READY && self.pass == PASS
    }

    pub fn runs_on_pass(&self) -> bool {
        self.state == RUNNING && self.pass == USED_PASS
    }

    /// Whether it still has its unique or debounce key.
    pub fn has_merge_key(&self) -> bool {
        self.is_unfinished() && !self.was_buried && !self.is_overdue
    }
}

fn read(row: &dyn Row) -> sqlx::Result<(i64, Standing)> {
    let (state, now) = (row.int(1)?, row.int(5)?);
    let standing = Standing {
        state,
        created_at: row.int(2)?,
        started_at: row.maybe_int(3)?,
        tube: row.text(4)?,
        now,
        function: row.text(6)?,
        pass: row.int(7)?,
        due_at: row.int(8)?,
        was_buried: state == BURIED || row.maybe_int(9)?.is_some(),
        is_overdue: row.maybe_int(10)?.is_some_and(|time| time <= now),
    };
    Ok((row.int(0)?, standing))
}

impl Database {
    fn standing_columns(&self) -> [String; 2] {
        let shared = format!("state, created_at, started_at, tube, {}, func", self.dialect.now());
        ["pass, due_at, buries, expires_at", "NULL, NULL, NULL, NULL"]
            .map(|own| format!("{shared}, {own}"))
    }

    /// Those of these jobs that are there, ended or not.
    pub(super) async fn standings(
        &self,
        talk: &mut Talk<'_, '_>,
        ids: &[i64],
    ) -> sqlx::Result<HashMap<i64, Standing>> {
        let (mut script, [unfinished, ended]) = (self.script(), self.standing_columns());
        if !ids.is_empty() {
            self.select_from_both(&mut script, ids, [&unfinished, &ended], "");
        }
        Ok(talk.read(&script, read).await?.into_iter().collect())
    }

    /// Locks those of these calls that have not ended. `lock` is one of the dialect's clauses.
    pub(super) async fn lock_standings(
        &self,
        talk: &mut Talk<'_, '_>,
        ids: &[i64],
        lock: &str,
    ) -> sqlx::Result<HashMap<i64, Standing>> {
        let (mut script, [columns, _]) = (self.script(), self.standing_columns());
        if !ids.is_empty() {
            let batch = script.batch([("id", Column::ints(ids.iter().copied()))]);
            let jobs = self.dialect.join_by_id(&batch, &self.jobs);
            script.push(format!(
                "SELECT job.id, {columns} FROM {jobs} WHERE kind + 0 = {CALL} {lock}"
            ));
        }
        Ok(talk.read(&script, read).await?.into_iter().collect())
    }
}
