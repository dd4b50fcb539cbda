//! Throwaway queues on real databases. `scripts/servers` starts the servers and gives their URLs.

#![allow(dead_code, reason = "each test program and each set of features uses a part")]

use std::{env, thread};

use afterward::{
    Builder, Queue,
    sqlx::{self, AssertSqlSafe, Connection},
};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sqlite,
    Postgres,
    /// PostgreSQL behind a pooler in transaction mode.
    PgBouncer,
    MariaDb,
    MySql,
}

/// A place for one queue's tables, which are dropped with it.
pub struct Scratch {
    pub kind: Kind,
    pub url: String,
    pub prefix: String,
    folder: Option<TempDir>,
}

impl Scratch {
    pub fn new(kind: Kind) -> Self {
        let prefix = format!("t{:016x}_", fastrand::u64(..));
        let server = |variable| {
            env::var(variable).unwrap_or_else(|_| {
                panic!("{variable} is not set; run the tests with scripts/test")
            })
        };
        let folder = (kind == Kind::Sqlite).then(|| TempDir::new().unwrap());
        let url = match (kind, &folder) {
            (_, Some(folder)) => format!("sqlite://{}", folder.path().join("jobs.db").display()),
            (Kind::Postgres, _) => server("AFTERWARD_POSTGRES_URL"),
            (Kind::PgBouncer, _) => server("AFTERWARD_PGBOUNCER_URL"),
            (Kind::MariaDb, _) => server("AFTERWARD_MARIADB_URL"),
            (Kind::MySql | Kind::Sqlite, _) => server("AFTERWARD_MYSQL_URL"),
        };
        Self { kind, url, prefix, folder }
    }

    pub async fn connect(&self, builder: Builder) -> Queue {
        builder.table_prefix(&self.prefix).connect(&self.url).await.unwrap()
    }

    /// Runs statements on a connection of their own. `{prefix}` stands for the tables' prefix.
    pub async fn execute(&self, sql: &str) -> sqlx::Result<()> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql.replace("{prefix}", &self.prefix)));
        match self.kind {
            #[cfg(feature = "sqlite")]
            Kind::Sqlite => {
                let mut connection = sqlx::SqliteConnection::connect(&self.url).await?;
                sql.execute(&mut connection).await?;
                connection.close().await
            }
            #[cfg(feature = "postgres")]
            Kind::Postgres | Kind::PgBouncer => {
                let options = self.url.parse::<sqlx::postgres::PgConnectOptions>()?;
                let options = options.extra_float_digits(None);
                let mut connection = sqlx::PgConnection::connect_with(&options).await?;
                sql.execute(&mut connection).await?;
                connection.close().await
            }
            #[cfg(feature = "mysql")]
            Kind::MariaDb | Kind::MySql => {
                let mut connection = sqlx::MySqlConnection::connect(&self.url).await?;
                sql.execute(&mut connection).await?;
                connection.close().await
            }
            #[allow(unreachable_patterns)]
            kind => panic!("the feature for {kind:?} is off"),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.folder.is_some() {
            return;
        }
        // On a thread of its own, since this may be inside a runtime. It is only tidying up.
        let tidy = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let drop = "DROP TABLE IF EXISTS {prefix}jobs, {prefix}history, {prefix}tracks, \
                        {prefix}messages, {prefix}pauses, {prefix}keys, {prefix}places, \
                        {prefix}nudges, {prefix}schedules, {prefix}activity, {prefix}locks, {prefix}meta";
            let limit = std::time::Duration::from_secs(5);
            runtime.block_on(async { tokio::time::timeout(limit, self.execute(drop)).await })??;
            anyhow::Ok(())
        };
        thread::scope(|scope| drop(scope.spawn(tidy).join()));
    }
}
