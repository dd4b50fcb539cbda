//! An application's own pool, on any of the databases.

#![allow(dead_code, reason = "each test program uses a part")]

use std::{any::Any, time::Duration};

use afterward::{
    Builder, Error, JobContext, Queue,
    sqlx::{self, AssertSqlSafe, pool::PoolOptions},
};

#[derive(Clone)]
pub enum Pool {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgPool),
    #[cfg(feature = "mysql")]
    MySql(sqlx::MySqlPool),
}

macro_rules! with_any {
    ($any:expr, $pool:ident => $body:expr) => {
        match *$any {
            #[cfg(feature = "sqlite")]
            Pool::Sqlite(ref $pool) => $body,
            #[cfg(feature = "postgres")]
            Pool::Postgres(ref $pool) => $body,
            #[cfg(feature = "mysql")]
            Pool::MySql(ref $pool) => $body,
        }
    };
}
#[allow(unused_imports, reason = "only some test programs add statements of their own")]
pub(crate) use with_any;

impl Pool {
    /// It opens no connection until it is used.
    pub fn new(url: &str, size: u32) -> Self {
        Self::with_patience(url, size, Duration::from_secs(30))
    }

    /// `patience` is how long a use waits for a connection.
    pub fn with_patience(url: &str, size: u32, patience: Duration) -> Self {
        fn lazy<DB: sqlx::Database>(url: &str, size: u32, patience: Duration) -> sqlx::Pool<DB> {
            PoolOptions::new()
                .max_connections(size)
                .acquire_timeout(patience)
                .connect_lazy(url)
                .unwrap()
        }
        match url.split_once(':').unwrap().0 {
            #[cfg(feature = "sqlite")]
            "sqlite" => Self::Sqlite(lazy(url, size, patience)),
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => Self::Postgres(lazy(url, size, patience)),
            #[cfg(feature = "mysql")]
            "mysql" | "mariadb" => Self::MySql(lazy(url, size, patience)),
            scheme => panic!("the feature for {scheme} is off"),
        }
    }

    pub async fn connect(&self, builder: Builder) -> Result<Queue, Error> {
        with_any!(self, pool => builder.connect_pool(pool.clone()).await)
    }

    pub async fn hold_connection(&self, time: Duration) -> sqlx::Result<()> {
        with_any!(self, pool => {
            let _connection = pool.acquire().await?;
            tokio::time::sleep(time).await;
            Ok(())
        })
    }

    /// Commits even after a refusal, so that anything which that had written would show.
    pub async fn finish_in(
        &self,
        ctx: &JobContext,
        value: impl Any + Send + Sync,
    ) -> sqlx::Result<Result<(), Error>> {
        with_any!(self, pool => {
            let mut transaction = pool.begin().await?;
            let finished = ctx.finish_in(&mut transaction, value).await;
            transaction.commit().await.map(|()| finished)
        })
    }

    /// Runs a statement in a transaction, which holds its locks until it is dropped.
    pub async fn lock(&self, sql: String) -> Box<dyn Any> {
        with_any!(self, pool => {
            let mut transaction = pool.begin().await.unwrap();
            // SQLite gives up after a while if other writers keep the file busy.
            while let Err(error) = sqlx::raw_sql(AssertSqlSafe(&*sql)).execute(&mut *transaction).await {
                assert!(error.to_string().contains("database is locked"), "{error}");
            }
            Box::new(transaction)
        })
    }

    /// The first column of a query.
    pub async fn numbers(&self, sql: String) -> Vec<i64> {
        with_any!(self, pool => {
            let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(pool).await.unwrap();
            rows.iter().map(|row| sqlx::Row::get(row, 0)).collect()
        })
    }
}
