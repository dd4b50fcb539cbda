//! Delays and due times, from the past to the end of time.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use afterward::{JobState, Queue};

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, HOLD, HOUR, MOMENT, NOTE, assert_left, counts, linger, spawn_drain,
        until_counts,
    },
};

suite! {
    everywhere: [
        no_call_starts_early,
        a_zero_delay_or_a_past_time_is_an_ordinary_call,
        a_short_wait_is_not_stuck_behind_a_long_one,
        calls_that_came_due_go_by_priority_and_then_in_order,
        the_last_of_after_and_at_decides,
        the_longest_delays_wait_and_leave_the_timer_working,
        the_longest_backoff_timeout_and_expiry_just_wait,
        the_longest_limits_let_a_drain_or_a_shutdown_end,
    ],
}

const THREE_YEARS: Duration = Duration::from_hours(3 * 365 * 24);

#[afterward::func]
async fn start_time() -> anyhow::Result<SystemTime> {
    Ok(SystemTime::now())
}

#[afterward::func(backoff = "18446744073709551615s", timeout = "18446744073709551615s")]
async fn fail_for_ever() -> anyhow::Result<()> {
    tokio::task::yield_now().await;
    anyhow::bail!("no")
}

pub async fn no_call_starts_early(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let func = START_TIME.on(&queue);
    let mut calls = Vec::new();
    for micros in [1, 900, 1_100, 7_500, 60_000, 20_000, 150_000] {
        let delay = Duration::from_micros(micros);
        let due = SystemTime::now() + delay;
        calls.push((due, func.after(delay).call().await.unwrap()));
        calls.push((due, func.at(due).call().await.unwrap()));
    }
    for (due, ticket) in calls {
        let started = ticket.wait().await.unwrap();
        assert!(started >= due, "{:?} early", due.duration_since(started));
    }
}

pub async fn a_zero_delay_or_a_past_time_is_an_ordinary_call(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;

    let note = NOTE.on(&queue);
    note.call("plain".into()).await.unwrap();
    note.after(Duration::ZERO).call("zero".into()).await.unwrap();
    note.at(SystemTime::now() - HOUR).call("past".into()).await.unwrap();
    note.at(UNIX_EPOCH - THREE_YEARS).call("ancient".into()).await.unwrap();
    assert_eq!(counts(&queue).await, [0, 4, 1, 0]);

    probe.release();
    probe.until_notes(5).await;
    assert_eq!(probe.notes(), ["held", "plain", "zero", "past", "ancient"]);
}

pub async fn a_short_wait_is_not_stuck_behind_a_long_one(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    // Lets the timer go to sleep for the long one.
    linger().await;
    let ticket = DOUBLE.on(&queue).after(MOMENT).call(2).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), 4);
    assert_eq!(counts(&queue).await, [1, 0, 0, 0]);
}

pub async fn calls_that_came_due_go_by_priority_and_then_in_order(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;

    let note = NOTE.on(&queue);
    note.after(2 * MOMENT).call("made first".into()).await.unwrap();
    note.after(MOMENT).call("made second".into()).await.unwrap();
    note.call("made third".into()).await.unwrap();
    note.after(2 * MOMENT).priority(0).call("urgent".into()).await.unwrap();
    until_counts(&queue, [0, 4, 1, 0]).await;

    probe.release();
    probe.until_notes(5).await;
    assert_eq!(probe.notes()[1..], ["urgent", "made first", "made second", "made third"]);
}

pub async fn the_last_of_after_and_at_decides(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let double = DOUBLE.on(&queue);
    double.at(UNIX_EPOCH).after(HOUR).call(1).await.unwrap();
    let ticket = double.after(HOUR).at(UNIX_EPOCH).call(2).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), 4);
    assert_eq!(counts(&queue).await, [1, 0, 0, 0]);
}

pub async fn the_longest_delays_wait_and_leave_the_timer_working(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let note = NOTE.on(&queue);
    let mut waiting = Vec::new();
    for func in [
        note.after(Duration::MAX),
        note.after(THREE_YEARS),
        note.at(SystemTime::now() + THREE_YEARS),
        note.at(SystemTime::now() + 4_000 * THREE_YEARS),
    ] {
        waiting.push(func.call("early".into()).await.unwrap().id());
        tokio::time::sleep(MOMENT / 5).await;
    }
    note.after(MOMENT).call("soon".into()).await.unwrap().wait().await.unwrap();

    let drained = queue.drain(AMPLE).await.unwrap();
    assert_left(&store, &queue, &drained, &waiting).await;
    assert_eq!(probe.notes(), ["soon"]);
    let far = SystemTime::now() + THREE_YEARS - HOUR;
    assert!(drained.cancelled.iter().all(|call| call.due() > far), "{drained:?}");
}

pub async fn the_longest_backoff_timeout_and_expiry_just_wait(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = FAIL_FOR_EVER.on(&queue).expires_after(Duration::MAX).call().await.unwrap();
    probe.until_failures(1).await;
    until_counts(&queue, [1, 0, 0, 0]).await;
    linger().await;

    let info = queue.job(ticket.id()).info().await.unwrap();
    assert_eq!((info.state, info.attempts), (JobState::Waiting, 1));
    assert!(info.due_at.unwrap() > SystemTime::now() + THREE_YEARS, "{info:?}");
}

pub async fn the_longest_limits_let_a_drain_or_a_shutdown_end(store: Store) {
    let far = Instant::now() + THREE_YEARS;
    for limit in [afterward::Limit::from(Duration::MAX), THREE_YEARS.into(), far.into()] {
        let (queue, probe) = store.probed(Queue::builder()).await;
        HOLD.on(&queue).call().await.unwrap();
        probe.until_note("held").await;
        let drain = spawn_drain(&queue, limit.clone());
        probe.until_draining().await;
        tokio::time::sleep(MOMENT).await;
        assert!(!drain.is_finished());

        probe.release();
        drain.await.unwrap().unwrap();
        queue.shutdown(limit).await.unwrap();
    }
}
