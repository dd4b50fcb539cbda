//! Shutdown: a drain with no way back, which stops what outlasts it.

use afterward::{CancellationToken, ErrorKind, Func, JobContext, Queue};
use tokio::{runtime::Handle, time::timeout};

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, HOLD, HOLD_THREAD, HOUR, MOMENT, NOTE, assert_error, assert_left, counts,
        ids, linger, probe, spawn_drain,
    },
};

suite! {
    everywhere: [
        a_shutdown_within_its_limit_is_a_drain,
        after_a_shutdown_calls_are_refused_or_only_stored,
        at_its_limit_a_shutdown_hands_back_what_runs_and_what_never_started,
        a_stopped_function_hears_why_and_is_finished_if_it_succeeds,
        a_plain_function_that_stops_when_asked_spends_no_attempt,
        a_plain_function_that_does_not_stop_is_reported_and_not_handed_back,
        a_shutdown_ends_a_drain_that_was_under_way,
        a_dropped_shutdown_loses_no_call,
    ],
    in_memory: [
        a_call_that_races_a_shutdown_is_run_handed_back_or_refused,
    ],
}

#[afterward::func(retries = 0)]
async fn heed_shutdown(ctx: JobContext, succeeds: bool) -> anyhow::Result<()> {
    probe(&ctx).note("started");
    probe(&ctx).note(format!("{:?}", ctx.cancelled().await));
    anyhow::ensure!(succeeds, "interrupted");
    Ok(())
}

#[afterward::func(retries = 0)]
fn heed_shutdown_plain(ctx: JobContext) -> anyhow::Result<()> {
    Handle::current().block_on(heed_shutdown(ctx, false))
}

#[afterward::func(retries = 0)]
async fn call_when_released(ctx: JobContext) -> anyhow::Result<()> {
    probe(&ctx).note("held");
    probe(&ctx).hold(&ctx).await;
    NOTE.call("follow-up".into()).await?;
    Ok(())
}

pub async fn a_shutdown_within_its_limit_is_a_drain(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let running = CALL_WHEN_RELEASED.on(&queue).call().await.unwrap();
    let waiting = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    probe.until_note("held").await;
    let (drained, ()) = tokio::join!(queue.shutdown(AMPLE), async {
        probe.until_draining().await;
        probe.release();
    });

    let drained = drained.unwrap();
    running.wait().await.unwrap();
    if store.is_durable() {
        assert!(drained.cancelled.is_empty());
        assert_eq!(counts(&queue).await, [1, 1, 0, 0]);
    } else {
        assert_eq!(ids(&drained.cancelled), [waiting.id()]);
        assert_eq!(probe.notes(), ["held", "follow-up"]);
        assert_error(waiting.wait().await, ErrorKind::Cancelled, &[]);
    }
}

pub async fn after_a_shutdown_calls_are_refused_or_only_stored(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    DOUBLE.on(&queue).call(1).await.unwrap().wait().await.unwrap();
    queue.shutdown(AMPLE).await.unwrap();
    // None of these is a way back.
    queue.resume();
    queue.drain(AMPLE).await.unwrap();
    queue.shutdown(AMPLE).await.unwrap();

    let note = NOTE.on(&queue);
    for called in [
        note.call("plain".into()).await.map(drop),
        note.after(MOMENT).call("later".into()).await.map(drop),
        note.call_many(["bulk".into()]).await.map(drop),
        Func::named("note").on(&queue).call(r#"{"label": "named"}"#).await.map(drop),
    ] {
        if store.is_durable() {
            called.unwrap();
        } else {
            assert_error(called, ErrorKind::Closed, &["shut down", "use `drain`"]);
        }
    }
    linger().await;
    assert!(probe.notes().is_empty());
    assert_eq!(counts(&queue).await.iter().sum::<u64>(), if store.is_durable() { 4 } else { 0 });
}

pub async fn at_its_limit_a_shutdown_hands_back_what_runs_and_what_never_started(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    let running = HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let ready = NOTE.on(&queue).call("ready".into()).await.unwrap();
    let waiting = NOTE.on(&queue).after(HOUR).call("waiting".into()).await.unwrap();

    let error = assert_error(queue.shutdown(MOMENT).await, ErrorKind::DeadlineMissed, &[]);
    let drained = error.drained().unwrap();
    assert!(drained.running.is_empty(), "{drained:?}");
    assert_left(&store, &queue, drained, &[running.id(), ready.id(), waiting.id()]).await;
    assert_eq!(probe.notes(), ["held"]);
    assert!(probe.failures().is_empty());
    if !store.is_durable() {
        assert_eq!(drained.unstarted, 0);
        assert!(drained.cancelled.iter().all(|call| call.attempt() == 1));
        for ticket in [running, ready, waiting] {
            assert_error(ticket.wait().await, ErrorKind::Cancelled, &[]);
        }
    }
}

pub async fn a_stopped_function_hears_why_and_is_finished_if_it_succeeds(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let succeeds = HEED_SHUTDOWN.on(&queue).call(true).await.unwrap();
    let fails = HEED_SHUTDOWN.on(&queue).call(false).await.unwrap();
    probe.until_notes(2).await;
    let now = CancellationToken::new();
    now.cancel();

    let error = assert_error(queue.shutdown(now).await, ErrorKind::DeadlineMissed, &[]);
    assert_eq!(probe.notes()[2..], ["Shutdown"; 2]);
    succeeds.wait().await.unwrap();
    assert_left(&store, &queue, error.drained().unwrap(), &[fails.id()]).await;
    assert!(probe.failures().is_empty());
}

pub async fn a_plain_function_that_stops_when_asked_spends_no_attempt(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = HEED_SHUTDOWN_PLAIN.on(&queue).call().await.unwrap();
    probe.until_note("started").await;
    let error = assert_error(queue.shutdown(MOMENT).await, ErrorKind::DeadlineMissed, &[]);

    // A slow thread can miss the moment that it is given, and then the next drain has its call.
    let mut drained = queue.drain(AMPLE).await.unwrap();
    drained.cancelled.extend(error.into_cancelled());
    assert_left(&store, &queue, &drained, &[ticket.id()]).await;
    assert_eq!(probe.notes(), ["started", "Shutdown"]);
    assert!(probe.failures().is_empty());
}

pub async fn a_plain_function_that_does_not_stop_is_reported_and_not_handed_back(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = HOLD_THREAD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;

    let error = assert_error(queue.shutdown(MOMENT).await, ErrorKind::DeadlineMissed, &[]);
    let drained = error.drained().unwrap();
    assert_eq!(drained.running.iter().map(|call| call.id).collect::<Vec<_>>(), [ticket.id()]);
    assert_left(&store, &queue, drained, &[]).await;

    probe.release();
    ticket.wait().await.unwrap();
    assert_eq!(probe.notes(), ["held"]);
}

pub async fn a_shutdown_ends_a_drain_that_was_under_way(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let running = HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;

    let cut = queue.shutdown(MOMENT).await.unwrap_err().into_cancelled();
    let mut drained = drain.await.unwrap().unwrap();
    drained.cancelled.extend(cut);
    assert_left(&store, &queue, &drained, &[running.id()]).await;
}

pub async fn a_dropped_shutdown_loses_no_call(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let running = HOLD.on(&queue).call().await.unwrap();
    let waiting = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    probe.until_note("held").await;
    timeout(MOMENT, queue.shutdown(AMPLE)).await.unwrap_err();

    probe.release();
    running.wait().await.unwrap();
    let drained = queue.drain(AMPLE).await.unwrap();
    assert_left(&store, &queue, &drained, &[waiting.id()]).await;
}

pub async fn a_call_that_races_a_shutdown_is_run_handed_back_or_refused(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let callers = [(); 3].map(|()| {
        let note = NOTE.on(&queue);
        tokio::task::spawn_blocking(move || {
            (0..5_000).map_while(|_| note.call_sync(String::new()).ok()).count()
        })
    });
    probe.until_notes(1).await;
    let outcome = queue.shutdown(std::time::Duration::ZERO).await;
    let mut cut = outcome.map_or_else(|error| error.into_cancelled(), |drained| drained.cancelled);

    let mut accepted = 0;
    for caller in callers {
        accepted += caller.await.unwrap();
    }
    cut.extend(queue.drain(AMPLE).await.unwrap().cancelled);
    assert_eq!(probe.notes().len() + cut.len(), accepted);
}
