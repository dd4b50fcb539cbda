//! What tubes read of jobs and of each other.

use super::{
    BURIED, CALL, HELD, PUT, READY, RUNNING, UNSET_TUBE, WAITING,
    by_hand::{column_of, within},
    claim::Line,
    duration, state_of,
};
use crate::{
    error::Error,
    job::{
        DEFAULT_PRIORITY, DEFAULT_TTR, JobId, JobState, JobStats, TubeJob, TubeStats, URGENT_BELOW,
        hand::{Counter, PLAIN, Reach},
        names::DEFAULT_TUBE,
    },
    store::sql::{database::Database, driver::Row, script::Script},
};

impl Database {
    /// The plain jobs, by way of the index that orders them by tube, state and `due_at`.
    fn plain(&self) -> String {
        format!("{} WHERE func = '{PLAIN}'", self.dialect.through(&self.jobs, "plain"))
    }

    pub(super) fn plain_in<'a>(&self, script: &mut Script<'a>, tube: &'a str) -> String {
        format!("{} AND tube = {}", self.plain(), script.text(tube))
    }

    /// Reads these columns of one job, if it is within reach.
    async fn read_one<T>(
        &self,
        columns: &str,
        id: JobId,
        reach: &Reach,
        read: impl Fn(&dyn Row) -> sqlx::Result<T>,
    ) -> Result<Option<T>, Error> {
        let Some(serial) = self.serial_of(id) else { return Ok(None) };
        let mut script = self.script();
        let (id, within) = (script.int(serial), within(&mut script, reach));
        // The `CASE` keeps a planner from any index but that of ids.
        script.push(format!(
            "SELECT {columns} FROM {} AS job \
             WHERE id = {id} AND CASE WHEN {within} THEN 1 ELSE 0 END = 1",
            self.jobs,
        ));
        self.first_row(&script, read).await
    }

    pub async fn peek_job(&self, id: JobId, reach: &Reach) -> Result<Option<TubeJob>, Error> {
        self.read_one("kind, arguments, body", id, reach, |row| {
            let body = row.bytes(if row.int(0)? == CALL { 1 } else { 2 })?;
            Ok(TubeJob { id, body: body.to_vec().into() })
        })
        .await
    }

    pub async fn peek_first(&self, tube: &str, state: JobState) -> Result<Option<TubeJob>, Error> {
        let line = Line { function: PLAIN.to_owned(), tube: tube.to_owned() };
        let mut script = self.script();
        let jobs = if state == JobState::Ready {
            format!("{} ORDER BY priority", self.in_line(&mut script, PUT, &line))
        } else {
            let jobs = self.plain_in(&mut script, tube);
            format!("{jobs} AND state = {} ORDER BY due_at", state as i64)
        };
        script.push(format!("SELECT id, body FROM {jobs}, id LIMIT 1"));
        self.first_row(&script, |row| {
            Ok(TubeJob { id: self.id_of(row.int(0)?), body: row.bytes(1)?.to_vec().into() })
        })
        .await
    }

    pub async fn job_stats(&self, id: JobId, reach: &Reach) -> Result<Option<JobStats>, Error> {
        use Counter::{Buries, Kicks, Releases, Reserves, Timeouts};
        let counters = [Reserves, Timeouts, Releases, Buries, Kicks].map(column_of).join(", ");
        let (now, lag) = (self.dialect.now(), self.dialect.clock_step());
        let columns = format!(
            "tube, func, state, priority, {now} - created_at, delay, ttr, \
             due_at % {HELD} - {now}, {counters}, lease, due_at"
        );
        self.read_one(&columns, id, reach, |row| {
            let count = |column| row.int(column).map(i64::cast_unsigned);
            let (stored, left) = (row.int(2)?, row.int(7)?);
            let has_lapsed = row.int(13)? < 0 && left <= 0;
            let state = if has_lapsed || (stored == WAITING && left <= 0 && row.int(14)? < HELD) {
                READY
            } else {
                stored
            };
            // A time is stored with the clock's lag added, and may have been read from a finer clock.
            let left = if matches!(state, WAITING | RUNNING) { left - 2 * lag } else { 0 };
            Ok(JobStats {
                id,
                tube: Some(row.text(0)?)
                    .filter(|tube| tube != UNSET_TUBE)
                    .unwrap_or(DEFAULT_TUBE.into()),
                function: Some(row.text(1)?).filter(|name| name != PLAIN),
                state: state_of(state),
                priority: row.int(3)?.try_into().unwrap_or(DEFAULT_PRIORITY),
                age: duration(row.int(4)?),
                delay: duration(row.int(5)?),
                ttr: row.maybe_int(6)?.map_or(DEFAULT_TTR, duration),
                time_left: duration(left),
                reserves: count(8)?,
                timeouts: count(9)? + u64::from(has_lapsed),
                releases: count(10)?,
                buries: count(11)?,
                kicks: count(12)?,
            })
        })
        .await
    }

    /// Without the counts of clients. It reads an index entry for each of the tube's plain jobs.
    pub async fn tube_stats(&self, tube: &str) -> Result<TubeStats, Error> {
        const URGENT: i64 = -1;
        const PAUSE: i64 = -2;
        let line = Line { function: PLAIN.to_owned(), tube: tube.to_owned() };
        let (mut script, now) = (self.script(), self.dialect.now());
        let (all, ready) =
            (self.plain_in(&mut script, tube), self.in_line(&mut script, PUT, &line));
        let pause = format!("{} AND tube = {}", self.live_pauses(), script.text(tube));
        script.push(format!(
            "SELECT state + 0, COUNT(*), 0 FROM {all} GROUP BY state \
             UNION ALL SELECT {URGENT}, COUNT(*), 0 FROM {ready} AND priority < {URGENT_BELOW} \
             UNION ALL SELECT {PAUSE}, length, ends_at - {now} FROM {pause}"
        ));
        let answer = self.reads.run(&script).await?;
        let mut stats = TubeStats::default();
        let rows = self.read(&answer, |row| Ok((row.int(0)?, row.int(1)?, row.int(2)?)))?;
        for (what, count, left) in rows {
            match what {
                WAITING => stats.delayed = count.cast_unsigned(),
                READY => stats.ready = count.cast_unsigned(),
                RUNNING => stats.reserved = count.cast_unsigned(),
                BURIED => stats.buried = count.cast_unsigned(),
                URGENT => stats.urgent = count.cast_unsigned(),
                _ => (stats.pause, stats.pause_left) = (duration(count), duration(left.min(count))),
            }
        }
        Ok(stats)
    }

    pub(super) fn live_pauses(&self) -> String {
        format!("{} WHERE ends_at > {}", self.pauses, self.dialect.now())
    }

    pub async fn now(&self) -> Result<i64, Error> {
        let mut script = self.script();
        script.push(format!("SELECT {}", self.dialect.now()));
        Ok(self.first_row(&script, |row| row.int(0)).await?.unwrap_or_default())
    }

    /// The first tube with plain jobs whose name is not before `start`.
    pub async fn tube_from(&self, start: &str) -> Result<Option<String>, Error> {
        let mut script = self.script();
        let (jobs, start) = (self.plain(), script.text(start));
        script.push(format!("SELECT tube FROM {jobs} AND tube >= {start} ORDER BY tube LIMIT 1"));
        self.first_row(&script, |row| row.text(0)).await
    }

    pub(super) fn select_paused(&self) -> Script<'static> {
        let mut script = self.script();
        script.push(format!("SELECT tube FROM {}", self.live_pauses()));
        script
    }

    pub async fn paused_tubes(&self) -> Result<Vec<String>, Error> {
        self.read(&self.reads.run(&self.select_paused()).await?, |row| row.text(0))
    }
}
