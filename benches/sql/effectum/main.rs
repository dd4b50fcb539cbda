//! effectum on SQLite, as shipped or with the setting `tuned`.

#[path = "../harness.rs"]
mod harness;

use std::{path::Path, sync::Arc, time::Instant};

use anyhow::Result;
use effectum::{Job, JobRunner, Queue, RunningJob, Worker};

#[derive(Clone)]
struct Effectum {
    queue: Arc<Queue>,
    tuned: bool,
}

async fn noop(job: RunningJob, (): ()) -> Result<(), effectum::Error> {
    job.json_payload::<String>()?;
    harness::started();
    Ok(())
}

fn job(n: u64) -> Result<Job> {
    Ok(Job::builder("noop").json_payload(&harness::argument(n))?.build())
}

impl harness::Contender for Effectum {
    async fn open(url: &str, setting: Option<&str>) -> Result<Self> {
        let path = Path::new(url.trim_start_matches("sqlite://"));
        let tuned = setting == Some("tuned");
        if tuned {
            // It ships with a rollback journal, but keeps the mode of a file that exists.
            rusqlite::Connection::open(path)?
                .query_row("PRAGMA journal_mode = wal", [], |_| Ok(()))?;
        }
        Ok(Self { queue: Arc::new(Queue::new(path).await?), tuned })
    }

    async fn call(&mut self, n: u64) -> Result<()> {
        self.queue.add_job(job(n)?).await?;
        Ok(())
    }

    async fn fill(&mut self, jobs: u64) -> Result<()> {
        self.queue.add_jobs((0..jobs).map(job).collect::<Result<_>>()?).await?;
        Ok(())
    }

    async fn work(&mut self) -> Result<()> {
        let mut worker =
            Worker::builder(&self.queue, ()).jobs([JobRunner::builder("noop", noop).build()]);
        if self.tuned {
            worker = worker.max_concurrency(1000).min_concurrency(500);
        }
        std::mem::forget(worker.build().await?); // A dropped worker stops.
        Ok(())
    }

    async fn settle(&mut self) -> Result<Instant> {
        harness::poll_while(async || {
            let active = self.queue.num_active_jobs().await?;
            Ok(active.pending + active.running > 0)
        })
        .await
    }
}

fn main() -> Result<()> {
    harness::main::<Effectum>()
}
