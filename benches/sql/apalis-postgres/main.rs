//! apalis-postgres, woken by `LISTEN`.

#[path = "../harness.rs"]
mod harness;

use std::time::Instant;

use anyhow::Result;
use apalis::prelude::*;
use apalis_postgres::{Config, PostgresStorage};
use sqlx::postgres::PgPoolOptions;

#[derive(Clone)]
struct Apalis(PostgresStorage<String>);

async fn noop(_: String) {
    harness::started();
}

impl harness::Contender for Apalis {
    async fn open(url: &str, _: Option<&str>) -> Result<Self> {
        // Testing a connection would add a round trip to each statement.
        let options = PgPoolOptions::new().max_connections(10).test_before_acquire(false);
        let pool = options.connect(url).await?;
        PostgresStorage::setup(&pool).await?;
        let config = Config::default().batch_size(1000).lock_tasks(false);
        Ok(Self(PostgresStorage::new(&pool).with_config(config)))
    }

    async fn call(&mut self, n: u64) -> Result<()> {
        Ok(self.0.push(harness::argument(n)).await?)
    }

    async fn fill(&mut self, jobs: u64) -> Result<()> {
        Ok(self.0.push_bulk((0..jobs).map(harness::argument).collect()).await?)
    }

    async fn work(&mut self) -> Result<()> {
        let worker = WorkerBuilder::new("bench").backend(self.0.clone().with_pubsub()).build(noop);
        tokio::spawn(async { worker.run().await.expect("the worker failed") });
        Ok(())
    }

    async fn settle(&mut self) -> Result<Instant> {
        let busy = "SELECT EXISTS (SELECT FROM apalis.jobs WHERE status <> 'Done')";
        harness::poll_while(async || Ok(sqlx::query_scalar(busy).fetch_one(self.0.pool()).await?))
            .await
    }
}

fn main() -> Result<()> {
    harness::main::<Apalis>()
}
