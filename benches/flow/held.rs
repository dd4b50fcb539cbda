//! What jobs that are held back cost the others.

use std::time::{Duration, Instant};

use afterward::{Func, JobState, Queue, Quota};
use anyhow::Result;

use crate::{
    figures::{median, short},
    size,
    store::{Store, close},
    table::Column,
};

const HOUR: Duration = Duration::from_hours(1);
const BATCH: u64 = 2000;
const ROUNDS: usize = 7;

#[afterward::func]
async fn plain(_n: u64) {}

#[afterward::func(rate = "1/h")]
async fn rationed(_n: u64) {}

pub async fn measure(store: &Store) -> Result<Column> {
    let hourly = Quota::new().rate(1, HOUR);
    let cases: [(&str, Func<fn(u64) -> ()>); 4] = [
        ("Behind a serial key", PLAIN.serial("stuck")),
        ("By a key's rate", PLAIN.limit("slow", hourly)),
        ("By their function's rate", RATIONED.clone()),
        ("In a paused tube", PLAIN.tube("paused")),
    ];
    let mut column = Vec::new();
    for (name, held) in cases {
        let queue = store.new_queue(Queue::builder()).await?;
        queue.pause_tube("paused").await?;
        PLAIN.on(&queue).serial("stuck").after(HOUR).call(0).await?;
        let before = time_others(&queue).await?;
        for _ in 0..size() / 10_000 {
            held.on(&queue).call_many(0..10_000).await?;
        }
        let after = time_others(&queue).await?;
        let left = queue.count(JobState::Waiting).await? + queue.count(JobState::Ready).await?;
        anyhow::ensure!(left >= size(), "only {left} jobs were held back");
        column.push((name.to_owned(), format!("{} → {}", short(before), short(after))));
        close(queue).await?;
    }
    Ok(column)
}

/// The median time to call and run a batch that is too large to skip the claim.
async fn time_others(queue: &Queue) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        PLAIN.on(queue).call_many(0..BATCH).await?[BATCH as usize - 1].wait().await?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
    }
    Ok(median(times))
}
