//! afterward with its defaults, or with one of these settings:
//!
//! - `normal` lowers SQLite's sync level to that of tuned effectum;
//! - `ahead` claims as many jobs at a time as tuned graphile_worker does;
//! - `apart` calls through another queue than the worker's, as another process would.

#[path = "../harness.rs"]
mod harness;

use std::time::{Duration, Instant};

use afterward::{Builder, Queue};
use anyhow::{Context, Result};

#[derive(Clone)]
struct Afterward {
    url: String,
    setting: Option<String>,
    caller: Queue,
    worker: Option<Queue>,
}

#[afterward::func]
async fn noop(_n: String) {
    harness::started();
}

async fn connect(builder: Builder, url: &str, setting: Option<&str>) -> Result<Queue> {
    let parameters = if setting == Some("normal") { "?synchronous=normal" } else { "" };
    Ok(builder.connect(format!("{url}{parameters}")).await?)
}

impl harness::Contender for Afterward {
    async fn open(url: &str, setting: Option<&str>) -> Result<Self> {
        let caller = connect(Queue::builder().concurrency(0), url, setting).await?;
        Ok(Self { url: url.into(), setting: setting.map(Into::into), caller, worker: None })
    }

    async fn call(&mut self, n: u64) -> Result<()> {
        NOOP.on(&self.caller).call(harness::argument(n)).await?;
        Ok(())
    }

    async fn fill(&mut self, jobs: u64) -> Result<()> {
        NOOP.on(&self.caller).call_many((0..jobs).map(harness::argument)).await?;
        Ok(())
    }

    async fn work(&mut self) -> Result<()> {
        let setting = self.setting.as_deref();
        let builder = Queue::builder();
        let builder = if setting == Some("ahead") { builder.claim_batch(5000) } else { builder };
        let worker = connect(builder, &self.url, setting).await?;
        if setting != Some("apart") {
            self.caller = worker.clone();
        }
        self.worker = Some(worker);
        Ok(())
    }

    async fn settle(&mut self) -> Result<Instant> {
        let worker = self.worker.as_ref().context("no worker")?;
        let _report = worker.drain(Duration::from_secs(60)).await?;
        Ok(Instant::now())
    }
}

fn main() -> Result<()> {
    harness::main::<Afterward>()
}
