//! Which ready job is reserved next.

use std::time::Duration;

use afterward::JobState;

use crate::{
    site::{Site, backends},
    steps::{id_of, job, put, reserve, reserve_all, reserve_now, tallies, until_state},
};

backends! {
    everywhere: [
        the_lowest_priority_goes_first_and_then_the_oldest,
        the_order_spans_the_watched_tubes,
        a_bulk_put_keeps_its_order,
        a_released_job_regains_its_place,
        a_release_or_a_burial_sets_the_priority,
        a_job_that_comes_due_takes_its_place_by_age,
        there_is_no_attempt_limit,
    ],
}

pub async fn the_lowest_priority_goes_first_and_then_the_oldest(site: Site) {
    let mut tube = site.tube().await;
    let mut jobs = Vec::new();
    // Past `i32::MAX`, a signed column would wrap.
    for priority in [u32::MAX, 5, 1 << 31, 0, 5, (1 << 31) - 1, 0, u32::MAX] {
        jobs.push((priority, tube.put(job("a").priority(priority)).await.unwrap()));
    }
    jobs.sort_by_key(|&(priority, _)| priority);
    for (_, id) in jobs {
        assert_eq!(id_of(tube.peek_ready().await), Some(id));
        assert_eq!(reserve(&mut tube).await, id);
    }
    assert_eq!(reserve_now(&mut tube).await, None);
}

pub async fn the_order_spans_the_watched_tubes(site: Site) {
    let mut tube = site.tube().await;
    let mut ids = Vec::new();
    for (name, priority) in [("b", 2), ("a", 2), ("c", 1), ("b", 2), ("a", 3), ("b", 1)] {
        tube.use_tube(name).await.unwrap();
        ids.push(tube.put(job(name).priority(priority)).await.unwrap());
    }
    tube.watch_many(["a", "b", "c"]).await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, [2, 5, 0, 1, 3, 4].map(|nth| ids[nth]));
}

pub async fn a_bulk_put_keeps_its_order(site: Site) {
    let mut tube = site.tube().await;
    assert_eq!(tube.put_many([]).await.unwrap(), []);
    let ids = tube.put_many((0..50).map(|n| job([n]))).await.unwrap();
    assert_eq!(ids.len(), 50);
    for (n, id) in (0..).zip(ids) {
        let job = tube.reserve().await.unwrap();
        assert_eq!((job.id, &job.body[..]), (id, &[n][..]));
    }
}

pub async fn a_released_job_regains_its_place(site: Site) {
    let mut tube = site.tube().await;
    let ids = tube.put_many(["a", "b", "c", "d"].map(job)).await.unwrap();
    for &id in &ids[..3] {
        assert_eq!(reserve_now(&mut tube).await, Some(id));
    }
    for nth in [2, 0, 1] {
        tube.release(ids[nth], 1024, Duration::ZERO).await.unwrap();
    }
    assert_eq!(reserve_all(&mut tube).await, ids);
}

pub async fn a_release_or_a_burial_sets_the_priority(site: Site) {
    let mut tube = site.tube().await;
    let ids = tube.put_many(["a", "b", "c"].map(job)).await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, ids);
    tube.release(ids[0], 30, Duration::ZERO).await.unwrap();
    tube.bury(ids[1], 20).await.unwrap();
    tube.release(ids[2], 10, Duration::ZERO).await.unwrap();
    tube.kick_job(ids[1]).await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, [ids[2], ids[1], ids[0]]);
}

pub async fn a_job_that_comes_due_takes_its_place_by_age(site: Site) {
    let mut tube = site.tube().await;
    let older = tube.put(job("a").delay(site.moment())).await.unwrap();
    let newer = put(&mut tube, "b").await;
    until_state(&mut tube, older, JobState::Ready).await;
    assert_eq!(id_of(tube.peek_ready().await), Some(older));
    assert_eq!(reserve_all(&mut tube).await, [older, newer]);
}

pub async fn there_is_no_attempt_limit(site: Site) {
    let mut tube = site.tube().await;
    let id = put(&mut tube, "a").await;
    for _ in 0..40 {
        assert_eq!(reserve_now(&mut tube).await, Some(id));
        tube.release(id, 1024, Duration::ZERO).await.unwrap();
    }
    assert_eq!(tallies(&mut tube, id).await, [40, 0, 40, 0, 0]);
}
