//! Times a page of each listing, and counts, beside few jobs and beside many.
//!
//! The rare jobs are the oldest, so a listing that walked from the newest would pass all the others.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use afterward::{JobState, Queue};
use anyhow::{Result, ensure};
use futures::future::try_join_all;

use crate::{
    Column,
    figures::{median, setting, short, with_commas},
    store::{Store, close},
};

const PAGE: usize = 100;
const FEW: usize = 1_000;
const ENDED_IN_MEMORY: usize = 10_000;

/// Milliseconds, each with the name of its row.
type Times = Vec<(String, f64)>;

#[afterward::func]
async fn common(_number: usize) {}

#[afterward::func(tube = "rare")]
async fn rare(_number: usize) {}

fn many() -> usize {
    setting("BACKLOG", 1_000_000).max(FEW)
}

pub fn title() -> String {
    let [few, many] = [FEW, many()].map(|jobs| with_commas(jobs as f64));
    format!("Milliseconds for a page of {PAGE} or a count, beside {few} jobs → beside {many}:")
}

pub async fn measure(store: &Store) -> Result<Column> {
    let (few, many) = (beside(store, FEW).await?, beside(store, many()).await?);
    let row = |((case, few), (_, many))| (case, format!("{} → {}", short(few), short(many)));
    Ok(few.into_iter().zip(many).map(row).collect())
}

async fn beside(store: &Store, jobs: usize) -> Result<Times> {
    let mut queue = store.new_queue(Queue::builder().concurrency(0)).await?;
    add_rare(&queue).await?;
    add_common(&queue, jobs - PAGE).await?;
    let mut times = pages(&queue, "Unfinished", JobState::Waiting).await?;
    let counts = async || Ok(queue.counts().await?.ready as usize);
    times.push(("Unfinished, `counts()`".into(), time(jobs - PAGE, counts).await?));

    let mut ended = jobs - PAGE;
    if store.is_memory() {
        // No other queue can run its calls, and any more would push the rare ones out.
        close(std::mem::replace(&mut queue, store.new_queue(Queue::builder()).await?)).await?;
        ended = ended.min(ENDED_IN_MEMORY - PAGE);
        add_rare(&queue).await?;
        abort_rare(&queue).await?;
        add_common(&queue, ended).await?;
        until_none_is_ready(&queue).await?;
        queue.drain(Duration::from_secs(60)).await?;
    } else {
        abort_rare(&queue).await?;
        let worker = store.join(Queue::builder()).await?;
        until_none_is_ready(&queue).await?;
        close(worker).await?;
    }
    times.append(&mut pages(&queue, "Ended", JobState::Aborted).await?);
    let count = async || Ok(queue.count(JobState::Finished).await? as usize);
    times.push(("Ended, `count(Finished)`".into(), time(ended, count).await?));
    close(queue).await?;
    Ok(times)
}

async fn add_rare(queue: &Queue) -> Result<()> {
    RARE.on(queue).owner("rare").after(Duration::from_secs(86_400)).call_many(0..PAGE).await?;
    Ok(())
}

async fn abort_rare(queue: &Queue) -> Result<()> {
    let jobs = queue.jobs().function("rare").all().await?;
    try_join_all(jobs.iter().map(async |job| queue.job(job.id).abort("unwanted").await)).await?;
    Ok(())
}

/// A tenth have an owner, so that the rare owner is not alone in its index.
async fn add_common(queue: &Queue, jobs: usize) -> Result<()> {
    let chunk = (jobs / 10).min(5_000);
    for (index, start) in (0..jobs).step_by(chunk).enumerate() {
        let calls =
            if index % 10 == 0 { COMMON.owner("common").on(queue) } else { COMMON.on(queue) };
        calls.call_many(start..jobs.min(start + chunk)).await?;
    }
    Ok(())
}

async fn until_none_is_ready(queue: &Queue) -> Result<()> {
    // Not `counts`, which would take the server's time from the worker.
    while queue.jobs().state(JobState::Ready).limit(1).page().await?.jobs.len() == 1 {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

async fn pages(queue: &Queue, phase: &str, rare_state: JobState) -> Result<Times> {
    // Or the jobs would be written out during the measurement.
    ensure!(Command::new("sync").status()?.success());
    let mut times = Times::new();
    for (filter, listing) in [
        ("no filter", queue.jobs()),
        ("by state", queue.jobs().state(rare_state)),
        ("by function", queue.jobs().function("rare")),
        ("by tube", queue.jobs().tube("rare")),
        ("by owner", queue.jobs().owner("rare")),
    ] {
        let page = async || Ok(listing.page().await?.jobs.len());
        times.push((format!("{phase}, {filter}"), time(PAGE, page).await?));
    }
    Ok(times)
}

async fn time(expected: usize, read: impl AsyncFn() -> Result<usize>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..setting("ROUNDS", 7).max(1) {
        let began = Instant::now();
        let found = read().await?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
        ensure!(found == expected, "found {found} jobs, and not {expected}");
    }
    Ok(median(times))
}
