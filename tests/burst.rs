//! A queue in memory gives back what a burst took. The allocator is counted, so this is a program of
//! its own with one test.

#[path = "../benches/common/allocator.rs"]
mod allocator;

use std::time::Duration;

use afterward::{Func, Queue};

/// Enough to fill the archive of ended jobs, and the buffers that are kept for reuse.
const SMALL_BURST: u64 = 20_000;
const LARGE_BURST: u64 = 120_000;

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
        ("expiring", |call, _| call.expires_after(Duration::from_hours(1))),
    ];
    for (name, choose) in bursts {
        let queue = Queue::builder().build().unwrap();
        allocator::start();
        let (_, kept_before) = burst(&queue, SMALL_BURST, choose).await;
        let (peak, kept) = burst(&queue, LARGE_BURST, choose).await;
        allocator::stop();
        println!("{name}: {kept_before} bytes, then {peak}, then {kept}");
        assert!(kept - kept_before < (peak - kept_before) / 25.0, "{name}");
    }
}

/// The bytes in use when all of the calls wait, and when all have run.
async fn burst(queue: &Queue, calls: u64, choose: Choice) -> (f64, f64) {
    queue.pause_tube("default").await.unwrap();
    for n in 0..calls {
        choose(ECHO.on(queue), n).call(n).await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(2)).await;
    let peak = allocator::bytes();
    queue.resume_tube("default").await.unwrap();
    assert!(queue.drain(Duration::from_secs(600)).await.unwrap().cancelled.is_empty());
    (peak, allocator::bytes())
}
