//! A queue in memory gives back what a burst took. The allocator is counted, so this is a program of
//! its own with one test.

#[path = "../benches/common/allocator.rs"]
mod allocator;

use std::time::Duration;

use afterward::{Func, Queue};

const CALLS: u64 = 200_000;
/// The 10,000 ended jobs that stay readable, and buffers of a fixed size.
const MOST_KEPT_BYTES: f64 = 10e6;

#[afterward::func]
async fn echo(n: u64) -> anyhow::Result<u64> {
    Ok(n)
}

type Choice = fn(Func<fn(u64) -> u64>, u64) -> Func<fn(u64) -> u64>;

#[tokio::test(start_paused = true)]
async fn memory_returns_after_a_burst() {
    let bursts: [(&str, Choice); 5] = [
        ("paused", |call, _| call),
        ("delayed", |call, n| call.after(Duration::from_millis(n % 1000))),
        ("out of order", |call, n| call.priority((n * 7919 % 1000) as u32)),
        ("unique", |call, n| call.unique(n.to_string())),
        ("expiring", |call, _| call.expires_after(Duration::from_secs(3600))),
    ];
    for (name, choose) in bursts {
        let queue = Queue::builder().build().unwrap();
        allocator::start();
        queue.pause_tube("default").await.unwrap();
        for n in 0..CALLS {
            choose(ECHO.on(&queue), n).call(n).await.unwrap();
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(allocator::bytes() > 2.0 * MOST_KEPT_BYTES, "{name}");

        queue.resume_tube("default").await.unwrap();
        assert!(queue.drain(Duration::from_secs(600)).await.unwrap().cancelled.is_empty());
        let kept = allocator::stop();
        assert!(kept < MOST_KEPT_BYTES, "{name}: {kept} bytes");
    }
}
