//! Starts this program again to play one part of a measurement, and plays it there.

use std::{
    env,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{burst, functions, in_memory, loads::Load, stored::Tables};

const VARIABLE: &str = "PART";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Part {
    ByHand,
    InMemory,
    Producer,
    Worker { seconds: u64 },
    Auditor,
    Burst,
}

pub struct Player(Child);

impl Part {
    /// In memory, `url` is empty.
    pub fn start(self, load: Load, url: &str) -> Result<Player> {
        let orders = serde_json::to_string(&(self, load.name, load.jobs, url))?;
        let mut command = Command::new(env::current_exe()?);
        Ok(Player(command.env(VARIABLE, orders).stdout(Stdio::piped()).spawn()?))
    }

    async fn play(self, load: Load, url: &str) -> Result<f64> {
        let tables = Tables { url };
        match self {
            Self::ByHand => in_memory::measure(load, false).await,
            Self::InMemory => in_memory::measure(load, true).await,
            Self::Producer => tables.produce(load).await,
            Self::Worker { seconds } => tables.work(load.twist, Duration::from_secs(seconds)).await,
            Self::Auditor => tables.rate_of_work().await,
            Self::Burst => {
                let builder = functions::builder(load.twist);
                let queue =
                    if url.is_empty() { builder.build()? } else { builder.connect(url).await? };
                burst::bytes_kept(queue, load.jobs).await
            }
        }
    }
}

impl Player {
    pub fn figure(self) -> Result<f64> {
        let output = self.0.wait_with_output()?;
        ensure!(output.status.success(), "a part of the measurement failed");
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }
}

/// The figure, if this process was started to play a part.
pub fn play() -> Result<Option<f64>> {
    let Ok(orders) = env::var(VARIABLE) else { return Ok(None) };
    let (part, name, jobs, url): (Part, String, u64, String) = serde_json::from_str(&orders)?;
    let load = Load { jobs, ..Load::named(&name).context("no such load")? };
    load.runtime()?.block_on(part.play(load, &url)).map(Some)
}
