//! `prune`: removes the jobs that ended long ago.

use std::time::Duration;

use clap::Args;
use serde_json::json;

use crate::{database::Database, failure::Outcome, output::Output, progress, time, words};

#[derive(Args)]
pub struct Prune {
    /// How long ago they ended, or before when: "7 days", 12h, 2027-01-01
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Duration,
}

fn parse_age(text: &str) -> Result<Duration, String> {
    time::parse_duration(text).or_else(|not_a_duration| match time::parse_time(text) {
        Ok(time) => time.elapsed().map_err(|_| "that time has not come yet".into()),
        Err(_) if not_a_duration == time::AMBIGUOUS_M => Err(not_a_duration),
        Err(not_a_time) => Err(format!("{not_a_duration}, and {not_a_time}")),
    })
}

impl Prune {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        let queue = database.connect().await?;
        let bar = progress::counter("pruning");
        let pruned = queue.prune(self.older_than, |count| bar.inc(count)).await?;
        drop(bar);
        out.either(&json!({ "pruned": pruned }), format!("Pruned {}", words::jobs(pruned)))
    }
}
