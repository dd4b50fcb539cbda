//! One-off futures, which live in memory whatever the store.

use std::time::{Duration, Instant};

use afterward::{ErrorKind, Queue};
use tokio::{sync::oneshot, time::timeout};

use crate::{
    stores::{Store, suite},
    support::{AMPLE, HOLD, HOUR, MOMENT, NOTE, assert_error, counts, spawn_drain},
};

suite! {
    everywhere: [
        a_spawned_futures_output_goes_to_the_first_wait,
        spawn_after_does_not_start_early,
        a_spawned_future_needs_no_concurrency_slot,
        a_spawned_future_calls_the_queue_that_runs_it,
        a_spawned_futures_panic_is_a_failure_and_is_not_retried,
        a_drain_waits_for_a_spawned_future,
        a_drain_drops_and_counts_futures_that_still_wait,
        a_shutdown_stops_a_spawned_future_and_refuses_more,
    ],
}

pub async fn a_spawned_futures_output_goes_to_the_first_wait(store: Store) {
    #[derive(Debug, PartialEq)]
    struct NeitherCloneNorSerde(u8);

    let queue = store.queue(Queue::builder()).await;
    let ticket = queue.spawn(async { NeitherCloneNorSerde(7) }).unwrap();
    assert_eq!(ticket.wait().await.unwrap(), NeitherCloneNorSerde(7));
    assert_error(ticket.wait().await, ErrorKind::NotFound, &["earlier `wait`"]);
}

pub async fn spawn_after_does_not_start_early(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let began = Instant::now();
    let ticket = queue.spawn_after(MOMENT, async move { began.elapsed() }).unwrap();
    assert!(ticket.wait().await.unwrap() >= MOMENT);
}

pub async fn a_spawned_future_needs_no_concurrency_slot(store: Store) {
    for concurrency in [0, 1] {
        let (queue, _) = store.probed(Queue::builder().concurrency(concurrency)).await;
        HOLD.on(&queue).call().await.unwrap();
        assert_eq!(queue.spawn(async { 1 }).unwrap().wait().await.unwrap(), 1);
    }
}

pub async fn a_spawned_future_calls_the_queue_that_runs_it(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = queue.spawn(async { NOTE.call("inner".into()).await?.wait().await }).unwrap();
    ticket.wait().await.unwrap().unwrap();
    assert_eq!(probe.notes(), ["inner"]);
}

pub async fn a_spawned_futures_panic_is_a_failure_and_is_not_retried(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = queue.spawn(async { panic!("a bug in the future") }).unwrap();
    assert_error::<()>(ticket.wait().await, ErrorKind::Failed, &["a bug in the future"]);
    let [failure] = probe.failures().try_into().unwrap();
    assert_eq!((failure.kind, failure.retry_in), (Some(ErrorKind::Panicked), None));
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn a_drain_waits_for_a_spawned_future(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (finish, finished) = oneshot::channel();
    let ticket = queue.spawn_after(Duration::ZERO, finished).unwrap();
    let mut drain = spawn_drain(&queue, AMPLE);
    timeout(3 * MOMENT, &mut drain).await.unwrap_err();

    finish.send(7).unwrap();
    assert_eq!(drain.await.unwrap().unwrap().cancelled_futures, 0);
    assert_eq!(ticket.wait().await.unwrap(), Ok(7));
}

pub async fn a_drain_drops_and_counts_futures_that_still_wait(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (ran, mut heard) = oneshot::channel();
    let ticket = queue.spawn_after(HOUR, async move { ran.send(()) }).unwrap();
    queue.spawn_after(Duration::MAX, async {}).unwrap();

    let drained = queue.drain(AMPLE).await.unwrap();
    assert_eq!((drained.cancelled_futures, drained.cancelled.len()), (2, 0));
    assert_eq!(heard.try_recv(), Err(oneshot::error::TryRecvError::Closed));
    assert_error(ticket.wait().await, ErrorKind::Cancelled, &[]);
    assert_eq!(queue.drain(AMPLE).await.unwrap().cancelled_futures, 0);
}

pub async fn a_shutdown_stops_a_spawned_future_and_refuses_more(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (started, has_started) = oneshot::channel();
    let ticket = queue.spawn(async move {
        started.send(()).unwrap();
        std::future::pending::<()>().await;
    });
    has_started.await.unwrap();

    let error = assert_error(queue.shutdown(MOMENT).await, ErrorKind::DeadlineMissed, &[]);
    let drained = error.drained().unwrap();
    assert_eq!((drained.cancelled_futures, drained.running.len()), (1, 0));
    assert_error(ticket.unwrap().wait().await, ErrorKind::Cancelled, &[]);
    assert_error(queue.spawn(async {}), ErrorKind::Closed, &[]);
}
