//! A job tank in the manner of Perl's Jonk: insert a function's name with some bytes, and later find
//! the job and work on it yourself.
//!
//! ```text
//! cargo run --example jonk                                          # in memory
//! cargo run --example jonk --features sqlite -- sqlite://jobs.db    # then, if you like, a table prefix
//! ```

use std::{env, time::Duration};

use afterward::{ErrorKind, FunctionJob, Put, Queue};
use anyhow::{Context, bail};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut arguments = env::args().skip(1);
    let (url, prefix) = (arguments.next(), arguments.next().unwrap_or_else(|| "jonk_".into()));
    let builder = Queue::builder().concurrency(0); // Nothing runs by itself.
    let queue = match url {
        Some(url) => builder.table_prefix(prefix).connect(url).await?,
        None => builder.build()?,
    };
    let mut tank = queue.tube();
    tank.set_functions(["MyWorker"])?;

    // Insert a job, find it, and complete it.
    tank.put(Put::new("arg").function("MyWorker")).await?;
    let job = tank.find().await?.context("no job is ready")?;
    show("found", &job)?;
    tank.complete(job.id).await?;

    // Take one by its id, and fail it, so that it comes again after a delay.
    let id = tank.put(Put::new("flaky").function("MyWorker").priority(5)).await?;
    let job = tank.lookup(id).await?.context("the job is gone, or somebody else has it")?;
    show("looked up", &job)?;
    tank.fail(job.id, Duration::from_millis(100)).await?;

    // This time, give up.
    let job =
        tank.find_timeout(Duration::from_secs(30)).await?.context("the retry did not come")?;
    show("retried", &job)?;
    tank.abort(job.id).await?;

    // Each method returns its own error.
    match tank.complete(job.id).await {
        Err(error) if error.kind() == ErrorKind::NotFound => println!("too late to complete it"),
        other => bail!("an aborted job should be gone, but got {other:?}"),
    }
    println!("jobs left: {}", queue.drain(Duration::from_secs(30)).await?.tube_jobs.unwrap_or(0));
    Ok(())
}

fn show(event: &str, job: &FunctionJob) -> anyhow::Result<()> {
    let FunctionJob { function, priority, retries, .. } = job;
    let (argument, age) =
        (str::from_utf8(&job.body)?, job.enqueued_at.elapsed().unwrap_or_default());
    println!(
        "{event} {function}({argument}): priority {priority}, retries {retries}; age {age:.0?}"
    );
    Ok(())
}
