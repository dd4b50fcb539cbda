//! graphile_worker on PostgreSQL, tuned for work-off. It deletes finished jobs.

#[path = "../harness.rs"]
mod harness;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext,
    WorkerOptions,
};
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, postgres::PgPoolOptions};

#[derive(Clone)]
struct Graphile {
    worker: Arc<Worker>,
    pool: PgPool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Noop(String);

impl TaskHandler for Noop {
    const IDENTIFIER: &str = "noop";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        harness::started();
    }
}

impl harness::Contender for Graphile {
    async fn open(url: &str, _: Option<&str>) -> Result<Self> {
        // Testing a connection would add a round trip to each statement.
        let options = PgPoolOptions::new().max_connections(20).test_before_acquire(false);
        let pool = options.connect(url).await?;
        let worker = WorkerOptions::default()
            .pg_pool(pool.clone())
            .concurrency(24)
            .local_queue(LocalQueueConfig::default().with_size(5000))
            .complete_job_batch_delay(Duration::from_millis(5))
            .listen_os_shutdown_signals(false)
            .define_job::<Noop>()
            .init()
            .await?;
        Ok(Self { worker: Arc::new(worker), pool })
    }

    async fn call(&mut self, n: u64) -> Result<()> {
        self.worker.create_utils().add_job(Noop(harness::argument(n)), JobSpec::default()).await?;
        Ok(())
    }

    async fn fill(&mut self, jobs: u64) -> Result<()> {
        let spec = JobSpec::default();
        let jobs: Vec<_> = (0..jobs).map(|n| (Noop(harness::argument(n)), &spec)).collect();
        self.worker.create_utils().add_jobs(&jobs).await?;
        Ok(())
    }

    async fn work(&mut self) -> Result<()> {
        let worker = self.worker.clone();
        tokio::spawn(async move { worker.run().await.expect("the worker failed") });
        Ok(())
    }

    async fn settle(&mut self) -> Result<Instant> {
        let busy = "SELECT EXISTS (SELECT FROM graphile_worker._private_jobs)";
        harness::poll_while(async || Ok(sqlx::query_scalar(busy).fetch_one(&self.pool).await?))
            .await
    }
}

fn main() -> Result<()> {
    harness::main::<Graphile>()
}
