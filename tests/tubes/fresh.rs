//! A test's queue, whose clock moves the times of tubes too. That makes the edges exact.

use std::time::Duration;

use afterward::{
    ErrorKind,
    JobState::{Ready, Running},
    testing::{fresh, fresh_from},
};

use crate::{
    steps::{
        SECOND, assert_not_held, find_now, job, no_runners, put, put_delayed, put_reserved,
        reserve, reserve_now, state, stats, tallies, until_waiting, worker_for,
    },
    support::{DOUBLE, HOUR, NOTE, assert_error},
};

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn advancing_ends_a_delay_a_time_to_run_and_a_pause() {
    let queue = fresh();
    let (mut tube, mut holder) = (queue.tube(), queue.tube());
    let id = put_delayed(&mut tube, HOUR).await;
    for wait in ["delay", "time to run", "pause"] {
        if wait == "pause" {
            holder.release(id, 1, Duration::ZERO).await.unwrap();
            tube.pause_tube("default", HOUR).await.unwrap();
        }
        queue.advance(HOUR - MINUTE);
        assert_eq!(reserve_now(&mut tube).await, None, "{wait}");
        queue.advance(MINUTE);
        assert_eq!(reserve_now(&mut holder).await, Some(id), "{wait}");
    }
    assert!(stats(&mut tube, id).await.age >= 3 * HOUR);
}

#[tokio::test]
async fn advancing_wakes_a_reserve() {
    let queue = fresh();
    let (mut tube, mut worker) = (queue.tube(), queue.tube());
    let id = put_delayed(&mut tube, HOUR).await;
    let waiting = tokio::spawn(async move { reserve(&mut worker).await });
    until_waiting(&mut tube, 1).await;
    queue.advance(HOUR);
    assert_eq!(waiting.await.unwrap(), id);
}

#[tokio::test]
async fn a_touch_gives_the_whole_time_to_run_again() {
    let queue = fresh();
    let mut tube = queue.tube();
    let id = put_reserved(&mut tube).await;
    for _ in 0..3 {
        queue.advance(HOUR - MINUTE);
        tube.touch(id).await.unwrap();
    }
    assert_eq!(state(&mut tube, id).await, Some(Running));
    queue.advance(HOUR);
    assert_not_held(&mut tube, id).await;
    assert_eq!(tallies(&mut tube, id).await, [1, 1, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_warning_lasts_for_the_last_second_or_until_a_touch() {
    let queue = fresh();
    let mut tube = queue.tube();
    let id = put_reserved(&mut tube).await;
    queue.advance(HOUR - 2 * SECOND);
    assert_eq!(reserve_now(&mut tube).await, None);
    queue.advance(SECOND);
    assert_error(tube.reserve_timeout(Duration::ZERO).await, ErrorKind::DeadlineSoon, &["touch"]);
    tube.touch(id).await.unwrap();
    assert_eq!(reserve_now(&mut tube).await, None);
}

#[tokio::test]
async fn a_held_call_goes_back_to_the_runners_after_a_minute() {
    let queue = fresh();
    let ticket = DOUBLE.after(HOUR).call(2).await.unwrap();
    let mut tube = worker_for(&queue, "double");
    tube.lookup(ticket.id()).await.unwrap().unwrap();
    queue.advance(MINUTE);
    assert_eq!(ticket.wait().await.unwrap(), 4);
    assert_not_held(&mut tube, ticket.id()).await;
}

#[tokio::test]
async fn a_lapsed_holder_of_a_call_is_refused() {
    let queue = fresh_from(no_runners());
    let ticket = NOTE.call("a".into()).await.unwrap();
    let [mut first, mut second] = [(); 2].map(|()| worker_for(&queue, "note"));
    find_now(&mut first).await;
    queue.advance(MINUTE);
    assert_eq!(find_now(&mut second).await, Some(ticket.id()));
    assert_not_held(&mut first, ticket.id()).await;
    second.complete(ticket.id()).await.unwrap();
    ticket.wait().await.unwrap();
}

#[tokio::test]
async fn jobs_that_were_put_are_not_pending_calls_and_leave_the_queue_idle() {
    let queue = fresh();
    let mut tube = queue.tube();
    put_reserved(&mut tube).await;
    let id = put(&mut tube, "a").await;
    tube.put(job(r#"{"n":1}"#).function("double")).await.unwrap();
    queue.idle().await;
    assert!(queue.pending(&DOUBLE).is_empty());
    assert_eq!(state(&mut tube, id).await, Some(Ready));
}
