//! apalis-mysql on MySQL or MariaDB, tuned.

#[path = "../harness.rs"]
mod harness;

use std::time::{Duration, Instant};

use anyhow::Result;
use apalis::prelude::*;
use apalis_codec::json::JsonCodec;
use apalis_mysql::{Config, MySqlStorage, fetcher::MySqlFetcher};
use sqlx::{Executor, mysql::MySqlPoolOptions};

#[derive(Clone)]
struct Apalis(MySqlStorage<String, JsonCodec<Vec<u8>>, MySqlFetcher>);

async fn noop(_: String) {
    harness::started();
}

impl harness::Contender for Apalis {
    async fn open(url: &str, _: Option<&str>) -> Result<Self> {
        // Testing a connection would add a round trip to each statement.
        let options = MySqlPoolOptions::new().max_connections(64).test_before_acquire(false);
        // Under the default isolation level, a work-off can stall on MariaDB.
        let isolation = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";
        let pool = options
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(isolation).await.map(drop) })
            })
            .connect(url)
            .await?;
        let version: String = sqlx::query_scalar("SELECT version()").fetch_one(&pool).await?;
        let mariadb = version.contains("MariaDB");
        let mut schema = MySqlStorage::migrations();
        if mariadb {
            // The schema names a collation that MariaDB 10 lacks. This is the cheapest there is.
            for step in schema.migrations.to_mut() {
                step.sql = step.sql.replace("utf8mb4_0900_ai_ci", "utf8mb4_bin").into();
            }
        }
        schema.run(&pool).await?;
        // Only a poll finds a new job, so pick-up is as fast as the interval is short.
        let poll = StrategyBuilder::new().apply(IntervalStrategy::new(Duration::from_millis(1)));
        // Each claim sorts every waiting job, so claims are large: the best size tried on each.
        let batch = if mariadb { 5_000 } else { 50_000 };
        let config = Config::new("bench").set_buffer_size(batch).with_poll_interval(poll.build());
        Ok(Self(MySqlStorage::new_with_config(&pool, &config)))
    }

    async fn call(&mut self, n: u64) -> Result<()> {
        Ok(self.0.push(harness::argument(n)).await?)
    }

    async fn fill(&mut self, jobs: u64) -> Result<()> {
        self.0.push_bulk((0..jobs).map(harness::argument).collect()).await?;
        // As the server would have done in time. It speeds up the work-off on MySQL.
        sqlx::raw_sql("ANALYZE TABLE jobs").execute(self.0.pool()).await?;
        Ok(())
    }

    async fn work(&mut self) -> Result<()> {
        let worker =
            WorkerBuilder::new("bench").backend(self.0.clone()).concurrency(256).build(noop);
        tokio::spawn(async { worker.run().await.expect("the worker failed") });
        Ok(())
    }

    async fn settle(&mut self) -> Result<Instant> {
        let busy =
            "SELECT EXISTS (SELECT 1 FROM jobs WHERE job_type = 'bench' AND status <> 'Done')";
        harness::poll_while(async || Ok(sqlx::query_scalar(busy).fetch_one(self.0.pool()).await?))
            .await
    }
}

fn main() -> Result<()> {
    harness::main::<Apalis>()
}
