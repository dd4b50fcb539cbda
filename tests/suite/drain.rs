//! What a drain runs, what it cuts, and what `Ok` means.

use std::time::{Duration, Instant, SystemTime};

use afterward::{Error, ErrorKind, JobContext, Queue};
use futures::FutureExt;
use tokio::time::sleep;

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, HOLD, HOLD_THREAD, HOUR, MOMENT, NOTE, assert_error, assert_left, counts,
        ids, linger, probe, spawn_drain,
    },
};

suite! {
    everywhere: [
        an_empty_queue_drains_with_nothing_to_report,
        running_calls_finish_and_so_do_due_ones_unless_they_are_stored,
        a_wait_that_ends_during_a_drain_does_not_fire,
        a_failure_during_a_drain_is_not_retried_in_it,
        one_drain_covers_a_chain,
        a_call_from_outside_is_accepted_during_a_drain,
        functions_that_schedule_themselves_let_a_drain_end_and_stay_quiet,
        a_function_that_asks_to_run_again_at_once_lets_a_drain_end,
        after_a_drain_nothing_starts_until_the_program_asks,
        a_function_may_drain_another_queue_but_not_its_own,
    ],
    in_memory: [
        a_cut_call_comes_back_once_with_all_that_it_had,
        cut_calls_keep_their_order_and_get_one_warning_a_function,
    ],
}

/// Is held, and then starts a chain of `links` calls, of which the last schedules one for later.
#[afterward::func]
async fn chain(ctx: JobContext, links: u32) -> anyhow::Result<()> {
    probe(&ctx).note(links.to_string());
    probe(&ctx).hold(&ctx).await;
    match links.checked_sub(1) {
        Some(links) => CHAIN.call(links).await?,
        None => NOTE.after(Duration::from_nanos(1)).call("scheduled".into()).await?,
    };
    Ok(())
}

#[afterward::func(retries = 5, backoff = "1ms")]
async fn fail_when_released(ctx: JobContext) -> anyhow::Result<()> {
    probe(&ctx).note("failing");
    probe(&ctx).hold(&ctx).await;
    anyhow::bail!("down")
}

#[afterward::func(retries = 0)]
async fn again(ctx: JobContext) -> Result<(), Error> {
    if probe(&ctx).notes().len() < 3 {
        probe(&ctx).note("again");
    }
    Err(Error::retry_after(Duration::ZERO))
}

#[afterward::func]
async fn tick(ctx: JobContext) -> anyhow::Result<()> {
    probe(&ctx).note("tick");
    TICK.after(Duration::from_millis(1)).call().await?;
    // Outlasts the delay, so that the queue is never idle by luck.
    sleep(Duration::from_millis(5)).await;
    Ok(())
}

#[afterward::func]
async fn poll_for_ever(ctx: JobContext) -> Result<(), Error> {
    probe(&ctx).note("poll");
    Err(Error::retry_after(Duration::from_nanos(1)))
}

#[afterward::func]
async fn drain_from_inside(ctx: JobContext) -> anyhow::Result<()> {
    let own = Queue::current()?;
    assert_error(own.drain(HOUR).await, ErrorKind::DrainInsideFunction, &["shutdown path"]);
    assert_error(own.shutdown(HOUR).await, ErrorKind::DrainInsideFunction, &["shutdown path"]);
    assert!(!ctx.is_draining());
    ctx.state::<Queue>()?.drain(AMPLE).await?;
    Ok(())
}

pub async fn an_empty_queue_drains_with_nothing_to_report(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    for _ in 0..2 {
        let drained = queue.drain(AMPLE).await.unwrap();
        assert!(drained.cancelled.is_empty() && drained.running.is_empty());
        assert_eq!((drained.cancelled_futures, drained.unstarted), (0, 0));
    }
}

pub async fn running_calls_finish_and_so_do_due_ones_unless_they_are_stored(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(2)).await;
    let running = [HOLD.on(&queue).call().await, HOLD_THREAD.on(&queue).call().await];
    probe.until_notes(2).await;
    NOTE.on(&queue).call("due".into()).await.unwrap();
    NOTE.on(&queue).after(Duration::from_millis(1)).call("came due".into()).await.unwrap();
    sleep(MOMENT).await;

    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    linger().await;
    assert!(!drain.is_finished());
    probe.release();
    assert!(drain.await.unwrap().unwrap().cancelled.is_empty());

    let (ran, stored) = if store.is_durable() { (2, 2) } else { (4, 0) };
    assert_eq!(probe.notes().len(), ran);
    assert_eq!(counts(&queue).await, [0, stored, 0, 0]);
    for ticket in running {
        ticket.unwrap().wait().await.unwrap();
    }
}

pub async fn a_wait_that_ends_during_a_drain_does_not_fire(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let due = Instant::now() + Duration::from_secs(2);
    let before = NOTE.on(&queue).after(due - Instant::now()).call("before".into()).await.unwrap();

    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    let during = NOTE.on(&queue).after(MOMENT).call("during".into()).await.unwrap();
    tokio::time::sleep_until(due.into()).await;
    linger().await;
    // Looking must not start them either.
    assert_eq!(counts(&queue).await[2], 1);
    probe.release();

    let drained = drain.await.unwrap().unwrap();
    assert_left(&store, &queue, &drained, &[before.id(), during.id()]).await;
    assert_eq!(probe.notes(), ["held"]);
}

pub async fn a_failure_during_a_drain_is_not_retried_in_it(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = FAIL_WHEN_RELEASED.on(&queue).call().await.unwrap();
    probe.until_note("failing").await;
    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    probe.release();

    let drained = drain.await.unwrap().unwrap();
    assert_left(&store, &queue, &drained, &[ticket.id()]).await;
    assert!(drained.cancelled.iter().all(|call| call.attempt() == 2));
    assert_eq!(probe.notes(), ["failing"]);
}

pub async fn one_drain_covers_a_chain(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    CHAIN.on(&queue).call(100).await.unwrap();
    probe.until_note("100").await;
    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    probe.release();

    let drained = drain.await.unwrap().unwrap();
    if store.is_durable() {
        linger().await;
        assert_eq!(probe.notes(), ["100"]);
        assert_eq!(counts(&queue).await, [0, 1, 0, 0]);
    } else {
        assert_eq!(probe.notes(), (0..=100).rev().map(|n| n.to_string()).collect::<Vec<_>>());
        let [last] = drained.cancelled.try_into().unwrap();
        assert_eq!(NOTE.arguments_of(&last).unwrap(), "scheduled");
    }
}

pub async fn a_call_from_outside_is_accepted_during_a_drain(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    NOTE.on(&queue).call("late".into()).await.unwrap();
    probe.release();

    assert!(drain.await.unwrap().unwrap().cancelled.is_empty());
    assert_eq!(probe.notes().len(), if store.is_durable() { 1 } else { 2 });
    queue.resume();
    probe.until_note("late").await;
}

pub async fn functions_that_schedule_themselves_let_a_drain_end_and_stay_quiet(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    TICK.on(&queue).call().await.unwrap();
    POLL_FOR_EVER.on(&queue).call().await.unwrap();
    probe.until_note("tick").await;
    probe.until_note("poll").await;
    linger().await;

    let drained = queue.drain(AMPLE).await.unwrap();
    let runs = probe.notes().len();
    linger().await;
    assert_eq!(probe.notes().len(), runs);
    let [waiting, ready, running, _] = counts(&queue).await;
    assert_eq!((drained.cancelled.len() as u64 + waiting + ready, running), (2, 0));
}

pub async fn a_function_that_asks_to_run_again_at_once_lets_a_drain_end(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = AGAIN.on(&queue).call().await.unwrap();
    probe.until_notes(3).await;
    let drained = queue.drain(AMPLE).await.unwrap();
    assert_left(&store, &queue, &drained, &[ticket.id()]).await;
    assert!(drained.cancelled.iter().all(|call| call.attempt() == 1));
}

pub async fn after_a_drain_nothing_starts_until_the_program_asks(store: Store) {
    for asks_by_calling in [true, false] {
        let (queue, probe) = store.probed(Queue::builder()).await;
        HOLD.on(&queue).call().await.unwrap();
        probe.until_note("held").await;
        let drain = spawn_drain(&queue, AMPLE);
        probe.until_draining().await;
        NOTE.on(&queue).after(MOMENT).call("left".into()).await.unwrap();
        probe.release();
        let drained = drain.await.unwrap().unwrap();
        linger().await;
        assert_eq!(probe.notes(), ["held"]);

        if asks_by_calling {
            assert_eq!(DOUBLE.on(&queue).call(1).await.unwrap().wait().await.unwrap(), 2);
        } else {
            queue.resume();
        }
        if !store.is_durable() {
            linger().await;
            assert_eq!(probe.notes(), ["held"], "a call that was handed back is gone");
            queue.restore(drained.cancelled).await.unwrap();
        }
        probe.until_note("left").await;
    }
}

pub async fn a_function_may_drain_another_queue_but_not_its_own(store: Store) {
    let other = store.queue(Queue::builder()).await;
    let (queue, probe) = store.probed(Queue::builder().state(other)).await;
    DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    let ticket = DRAIN_FROM_INSIDE.on(&queue).call().await.unwrap();
    tokio::select! {
        finished = ticket.wait() => finished.unwrap(),
        failures = probe.until_failures(1) => panic!("{failures:?}"),
    }
    assert_eq!(counts(&queue).await, [1, 0, 0, 0]);
    assert_eq!(DOUBLE.on(&queue).call(2).await.unwrap().wait().await.unwrap(), 4);
}

pub async fn a_cut_call_comes_back_once_with_all_that_it_had(store: Store) {
    let (queue, _) = store.probed(Queue::builder()).await;
    let due = SystemTime::now() + HOUR;
    let func = DOUBLE.on(&queue).at(due).tube("sums").priority(5).metadata("tenant", "acme");
    let ticket = func.call(21).await.unwrap();
    let waiter = tokio::spawn(ticket.wait());

    let [call] = queue.drain(AMPLE).await.unwrap().cancelled.try_into().unwrap();
    assert_eq!((call.id(), call.function(), call.attempt()), (ticket.id(), "double", 1));
    assert_eq!((call.tube(), call.priority()), ("sums", 5));
    assert_eq!(call.metadata().get("tenant"), Some("acme"));
    assert_eq!(call.arguments_json().unwrap(), r#"{"n":21}"#);
    assert_eq!((DOUBLE.arguments_of(&call), NOTE.arguments_of(&call)), (Some(21), None));
    let slack = Duration::from_secs(1);
    assert!((due - slack..due + slack).contains(&call.due()), "{call:?}");

    assert_error(ticket.wait().now_or_never().unwrap(), ErrorKind::Cancelled, &["double"]);
    assert_error(waiter.await.unwrap(), ErrorKind::Cancelled, &[]);
    assert!(queue.drain(AMPLE).await.unwrap().cancelled.is_empty());
}

pub async fn cut_calls_keep_their_order_and_get_one_warning_a_function(store: Store) {
    let log = store.record_log();
    let queue = store.queue(Queue::builder()).await;
    let mut made = Vec::new();
    for hours in [3, 1, 2] {
        made.push(DOUBLE.on(&queue).after(hours * HOUR).call(1).await.unwrap().id());
        made.push(NOTE.on(&queue).after(hours * HOUR).call("n".into()).await.unwrap().id());
    }
    made.push(DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap().id());

    assert_eq!(ids(&queue.drain(AMPLE).await.unwrap().cancelled), made);
    assert_eq!(log.lines_with(&["WARN"]).len(), 2);
    assert_eq!(log.lines_with(&["WARN", "double", "count=4"]).len(), 1);
    assert_eq!(log.lines_with(&["WARN", "note", "count=3"]).len(), 1);
}
