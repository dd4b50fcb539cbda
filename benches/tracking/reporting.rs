//! Times posts and statuses, and reading messages in pages.

use std::time::{Duration, Instant};

use afterward::{JobHandle, OutsideJob, Queue, Status};
use anyhow::{Result, ensure};
use futures::future::try_join_all;

use crate::{
    Column,
    figures::{median, per_second, setting},
    store::{Store, close},
};

const TURN: Duration = Duration::from_millis(150);
/// The most that a job may have, which ends a turn early in memory.
const MOST_MESSAGES: usize = 100_000;
const MESSAGES_TO_READ: usize = 20_000;
/// 100 bytes as JSON.
const LINE: &str = "Wrote another thousand rows of the orders table to the export, \
                    and found nothing wrong with them..";

#[derive(Clone, Copy)]
enum Report {
    Post,
    Status,
}

pub async fn measure(store: &Store) -> Result<Column> {
    let (queue, mut column) = (store.new_queue(Queue::builder()).await?, Column::new());
    let rounds = setting("ROUNDS", 3).max(1);
    for (name, report) in [("Posts", Report::Post), ("Statuses", Report::Status)] {
        for (who, writers, jobs) in
            [("1 writer", 1, 1), ("64 writers on one job", 64, 1), ("64 on a job each", 64, 64)]
        {
            let mut rates = Vec::new();
            for _ in 0..rounds {
                rates.push(write(&queue, report, writers, jobs).await?);
            }
            column.push((format!("{name}, {who}"), per_second(median(rates))));
        }
    }

    let job = start_job(&queue).await?;
    for _ in 0..MESSAGES_TO_READ / 1000 {
        try_join_all((0..1000).map(|_| job.post("log", LINE))).await?;
    }
    let mut rates = Vec::new();
    for _ in 0..rounds {
        rates.push(read(&job).await?);
    }
    column.push(("Messages read in pages".into(), per_second(median(rates))));
    close(queue).await?;
    Ok(column)
}

async fn start_job(queue: &Queue) -> Result<JobHandle> {
    let job = queue.create(OutsideJob::new("owner", "name", "type")).await?;
    job.start().await?;
    Ok(job)
}

/// One turn, on new jobs.
async fn write(queue: &Queue, report: Report, writers: usize, jobs: usize) -> Result<f64> {
    let handles = try_join_all((0..jobs).map(|_| start_job(queue))).await?;
    let (began, most) = (Instant::now(), MOST_MESSAGES * jobs / writers);
    let writer = move |job: JobHandle| async move {
        let mut done = 0;
        // The clock is read seldom, since a report in memory is nearly as quick.
        while done < most && (done % 4 != 0 || began.elapsed() < TURN) {
            match report {
                Report::Post => job.post("log", LINE).await?,
                Report::Status => {
                    job.set_status(Status::new("writing").progress(done as f64, "rows")).await?
                }
            };
            done += 1;
        }
        anyhow::Ok(done)
    };
    let tasks = handles.iter().cycle().take(writers).map(|job| tokio::spawn(writer(job.clone())));
    let done: usize = try_join_all(tasks).await?.into_iter().sum::<Result<_>>()?;
    Ok(done as f64 / began.elapsed().as_secs_f64())
}

async fn read(job: &JobHandle) -> Result<f64> {
    let (began, mut after, mut count) = (Instant::now(), None, 0);
    loop {
        let page = job.messages("log", after).await?;
        let Some(last) = page.last() else { break };
        (after, count) = (Some(last.id), count + page.len());
    }
    ensure!(count == MESSAGES_TO_READ, "read {count} messages");
    Ok(count as f64 / began.elapsed().as_secs_f64())
}
