//! Delays, times to run, touches and timeouts.

use std::time::{Duration, Instant};

use afterward::{
    ErrorKind,
    JobState::{Ready, Running, Waiting},
    Queue,
};
use tokio::time::sleep;

use crate::{
    site::{Site, backends},
    steps::{
        SECOND, assert_not_early, id_of, job, jobs_in, put, put_delayed, put_reserved, reserve,
        reserve_now, state, stats, tallies, until, until_state, until_waiting,
    },
    stores::Store,
    support::{AMPLE, HOUR, MOMENT, assert_error, linger},
};

backends! {
    everywhere: [
        a_delayed_job_comes_when_it_is_due,
        a_released_job_comes_when_it_is_due,
        a_due_job_is_ready_though_nobody_reserves,
        a_reservation_ends_with_its_time_to_run,
        the_time_to_run_starts_at_the_reserve_and_at_each_touch,
        a_touched_job_outlasts_its_first_time_to_run,
        a_time_to_run_of_zero_is_a_second,
        a_reserve_gives_up_after_its_timeout,
        a_wait_ends_in_the_last_second_of_a_reservation,
        a_ready_job_is_given_even_in_the_last_second,
        the_longest_times_never_pass,
    ],
    on_queues: [
        times_under_a_second_are_kept,
        a_time_to_run_under_a_second_has_no_warning_and_no_limit_on_lapses,
    ],
}

pub async fn a_delayed_job_comes_when_it_is_due(site: Site) {
    let mut tube = site.tube().await;
    put_delayed(&mut tube, HOUR).await;
    let began = Instant::now();
    let id = put_delayed(&mut tube, site.moment()).await;
    assert_eq!(reserve(&mut tube).await, id);
    assert_not_early(began, site.moment());
}

pub async fn a_released_job_comes_when_it_is_due(site: Site) {
    let mut tube = site.tube().await;
    let id = put_reserved(&mut tube).await;
    let began = Instant::now();
    tube.release(id, 1, site.moment()).await.unwrap();
    assert_eq!(reserve(&mut tube).await, id);
    assert_not_early(began, site.moment());
}

pub async fn a_due_job_is_ready_though_nobody_reserves(site: Site) {
    let mut tube = site.tube().await;
    let id = put_delayed(&mut tube, site.moment()).await;
    until([0, 1, 0, 0], async || jobs_in(&mut tube).await).await;
    assert_eq!(tube.peek_delayed().await.unwrap(), None);
    assert_eq!(tube.kick(1).await.unwrap(), 0);
    assert_error(tube.kick_job(id).await, ErrorKind::NotFound, &[]);
    assert_eq!(id_of(tube.peek_ready().await), Some(id));
}

pub async fn a_reservation_ends_with_its_time_to_run(site: Site) {
    let (mut tube, mut other) = (site.tube().await, site.distant_tube().await);
    let id = tube.put(job("a").ttr(site.moment())).await.unwrap();
    let began = Instant::now();
    reserve(&mut tube).await;
    assert_eq!(site.after_lapse(&mut tube, reserve(&mut other)).await, id);
    assert_not_early(began, site.moment());

    site.after_lapse(&mut other, until_state(&mut tube, id, Ready)).await;
    assert_eq!(tallies(&mut tube, id).await, [2, 2, 0, 0, 0]);
    assert_eq!(jobs_in(&mut tube).await, [0, 1, 0, 0]);
    assert_eq!(id_of(tube.peek_ready().await), Some(id));
}

pub async fn the_time_to_run_starts_at_the_reserve_and_at_each_touch(site: Site) {
    let mut tube = site.tube().await;
    let id = put(&mut tube, "a").await;
    for is_touch in [false, true] {
        sleep(site.moment() + site.grain()).await;
        let began = Instant::now();
        if is_touch {
            assert!(stats(&mut tube, id).await.time_left <= HOUR - site.moment());
            tube.touch(id).await.unwrap();
        } else {
            reserve(&mut tube).await;
        }
        let left = stats(&mut tube, id).await.time_left;
        assert!(left + began.elapsed() + site.grain() >= HOUR, "{left:?}");
    }
    assert_eq!(tallies(&mut tube, id).await, [1, 0, 0, 0, 0]);
}

pub async fn a_touched_job_outlasts_its_first_time_to_run(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    let id = tube.put(job("a").ttr(SECOND)).await.unwrap();
    let mut renewed = Instant::now();
    reserve(&mut tube).await;
    let waiting = tokio::spawn(async move { (reserve(&mut other).await, Instant::now()) });
    for _ in 0..6 {
        sleep(SECOND / 4).await;
        let began = Instant::now();
        if tube.touch(id).await.is_err() {
            // Only a stalled machine excuses that.
            assert_not_early(renewed, SECOND);
            break;
        }
        renewed = began;
    }
    let (taken, at) = site.after_lapse(&mut tube, waiting).await.unwrap();
    assert_eq!(taken, id);
    assert!(at >= renewed + SECOND, "it was taken {:?} after a touch", at - renewed);
}

pub async fn a_time_to_run_of_zero_is_a_second(site: Site) {
    let mut tube = site.tube().await;
    let id = tube.put(job("a").ttr(Duration::ZERO)).await.unwrap();
    assert_eq!(stats(&mut tube, id).await.ttr, SECOND);
    let began = Instant::now();
    reserve(&mut tube).await;
    until_state(&mut tube, id, Ready).await;
    assert_not_early(began, SECOND);
}

pub async fn a_reserve_gives_up_after_its_timeout(site: Site) {
    let mut tube = site.tube().await;
    put_delayed(&mut tube, HOUR).await;
    for timeout in [Duration::ZERO, Duration::from_nanos(1), MOMENT, site.moment()] {
        let began = Instant::now();
        assert_eq!(tube.reserve_timeout(timeout).await.unwrap(), None);
        assert_not_early(began, timeout);
    }
}

pub async fn a_wait_ends_in_the_last_second_of_a_reservation(site: Site) {
    let mut tube = site.tube().await;
    let id = tube.put(job("a").ttr(2 * SECOND)).await.unwrap();
    let mut began = Instant::now();
    reserve(&mut tube).await;
    // If the machine stalls for that whole second, the job comes again.
    let error = loop {
        match tube.reserve().await {
            Ok(_) => assert_not_early(began, 2 * SECOND),
            Err(error) => break error,
        }
        began += 2 * SECOND;
    };
    assert_eq!(error.kind(), ErrorKind::DeadlineSoon, "{error}");
    assert_not_early(began, SECOND);

    tube.delete(id).await.unwrap();
    assert_eq!(reserve_now(&mut tube).await, None);
}

pub async fn a_ready_job_is_given_even_in_the_last_second(site: Site) {
    let mut tube = site.tube().await;
    tube.put(job("a").ttr(SECOND)).await.unwrap();
    reserve(&mut tube).await;
    let urgent = tube.put(job("b").priority(0)).await.unwrap();
    assert_eq!(reserve_now(&mut tube).await, Some(urgent));
}

pub async fn the_longest_times_never_pass(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    let three_years = 3 * 365 * 24 * HOUR;
    for time in [three_years, Duration::MAX] {
        let delayed = put_delayed(&mut tube, time).await;
        let released = put_reserved(&mut tube).await;
        tube.release(released, 1, time).await.unwrap();
        let held = tube.put(job("a").ttr(time)).await.unwrap();
        assert_eq!(id_of(tube.reserve_timeout(time).await), Some(held));
        tube.touch(held).await.unwrap();
        for (id, state) in [(delayed, Waiting), (released, Waiting), (held, Running)] {
            let stats = stats(&mut tube, id).await;
            assert!(stats.state == state && stats.time_left > three_years - HOUR, "{stats:?}");
        }
    }
    let waiting = tokio::spawn(async move { id_of(tube.reserve_timeout(Duration::MAX).await) });
    until_waiting(&mut other, 1).await;
    linger().await;
    let id = put(&mut other, "a").await;
    assert_eq!(waiting.await.unwrap(), Some(id));
}

pub async fn times_under_a_second_are_kept(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    let (delay, ttr) = (HOUR + Duration::from_millis(250), Duration::from_millis(125));
    let later = tube.put(job("a").delay(delay + AMPLE).ttr(ttr)).await.unwrap();
    let stats = stats(&mut tube, later).await;
    assert_eq!((stats.delay, stats.ttr), (delay + AMPLE, ttr));

    let tiny = Duration::from_nanos(1);
    let id = tube.put(job("b").delay(tiny).ttr(tiny)).await.unwrap();
    sleep(MOMENT).await;
    assert_eq!(reserve_now(&mut tube).await, Some(id));
    sleep(MOMENT).await;
    assert_eq!(state(&mut tube, id).await, Some(Ready));
}

pub async fn a_time_to_run_under_a_second_has_no_warning_and_no_limit_on_lapses(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    let id = tube.put(job("a").ttr(MOMENT / 2)).await.unwrap();
    // More than the lost leases that bury a call.
    for _ in 0..8 {
        assert_eq!(reserve(&mut tube).await, id);
    }
    until_state(&mut tube, id, Ready).await;
    assert_eq!(tallies(&mut tube, id).await, [8, 8, 0, 0, 0]);
}
