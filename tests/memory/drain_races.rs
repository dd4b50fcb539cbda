//! Exact interleavings of drains with calls, timers and each other. Time is paused, and a drain
//! moves only when the test polls it.

use std::{pin::Pin, task::Poll, time::Duration};

use afterward::{CancellationToken, Drained, Error, ErrorKind, Limit, Queue};
use tokio::time::{Instant, advance, sleep};

use crate::support::{DAY, HOLD, HOUR, NOTE, Probe, SECOND, cut_notes, poll, probed, settle, soon};

type Drain<'a> = Pin<Box<dyn Future<Output = Result<Drained, Error>> + 'a>>;

/// A queue on which call 0 runs until it is released.
async fn busy() -> (Queue, Probe) {
    let (queue, probe) = probed(|builder| builder);
    HOLD.on(&queue).call(0).await.unwrap();
    probe.until_seen(1).await;
    (queue, probe)
}

#[track_caller]
fn begin(queue: &Queue, limit: impl Into<Limit>) -> Drain<'_> {
    let mut drain: Drain<'_> = Box::pin(queue.drain(limit.into()));
    assert!(poll(&mut drain).is_pending());
    drain
}

#[track_caller]
fn end(mut drain: Drain<'_>) -> Result<Drained, Error> {
    let Poll::Ready(ending) = poll(&mut drain) else { panic!("the drain should have ended") };
    ending
}

async fn finish_the_running_call(probe: &Probe) {
    probe.release(1);
    settle().await;
}

#[tokio::test(start_paused = true)]
async fn with_only_waits_a_drain_ends_at_its_first_poll() {
    let (queue, _) = probed(|builder| builder);
    NOTE.on(&queue).after(HOUR).call(1).await.unwrap();
    assert_eq!(cut_notes(&end(Box::pin(queue.drain(DAY))).unwrap()), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_call_is_counted_before_any_runner_has_seen_it() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).call_sync(1).unwrap();
    let drain = begin(&queue, DAY);
    assert!(probe.seen().is_empty());
    soon(drain).await.unwrap();
    assert_eq!(probe.seen(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_call_made_between_quiet_and_the_drains_next_poll_is_covered() {
    let (queue, probe) = busy().await;
    let mut drain = begin(&queue, DAY);
    finish_the_running_call(&probe).await;
    NOTE.on(&queue).call_sync(1).unwrap();
    NOTE.on(&queue).after(HOUR).call_sync(2).unwrap();
    assert!(poll(&mut drain).is_pending());
    assert_eq!(cut_notes(&soon(drain).await.unwrap()), [2]);
    assert_eq!(probe.seen(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_due_as_the_drain_begins_runs_and_one_a_nanosecond_later_is_cut() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).after(SECOND).call(1).await.unwrap();
    NOTE.on(&queue).after(SECOND + Duration::from_nanos(1)).call(2).await.unwrap();
    // The first poll moves the clock. The yield that follows would let the timer look first.
    let _ = poll(&mut Box::pin(advance(SECOND)));
    assert_eq!(cut_notes(&queue.drain(DAY).await.unwrap()), [2]);
    assert_eq!(probe.seen(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_comes_due_during_a_drain_does_not_fire() {
    let (queue, probe) = busy().await;
    NOTE.on(&queue).after(SECOND).call(1).await.unwrap();
    let drain = begin(&queue, DAY);
    sleep(HOUR).await;
    assert_eq!(queue.counts().await.unwrap().waiting, 1);
    finish_the_running_call(&probe).await;
    assert_eq!(cut_notes(&end(drain).unwrap()), [1]);
    assert_eq!(probe.seen(), [0]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_is_never_polled_holds_nothing() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).after(SECOND).call(1).await.unwrap();
    let _drain = queue.drain(DAY);
    sleep(HOUR).await;
    assert_eq!(probe.seen(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_dropped_after_quiet_puts_its_waits_back_on_time() {
    let (queue, probe) = busy().await;
    let start = Instant::now();
    let overdue = NOTE.on(&queue).after(SECOND).call(1).await.unwrap();
    let later = NOTE.on(&queue).after(2 * HOUR).call(2).await.unwrap();
    let drain = begin(&queue, DAY);
    sleep(HOUR).await;
    finish_the_running_call(&probe).await;
    drop(drain);

    soon(overdue.wait()).await.unwrap();
    sleep(start + 2 * HOUR - SECOND - Instant::now()).await;
    assert_eq!(probe.seen(), [0, 1]);
    soon(later.wait()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn dropping_one_of_two_drains_leaves_the_waits_held() {
    let (queue, probe) = busy().await;
    NOTE.on(&queue).after(SECOND).call(1).await.unwrap();
    let (dropped, kept) = (begin(&queue, DAY), begin(&queue, DAY));
    drop(dropped);
    sleep(HOUR).await;
    finish_the_running_call(&probe).await;
    assert_eq!(cut_notes(&end(kept).unwrap()), [1]);
}

#[tokio::test(start_paused = true)]
async fn of_two_drains_the_first_to_end_gets_each_call() {
    let (queue, probe) = busy().await;
    NOTE.on(&queue).after(HOUR).call(1).await.unwrap();
    let (first, second) = (begin(&queue, DAY), begin(&queue, DAY));
    finish_the_running_call(&probe).await;
    assert_eq!(cut_notes(&end(second).unwrap()), [1]);

    NOTE.on(&queue).after(SECOND).call(2).await.unwrap();
    sleep(HOUR).await;
    assert_eq!(cut_notes(&end(first).unwrap()), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_is_still_woken_after_another_has_missed_its_deadline() {
    let (queue, probe) = busy().await;
    NOTE.on(&queue).after(HOUR).call(1).await.unwrap();
    let patient = tokio::spawn({
        let queue = queue.clone();
        async move { queue.drain(DAY).await }
    });
    let start = Instant::now();
    let missed = queue.drain(SECOND).await.unwrap_err();
    assert_eq!(start.elapsed(), SECOND);
    assert_eq!(cut_notes(missed.drained().unwrap()), [1]);

    assert!(!patient.is_finished());
    probe.release(1);
    assert!(soon(patient).await.unwrap().unwrap().cancelled.is_empty());
}

#[tokio::test(start_paused = true)]
async fn quiet_wins_over_a_limit_that_is_seen_in_the_same_poll() {
    let (queue, probe) = busy().await;
    let token = CancellationToken::new();
    let drain = begin(&queue, &token);
    token.cancel();
    finish_the_running_call(&probe).await;
    assert!(end(drain).unwrap().running.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_missed_deadline_counts_a_call_made_just_before_it_and_lets_it_run() {
    let (queue, _) = busy().await;
    let token = CancellationToken::new();
    let drain = begin(&queue, &token);
    let late = NOTE.on(&queue).call_sync(1).unwrap();
    token.cancel();

    let error = end(drain).unwrap_err();
    let drained = error.drained().unwrap();
    assert_eq!((drained.running.len(), drained.unstarted, drained.cancelled.len()), (1, 1, 0));
    soon(late.wait()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_wait_made_right_after_a_drain_fires() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).after(DAY).call(1).await.unwrap();
    settle().await;
    // The timer is asleep, and gets no turn between the drain and the call.
    assert_eq!(cut_notes(&end(Box::pin(queue.drain(DAY))).unwrap()), [1]);
    soon(NOTE.on(&queue).after(SECOND).call_sync(2).unwrap().wait()).await.unwrap();
    assert_eq!(probe.seen(), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_ends_beside_a_shutdown_does_not_reopen_the_queue() {
    let (queue, probe) = busy().await;
    NOTE.on(&queue).after(HOUR).call(1).await.unwrap();
    let drain = begin(&queue, DAY);
    let mut shutdown: Drain<'_> = Box::pin(queue.shutdown(DAY));
    assert!(poll(&mut shutdown).is_pending());
    finish_the_running_call(&probe).await;

    assert_eq!(cut_notes(&end(shutdown).unwrap()), [1]);
    assert!(end(drain).unwrap().cancelled.is_empty());
    assert_eq!(NOTE.on(&queue).call(2).await.unwrap_err().kind(), ErrorKind::Closed);
}
