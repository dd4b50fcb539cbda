//! What a queue keeps of its memory after a burst.

use std::time::Duration;

use afterward::Queue;
use anyhow::Result;

use crate::{
    allocator,
    functions::{self, make_calls, until_ended},
    loads::Twist,
};

/// The bytes in use two seconds after `jobs` have all been called and run, over those before. A
/// pause holds them all at once. `queue` has not been used.
pub async fn bytes_kept(queue: Queue, jobs: u64) -> Result<f64> {
    let queue = &*Box::leak(Box::new(queue));
    allocator::start();
    queue.pause_tube("default").await?;
    make_calls(2048, (jobs, Duration::MAX), |n| functions::call(queue, Twist::Bytes(1000), n))
        .await?;
    queue.resume_tube("default").await?;
    until_ended(jobs).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    Ok(allocator::stop())
}
