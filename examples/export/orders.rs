//! The long work, which reports as it goes.

use std::{fmt::Write, process, time::Duration};

use afterward::{CancelCause, Error, JobContext, Status};
use anyhow::bail;
use serde_json::json;

/// A result may take 16 MiB. A larger export would go to a file store, and return its address.
pub const MOST_ROWS: u32 = 500_000;
const BATCH: u32 = 1_000;

/// Gives the orders as CSV.
#[afterward::func(retries = 2)]
pub async fn export_orders(ctx: JobContext, title: String, rows: u32) -> anyhow::Result<String> {
    let job = ctx.job();
    let status = |message, done: u32| {
        Status::new(message).progress(done.into(), "rows").data(json!({ "total": rows }))
    };
    job.post("log", format!("Process {} began “{title}”", process::id())).await?;
    job.set_status(status("Reading orders", 0)).await?;

    let mut csv = String::from("order,customer,cents\n");
    for first in (1..=rows).step_by(BATCH as usize) {
        let last = rows.min(first + BATCH - 1);
        tokio::select! {
            lines = read_orders(first, last) => csv += &lines,
            cause = ctx.cancelled() => {
                // After any other cause, the job may no longer be this attempt's to write to.
                if let CancelCause::Requested(reason) = cause {
                    job.post("log", format!("Stopped: {reason}")).await?;
                }
                bail!("stopped before row {first}");
            }
            () = ctx.draining() => {
                job.post("log", "The worker is stopping, so the next will start over").await?;
                return Err(Error::retry_after(Duration::ZERO).into());
            }
        }
        job.post("log", format!("Wrote rows {first} to {last}")).await?;
        job.set_status(status("Reading orders", last)).await?;
    }
    job.set_status(status("Done", rows)).await?;
    Ok(csv)
}

/// Stands in for a slow query.
async fn read_orders(first: u32, last: u32) -> String {
    tokio::time::sleep(Duration::from_millis(200)).await;
    (first..=last).fold(String::new(), |mut lines, order| {
        let _ = writeln!(lines, "{order},{},{}", order % 97, order * 37 % 10_000);
        lines
    })
}
