//! Leases ready jobs.
//!
//! The ready jobs of one function in one tube form a line, which is a range of one index. A worker
//! seeks from line to line, so jobs that are not for it cost one step however many they are.

use std::{array, sync::Arc, time::Duration};

use super::{
    CALL, READY, RUNNING, decode_errors, duration,
    standing::{NO_PASS, USE_PASS, USED_PASS},
};
use crate::{
    error::Error,
    job::{Lease, life::History},
    store::sql::{
        database::Database,
        driver::{Answer, explain},
        script::{Column, Script},
    },
};

/// In place of a `pass`.
const KEYLESS: i64 = 7;

/// Keeps the number of distinct statements, and the cost of planning each, small.
pub(in crate::store::sql) const LINES_A_STATEMENT: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::store::sql) struct Line {
    pub function: String,
    pub tube: String,
}

/// A priority and an id: the order in which ready jobs start.
pub(in crate::store::sql) type Place = (i64, i64);

/// The first `count` jobs of a line, from a place on.
#[derive(Clone, Copy, Debug)]
pub(in crate::store::sql) struct Stretch<'a> {
    pub line: &'a Line,
    pub from: Place,
    pub count: usize,
}

/// A leased job, as it is stored.
pub(in crate::store::sql) struct Claimed {
    pub lease: Lease,
    pub line: Arc<Line>,
    pub priority: i64,
    pub arguments: Vec<u8>,
    pub metadata: Vec<u8>,
    pub history: History,
    pub lost_leases: i64,
    /// How long ago a worker first found an argument that it did not know.
    pub declined_for: Duration,
    /// It has expired, or was cancelled during an earlier attempt.
    pub is_doomed: bool,
    /// For how long it was due.
    pub waited: Duration,
    pub has_keys: bool,
    /// Its key's quota has not let it through.
    pub lacks_pass: bool,
    pub has_used_pass: bool,
}

impl Claimed {
    pub fn may_start(&self) -> bool {
        !self.is_doomed && !self.lacks_pass
    }
}

/// The fields of [`Claimed`] that tell what has happened to a job since its call.
struct Past {
    history: History,
    lost_leases: i64,
    declined_for: Duration,
    is_doomed: bool,
}

impl Past {
    fn read(column: &[u8]) -> Self {
        let mut parts = column.splitn(5, |&byte| byte == b' ');
        let number = |part: &[u8]| str::from_utf8(part).ok()?.parse::<i64>().ok();
        let [attempts, lost_leases, declined_for, is_doomed] =
            array::from_fn(|_| parts.next().and_then(number).unwrap_or_default());
        let errors = decode_errors(parts.next().unwrap_or_default());
        Self {
            history: History { attempts: attempts.try_into().unwrap_or_default(), errors },
            lost_leases,
            declined_for: duration(declined_for),
            is_doomed: is_doomed != 0,
        }
    }
}

impl Database {
    /// Leases the jobs in each stretch, or those behind any that another worker is taking.
    pub async fn claim(
        &self,
        stretches: &[Stretch<'_>],
        token: i64,
        lease: Duration,
    ) -> Result<Vec<Claimed>, Error> {
        let script = self.claim_script(stretches, token, lease);
        let answer = self.claims.run_if_free(&script).await?.unwrap_or_default();
        self.claimed(&answer, stretches, token).map_err(|error| explain(self.dialect, error))
    }

    /// Leases those of these jobs that are still ready, and that no other worker is taking.
    pub async fn claim_by_id(
        &self,
        ids: &[i64],
        token: i64,
        lease: Duration,
    ) -> Result<Vec<Claimed>, Error> {
        let (mut script, dialect) = (self.script(), self.dialect);
        let batch = script.batch([("id", Column::ints(ids.iter().copied()))]);
        // The sum keeps PostgreSQL from reading the index of all ready jobs.
        let picker = format!(
            "SELECT job.{} FROM {} WHERE job.state + 0 = {READY} {} {}",
            dialect.row_key(),
            dialect.join_by_id(&batch, &self.jobs),
            self.unless_paused("job.tube"),
            dialect.skip_locked(),
        );
        self.lease_picked(&mut script, picker, (token, lease), true);
        let answer = self.claims.run_if_free(&script).await?.unwrap_or_default();
        self.claimed(&answer, &[], token).map_err(|error| explain(dialect, error))
    }

    pub(super) fn claim_script<'a>(
        &self,
        stretches: &[Stretch<'a>],
        token: i64,
        lease: Duration,
    ) -> Script<'a> {
        let mut script = self.script();
        for some in stretches.chunks(LINES_A_STATEMENT) {
            let selects = some.iter().map(|stretch| {
                let unpaused = self.unless_paused(&script.text(&stretch.line.tube));
                let select = self.select(&mut script, self.dialect.row_key(), stretch, &unpaused);
                format!("{select} {}", self.dialect.skip_locked())
            });
            let picker = union(selects, false);
            self.lease_picked(&mut script, picker, (token, lease), stretches.len() != 1);
        }
        script
    }

    fn unless_paused(&self, tube: &str) -> String {
        format!("AND (SELECT 1 FROM {} AND tube = {tube}) IS NULL", self.live_pauses())
    }

    fn lease_picked(
        &self,
        script: &mut Script<'_>,
        picker: String,
        (token, lease): (i64, Duration),
        gives_lines: bool,
    ) {
        let (now, greatest) = (self.dialect.now(), self.dialect.greatest());
        // Each column of each row costs an allocation, even if it is NULL. So two numbers share one,
        // as does all that only a job with a past has, and the line is left out when it is known.
        let returned = format!(
            "id, priority, arguments, metadata, waited * 8 + COALESCE(pass, {KEYLESS}), {}{}",
            self.past(),
            if gives_lines { ", func, tube" } else { "" },
        );
        let change = |script: &mut Script<'_>, jobs: &str| {
            let (token, lease) = (script.number(token), script.number(self.delay(lease)));
            format!(
                "UPDATE {jobs} SET waited = {greatest}({now} - due_at, 0), \
                 state = {RUNNING}, lease = {token}, started_at = {now}, \
                 due_at = {now} + {lease}, {USE_PASS}"
            )
        };
        script.change_picked(&self.jobs, picker, change, Some(&returned));
    }

    /// The column for [`Past::read`]. It is NULL for most jobs.
    fn past(&self) -> String {
        let (now, is_doomed) = (self.dialect.now(), self.is_doomed());
        format!(
            "CASE WHEN attempts <> 0 OR lost_leases <> 0 OR declined_at IS NOT NULL \
             OR errors IS NOT NULL OR {is_doomed} \
             THEN concat_ws(' ', attempts, lost_leases, COALESCE({now} - declined_at, 0), \
             CASE WHEN {is_doomed} THEN 1 ELSE 0 END, errors) END"
        )
    }

    pub(super) fn claimed(
        &self,
        answer: &Answer,
        stretches: &[Stretch<'_>],
        token: i64,
    ) -> sqlx::Result<Vec<Claimed>> {
        let only_line =
            if let [only] = stretches { Some(Arc::new(only.line.clone())) } else { None };
        let claimed = answer.rows.iter().map(|row| {
            let (waited, pass) = (row.int(4)? / 8, row.int(4)? % 8);
            let Past { history, lost_leases, declined_for, is_doomed } = Past::read(row.bytes(5)?);
            Ok(Claimed {
                lease: Lease { job: row.int(0)?, token },
                line: match &only_line {
                    Some(line) => line.clone(),
                    None => Arc::new(Line { function: row.text(6)?, tube: row.text(7)? }),
                },
                priority: row.int(1)?,
                arguments: row.bytes(2)?.to_vec(),
                metadata: row.bytes(3)?.to_vec(),
                history,
                lost_leases,
                declined_for,
                is_doomed,
                waited: duration(waited),
                has_keys: pass != KEYLESS,
                lacks_pass: pass == NO_PASS,
                has_used_pass: pass == USED_PASS,
            })
        });
        let mut claimed = claimed.collect::<sqlx::Result<Vec<_>>>()?;
        claimed.sort_unstable_by_key(|job| (job.priority, job.lease.job));
        Ok(claimed)
    }

    pub(super) fn in_line<'a>(&self, script: &mut Script<'a>, kind: i64, line: &'a Line) -> String {
        let (function, tube) = (script.text(&line.function), script.text(&line.tube));
        format!("{} AND func = {function} AND tube = {tube}", self.ready(kind))
    }

    pub(super) fn select<'a>(
        &self,
        script: &mut Script<'a>,
        columns: &str,
        stretch: &Stretch<'a>,
        only: &str,
    ) -> String {
        let jobs = self.in_line(script, CALL, stretch.line);
        let from = [script.int(stretch.from.0), script.int(stretch.from.1)];
        let from = self.dialect.at_least(["priority", "id"], from);
        let count = script.limit(stretch.count);
        format!(
            "SELECT {columns} FROM {jobs} AND {from} {only} ORDER BY priority, id LIMIT {count}"
        )
    }
}

/// The rows of all `selects`. With `is_numbered`, each begins with the index of its own.
pub(super) fn union(selects: impl Iterator<Item = String>, is_numbered: bool) -> String {
    let arms = selects.enumerate().map(|(index, select)| {
        let number = if is_numbered { format!("{index}, ") } else { String::new() };
        format!("SELECT {number}arm.* FROM ({select}) AS arm")
    });
    arms.collect::<Vec<_>>().join(" UNION ALL ")
}
