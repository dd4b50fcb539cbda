//! A drain costs no attempts, even when functions await tickets that it will not resolve.

use std::time::Duration;

use afterward::{Drained, ErrorKind, JobContext, Queue};
use anyhow::Context;
use tokio::runtime::Handle;

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, HOLD, HOUR, MOMENT, Probe, assert_error, counts, probe, spawn_drain,
        until_counts,
    },
};

suite! {
    everywhere: [
        a_function_already_awaiting_a_scheduled_call_is_handed_back,
        a_function_that_begins_to_await_during_a_drain_is_handed_back,
        a_plain_function_awaiting_a_scheduled_call_is_handed_back,
        a_whole_stack_of_awaiting_functions_is_handed_back,
        a_function_whose_callee_goes_into_backoff_is_handed_back,
        a_function_goes_on_awaiting_a_callee_that_has_started,
        a_function_gets_a_due_callees_value_unless_it_is_only_stored,
        only_failing_with_the_drains_error_is_free,
        a_function_handed_back_to_a_dropped_drain_runs_again,
    ],
}

/// On its first run, awaits a call that is an hour off. A spent attempt would bury it.
#[afterward::func(retries = 0)]
async fn await_distant(ctx: JobContext, held_first: bool) -> anyhow::Result<()> {
    let is_first_run = probe(&ctx).notes().is_empty();
    probe(&ctx).note(format!("attempt {}", ctx.attempt()));
    if is_first_run {
        if held_first {
            probe(&ctx).hold(&ctx).await;
        }
        DOUBLE.after(HOUR).call(1).await?.wait().await.context("awaiting the sum")?;
    }
    Ok(())
}

#[afterward::func(retries = 0)]
fn await_distant_plain(ctx: JobContext) -> anyhow::Result<()> {
    Handle::current().block_on(await_distant(ctx, false))
}

#[afterward::func(retries = 0)]
async fn await_awaiter() -> anyhow::Result<()> {
    Ok(AWAIT_DISTANT.call(false).await?.wait().await?)
}

#[afterward::func(retries = 0)]
async fn await_retry() -> anyhow::Result<()> {
    Ok(FAIL_WHEN_LET_GO.call().await?.wait().await?)
}

#[afterward::func(retries = 1, backoff = "1ms")]
async fn fail_when_let_go(ctx: JobContext) -> anyhow::Result<()> {
    probe(&ctx).note("held");
    probe(&ctx).hold(&ctx).await;
    anyhow::bail!("down")
}

#[afterward::func(retries = 0)]
async fn await_running() -> anyhow::Result<()> {
    Ok(HOLD.after(Duration::from_millis(1)).call().await?.wait().await?)
}

#[afterward::func(retries = 0)]
async fn await_due(ctx: JobContext) -> anyhow::Result<u64> {
    probe(&ctx).note("held");
    probe(&ctx).hold(&ctx).await;
    Ok(DOUBLE.call(21).await?.wait().await?)
}

#[afterward::func(retries = 0)]
async fn cope_with_drain(fails_anyway: bool) -> anyhow::Result<bool> {
    let error = DOUBLE.after(HOUR).call(1).await?.wait().await.unwrap_err();
    anyhow::ensure!(!fails_anyway, "an error of its own");
    Ok(error.kind() == ErrorKind::Draining)
}

async fn drain_and_release(queue: &Queue, probe: &Probe) -> Drained {
    probe.until_notes(1).await;
    let drain = spawn_drain(queue, AMPLE);
    probe.until_draining().await;
    probe.release();
    drain.await.unwrap().unwrap()
}

/// Checks that the drain left this many calls, handed back or stored, and buried none.
async fn assert_spared(queue: &Queue, drained: &Drained, calls: u64) {
    let [waiting, ready, running, buried] = counts(queue).await;
    assert_eq!(drained.cancelled.len() as u64 + waiting + ready, calls, "{drained:?}");
    assert_eq!((running, buried), (0, 0));
}

async fn assert_runs_again_on_attempt_one(queue: &Queue, probe: &Probe, drained: Drained) {
    assert_spared(queue, &drained, 2).await;
    assert_eq!(probe.notes(), ["attempt 1"]);
    queue.restore(drained.cancelled).await.unwrap();
    queue.resume();
    until_counts(queue, [1, 0, 0, 0]).await;
    assert_eq!(probe.notes(), ["attempt 1"; 2]);
    assert!(probe.failures().is_empty());
}

pub async fn a_function_already_awaiting_a_scheduled_call_is_handed_back(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    AWAIT_DISTANT.on(&queue).call(false).await.unwrap();
    until_counts(&queue, [1, 0, 1, 0]).await;
    let drained = queue.drain(AMPLE).await.unwrap();
    assert_runs_again_on_attempt_one(&queue, &probe, drained).await;
}

pub async fn a_function_that_begins_to_await_during_a_drain_is_handed_back(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    AWAIT_DISTANT.on(&queue).call(true).await.unwrap();
    let drained = drain_and_release(&queue, &probe).await;
    assert_runs_again_on_attempt_one(&queue, &probe, drained).await;
}

pub async fn a_plain_function_awaiting_a_scheduled_call_is_handed_back(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    AWAIT_DISTANT_PLAIN.on(&queue).call().await.unwrap();
    until_counts(&queue, [1, 0, 1, 0]).await;
    let drained = queue.drain(AMPLE).await.unwrap();
    assert_runs_again_on_attempt_one(&queue, &probe, drained).await;
}

pub async fn a_whole_stack_of_awaiting_functions_is_handed_back(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    AWAIT_AWAITER.on(&queue).call().await.unwrap();
    until_counts(&queue, [1, 0, 2, 0]).await;
    let drained = queue.drain(AMPLE).await.unwrap();
    assert_spared(&queue, &drained, 3).await;
    assert!(drained.cancelled.iter().all(|call| call.attempt() == 1));
    assert!(probe.failures().is_empty());
}

pub async fn a_function_whose_callee_goes_into_backoff_is_handed_back(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let caller = AWAIT_RETRY.on(&queue).call().await.unwrap();
    let drained = drain_and_release(&queue, &probe).await;
    assert_spared(&queue, &drained, 2).await;
    let [failure] = probe.failures().try_into().unwrap();
    assert_ne!(failure.id, caller.id());
}

pub async fn a_function_goes_on_awaiting_a_callee_that_has_started(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let caller = AWAIT_RUNNING.on(&queue).call().await.unwrap();
    let drained = drain_and_release(&queue, &probe).await;
    assert_spared(&queue, &drained, 0).await;
    caller.wait().await.unwrap();
}

pub async fn a_function_gets_a_due_callees_value_unless_it_is_only_stored(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    let caller = AWAIT_DUE.on(&queue).call().await.unwrap();
    let drained = drain_and_release(&queue, &probe).await;
    assert_spared(&queue, &drained, if store.is_durable() { 2 } else { 0 }).await;
    queue.resume();
    assert_eq!(caller.wait().await.unwrap(), 42);
}

pub async fn only_failing_with_the_drains_error_is_free(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let copes = COPE_WITH_DRAIN.on(&queue).call(false).await.unwrap();
    let fails = COPE_WITH_DRAIN.on(&queue).call(true).await.unwrap();
    until_counts(&queue, [2, 0, 2, 0]).await;
    queue.drain(AMPLE).await.unwrap();
    assert!(copes.wait().await.unwrap());
    assert_error(fails.wait().await, ErrorKind::Failed, &["an error of its own"]);
}

pub async fn a_function_handed_back_to_a_dropped_drain_runs_again(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = AWAIT_DISTANT.on(&queue).call(false).await.unwrap();
    probe.until_note("attempt 1").await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    until_counts(&queue, [1, 0, 2, 0]).await;

    let drain = spawn_drain(&queue, AMPLE);
    while counts(&queue).await[2] > 1 {
        tokio::time::sleep(MOMENT / 10).await;
    }
    drain.abort();
    ticket.wait().await.unwrap();
    assert_eq!(probe.notes(), ["attempt 1", "held", "attempt 1"]);
}
