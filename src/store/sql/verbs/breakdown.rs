//! Counts the jobs of each function and tube, at a cost that the cap bounds.
//!
//! One statement counts all the small groups in a window of an index. A group that fills the window is
//! counted by itself.

use super::{CALL, PUT, RUNNING, list::Group};
use crate::{
    error::Error,
    job::{Filter, JobState},
    store::{
        self,
        sql::{Dialect, database::Database, driver::Row},
    },
};

const WINDOW: u64 = 1000;

fn read(row: &dyn Row) -> sqlx::Result<(Group, u64)> {
    Ok((Group::new(row.int(0)?, row.text(1)?, row.text(2)?), row.int(3)?.cast_unsigned()))
}

impl Database {
    /// A group may come more than once.
    pub async fn breakdown(&self, cap: u64) -> Result<Vec<(store::Group, u64)>, Error> {
        let mut all = Vec::new();
        for state in JobState::ALL {
            let mut groups = self.count_groups(state, cap).await?;
            if state == JobState::Running && self.dialect != Dialect::MySql {
                groups.append(&mut self.count_leased().await?);
            }
            all.extend(
                groups.into_iter().map(|(one, count)| ((one.function, one.tube, state), count)),
            );
        }
        Ok(all)
    }

    async fn count_groups(&self, state: JobState, cap: u64) -> Result<Vec<(Group, u64)>, Error> {
        let (mut all, mut start) = (Vec::new(), Group::new(CALL, "", ""));
        loop {
            let mut script = self.script();
            let jobs = self.in_state(&mut script, state, &Filter::default());
            let from =
                [script.int(start.kind), script.text(start.function), script.text(start.tube)];
            let from = self.dialect.at_least(["kind", "func", "tube"], from);
            script.push(format!(
                "SELECT kind, func, tube, COUNT(*) FROM (SELECT kind, func, tube FROM {jobs} AND {from} \
                 ORDER BY kind, func, tube LIMIT {WINDOW}) AS part GROUP BY kind, func, tube"
            ));
            let mut groups = self.read(&self.reads.run(&script).await?, read)?;
            groups.sort_unstable();
            let is_full = groups.iter().map(|group| group.1).sum::<u64>() == WINDOW;
            let cut_short = groups.pop_if(|_| is_full);
            all.append(&mut groups);
            let Some((last, _)) = cut_short else { return Ok(all) };
            let count = self.count_group(state, &last, cap).await?;
            start = last.next_line();
            all.extend((count > 0).then_some((last, count)));
        }
    }

    async fn count_group(&self, state: JobState, group: &Group, cap: u64) -> Result<u64, Error> {
        let order = if state.is_final() { "ended_at" } else { "priority" };
        let Ok(skipped) = i64::try_from(cap - 1) else {
            return self.count_whole(state, group, &self.surveys).await;
        };
        let mut script = self.script();
        let jobs = self.in_group(&mut script, state, &Filter::default(), group);
        let skipped = script.int(skipped);
        script.push(format!("SELECT 1 FROM {jobs} ORDER BY {order} LIMIT 1 OFFSET {skipped}"));
        match self.reads.run(&script).await?.rows.is_empty() {
            true => self.count_whole(state, group, &self.reads).await,
            false => Ok(cap),
        }
    }

    async fn count_whole(
        &self,
        state: JobState,
        group: &Group,
        link: &store::sql::link::Link,
    ) -> Result<u64, Error> {
        let mut script = self.script();
        let jobs = self.in_group(&mut script, state, &Filter::default(), group);
        // The order keeps PostgreSQL to the index of groups.
        let order = if state.is_final() { "ended_at" } else { "priority" };
        script.push(match self.dialect {
            Dialect::Postgres => {
                format!("SELECT COUNT(*) FROM (SELECT 1 FROM {jobs} ORDER BY {order}) AS part")
            }
            Dialect::Sqlite | Dialect::MySql => format!("SELECT COUNT(*) FROM {jobs}"),
        });
        let counts = self.read(&link.run(&script).await?, |row| row.int(0))?;
        Ok(counts.iter().sum::<i64>().cast_unsigned())
    }

    /// No index groups these; see [`list`](super::list).
    async fn count_leased(&self) -> Result<Vec<(Group, u64)>, Error> {
        let selects = [CALL, PUT].map(|kind| {
            let jobs = self.timed(kind, RUNNING);
            format!(
                "SELECT kind, func, tube, COUNT(*) FROM (SELECT kind, func, tube FROM {jobs} \
                 ORDER BY due_at LIMIT {}) AS part GROUP BY kind, func, tube",
                i64::MAX,
            )
        });
        let mut script = self.script();
        script.push(selects.join(" UNION ALL "));
        self.read(&self.reads.run(&script).await?, read)
    }
}
