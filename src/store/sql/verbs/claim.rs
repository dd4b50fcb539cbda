//! Finds ready jobs, and leases them.
//!
//! The ready jobs of one function in one tube form a line, which is a range of one index. A worker
//! seeks from line to line, so jobs that are not for it cost one step however many they are.

use std::{sync::Arc, time::Duration};

use super::{
    CALL, RUNNING, WAITING, decode_errors, duration,
    standing::{NO_PASS, USE_PASS, USED_PASS},
};
use crate::{
    error::Error,
    job::{Lease, life::History},
    store::sql::{
        database::Database,
        driver::{Answer, explain},
        script::Script,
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

#[derive(Debug, Default)]
pub(in crate::store::sql) struct Sighting {
    /// For each line that was asked for, the first job at or after it, if there is one.
    pub firsts: Vec<Option<(Line, Place)>>,
    pub outlook: Outlook,
}

/// How soon there is something to do, apart from claiming.
#[derive(Debug, Default)]
pub(in crate::store::sql) struct Outlook {
    pub next_due: Option<Duration>,
    pub next_expiry: Option<Duration>,
    /// Of any job, and not of a lease.
    pub next_overdue: Option<Duration>,
    /// At the gate.
    pub next_nudge: Option<Duration>,
    /// The paused tubes, and for how much longer.
    pub pauses: Vec<(String, Duration)>,
    /// The database's time.
    pub now: i64,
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

impl Database {
    pub async fn sight(&self, starts: &[Line]) -> Result<Sighting, Error> {
        let mut sighting = Sighting { firsts: vec![None; starts.len()], ..Sighting::default() };
        for (chunk, starts) in starts.chunks(LINES_A_STATEMENT).enumerate() {
            let mut script = self.script();
            let seeks = starts.iter().map(|start| {
                let bound = [script.text(&start.function), script.text(&start.tube)];
                format!(
                    "SELECT func, tube, priority, id FROM {} AND {} \
                     ORDER BY func, tube, priority, id LIMIT 1",
                    self.ready(CALL),
                    self.dialect.at_least(["func", "tube"], bound),
                )
            });
            let seeks = union(seeks, true);
            let [due, expiry] = [WAITING, RUNNING].map(|state| {
                format!("(SELECT due_at FROM {} ORDER BY due_at LIMIT 1)", self.timed(CALL, state))
            });
            // The last row's number is the time, which no seek's is.
            let now = self.dialect.now();
            let overdue = format!(
                "(SELECT expires_at - {now} FROM {} ORDER BY expires_at LIMIT 1)",
                self.expiring()
            );
            let nudge = format!(
                "COALESCE((SELECT due_at - due_at FROM {} ORDER BY due_at LIMIT 1), \
                 (SELECT due_at - {now} FROM {} ORDER BY due_at LIMIT 1))",
                self.arrivals(),
                self.nudges_by_time(),
            );
            let pauses = self.live_pauses();
            script.push(format!(
                "{seeks} UNION ALL SELECT -1, NULL, NULL, {overdue}, {nudge} \
                 UNION ALL SELECT -2, NULL, tube, ends_at - {now}, NULL FROM {pauses} AND tube > '' \
                 UNION ALL SELECT {now}, NULL, NULL, {due}, {expiry}"
            ));

            let rows = self.read(&self.claims.run(&script).await?, |row| {
                let line = Line { function: row.text(1)?, tube: row.text(2)? };
                Ok((row.int(0)?, line, row.maybe_int(3)?, row.maybe_int(4)?))
            })?;
            let outlook = &mut sighting.outlook;
            outlook.pauses.clear();
            for (number, line, a, b) in rows {
                if number == -2 {
                    outlook.pauses.push((line.tube, duration(a.unwrap_or_default())));
                } else if number < 0 {
                    (outlook.next_overdue, outlook.next_nudge) = (a.map(duration), b.map(duration));
                } else if number < LINES_A_STATEMENT as i64 {
                    let first = a.zip(b).map(|place| (line, place));
                    sighting.firsts[chunk * LINES_A_STATEMENT + number as usize] = first;
                } else {
                    let until = |time: i64| duration(time.saturating_sub(number));
                    (outlook.next_due, outlook.next_expiry) = (a.map(until), b.map(until));
                    outlook.now = number;
                }
            }
        }
        Ok(sighting)
    }

    /// The places in each stretch.
    pub async fn peek(&self, stretches: &[Stretch<'_>]) -> Result<Vec<Vec<Place>>, Error> {
        let mut places = vec![Vec::new(); stretches.len()];
        let chunks = stretches.chunks(LINES_A_STATEMENT).zip(places.chunks_mut(LINES_A_STATEMENT));
        for (stretches, places) in chunks {
            let mut script = self.script();
            let selects =
                stretches.iter().map(|one| self.select(&mut script, "priority, id", one, ""));
            let text = union(selects, true);
            script.push(text);
            let answer = self.claims.run(&script).await?;
            for (index, place) in
                self.read(&answer, |row| Ok((row.int(0)?, (row.int(1)?, row.int(2)?))))?
            {
                places[index as usize].push(place);
            }
        }
        Ok(places)
    }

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

    pub(super) fn claim_script<'a>(
        &self,
        stretches: &[Stretch<'a>],
        token: i64,
        lease: Duration,
    ) -> Script<'a> {
        let (mut script, now) = (self.script(), self.dialect.now());
        // Each column of each row costs an allocation, so two share one, and the line is left out
        // when it is known.
        let returned = format!(
            "id, priority, arguments, metadata, attempts, errors, \
             CASE WHEN {} THEN -1 ELSE lost_leases END, {now} - declined_at, \
             waited * 8 + COALESCE(pass, {KEYLESS}){}",
            self.is_doomed(),
            if stretches.len() == 1 { "" } else { ", func, tube" },
        );
        for stretches in stretches.chunks(LINES_A_STATEMENT) {
            let selects = stretches.iter().map(|stretch| {
                let tube = script.text(&stretch.line.tube);
                let unpaused =
                    format!("AND (SELECT 1 FROM {} AND tube = {tube}) IS NULL", self.live_pauses());
                let select = self.select(&mut script, self.dialect.row_key(), stretch, &unpaused);
                format!("{select} {}", self.dialect.skip_locked())
            });
            let picker = union(selects, false);
            let greatest = self.dialect.greatest();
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
        script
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
            let (waited, pass) =
                (row.int(8)? / 8, Some(row.int(8)? % 8).filter(|&pass| pass != KEYLESS));
            let (attempts, lost_leases) = (row.int(4)?.try_into().unwrap_or_default(), row.int(6)?);
            Ok(Claimed {
                lease: Lease { job: row.int(0)?, token },
                line: match &only_line {
                    Some(line) => line.clone(),
                    None => Arc::new(Line { function: row.text(9)?, tube: row.text(10)? }),
                },
                priority: row.int(1)?,
                arguments: row.bytes(2)?.to_vec(),
                metadata: row.bytes(3)?.to_vec(),
                history: History { attempts, errors: decode_errors(row.bytes(5)?) },
                lost_leases,
                declined_for: duration(row.int(7)?),
                is_doomed: lost_leases < 0,
                waited: duration(waited),
                has_keys: pass.is_some(),
                lacks_pass: pass == Some(NO_PASS),
                has_used_pass: pass == Some(USED_PASS),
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

    fn select<'a>(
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
