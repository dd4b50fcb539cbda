//! The builder's options for a database, and connecting to one.

use std::time::Duration;

use super::{Builder, Queue};
#[cfg(feature = "sql")]
use crate::store::sql::{self, Dialect, Driver, Source, Sql};
use crate::{error::Error, store::url::Url};

/// Of these options, a queue in memory uses only `retention`. It refuses the two that limit a worker,
/// and takes no notice of the rest.
impl Builder {
    /// What the names of the queue's tables start with; `afterward_` by default. Queues with
    /// different prefixes share a database and nothing else.
    pub fn table_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.store.table_prefix = prefix.into();
        self
    }

    /// Whether connecting creates and upgrades the tables, as it does by default. With `false`, run
    /// the SQL that `schema_sql` gives.
    pub fn migrate(mut self, migrates: bool) -> Self {
        self.store.migrates = migrates;
        self
    }

    /// How long a job stays with a worker that has gone silent; 30 seconds by default. A live
    /// worker renews its leases, so this is no limit on how long a function takes.
    pub fn lease(mut self, length: Duration) -> Self {
        self.store.lease = length;
        self
    }

    /// The longest that an idle worker or a waiting ticket goes without asking the database; 200 ms
    /// by default.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.store.poll_interval = interval;
        self
    }

    /// How long a job that has ended stays readable, with its messages and result.
    ///
    /// In a database that is 24 hours by default. Every worker prunes, so the shortest setting among
    /// them counts. With `concurrency(0)`, a queue prunes outside work once it has created any, and
    /// the kinds of job that its tubes have completed or aborted.
    ///
    /// In memory it is an hour, and only the last 10,000 jobs are kept.
    pub fn retention(mut self, time: Duration) -> Self {
        self.store.retention = Some(time);
        self
    }

    /// The most jobs that one claim takes. By default a worker claims only what it can start at
    /// once, up to 1,024.
    ///
    /// A batch larger than the [`concurrency`](Self::concurrency) lets a worker hold that many
    /// jobs, started or not. That speeds up quick jobs, but keeps them from other workers, and
    /// ahead of more urgent ones that come later. It stops doing so once it meets a job with a
    /// [limit](crate::Quota), whose claim counts as its start.
    pub fn claim_batch(mut self, jobs: usize) -> Self {
        self.store.claim_batch = Some(jobs);
        self
    }

    /// Runs only the calls of these functions, and leaves the rest to other workers.
    pub fn only_functions(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.store.only_functions = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Runs only the calls in these tubes, and leaves the rest to other workers.
    pub fn only_tubes(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.store.only_tubes = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Builds a queue that keeps its calls in the database at `url`, and starts to run those that
    /// are there.
    ///
    /// | Feature | URL |
    /// |---|---|
    /// | `sqlite` | `sqlite://jobs.db`; a missing file is created, unless migration is off |
    /// | `postgres` | `postgres://user:password@host/database?sslmode=verify-full` |
    /// | `mysql` | `mysql://user:password@host/database?ssl-mode=verify_identity` |
    ///
    /// # Errors
    /// Those of [`build`](Self::build). `Config` if the URL is malformed or its feature is off;
    /// `Unavailable` or `Database` if the database cannot be reached or used; `Schema` if its
    /// tables are newer than this version, or missing while migration is off.
    #[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
    pub async fn connect(self, url: impl AsRef<str>) -> Result<Queue, Error> {
        let url = Url::parse(url.as_ref())?;
        #[cfg(feature = "sql")]
        return match sql::from_url(&url, self.store.migrates) {
            Ok(source) => self.open(source).await,
            Err(error) => Err(error),
        };
        #[cfg(not(feature = "sql"))]
        Err(url.feature_is_off())
    }
}

#[cfg(feature = "sql")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
impl Builder {
    /// [`connect`](Self::connect), through the application's own pool and with its settings.
    ///
    /// The queue borrows a connection for each batch. A worker also opens one of its own to renew
    /// leases, and on PostgreSQL one to listen on.
    ///
    /// # Errors
    /// As for `connect`.
    pub async fn connect_pool<DB: Driver>(self, pool: sqlx::Pool<DB>) -> Result<Queue, Error> {
        self.open(sql::from_pool(pool)).await
    }

    /// The SQL that creates this queue's tables. It is safe to run more than once.
    ///
    /// # Errors
    /// `Config` for a bad table prefix.
    pub fn schema_sql(&self, dialect: Dialect) -> Result<String, Error> {
        self.store.check_prefix()?;
        Ok(sql::schema::sql(dialect, &self.store.table_prefix))
    }

    async fn open(mut self, source: std::sync::Arc<dyn Source>) -> Result<Queue, Error> {
        self.settings.encodes = true;
        let settings = self.store.clone();
        let (tickers, memory) = (self.tickers()?, self.into_memory()?);
        // Connections belong to the runtime that opens them.
        let opening = memory.runtime().spawn({
            let memory = memory.clone();
            async move {
                let handle = Sql::open(source, settings, memory.clone()).await?;
                tickers.start_stored(&memory, &handle.0).await.map(|()| handle)
            }
        });
        let gone = |_| crate::store::memory::Closed::RuntimeGone.error();
        let _handle = opening.await.map_err(gone)??;
        Ok(Queue::new(&memory))
    }
}
