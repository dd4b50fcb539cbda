//! What the soak says to a database itself, on connections that the library does not know.

use afterward::{
    JobContext, Queue, Ticket,
    sqlx::{self, AssertSqlSafe},
};

use crate::{
    job::Job,
    member::WORK,
    pool::{Pool, with_any},
};

/// The others have a fixed size, but for `activity`, which keeps an hour whatever the retention.
const GROWING_TABLES: [&str; 8] = [
    "jobs WHERE func <> 'tick'",
    "history WHERE func <> 'tick'",
    "tracks",
    "messages",
    "pauses",
    "keys",
    "places",
    "nudges",
];

impl Pool {
    async fn execute(&self, sql: &str) -> sqlx::Result<()> {
        with_any!(self, pool => sqlx::raw_sql(AssertSqlSafe(sql)).execute(pool).await.map(drop))
    }

    pub async fn create_tables(&self) {
        self.execute("CREATE TABLE soak_effects (job BIGINT)").await.unwrap();
        let pulses = "CREATE TABLE soak_pulses (process BIGINT PRIMARY KEY, beats BIGINT)";
        self.execute(pulses).await.unwrap();
    }

    /// A write, since that is what the renewal of a lease needs.
    pub async fn pulse(&self, process: u32) -> sqlx::Result<()> {
        let (insert, beat) = (
            format!("INSERT INTO soak_pulses VALUES ({process}, 0)"),
            "beats = soak_pulses.beats + 1",
        );
        let sql = match self {
            Self::MySql(_) => format!("{insert} ON DUPLICATE KEY UPDATE {beat}"),
            _ => format!("{insert} ON CONFLICT (process) DO UPDATE SET {beat}"),
        };
        self.execute(&sql).await
    }

    /// Leaves out the schedule's jobs, which go on at rest.
    pub async fn count_rows(&self) -> sqlx::Result<u64> {
        let counts = GROWING_TABLES.map(|rows| format!("(SELECT COUNT(*) FROM afterward_{rows})"));
        let sql = AssertSqlSafe(format!("SELECT {}", counts.join(" + ")));
        let rows: i64 =
            with_any!(self, pool => sqlx::Row::get(&sqlx::raw_sql(sql).fetch_one(pool).await?, 0));
        Ok(rows as u64)
    }

    /// The job of each committed `finish_with_effect`.
    pub async fn effects(&self) -> Vec<i64> {
        self.numbers("SELECT job FROM soak_effects".to_owned()).await
    }

    pub async fn finish_with_effect(&self, ctx: &JobContext, job: u64) -> anyhow::Result<()> {
        let effect = AssertSqlSafe(format!("INSERT INTO soak_effects VALUES ({job})"));
        with_any!(self, pool => {
            let mut transaction = pool.begin().await?;
            sqlx::raw_sql(effect).execute(&mut *transaction).await?;
            ctx.finish_in(&mut transaction, job).await?;
            Ok(transaction.commit().await?)
        })
    }

    /// `None` if it was rolled back.
    pub async fn call_in_transaction(
        &self,
        queue: &Queue,
        job: &Job,
        commits: bool,
    ) -> anyhow::Result<Option<Ticket<u64>>> {
        with_any!(self, pool => {
            let mut transaction = pool.begin().await?;
            let ticket = WORK.on(queue).call_in(&mut transaction, job.number, job.plan).await?;
            match commits {
                true => transaction.commit().await?,
                false => transaction.rollback().await?,
            }
            Ok(commits.then_some(ticket))
        })
    }
}
