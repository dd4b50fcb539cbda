//! Writes a report each night at 02:30 in Paris, until it is interrupted.
//!
//! ```text
//! cargo run --example nightly_report --features cron
//! cargo run --example nightly_report --features cron -- '*/5 * * * *'   # other times
//! cargo run --example nightly_report --features cron -- 2               # every 2 seconds
//! ```
//!
//! With `connect(url)` in place of `build()`, any number of copies write one report between them,
//! and a night on which all were down is made up for at the next start.

use std::{
    env, io,
    time::{Duration, SystemTime},
};

use afterward::{JobContext, Queue, Schedule};
use tokio::signal;

#[afterward::func(retries = 3, backoff = "10m", timeout = "1h")]
async fn report(ctx: JobContext, team: String) {
    println!("report for {team}, from job {}", ctx.id());
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let when = env::args().nth(1).unwrap_or_else(|| "30 2 * * *".to_owned());
    let schedule = match when.parse() {
        Ok(seconds) => Schedule::every(Duration::from_secs(seconds)),
        // 02:30 is skipped on one night a year and repeated on another. Each gets one report.
        Err(_) => Schedule::cron(when).zone("Europe/Paris"),
    };
    let stop = stop_signal()?;
    let queue = Queue::builder().schedule(schedule, &REPORT, "sales".to_owned()).build()?;
    for schedule in queue.schedules().await? {
        let left = schedule.next_at.duration_since(SystemTime::now()).unwrap_or_default();
        println!("{}: {}, next in {} s", schedule.name, schedule.timing, left.as_secs());
    }

    stop.await;
    queue.shutdown(Duration::from_secs(60)).await?;
    println!("stopped");
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = signal::ctrl_c() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(signal::ctrl_c().await) })
}
