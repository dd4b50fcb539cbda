//! Retries, backoff, and errors that direct them.

use std::time::{Duration, Instant};

use afterward::{Error, ErrorKind, JobContext, Queue};
use anyhow::{Context, bail, ensure};

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, FAIL_AND_WAIT, MOMENT, assert_error, assert_left, counts, linger, probe,
        until_counts,
    },
};

suite! {
    everywhere: [
        a_ticket_follows_its_call_through_retries,
        backoff_doubles_and_is_waited_out,
        the_default_is_ten_retries_and_the_last_ten_errors_are_kept,
        the_default_backoff_is_five_seconds_with_jitter,
        a_call_that_waits_to_retry_holds_no_slot,
        each_attempt_gets_the_original_arguments,
        a_permanent_error_buries_at_once_with_or_without_context,
        a_callees_permanent_error_does_not_stop_its_callers_retries,
        retry_after_waits_and_spends_no_attempt_under_context,
        retry_after_takes_the_longest_delay,
    ],
}

#[afterward::func(retries = 3, backoff = "20ms")]
async fn flaky(ctx: JobContext, failures: u32) -> anyhow::Result<u32> {
    probe(&ctx).note(ctx.id().to_string());
    ensure!(ctx.attempt() > failures, "failure {}", ctx.attempt());
    Ok(ctx.attempt())
}

#[afterward::func(backoff = "0s")]
async fn default_retries(ctx: JobContext) -> anyhow::Result<()> {
    bail!("failure {}", ctx.attempt())
}

#[afterward::func]
async fn default_backoff() -> anyhow::Result<()> {
    bail!("down")
}

#[afterward::func(retries = 1, backoff = "1ms")]
async fn consume(ctx: JobContext, mut items: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    items.pop();
    ensure!(ctx.attempt() > 1, "again");
    Ok(items)
}

#[afterward::func(backoff = "1ms")]
async fn decline() -> anyhow::Result<()> {
    Err(Error::permanent("card declined")).context("charging").context("checking out")
}

#[afterward::func(backoff = "1ms")]
fn decline_bare() -> Result<(), Error> {
    Err(Error::permanent("card declined"))
}

#[afterward::func(retries = 0)]
async fn throttled(ctx: JobContext, delay: Duration) -> anyhow::Result<()> {
    probe(&ctx).note(format!("attempt {}", ctx.attempt()));
    if probe(&ctx).notes().len() < 4 {
        return Err(Error::retry_after(delay)).context("rate limited").context("syncing");
    }
    Ok(())
}

#[afterward::func(retries = 1, backoff = "1ms")]
async fn await_declined() -> anyhow::Result<()> {
    Ok(DECLINE.call().await?.wait().await?)
}

pub async fn a_ticket_follows_its_call_through_retries(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = FLAKY.on(&queue).call(3).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), 4);
    assert_eq!(probe.notes(), vec![ticket.id().to_string(); 4]);
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn backoff_doubles_and_is_waited_out(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let began = Instant::now();
    let ticket = FLAKY.on(&queue).call(u32::MAX).await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::Failed, &["failure 4"]);
    let elapsed = began.elapsed();

    let waits: Vec<_> = probe.failures().iter().filter_map(|failure| failure.retry_in).collect();
    assert_eq!(waits.len(), 3);
    for (wait, least) in waits.iter().zip([20, 40, 80].map(Duration::from_millis)) {
        assert!((least..=least * 6 / 5).contains(wait), "{waits:?}");
    }
    assert!(elapsed >= waits.iter().sum(), "{elapsed:?} for {waits:?}");
}

pub async fn the_default_is_ten_retries_and_the_last_ten_errors_are_kept(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = DEFAULT_RETRIES.on(&queue).call().await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::Failed, &["failure 11"]);
    let buried = queue.buried(1).await.unwrap().remove(0);
    assert_eq!(buried.attempts, 11);
    assert_eq!(buried.errors, (2..=11).map(|n| format!("failure {n}")).collect::<Vec<_>>());
}

pub async fn the_default_backoff_is_five_seconds_with_jitter(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    DEFAULT_BACKOFF.on(&queue).call_many([(); 20]).await.unwrap();
    let failures = probe.until_failures(20).await;
    let first_failures = failures.iter().filter(|failure| failure.attempt == 1);
    let waits: Vec<_> = first_failures.map(|failure| failure.retry_in.unwrap()).collect();
    assert!(waits.iter().all(|wait| (5.0..=6.0).contains(&wait.as_secs_f64())), "{waits:?}");
    assert!(waits.iter().any(|wait| *wait != waits[0]), "{waits:?}");
}

pub async fn a_call_that_waits_to_retry_holds_no_slot(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    FAIL_AND_WAIT.on(&queue).call().await.unwrap();
    probe.until_failures(1).await;
    assert_eq!(DOUBLE.on(&queue).call(1).await.unwrap().wait().await.unwrap(), 2);
    assert_eq!(counts(&queue).await, [1, 0, 0, 0]);
}

pub async fn each_attempt_gets_the_original_arguments(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = CONSUME.on(&queue).call(vec![1, 2, 3]).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), [1, 2]);
}

pub async fn a_permanent_error_buries_at_once_with_or_without_context(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let wrapped = DECLINE.on(&queue).call().await.unwrap().wait().await;
    assert_error(wrapped, ErrorKind::Failed, &["checking out", "charging", "card declined"]);
    let bare = DECLINE_BARE.on(&queue).call().await.unwrap().wait().await;
    assert_error(bare, ErrorKind::Failed, &["card declined"]);

    let buried = queue.buried(10).await.unwrap();
    assert_eq!(buried.iter().map(|call| call.attempts).collect::<Vec<_>>(), [1, 1]);
}

pub async fn a_callees_permanent_error_does_not_stop_its_callers_retries(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = AWAIT_DECLINED.on(&queue).call().await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::Failed, &["card declined"]);
    let buried = queue.buried(10).await.unwrap();
    assert_eq!(buried.iter().find(|call| call.id == ticket.id()).unwrap().attempts, 2);
}

pub async fn retry_after_waits_and_spends_no_attempt_under_context(store: Store) {
    for delay in [Duration::ZERO, MOMENT] {
        let (queue, probe) = store.probed(Queue::builder()).await;
        let began = Instant::now();
        THROTTLED.on(&queue).call(delay).await.unwrap().wait().await.unwrap();
        assert!(began.elapsed() >= 3 * delay);
        assert_eq!(probe.notes(), ["attempt 1"; 4]);
        assert!(probe.failures().is_empty());
    }
}

pub async fn retry_after_takes_the_longest_delay(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = THROTTLED.on(&queue).call(Duration::MAX).await.unwrap();
    until_counts(&queue, [1, 0, 0, 0]).await;
    linger().await;
    let drained = queue.drain(AMPLE).await.unwrap();
    assert_left(&store, &queue, &drained, &[ticket.id()]).await;
    assert_eq!(probe.notes(), ["attempt 1"]);
}
