//! Keeps the time of each schedule's last tick, so that one process makes each tick's job.

use std::time::SystemTime;

use super::{insert::NewJob, micros_at, time};
use crate::{
    error::Error,
    job::{ScheduleInfo, timetable::Turn},
    store::sql::{
        database::Database,
        link::Waits,
        script::{Column, Script},
        talk::Talk,
    },
};

/// A schedule that no process has served for this long, in microseconds, is forgotten.
const ABANDONED_AFTER: i64 = 30 * 24 * 60 * 60 * 1_000_000;

/// Given the time of the last tick and the time now, says what to do.
pub(crate) type Judge<'a> = &'a (dyn Fn(SystemTime, SystemTime) -> Turn + Sync);

impl Database {
    /// Starts a schedule from now, unless it is there with the same timing.
    pub async fn declare(&self, schedule: &ScheduleInfo, judge: Judge<'_>) -> Result<(), Error> {
        let declared = self.calls.transact(Waits::Patiently, |mut talk| {
            Box::pin(async move {
                let mut script = self.script();
                self.write_schedule(&mut script, schedule, "", (0, 0), false);
                talk.run(&script).await?;
                let (last, now, timing) = self.read_schedule(&mut talk, schedule).await?;

                let last = if timing == schedule.timing { last } else { now };
                let times = (last, micros_at(judge(time(last), time(last)).next));
                let mut script = self.script();
                self.write_schedule(&mut script, schedule, &schedule.timing, times, true);
                talk.run(&script).await.map(drop)
            })
        });
        declared.await
    }

    /// Deletes the schedules that no process serves any more, but for `own`.
    pub async fn forget_schedules(&self, own: &[&str]) -> Result<(), Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let (table, among) = (&self.schedules, script.any_text(own));
        script.push(format!(
            "DELETE FROM {table} WHERE next_at < {now} - {ABANDONED_AFTER} AND NOT (name {among})"
        ));
        self.calls.run_if_free(&script).await.map(drop)
    }

    /// Stores the job if a tick is due. Gives the turn, the time, and whether the job joined another.
    pub async fn tick(
        &self,
        schedule: &ScheduleInfo,
        judge: Judge<'_>,
        job: impl FnOnce() -> Result<NewJob, Error>,
    ) -> Result<(Turn, SystemTime, bool), Error> {
        // Most looks find nothing to do, and need no lock.
        let script = self.select_schedule(schedule, "");
        let seen =
            self.first_row(&script, |row| Ok((time(row.int(0)?), time(row.int(1)?)))).await?;
        let Some((last, now)) = seen else {
            self.declare(schedule, judge).await?;
            let now = time(self.now().await?);
            return Ok((judge(now, now), now, false));
        };
        if judge(last, now).last == last {
            return Ok((judge(last, now), now, false));
        }
        let job = &job()?;
        let ticked = self.keyed_calls.transact(Waits::Briefly, |mut talk| {
            Box::pin(async move {
                let (last, now, timing) = self.read_schedule(&mut talk, schedule).await?;
                let (turn, mut script) = (judge(time(last), time(now)), self.script());
                let times = (micros_at(turn.last), micros_at(turn.next));
                self.write_schedule(&mut script, schedule, &timing, times, true);
                talk.run(&script).await?;
                let jobs = Vec::from_iter(turn.runs.then_some(job));
                let placed = self.insert_keyed(&mut talk, &jobs, true, false).await?;
                Ok((turn, time(now), placed.iter().any(|&(_, has_joined)| has_joined)))
            })
        });
        ticked.await
    }

    pub async fn schedules(&self) -> Result<Vec<ScheduleInfo>, Error> {
        let mut script = self.script();
        script.push(format!(
            "SELECT name, func, timing, next_at FROM {} ORDER BY name",
            self.schedules
        ));
        self.read(&self.reads.run(&script).await?, |row| {
            let (name, function, timing) = (row.text(0)?, row.text(1)?, row.text(2)?);
            Ok(ScheduleInfo { name, function, timing, next_at: time(row.int(3)?) })
        })
    }

    fn select_schedule<'a>(&self, schedule: &'a ScheduleInfo, lock: &str) -> Script<'a> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let (table, name) = (&self.schedules, script.text(&schedule.name));
        script
            .push(format!("SELECT last_at, {now}, timing FROM {table} WHERE name = {name} {lock}"));
        script
    }

    /// Locks its row, and gives its last tick, the time, and its timing.
    async fn read_schedule(
        &self,
        talk: &mut Talk<'_, '_>,
        schedule: &ScheduleInfo,
    ) -> sqlx::Result<(i64, i64, String)> {
        // The first may have read the clock before it waited for the lock.
        talk.run(&self.select_schedule(schedule, self.dialect.lock())).await?;
        let script = self.select_schedule(schedule, "");
        let rows = talk.read(&script, |row| Ok((row.int(0)?, row.int(1)?, row.text(2)?))).await;
        rows?.pop().ok_or(sqlx::Error::RowNotFound)
    }

    fn write_schedule<'a>(
        &self,
        script: &mut Script<'a>,
        schedule: &'a ScheduleInfo,
        timing: &'a str,
        (last, next): (i64, i64),
        replaces: bool,
    ) {
        let text = |value: &'a str| Column::texts([value].into_iter());
        let columns = [
            ("name", text(&schedule.name)),
            ("func", text(&schedule.function)),
            ("timing", text(timing)),
            ("last_at", Column::ints([last].into_iter())),
            ("next_at", Column::ints([next].into_iter())),
        ];
        self.upsert(script, &self.schedules, columns, |new, old| if replaces { new } else { old });
    }
}
