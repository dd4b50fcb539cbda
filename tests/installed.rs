//! What belongs to the whole process, and so needs a binary of its own.

use std::{thread, time::Duration};

use afterward::{Error, ErrorKind, JobContext, Queue, testing};
use tokio::runtime::Runtime;

const LIMIT: Duration = Duration::from_secs(60);

#[afterward::func(retries = 0)]
async fn queue_name(ctx: JobContext) -> Result<String, Error> {
    Ok(ctx.state::<&str>()?.to_string())
}

#[afterward::func(retries = 0)]
async fn callee_queue_name() -> Result<String, Error> {
    QUEUE_NAME.call().await?.wait().await
}

#[afterward::func(retries = 0)]
fn fail() -> Result<(), String> {
    Err("no".to_owned())
}

fn named(name: &'static str) -> Queue {
    Queue::builder().state(name).build().unwrap()
}

async fn default_queue() -> String {
    QUEUE_NAME.call().await.unwrap().wait().await.unwrap()
}

/// One test, because each step needs what the one before it left installed.
#[test]
fn the_installed_queue_is_the_default_for_as_long_as_it_lives() {
    Runtime::new().unwrap().block_on(async {
        let first = named("first");
        assert_eq!(QUEUE_NAME.call().await.unwrap_err().kind(), ErrorKind::NoQueue);
        first.install().unwrap();
        it_takes_calls_from_anywhere("first").await;
        it_comes_last("first").await;
        only_shutdown_makes_way_for_another(&first).await;
    });
    assert_eq!(QUEUE_NAME.call_sync().unwrap_err().kind(), ErrorKind::Closed);

    Runtime::new().unwrap().block_on(async {
        named("third").install().unwrap();
        assert_eq!(default_queue().await, "third");
    });
}

async fn it_takes_calls_from_anywhere(name: &str) {
    assert_eq!(default_queue().await, name);
    let from_thread = thread::spawn(|| QUEUE_NAME.call_sync()).join().unwrap().unwrap();
    assert_eq!(from_thread.wait().await.unwrap(), name);
    let from_runtime = thread::spawn(|| Runtime::new().unwrap().block_on(QUEUE_NAME.call()));
    assert_eq!(from_runtime.join().unwrap().unwrap().wait().await.unwrap(), name);
}

async fn it_comes_last(name: &str) {
    let ticket = CALLEE_QUEUE_NAME.on(&named("named")).call().await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), "named");

    let fresh = testing::fresh_from(Queue::builder().state("fresh"));
    assert_eq!(default_queue().await, "fresh");
    drop(fresh);
    assert_eq!(default_queue().await, name);
}

async fn only_shutdown_makes_way_for_another(first: &Queue) {
    let second = named("second");
    first.clone().install().expect("installing the same queue again is harmless");
    first.drain(LIMIT).await.unwrap();
    let error = second.install().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("testing::fresh()"), "{error}");
    assert_eq!(default_queue().await, "first");

    first.shutdown(LIMIT).await.unwrap();
    assert_eq!(QUEUE_NAME.call().await.unwrap_err().kind(), ErrorKind::Closed);
    second.install().unwrap();
    assert_eq!(default_queue().await, "second");
}

/// Goes through everything that logs, and everything that has to do with stopping.
async fn live_a_whole_life() {
    let queue = named("own");
    FAIL.on(&queue).call().await.unwrap();
    FAIL.on(&queue).after(Duration::MAX).call().await.unwrap();
    assert_eq!(queue.drain(LIMIT).await.unwrap().cancelled.len(), 1);
    queue.shutdown(LIMIT).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn no_tracing_subscriber_is_installed() {
    live_a_whole_life().await;
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn no_signal_handler_is_installed() {
    live_a_whole_life().await;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let mask = u64::from_str_radix(mask.trim(), 16).unwrap();
    // Rust itself catches SIGBUS (7) and SIGSEGV (11), and libc owns those past 31.
    let caught = (1..32).filter(|signal| mask >> (signal - 1) & 1 == 1);
    let caught: Vec<u32> = caught.filter(|signal| ![7, 11].contains(signal)).collect();
    assert!(caught.is_empty(), "signals with handlers: {caught:?}");
}
