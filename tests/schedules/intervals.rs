//! Intervals on the test clock. Real time passes too, so the jumps leave minutes to spare.

use std::time::Duration;

use afterward::{JobContext, Missed, Queue, Schedule};

use crate::{
    clock::{Clock, MINUTE, next_at, ticking},
    support::{AMPLE, FAIL, FAIL_AND_WAIT, HOLD, HOUR, NOTE, counts, linger, probe, until_counts},
};

fn hourly() -> Schedule {
    Schedule::every(HOUR)
}

#[tokio::test]
async fn the_first_run_is_one_interval_from_the_start() {
    let clock = Clock::new(ticking(hourly()));
    for _ in 0..3 {
        assert_eq!(clock.jump(55 * MINUTE).await, 0);
        assert_eq!(clock.jump(5 * MINUTE).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn advancing_by_the_interval_makes_a_run_when_tokios_clock_is_paused() {
    let clock = Clock::new(ticking(hourly()));
    for _ in 0..3 {
        assert_eq!(clock.jump(HOUR).await, 1);
    }
}

#[tokio::test]
async fn advancing_by_a_short_interval_makes_a_run() {
    let clock = Clock::new(ticking(Schedule::every(MINUTE / 20)));
    assert_ne!(clock.jump(MINUTE / 20).await, 0);
}

#[tokio::test(start_paused = true)]
async fn tokios_clock_moves_it_too() {
    let clock = Clock::new(ticking(Schedule::every(10 * MINUTE)));
    tokio::time::sleep(35 * MINUTE).await;
    assert_eq!(clock.probe.notes().len(), 3);
}

#[tokio::test]
async fn missed_ticks_make_one_run_and_leave_the_rhythm() {
    let clock = Clock::new(ticking(hourly().overlap(true)));
    let first = next_at(&clock.queue).await;
    assert_eq!(clock.jump(5 * HOUR + 30 * MINUTE).await, 1);
    assert_eq!(next_at(&clock.queue).await, first + 5 * HOUR);
    assert_eq!(clock.jump(25 * MINUTE).await, 0);
    assert_eq!(clock.jump(5 * MINUTE).await, 1);
}

#[tokio::test]
async fn with_skip_only_a_tick_that_is_on_time_runs() {
    let clock = Clock::new(ticking(hourly().missed(Missed::Skip).overlap(true)));
    assert_eq!(clock.jump(HOUR + 2 * MINUTE).await, 0);
    assert_eq!(clock.jump(58 * MINUTE).await, 1);
    assert_eq!(clock.jump(5 * HOUR).await, 1);
}

#[tokio::test]
async fn a_run_does_not_overlap_the_one_before() {
    let clock = Clock::new(Queue::builder().schedule(hourly(), &HOLD, ()));
    for _ in 0..3 {
        clock.queue.advance(HOUR);
        until_counts(&clock.queue, [0, 0, 1, 0]).await;
        linger().await;
    }
    clock.probe.release();
    clock.queue.idle().await;
    assert_eq!(clock.probe.notes(), ["held"]);
    assert_eq!(clock.jump(HOUR).await, 1);
}

#[tokio::test]
async fn runs_overlap_if_they_may() {
    let clock = Clock::new(Queue::builder().schedule(hourly().overlap(true), &HOLD, ()));
    for running in 1..=3 {
        clock.queue.advance(HOUR);
        until_counts(&clock.queue, [0, 0, running, 0]).await;
    }
}

#[tokio::test]
async fn a_run_that_waits_to_retry_is_unfinished() {
    let often = Schedule::every(10 * MINUTE);
    let clock = Clock::new(Queue::builder().schedule(often, &FAIL_AND_WAIT, ()));
    for runs in [1, 0, 0] {
        assert_eq!(clock.jump(10 * MINUTE).await, runs);
    }
    assert_eq!(counts(&clock.queue).await, [1, 0, 0, 0]);
}

#[tokio::test]
async fn a_buried_run_does_not_stop_the_schedule() {
    let clock = Clock::new(Queue::builder().schedule(hourly(), &FAIL, "broken".to_owned()));
    clock.jump(HOUR).await;
    clock.jump(HOUR).await;
    assert_eq!(counts(&clock.queue).await, [0, 0, 0, 2]);
}

#[tokio::test]
async fn named_schedules_of_one_function_do_not_hold_each_other_back() {
    let builder = Queue::builder()
        .concurrency(0)
        .schedule(hourly().name("news"), &NOTE, "news".to_owned())
        .schedule(hourly().name("sport"), &NOTE, "sport".to_owned());
    let clock = Clock::new(builder);
    clock.queue.advance(HOUR);
    until_counts(&clock.queue, [0, 2, 0, 0]).await;
    assert!(!NOTE.call("by hand".into()).await.unwrap().joined());
    let mut labels =
        Vec::from_iter(clock.queue.pending(&NOTE).into_iter().map(|one| one.arguments));
    labels.sort_unstable();
    assert_eq!(labels, ["by hand", "news", "sport"]);
}

#[afterward::func]
async fn export(ctx: JobContext, table: String, rows: u32) {
    probe(&ctx).note(format!("{rows} of {table}"));
}

#[tokio::test]
async fn a_run_has_the_arguments_and_options_that_were_given() {
    let late = EXPORT.after(30 * MINUTE);
    let clock = Clock::new(Queue::builder().schedule(hourly(), &late, ("users".to_owned(), 7)));
    assert_eq!(clock.jump(HOUR).await, 0);
    assert_eq!(clock.jump(30 * MINUTE).await, 1);
    assert_eq!(clock.probe.notes(), ["7 of users"]);
}

#[tokio::test]
async fn a_tick_that_finds_the_queue_full_runs_once_there_is_room() {
    let clock = Clock::new(ticking(hourly()).capacity(1));
    NOTE.after(HOUR + 10 * MINUTE).call("other".into()).await.unwrap();
    assert_eq!(clock.jump(HOUR).await, 0);
    clock.jump(10 * MINUTE).await;
    clock.jump(MINUTE).await;
    assert_eq!(clock.probe.notes(), ["other", "tick"]);
}

#[tokio::test]
async fn ticks_that_are_slept_through_after_a_drain_count_as_missed() {
    for (missed, runs) in [(Missed::RunOnce, 1), (Missed::Skip, 0)] {
        let clock = Clock::new(ticking(hourly().missed(missed)));
        assert!(clock.queue.drain(AMPLE).await.unwrap().cancelled.is_empty());
        assert_eq!(clock.jump(3 * HOUR + 30 * MINUTE).await, 0);
        clock.queue.resume();
        assert_eq!(clock.jump(Duration::ZERO).await, runs, "{missed:?}");
        assert_eq!(clock.jump(30 * MINUTE).await, 1, "{missed:?}");
    }
}
