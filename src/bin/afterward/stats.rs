//! `stats`: what the queue has, and what it did in the last minute.

use std::{collections::BTreeMap, time::Duration};

use afterward::{Activity, Health, JobCount, JobState};
use clap::Args;
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::json;

use crate::{
    database::Database,
    failure::{Failure, Outcome},
    output::{self, Output},
    progress, time, words,
};

/// Counting takes time for each job.
pub const CAP: u64 = 100_000;

#[derive(Args)]
pub struct Stats {
    /// Count every job, and not only the first 100,000 of each group
    #[arg(long)]
    exact: bool,
    /// Also tell how long the oldest due job has waited; this reads every unfinished job
    #[arg(long)]
    health: bool,
}

#[derive(Default, Serialize)]
struct Total {
    count: u64,
    is_capped: bool,
}

impl Total {
    fn of<'a>(groups: impl IntoIterator<Item = &'a JobCount>, state: JobState) -> Self {
        let groups = groups.into_iter().filter(|group| group.state == state);
        groups.fold(Self::default(), |total, group| Self {
            count: total.count + group.count,
            is_capped: total.is_capped || group.is_capped,
        })
    }

    fn cell(&self) -> String {
        format!("{}{}", HumanCount(self.count), if self.is_capped { "+" } else { "" })
    }
}

impl Stats {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        let queue = database.connect().await?;
        let spinner = (self.exact || self.health).then(|| progress::spinner("counting"));
        let (groups, paused, steps) = tokio::try_join!(
            queue.breakdown(if self.exact { u64::MAX } else { CAP }),
            queue.paused_tubes(),
            queue.activity(Duration::from_secs(60), Duration::from_secs(1)),
        )?;
        let health = if self.health { Some(queue.health().await) } else { None };
        drop(spinner);
        if let Some(outage) = health.as_ref().and_then(|health| health.outage.as_ref()) {
            return Err(Failure::Failed(format!("the health check failed: {}", outage.cause)));
        }

        let sum = |part: fn(&Activity) -> u64| steps.iter().map(part).sum::<u64>();
        let (finished, failed) = (sum(|step| step.finished), sum(|step| step.failed));
        // The rest of `Health` is about the functions that a program links, and this links none.
        let oldest_ready = health.map(|Health { oldest_ready, .. }| oldest_ready);
        if out.is_json {
            let totals = JobState::ALL.map(|state| (state, Total::of(&groups, state)));
            let health = |wait: Option<Duration>| json!({ "oldest_ready": wait.map(|wait| wait.as_secs_f64()) });
            return output::json(&json!({
                "totals": BTreeMap::from(totals),
                "groups": groups,
                "paused_tubes": paused,
                "last_minute": { "finished": finished, "failed": failed },
                "health": oldest_ready.map(health),
            }));
        }

        print_counts(&groups)?;
        let (finished, failed) = (HumanCount(finished), HumanCount(failed));
        output::line("")?;
        output::line(format!("Attempts in the last minute: {finished} finished, {failed} failed"))?;
        if !paused.is_empty() {
            output::line(format!("Paused tubes: {}", paused.join(", ")))?;
        }
        if let Some(wait) = oldest_ready {
            let wait = wait.map_or("none".into(), |wait| format!("waiting {}", time::rough(wait)));
            output::line(format!("Oldest due job: {wait}"))?;
        }
        if groups.iter().any(|group| group.is_capped) {
            output::line("Counting stopped where there is a +; --exact counts on.")?;
        }
        Ok(())
    }
}

fn print_counts(groups: &[JobCount]) -> Outcome {
    // Most queues never have a job in the other two.
    let is_shown = |state: &JobState| {
        !matches!(state, JobState::Created | JobState::Expired)
            || groups.iter().any(|group| group.state == *state)
    };
    let states: Vec<_> = JobState::ALL.into_iter().filter(is_shown).collect();
    let row = |names: [String; 2], groups: &[JobCount]| {
        let counts = states.iter().map(|&state| Total::of(groups, state).cell());
        names.into_iter().chain(counts).collect::<Vec<_>>()
    };

    let headings = states.iter().map(|state| state.to_string().to_uppercase());
    let mut rows = vec![["FUNCTION".into(), "TUBE".into()].into_iter().chain(headings).collect()];
    for line in groups.chunk_by(|a, b| (&a.function, &a.tube) == (&b.function, &b.tube)) {
        rows.push(row([words::name(&line[0].function), words::name(&line[0].tube)], line));
    }
    rows.push(row(["(all)".into(), String::new()], groups));
    output::table(rows, |column| column >= 2)
}
