//! The writes of jobs that are worked by hand: each is a [`Step`], turned into SQL.
//!
//! A tube's reservation is a lease with a negative token. Nothing renews it and no grace follows it.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    BURIED, CALL, HELD, OUTSIDE, PUT, READY, RUNNING, WAITING, claim::Line, duration,
    encode_errors, ending::DOOM_IF_CANCELLED, micros, micros_at, standing::USE_PASS, time,
};
use crate::{
    error::Error,
    job::{
        DEFAULT_PRIORITY, DEFAULT_TTR, FunctionJob, JobState, Put,
        hand::{BURIED_BY_HAND, Counter, Names, PLAIN, Reach, Step, Taken, Verb},
    },
    store::sql::{
        Dialect,
        database::Database,
        driver::Row,
        script::{Column, PICKED, Script},
    },
};

const MOVED: [&str; 4] = ["id", "kind", "func", "tube"];
const TAKEN: [&str; 6] = ["priority", "created_at", "attempts", "ttr", "arguments", "body"];

/// A job that a step was taken on.
pub(in crate::store::sql) struct Moved {
    pub id: i64,
    pub line: Line,
    pub is_call: bool,
    /// Set if it was reserved.
    pub taken: Option<Taken>,
}

/// A job to put, with its tube.
pub(in crate::store::sql) type Putting<'a> = (&'a Arc<str>, &'a Put);

pub(in crate::store::sql) fn size_of_put(job: &Put) -> usize {
    512 + job.body.len()
}

impl Database {
    /// Gives the ids in order. With `announces`, PostgreSQL tells waiting tubes at the commit.
    pub async fn put(&self, jobs: &[Putting<'_>], announces: bool) -> Result<Vec<i64>, Error> {
        const COLUMNS: &str =
            "body, func, tube, priority, state, ttr, delay, kind, arguments, created_at, due_at";
        let channel = announces.then(|| self.tubes_channel());
        let size = |(_, job): &Putting<'_>| size_of_put(job);
        let script = self.insert_rows(jobs, size, COLUMNS, channel.as_deref(), |script, jobs| {
            let each = || jobs.iter().map(|(_, job)| *job);
            let state = |job: &Put| if job.delay.is_zero() { READY } else { WAITING };
            let columns = [
                ("body", Column::Blobs(each().map(|job| &job.body[..]).collect())),
                ("func", Column::texts(each().map(|job| job.function.as_deref().unwrap_or(PLAIN)))),
                ("tube", Column::texts(jobs.iter().map(|(tube, _)| &***tube))),
                ("priority", Column::ints(each().map(|job| i64::from(job.priority)))),
                ("state", Column::ints(each().map(state))),
                ("ttr", Column::ints(each().map(|job| micros(job.ttr)))),
                ("delay", Column::ints(each().map(|job| micros(job.delay)))),
                ("wait", Column::ints(each().map(|job| self.delay(job.delay)))),
            ];
            let (now, stamp) = (self.dialect.now(), self.stamp(script));
            self.rows(script, columns, |[stored @ .., wait]| {
                format!("{}, {PUT}, '', {now}, {stamp} + {wait}", stored.join(", "))
            })
        });
        self.inserted_ids(&self.tubes.run(&script).await?)
    }

    pub fn tubes_channel(&self) -> String {
        format!("{}_put", self.jobs)
    }

    /// The time, exact enough to order one command after the last. SQLite's clock, which is this
    /// machine's, counts only milliseconds.
    fn stamp(&self, script: &mut Script<'_>) -> String {
        let now = self.dialect.now();
        if self.dialect != Dialect::Sqlite {
            return now.to_owned();
        }
        format!("MAX({now}, {})", script.int(micros_at(SystemTime::now())))
    }

    /// Takes a step on those of `jobs` for which it is allowed. They are distinct ids, each with
    /// the token that its client holds. `token` is for a new reservation.
    pub async fn step(
        &self,
        jobs: &[(i64, Option<i64>)],
        verb: Verb,
        reach: &Reach,
        token: i64,
    ) -> Result<Vec<Moved>, Error> {
        let (mut script, step, table) = (self.script(), verb.step(), &self.jobs);
        if reach.has_calls() && verb != Verb::Touch {
            let among = script.any_int(&Vec::from_iter(jobs.iter().map(|job| job.0)));
            self.nudge_among(&mut script, &format!("{table} WHERE id {among}"));
        }
        let batch = script.batch([
            ("id", Column::ints(jobs.iter().map(|job| job.0))),
            ("lease", Column::ints(jobs.iter().map(|job| job.1))),
        ]);
        let (joined, lock) = (self.dialect.join_by_id(&batch, table), self.dialect.lock());
        let allowed = format!("{joined} WHERE {}", self.allows(&mut script, step, reach));
        // For one job the count of rows says enough, which spares MySQL a transaction.
        if let ([(id, _)], Verb::Delete, Dialect::MySql) = (jobs, verb, self.dialect) {
            script.push(format!("DELETE job FROM {allowed}"));
            let moved = Moved { id: *id, line: Line::default(), is_call: false, taken: None };
            return Ok(Vec::from_iter(
                (self.tubes.run(&script).await?.changed() > 0).then_some(moved),
            ));
        }
        let allowed = format!("{allowed} {lock}");
        let columns = columns_for(verb);
        let change = |script: &mut Script<'_>| match step.to.filter(|_| step.keeps()) {
            Some(_) => format!("UPDATE {table} SET {}", self.changes(script, verb, token)),
            None => format!("DELETE FROM {table}"),
        };

        let ending = step.to.filter(|_| !step.keeps());
        if ending.is_none() && self.dialect != Dialect::MySql {
            let ids = self.dialect.among(&format!("SELECT job.id FROM {allowed}"));
            let change = change(&mut script);
            script.push(format!("{change} WHERE id {ids} RETURNING {}", columns.join(", ")));
        } else {
            script.pick_and_give(format!("SELECT job.{} FROM {allowed}", columns.join(", job.")));
            if let Some(state) = ending {
                let result = if state == JobState::Finished { "'null'" } else { "NULL" };
                self.move_picked_to_history(&mut script, (state as i64).to_string(), result);
            } else {
                let change = change(&mut script);
                script.push(format!("{change} WHERE id IN ({PICKED})"));
            }
        }
        let answer = self.tubes.run(&script).await?;
        self.read(&answer, |row| self.moved(row, (verb == Verb::Reserve).then_some(token)))
    }

    fn allows<'a>(&self, script: &mut Script<'a>, step: Step, reach: &'a Reach) -> String {
        let (mut ways, now) = (Vec::new(), self.dialect.now());
        if step.is_for_holder {
            ways.push(format!("(job.lease = batch.lease AND job.due_at > {now})"));
        }
        let from = Vec::from_iter(step.open_states(reach).map(|state| (state as i64).to_string()));
        if !from.is_empty() {
            let latest = if step.passes_keys() { i64::MAX } else { HELD };
            ways.push(format!(
                "(job.due_at + 0 < {latest} AND CASE WHEN (job.state = {WAITING} OR job.lease < 0) AND job.due_at <= {now} \
                 THEN {READY} ELSE job.state END IN ({}) AND {} AND NOT {})",
                from.join(", "),
                within(script, reach),
                self.is_doomed(),
            ));
        }
        ways.join(" OR ")
    }

    /// What goes after `SET`. The state is last, since MySQL lets each part see the earlier ones.
    pub(super) fn changes(&self, script: &mut Script<'_>, verb: Verb, token: i64) -> String {
        let (step, mut changes) = (verb.step(), Vec::new());
        let to = step.to.unwrap_or(JobState::Ready);
        changes.extend(step.counts.map(|counter| {
            let column = column_of(counter);
            format!("{column} = COALESCE({column}, 0) + 1")
        }));
        changes
            .extend(step.priority.map(|new| format!("priority = {}", script.number(new.into()))));
        changes.extend(step.delay.map(|new| format!("delay = {}", script.number(micros(new)))));
        match verb {
            Verb::Reserve => changes.push(format!(
                "lost_leases = lost_leases + CASE state WHEN {RUNNING} THEN 1 ELSE 0 END, \
                 started_at = {}, lease = {}, {USE_PASS}",
                self.dialect.now(),
                script.number(token),
            )),
            Verb::Kick => changes.push(format!(
                "attempts = CASE WHEN kind = {CALL} AND state = {BURIED} THEN 0 ELSE attempts END"
            )),
            Verb::Bury { .. } => changes.push(format!(
                "errors = CASE kind WHEN {CALL} THEN COALESCE(errors, '{}') END",
                encode_errors(&[BURIED_BY_HAND.to_owned()]).unwrap_or_default(),
            )),
            _ => {}
        }
        changes.push(if to == JobState::Running {
            let (now, lag) = (self.dialect.now(), self.dialect.clock_step());
            format!("due_at = {now} + {lag} + COALESCE(ttr, {})", micros(DEFAULT_TTR))
        } else {
            let delay = script.number(self.delay(step.delay.unwrap_or_default()));
            format!("lease = NULL, {DOOM_IF_CANCELLED}, due_at = {} + {delay}", self.stamp(script))
        });
        format!("{}, state = {}", changes.join(", "), to as i64)
    }

    /// Reads the [`columns_for`] a verb. `token` is that of a new reservation.
    pub(super) fn moved(&self, row: &dyn Row, token: Option<i64>) -> sqlx::Result<Moved> {
        let (id, is_call) = (row.int(0)?, row.int(1)? == CALL);
        let line = Line { function: row.text(2)?, tube: row.text(3)? };
        let take = |token| -> sqlx::Result<_> {
            let job = FunctionJob {
                id: self.id_of(id),
                function: line.function.clone(),
                priority: row.int(4)?.try_into().unwrap_or(DEFAULT_PRIORITY),
                enqueued_at: time(row.int(5)?),
                retries: row.int(6)?.cast_unsigned(),
                body: row.bytes(if is_call { 8 } else { 9 })?.to_vec().into(),
            };
            Ok(Taken { job, token, ttr: row.maybe_int(7)?.map_or(DEFAULT_TTR, duration) })
        };
        let taken = token.map(take).transpose()?;
        Ok(Moved { id, line, is_call, taken })
    }

    /// Makes ready up to `most` of a tube's plain jobs in this state, whose `due_at` is before `until`.
    pub async fn kick_plain(
        &self,
        tube: &str,
        state: i64,
        until: i64,
        most: usize,
    ) -> Result<usize, Error> {
        let mut script = self.script();
        let (key, lock) = (self.dialect.row_key(), self.dialect.skip_locked());
        let (jobs, most) = (self.plain_in(&mut script, tube), script.limit(most));
        let until = script.int(until);
        let picker = format!(
            "SELECT {key} FROM {jobs} AND state = {state} AND due_at < {until} \
             ORDER BY due_at, id LIMIT {most} {lock}"
        );
        let change = |script: &mut Script<'_>, jobs: &str| {
            format!("UPDATE {jobs} SET {}", self.changes(script, Verb::Kick, 0))
        };
        script.change_picked(&self.jobs, picker, change, None);
        Ok(self.tubes.run(&script).await?.changed())
    }

    pub async fn pause(&self, tube: &str, time: Duration) -> Result<(), Error> {
        let (mut script, pauses, now) = (self.script(), &self.pauses, self.dialect.now());
        let (tube, length, wait) =
            (script.text(tube), script.int(micros(time)), script.int(self.delay(time)));
        let (insert, otherwise) = match self.dialect {
            Dialect::Sqlite | Dialect::MySql => ("REPLACE", ""),
            Dialect::Postgres => (
                "INSERT",
                "ON CONFLICT (tube) DO UPDATE SET length = excluded.length, ends_at = excluded.ends_at",
            ),
        };
        script.push(format!(
            "{insert} INTO {pauses} (tube, length, ends_at) \
             VALUES ({tube}, {length}, {now} + {wait}) {otherwise}"
        ));
        script.push(format!("DELETE FROM {pauses} WHERE ends_at <= {now}"));
        if !time.is_zero() {
            self.nudge_passes(&mut script);
        }
        self.tubes.run(&script).await.map(drop)
    }
}

pub(super) fn columns_for(verb: Verb) -> Vec<&'static str> {
    [&MOVED[..], if verb == Verb::Reserve { &TAKEN } else { &[] }].concat()
}

pub(super) fn column_of(counter: Counter) -> &'static str {
    match counter {
        Counter::Reserves => "reserves",
        Counter::Timeouts => "lost_leases",
        Counter::Releases => "attempts",
        Counter::Buries => "buries",
        Counter::Kicks => "kicks",
    }
}

/// Whether `job` is within reach.
pub(super) fn within<'a>(script: &mut Script<'a>, reach: &'a Reach) -> String {
    let mut named = |names: &'a Names| {
        let names: Vec<_> = names.iter().map(|name| script.text(&**name)).collect();
        format!("(job.kind + 0 <> {OUTSIDE} AND job.func IN ({}))", names.join(", "))
    };
    match reach {
        Reach::Plain => format!("job.func = '{PLAIN}'"),
        Reach::Any(_) => format!("job.kind + 0 <> {OUTSIDE}"),
        Reach::BuriedCalls => format!("job.kind + 0 = {CALL}"),
        Reach::Functions(names) => named(names),
        Reach::PutOr(names) if names.is_empty() => format!("job.kind = {PUT}"),
        Reach::PutOr(names) => format!("(job.kind = {PUT} OR {})", named(names)),
    }
}
