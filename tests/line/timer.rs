//! The interval, and pausing.

use std::time::Duration;

use afterward::{ErrorKind, Line, testing::fresh};

use crate::{
    desk::{Desk, MINUTE, SECOND, groups},
    support::{HOUR, assert_error},
};

#[tokio::test(start_paused = true)]
async fn it_offers_every_minute_by_default() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "yes"), ("b", "yes"), ("c", "yes")]);
    assert_eq!(line.interval(), MINUTE);
    for offers in 0..2 {
        assert_eq!(desk.asked_after(&queue, 59 * SECOND).await, offers);
        assert_eq!(desk.asked_after(&queue, SECOND).await, offers + 1);
    }
    assert_eq!(groups(&line), ["c"]);
}

#[tokio::test(start_paused = true)]
async fn tokios_clock_moves_it_too() {
    let queue = fresh();
    let (_line, desk) = Desk::open(&queue, 10 * SECOND, &[("a", "no")]);
    tokio::time::sleep(35 * SECOND).await;
    assert_eq!(desk.asked.notes().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn it_keeps_its_rhythm_through_a_late_tick_a_manual_offer_and_an_empty_line() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[]);
    assert_eq!(desk.asked_after(&queue, 80 * SECOND).await, 0);
    line.add("a", "no");
    line.offer().await;
    assert_eq!(desk.asked_after(&queue, 39 * SECOND).await, 1);
    assert_eq!(desk.asked_after(&queue, SECOND).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_jump_over_many_intervals_makes_one_offer() {
    let queue = fresh();
    let (_line, desk) = Desk::open(&queue, None, &[("a", "no")]);
    assert_eq!(desk.asked_after(&queue, HOUR).await, 1);
    assert_eq!(desk.asked_after(&queue, MINUTE).await, 2);
}

#[tokio::test(start_paused = true)]
async fn it_outlives_a_handler_that_panics() {
    let queue = fresh();
    let (_line, desk) = Desk::open(&queue, None, &[("a", "panic")]);
    assert_eq!(desk.asked_after(&queue, MINUTE).await, 1);
    assert_eq!(desk.asked_after(&queue, MINUTE).await, 2);
}

#[tokio::test]
async fn its_offers_do_not_pile_up_behind_a_slow_handler() {
    let queue = fresh();
    let (_line, desk) = Desk::open(&queue, HOUR, &[("a", "slow no"), ("b", "no")]);
    queue.advance(HOUR);
    desk.asked.until_note("a").await;
    for _ in 0..3 {
        queue.advance(HOUR);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert_eq!(desk.asked.notes(), ["a"]);
    desk.release();
    queue.idle().await;
    assert_eq!(desk.asked.notes(), ["a", "b", "a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn time_that_has_passed_counts_toward_a_new_interval() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "no")]);
    queue.advance(30 * SECOND);
    line.set_interval(2 * MINUTE).unwrap();
    assert_eq!(line.interval(), 2 * MINUTE);
    assert_eq!(desk.asked_after(&queue, 89 * SECOND).await, 0);
    assert_eq!(desk.asked_after(&queue, SECOND).await, 1);

    queue.advance(30 * SECOND);
    line.set_interval(10 * SECOND).unwrap();
    assert_eq!(desk.asked_after(&queue, Duration::ZERO).await, 2);
    assert_eq!(desk.asked_after(&queue, 10 * SECOND).await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_zero_interval_is_refused_and_an_endless_one_never_comes() {
    let queue = fresh();
    let zero = Line::new(&queue, Duration::ZERO, |(), ()| async { true });
    assert_error(zero, ErrorKind::InvalidInput, &["interval", "zero"]);

    let (line, desk) = Desk::open(&queue, Duration::MAX, &[("a", "yes")]);
    assert_error(line.set_interval(Duration::ZERO), ErrorKind::InvalidInput, &["interval"]);
    assert_eq!(line.interval(), Duration::MAX);
    assert_eq!(desk.asked_after(&queue, 100_000 * HOUR).await, 0);
    assert!(line.offer().await);
}

#[tokio::test(start_paused = true)]
async fn while_paused_it_does_not_count_and_nothing_is_offered() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "yes")]);
    queue.advance(40 * SECOND);
    for _ in 0..2 {
        line.pause();
        assert!(line.is_paused());
        assert!(!line.offer().await);
        assert_eq!(desk.asked_after(&queue, HOUR).await, 0);
    }
    assert_eq!(line.add("b", "yes"), (1, 2));

    line.resume();
    assert!(!line.is_paused());
    assert_eq!(desk.asked_after(&queue, 19 * SECOND).await, 0);
    line.resume();
    assert_eq!(desk.asked_after(&queue, SECOND).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_interval_does_not_end_a_pause() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "no")]);
    line.pause();
    line.set_interval(SECOND).unwrap();
    assert_eq!(desk.asked_after(&queue, HOUR).await, 0);
    line.resume();
    assert_eq!(desk.asked_after(&queue, SECOND).await, 1);
}

#[tokio::test(start_paused = true)]
async fn each_line_has_a_timer_of_its_own() {
    let queue = fresh();
    let [(paused, first), (_line, second)] =
        [(); 2].map(|()| Desk::open(&queue, None, &[("a", "no")]));
    paused.pause();
    assert_eq!(second.asked_after(&queue, MINUTE).await, 1);
    assert!(first.asked.notes().is_empty());
}
