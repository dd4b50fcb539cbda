//! What a test can do with its own queue.

use std::time::Duration;

use afterward::{
    Error, ErrorKind, JobContext, Queue,
    testing::{Fresh, fresh, fresh_from},
};
use serde::{Deserialize, Serialize};
use tokio::{sync::oneshot, time::Instant};

use crate::support::{
    DAY, FAIL_ONCE, HOLD, HOUR, NOTE, PATIENCE, Probe, assert_mentions, on_every_runtime, poll,
    soon,
};

on_every_runtime!(
    pending_lists_one_functions_calls_with_arguments_and_due_times,
    without_concurrency_due_calls_stay_pending,
    idle_waits_for_a_chain_but_not_for_waits,
    idle_waits_for_a_running_call,
    advance_starts_only_what_it_makes_due,
    advance_wakes_the_queue_unaided,
    advance_leaves_tokios_clock_alone,
    advance_moves_the_clock_that_at_goes_by,
    advancing_by_exactly_the_time_left_makes_a_call_due,
    advance_ends_a_retrys_backoff,
    arguments_and_results_pass_through_json,
    what_json_cannot_hold_fails_as_on_a_database,
    dropping_it_unbinds_it,
    dropping_it_ends_its_work,
);

#[afterward::func]
async fn invite(_user: u64, _email: String) {}

#[afterward::func]
async fn count_down(ctx: JobContext, from: u32) -> Result<(), Error> {
    tokio::task::yield_now().await;
    Probe::of(&ctx).note(from);
    match from {
        0 => NOTE.after(HOUR).call(99).await?,
        _ => COUNT_DOWN.call(from - 1).await?,
    };
    Ok(())
}

#[derive(Clone, Serialize, Deserialize)]
struct Lossy {
    #[serde(skip)]
    is_original: bool,
}

/// Gives whether its argument was the original, and an original of its own.
#[afterward::func]
async fn swap(given: Lossy) -> Result<(bool, Lossy), Error> {
    Ok((given.is_original, Lossy { is_original: true }))
}

#[afterward::func]
async fn divide(top: f64, bottom: f64) -> Result<f64, Error> {
    Ok(top / bottom)
}

fn fresh_probed() -> (Fresh, Probe) {
    let probe = Probe::new();
    (fresh_from(probe.builder()), probe)
}

/// Real time passes during a test, so a wait may have shrunk a little.
#[track_caller]
fn assert_about(left: Duration, asked: Duration) {
    assert!(left.abs_diff(asked) < PATIENCE, "{left:?} is not about {asked:?}");
}

async fn pending_lists_one_functions_calls_with_arguments_and_due_times() {
    let queue = fresh();
    let start = queue.now();
    let later = INVITE.after(DAY).call(1, "ada".to_owned()).await.unwrap();
    NOTE.after(DAY).call(7).await.unwrap();
    let sooner = INVITE.at(start + HOUR).call(2, "bob".to_owned()).await.unwrap();

    let pending = queue.pending(&INVITE);
    let calls: Vec<_> = pending.iter().map(|call| (call.id, call.arguments.clone())).collect();
    assert_eq!(calls, [(later.id(), (1, "ada".into())), (sooner.id(), (2, "bob".into()))]);
    for (call, wait) in pending.iter().zip([DAY, HOUR]) {
        assert_about(call.due_in, wait);
        assert_about(call.due.duration_since(start).unwrap(), wait);
    }
    assert_eq!(queue.pending(&NOTE)[0].arguments, 7);
}

async fn without_concurrency_due_calls_stay_pending() {
    let probe = Probe::new();
    let queue = fresh_from(probe.builder().concurrency(0));
    NOTE.call_many([1, 2]).await.unwrap();
    soon(queue.idle()).await;

    let pending = queue.pending(&NOTE).into_iter().map(|call| (call.arguments, call.due_in));
    assert_eq!(pending.collect::<Vec<_>>(), [(1, Duration::ZERO), (2, Duration::ZERO)]);
    assert!(probe.seen().is_empty());
}

async fn idle_waits_for_a_chain_but_not_for_waits() {
    let (queue, probe) = fresh_probed();
    COUNT_DOWN.call(3).await.unwrap();
    soon(queue.idle()).await;
    assert_eq!(probe.seen(), [3, 2, 1, 0]);
    assert_eq!(queue.pending(&NOTE)[0].arguments, 99);
}

async fn idle_waits_for_a_running_call() {
    let (queue, probe) = fresh_probed();
    HOLD.call(1).await.unwrap();
    probe.until_seen(1).await;
    assert!(queue.pending(&HOLD).is_empty());

    let mut idle = Box::pin(queue.idle());
    assert!(poll(&mut idle).is_pending());
    probe.release(1);
    soon(idle).await;
    assert_eq!(queue.counts().await.unwrap().running, 0);
}

async fn advance_starts_only_what_it_makes_due() {
    let (queue, probe) = fresh_probed();
    NOTE.after(2 * DAY).call(2).await.unwrap();
    NOTE.after(DAY).call(1).await.unwrap();

    queue.advance(DAY - HOUR);
    soon(queue.idle()).await;
    assert!(probe.seen().is_empty());

    queue.advance(HOUR);
    soon(queue.idle()).await;
    assert_eq!(probe.seen(), [1]);
    assert_about(queue.pending(&NOTE)[0].due_in, DAY);
}

async fn advance_wakes_the_queue_unaided() {
    let (queue, probe) = fresh_probed();
    let ticket = NOTE.after(DAY).call(1).await.unwrap();
    tokio::task::yield_now().await;
    // Stops just short, so that the timer has to shorten the sleep that it is in.
    queue.advance(DAY - Duration::from_millis(20));
    soon(ticket.wait()).await.unwrap();
    assert_eq!(probe.seen(), [1]);
}

async fn advance_leaves_tokios_clock_alone() {
    let queue = fresh();
    let (by_tokio, by_queue) = (Instant::now(), queue.now());
    queue.advance(DAY);
    assert_about(by_tokio.elapsed(), Duration::ZERO);
    assert_about(queue.now().duration_since(by_queue).unwrap(), DAY);
}

async fn advance_moves_the_clock_that_at_goes_by() {
    let (queue, probe) = fresh_probed();
    let start = queue.now();
    queue.advance(DAY);
    NOTE.at(start + HOUR).call(1).await.unwrap();
    NOTE.at(start + DAY + HOUR).call(2).await.unwrap();
    soon(queue.idle()).await;
    assert_eq!(probe.seen(), [1]);
    assert_about(queue.pending(&NOTE)[0].due_in, HOUR);
}

async fn advancing_by_exactly_the_time_left_makes_a_call_due() {
    let queue = fresh_from(Probe::new().builder());
    for round in 0..200 {
        NOTE.at(queue.now() + DAY).call(round).await.unwrap();
        queue.advance(DAY);
        queue.idle().await;
        assert!(queue.pending(&NOTE).is_empty(), "round {round}");
    }
}

async fn advance_ends_a_retrys_backoff() {
    let queue = fresh();
    let ticket = FAIL_ONCE.call().await.unwrap();
    soon(queue.idle()).await;
    assert_eq!(queue.pending(&FAIL_ONCE)[0].id, ticket.id());
    queue.advance(2 * HOUR);
    assert_eq!(soon(ticket.wait()).await.unwrap(), 2);
}

async fn arguments_and_results_pass_through_json() {
    let (fresh, plain) = (fresh(), Queue::builder().build().unwrap());
    for (queue, keeps_originals) in [(&*fresh, false), (&plain, true)] {
        let ticket = SWAP.on(queue).call(Lossy { is_original: true }).await.unwrap();
        let (got_original, result) = soon(ticket.wait()).await.unwrap();
        assert_eq!((got_original, result.is_original), (keeps_originals, keeps_originals));
    }
}

async fn what_json_cannot_hold_fails_as_on_a_database() {
    let _queue = fresh();
    assert_eq!(DIVIDE.call(f64::NAN, 1.0).await.unwrap_err().kind(), ErrorKind::BadJson);
    assert_eq!(INVITE.call(1, "x".repeat(1 << 20)).await.unwrap_err().kind(), ErrorKind::TooLarge);

    let error = soon(DIVIDE.call(0.0, 0.0).await.unwrap().wait()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_mentions(&error, "NaN");
}

async fn dropping_it_unbinds_it() {
    let queue = fresh();
    let kept = Queue::clone(&queue);
    drop(queue);
    assert_eq!(NOTE.call(1).await.unwrap_err().kind(), ErrorKind::NoQueue);
    let error = NOTE.on(&kept).call(1).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Closed);
    assert_mentions(&error, "testing::fresh()");
}

async fn dropping_it_ends_its_work() {
    let probe = Probe::new();
    let queue = fresh_from(probe.builder().concurrency(1));
    let (alive, dropped) = oneshot::channel::<()>();
    let forever = async move {
        let _alive = alive;
        std::future::pending::<()>().await;
    };
    let spawned = queue.spawn(forever).unwrap();
    let running = HOLD.call(1).await.unwrap();
    let ready = NOTE.call(2).await.unwrap();
    let waiting = NOTE.after(DAY).call(3).await.unwrap();
    probe.until_seen(1).await;

    drop(queue);
    soon(dropped).await.unwrap_err();
    for ticket in [spawned, running, ready, waiting] {
        assert_eq!(soon(ticket.wait()).await.unwrap_err().kind(), ErrorKind::Closed);
    }
    assert_eq!(probe.seen(), [1]);
}

#[tokio::test(start_paused = true)]
async fn paused_time_and_advance_add_up() {
    let (queue, probe) = fresh_probed();
    NOTE.after(3 * HOUR).call(1).await.unwrap();
    tokio::time::advance(HOUR).await;
    queue.advance(HOUR);
    assert_eq!(queue.pending(&NOTE)[0].due_in, HOUR);
    tokio::time::advance(HOUR).await;
    soon(queue.idle()).await;
    assert_eq!(probe.seen(), [1]);
}

#[test]
#[should_panic(expected = "#[tokio::test]")]
fn outside_a_runtime_it_panics_with_the_fix() {
    let _queue = fresh();
}
