//! A program of its own, since it watches every watcher thread in the process.

#![cfg(target_os = "linux")]

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use afterward::Queue;

#[afterward::func]
async fn again() {
    AGAIN.call().await.ok();
}

#[afterward::func]
async fn nothing(_number: u32) {}

/// How often the watchers have gone to sleep.
fn watcher_sleeps() -> u64 {
    let sleeps = fs::read_dir("/proc/self/task").unwrap().filter_map(|thread| {
        let status = fs::read_to_string(thread.ok()?.path().join("status")).ok()?;
        let count =
            status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?;
        status.contains("afterward-watch").then(|| count.trim().parse::<u64>().unwrap())
    });
    sleeps.sum()
}

fn assert_watchers_settle() {
    let began = Instant::now();
    loop {
        let before = watcher_sleeps();
        assert!(before > 0, "no watcher was found");
        thread::sleep(Duration::from_millis(200));
        if watcher_sleeps() == before {
            return;
        }
        assert!(began.elapsed() < Duration::from_secs(20), "a watcher keeps waking");
    }
}

#[test]
fn the_watcher_sleeps_when_the_queue_is_idle_and_when_its_runtime_is_gone() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let queue = Queue::builder().runtime(runtime.handle().clone()).build().unwrap();
    runtime.block_on(async {
        NOTHING.on(&queue).after(Duration::from_hours(1)).call(0).await.unwrap();
        NOTHING.on(&queue).call_many(0..10_000).await.unwrap();
    });
    thread::sleep(Duration::from_millis(100));
    assert_watchers_settle();

    runtime.block_on(AGAIN.on(&queue).call_many([(); 10])).unwrap();
    thread::sleep(Duration::from_millis(100));
    drop(runtime);
    assert_watchers_settle();
}
