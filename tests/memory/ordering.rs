//! Ready calls start by priority, then in the order in which they were made.

use std::thread;

use afterward::{Error, JobContext};

use crate::support::{HOLD, HOUR, NOTE, PATIENCE, Probe, SECOND, probed, settle};

#[afterward::func(priority = 5)]
async fn urgent(ctx: JobContext, number: u32) {
    Probe::of(&ctx).note(number);
}

#[afterward::func]
async fn call_urgent(number: u32) -> Result<(), Error> {
    URGENT.call(number).await.map(drop)
}

#[afterward::func(concurrency = 1)]
async fn hold_alone(ctx: JobContext, number: u32) {
    Probe::of(&ctx).note(number);
    Probe::of(&ctx).pass().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backlog_starts_by_priority_and_then_in_order() {
    let (queue, probe) = probed(|builder| builder.concurrency(1));
    HOLD.on(&queue).call(0).await.unwrap();
    probe.until_seen(1).await;

    let mut random = fastrand::Rng::with_seed(1);
    let mut priority = || random.choice([0, 1, 1024, u32::MAX]).unwrap();
    let mut calls: Vec<_> = (1..5000).map(|number| (priority(), number)).collect();
    for &(priority, number) in &calls {
        NOTE.on(&queue).priority(priority).call(number).await.unwrap();
    }
    probe.release(1);
    queue.drain(PATIENCE).await.unwrap();

    calls.sort_unstable();
    assert_eq!(probe.seen()[1..], Vec::from_iter(calls.into_iter().map(|(_, number)| number)));
}

#[tokio::test]
async fn an_urgent_call_overtakes_a_backlog_that_has_begun() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).call(1).await.unwrap();
    CALL_URGENT.on(&queue).call(2).await.unwrap();
    NOTE.on(&queue).call_many([3, 4]).await.unwrap();
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!(probe.seen(), [1, 2, 3, 4]);
}

#[tokio::test]
async fn single_and_bulk_calls_keep_their_order() {
    let (queue, probe) = probed(|builder| builder);
    for first in (0..3000).step_by(1000) {
        NOTE.on(&queue).call(first).await.unwrap();
        NOTE.on(&queue).call_many(first + 1..first + 1000).await.unwrap();
    }
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!(probe.seen(), Vec::from_iter(0..3000));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_callers_order_survives_moves_between_threads() {
    let (queue, probe) = probed(|builder| builder.concurrency(1));
    let note = NOTE.on(&queue);
    // A task cannot be made to move, so a new thread takes over after every few calls.
    for first in (0..1000).step_by(5) {
        let call = || (first..first + 5).for_each(|number| drop(note.call_sync(number).unwrap()));
        thread::scope(|scope| scope.spawn(call).join().unwrap());
    }
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!(probe.seen(), Vec::from_iter(0..1000));
}

#[tokio::test]
async fn a_call_made_after_a_large_bulk_call_stays_behind_it_on_another_thread() {
    let (queue, probe) = probed(|builder| builder);
    let note = NOTE.on(&queue);
    note.call_many(0..20_000).await.unwrap();
    thread::scope(|scope| scope.spawn(|| note.call_sync(20_000)).join().unwrap()).unwrap();
    queue.drain(PATIENCE).await.unwrap();
    assert!(probe.seen().into_iter().eq(0..=20_000));
}

#[tokio::test(start_paused = true)]
async fn waits_end_in_order_of_due_time_and_then_of_making() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).after(3 * SECOND).call(100).await.unwrap();
    for number in 1..100 {
        NOTE.on(&queue).after(2 * SECOND).call(number).await.unwrap();
    }
    NOTE.on(&queue).after(SECOND).call(0).await.unwrap();
    tokio::time::sleep(HOUR).await;
    assert_eq!(probe.seen(), Vec::from_iter(0..=100));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_has_come_due_takes_its_place_among_the_ready() {
    let (queue, probe) = probed(|builder| builder.concurrency(1));
    HOLD.on(&queue).call(0).await.unwrap();
    NOTE.on(&queue).after(SECOND).call(2).await.unwrap();
    NOTE.on(&queue).call(3).await.unwrap();
    URGENT.on(&queue).after(2 * SECOND).call(1).await.unwrap();
    tokio::time::sleep(HOUR).await;
    probe.release(1);
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!(probe.seen(), [0, 1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn calls_held_back_by_their_functions_limit_keep_their_order() {
    let (queue, probe) = probed(|builder| builder);
    HOLD_ALONE.on(&queue).call_many([0, 2, 3]).await.unwrap();
    settle().await;
    HOLD_ALONE.on(&queue).call(4).await.unwrap();
    HOLD_ALONE.on(&queue).priority(0).call(1).await.unwrap();
    probe.release(5);
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!(probe.seen(), [0, 1, 2, 3, 4]);
}
