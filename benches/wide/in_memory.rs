//! A load in memory, beside a tokio task for each call.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::{
    functions::{self, BACKOFF, CALLERS, ENDED, make_calls, until_ended},
    loads::{Load, Twist},
};

/// Jobs a second, from the first call until the last job has ended.
pub async fn measure(Load { twist, jobs, .. }: Load, is_ours: bool) -> Result<f64> {
    let queue = &*Box::leak(Box::new(functions::builder(twist).build()?));
    let tracker = &*Box::leak(Box::new(TaskTracker::new()));
    let (callers, limits) =
        (if twist == Twist::Awaited { CALLERS } else { 1 }, (4 * jobs, Duration::MAX));
    ENDED.store(0, Relaxed);
    let began = Instant::now();
    let calls = match is_ours {
        true => make_calls(callers, limits, move |n| functions::call(queue, twist, n)).await?,
        false => make_calls(callers, limits, move |n| by_hand(tracker, twist, n)).await?,
    };
    until_ended(calls).await;
    let rate = calls as f64 / began.elapsed().as_secs_f64();
    queue.shutdown(Duration::from_secs(60)).await?;
    Ok(rate)
}

/// A bare task has no function's name, tube, priority, metadata or hooks, and gets none here.
async fn by_hand(tracker: &TaskTracker, twist: Twist, n: u64) -> Result<()> {
    match twist {
        Twist::Bytes(bytes) => drop(tracker.spawn(functions::read(functions::text(bytes)))),
        Twist::Sleeps => drop(tracker.spawn(functions::sleep(n))),
        Twist::Computes => drop(tracker.spawn(functions::compute(n))),
        Twist::FailsHalf => drop(tracker.spawn(async {
            for attempt in 1.. {
                match functions::fail_at_first(attempt) {
                    Ok(()) => break,
                    Err(_) => tokio::time::sleep(BACKOFF).await,
                }
            }
        })),
        Twist::Tracing => {
            drop(tracker.spawn(functions::plain(n).instrument(tracing::info_span!("plain", n))));
        }
        Twist::Awaited => ensure!(tracker.spawn(functions::plain(n)).await?? == n),
        _ => drop(tracker.spawn(functions::plain(n))),
    }
    Ok(())
}
