//! A nudge asks the [gate](super::gate) for a look at a job or a key, now or later.
//!
//! Anybody may add nudges, and only the holder of a lock deletes them, so no writer waits for another
//! and no change goes unseen. A nudge for later also stands for the starts that count against a rate
//! until then.

use std::{collections::BTreeMap, time::Duration};

use super::{RUNNING, micros, places::THROUGH};
use crate::{
    job::{keys::KeyName, quota::Rate},
    store::sql::{
        database::Database,
        driver::Row,
        script::{Column, Script},
        talk::Talk,
    },
};

/// The `due_at` of a worker's nudge for a job whose attempt is over.
pub(super) const ATTEMPT_OVER: i64 = -1;

// The rows of `locks`.
pub(super) const GATE_LOCK: i64 = 1;
pub(super) const QUOTA_LOCK: i64 = 2;

const NUDGE: &str = "name, job, due_at, starts";

#[derive(Clone, Debug)]
pub(super) struct Nudge {
    pub id: i64,
    /// Empty in one for a job.
    pub name: KeyName,
    pub job: i64,
    pub due_at: i64,
    pub starts: i64,
}

impl Nudge {
    pub fn key(name: &KeyName, due_at: i64, starts: i64) -> Self {
        Self { id: 0, name: name.clone(), job: 0, due_at, starts }
    }

    pub fn job(job: i64) -> Self {
        Self { id: 0, name: KeyName::default(), job, due_at: 0, starts: 0 }
    }

    fn read(row: &dyn Row) -> sqlx::Result<Self> {
        let (name, job, due_at) = (row.text(1)?.into(), row.int(2)?, row.int(3)?);
        Ok(Self { id: row.int(0)?, name, job, due_at, starts: row.int(4)? })
    }
}

/// The starts that count against one rate, by when they lapse.
#[derive(Debug, Default)]
pub(super) struct Starts {
    /// The nudges that stand for each, and whether those are out of date.
    lapses: BTreeMap<i64, (i64, Vec<i64>, bool)>,
    pub count: u64,
}

impl Starts {
    pub fn add_stored(&mut self, nudge: &Nudge) {
        let (count, ids, _) = self.lapses.entry(nudge.due_at).or_default();
        *count += nudge.starts;
        ids.push(nudge.id);
        self.count += nudge.starts.cast_unsigned();
    }

    /// `lag` is how far the clock that gave `time` may have been behind.
    pub fn add(&mut self, rate: Rate, (time, lag): (i64, i64), more: u64, now: i64) {
        let lapse = rate.lapse((time + lag).cast_unsigned(), micros(rate.period).cast_unsigned());
        if lapse.cast_signed() > now && more > 0 {
            let (count, _, is_changed) = self.lapses.entry(lapse.cast_signed()).or_default();
            (*count, *is_changed) = (*count + more.cast_signed(), true);
            self.count += more;
        }
    }

    pub fn first_lapse(&self) -> Option<i64> {
        self.lapses.keys().next().copied()
    }

    /// Notes the nudges to delete and to add.
    pub fn write(&self, name: &KeyName, old: &mut Vec<i64>, new: &mut Vec<Nudge>) {
        for (&lapse, (count, ids, _)) in self.lapses.iter().filter(|(_, one)| one.2) {
            old.extend(ids);
            new.push(Nudge::key(name, lapse, *count));
        }
    }
}

impl Database {
    /// Gives the database's time, unless another transaction has the lock.
    pub(super) async fn try_lock(
        &self,
        talk: &mut Talk<'_, '_>,
        lock: i64,
    ) -> sqlx::Result<Option<i64>> {
        let (mut script, now, skip) =
            (self.script(), self.dialect.now(), self.dialect.skip_locked());
        script.push(format!("SELECT {now} FROM {} WHERE id = {lock} {skip}", self.locks));
        Ok(talk.read(&script, |row| row.int(0)).await?.pop())
    }

    pub(super) fn nudges_by_time(&self) -> String {
        format!("{} WHERE TRUE", self.dialect.through(&self.nudges, "due"))
    }

    pub(super) async fn due_nudges(
        &self,
        talk: &mut Talk<'_, '_>,
        now: i64,
        most: usize,
    ) -> sqlx::Result<Vec<Nudge>> {
        let mut script = self.script();
        let (nudges, now) = (self.nudges_by_time(), script.number(now));
        script.push(format!(
            "SELECT id, {NUDGE} FROM {nudges} AND due_at <= {now} ORDER BY due_at LIMIT {most}"
        ));
        talk.read(&script, Nudge::read).await
    }

    /// Those of these keys and jobs that are due after `now`.
    pub(super) async fn later_nudges(
        &self,
        talk: &mut Talk<'_, '_>,
        (names, jobs): (&[&str], &[i64]),
        now: i64,
    ) -> sqlx::Result<Vec<Nudge>> {
        let (mut script, table) = (self.script(), self.dialect.through(&self.nudges, "of"));
        if !jobs.is_empty() {
            let (among, now) = (script.any_int(jobs), script.number(now));
            script.push(format!(
                "SELECT id, {NUDGE} FROM {table} WHERE name = '' AND job {among} AND due_at + 0 > {now}"
            ));
        }
        if !names.is_empty() {
            let (among, now) = (script.any_text(names), script.number(now));
            script.push(format!(
                "SELECT id, {NUDGE} FROM {table} WHERE name {among} AND due_at + 0 > {now}"
            ));
        }
        talk.read(&script, Nudge::read).await
    }

    pub(super) fn add_nudges<'a>(&self, script: &mut Script<'a>, nudges: &'a [Nudge]) {
        for nudges in self.in_runs(nudges) {
            let columns = [
                ("name", Column::texts(nudges.iter().map(|nudge| &*nudge.name))),
                ("job", Column::ints(nudges.iter().map(|nudge| nudge.job))),
                ("due_at", Column::ints(nudges.iter().map(|nudge| nudge.due_at))),
                ("starts", Column::ints(nudges.iter().map(|nudge| nudge.starts))),
            ];
            let rows = self.rows(script, columns, |values| values.join(", "));
            script.push(format!("INSERT INTO {} ({NUDGE}) {rows}", self.nudges));
        }
    }

    pub(super) fn drop_nudges(&self, script: &mut Script<'_>, ids: &[i64]) {
        if !ids.is_empty() {
            self.delete_among(
                script,
                (&self.nudges, "id"),
                Column::ints(ids.iter().copied()),
                "TRUE",
            );
        }
    }

    /// Puts before `script` a worker's word that its attempts at these jobs are over.
    pub fn after_attempts<'a>(&self, jobs: &[i64], mut script: Script<'a>) -> Script<'a> {
        if !jobs.is_empty() {
            script.statements.splice(..0, self.nudges_at(jobs, ATTEMPT_OVER).statements);
        }
        script
    }

    /// Nudges those of `jobs` that have keys. `jobs` ends in a condition.
    pub(super) fn nudge_among(&self, script: &mut Script<'_>, jobs: &str) {
        let nudges = &self.nudges;
        script.push(format!(
            "INSERT INTO {nudges} ({NUDGE}) SELECT '', id, 0, 0 FROM {jobs} AND pass IS NOT NULL"
        ));
    }

    /// The same for jobs that are about to be ended. One whose function runs counts against its keys
    /// and its function's quota until that is over, or its lease is.
    pub(super) fn nudge_overruled(&self, script: &mut Script<'_>, jobs: &str) {
        let runs = format!("state + 0 = {RUNNING} AND lease > 0");
        script.push(format!(
            "INSERT INTO {} ({NUDGE}) SELECT '', id, CASE WHEN {runs} THEN due_at ELSE 0 END, 0 \
             FROM {jobs} AND (pass IS NOT NULL OR {runs})",
            self.nudges,
        ));
    }

    /// For `FROM`: the `func` of each job that has ended while its function runs on.
    pub(super) fn running_on(&self) -> String {
        let (nudges, now) = (self.dialect.through(&self.nudges, "of"), self.dialect.now());
        format!(
            "(SELECT (SELECT func FROM {0} WHERE {0}.id = job) AS func FROM {nudges} \
             WHERE name = '' AND due_at + 0 > {now}) AS overruled",
            self.history,
        )
    }

    /// Has the gate look at jobs that have started on a pass, and are taking long.
    pub fn nudge_jobs(&self, jobs: &[i64]) -> Script<'static> {
        self.nudges_at(jobs, 0)
    }

    fn nudges_at(&self, jobs: &[i64], due_at: i64) -> Script<'static> {
        let (mut script, nudges) = (self.script(), &self.nudges);
        let batch = script.batch([("id", Column::ints(jobs.iter().copied()))]);
        script.push(format!(
            "INSERT INTO {nudges} ({NUDGE}) SELECT '', id, {due_at}, 0 FROM {batch}"
        ));
        script
    }

    /// Renews that hold, for jobs that have ended while their functions run on.
    pub fn prolong_places(&self, jobs: &[i64], length: Duration) -> Script<'static> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let (table, among) = (self.dialect.through(&self.nudges, "of"), script.any_int(jobs));
        let length = script.number(self.delay(length));
        script.push(format!(
            "UPDATE {table} SET due_at = {now} + {length} \
             WHERE name = '' AND job {among} AND due_at + 0 > {now}"
        ));
        script
    }

    /// Has the gate take back the passes that a pause would leave unused.
    pub(super) fn nudge_passes(&self, script: &mut Script<'_>) {
        script.push(format!(
            "INSERT INTO {} ({NUDGE}) SELECT '', job, 0, 0 FROM {} \
             WHERE has_quota + 0 = 1 AND stage + 0 = {THROUGH}",
            self.nudges, self.places,
        ));
    }
}
