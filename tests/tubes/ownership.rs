//! A reservation belongs to the `Tube` that made it.

use std::time::Duration;

use afterward::JobState::{Buried, Ready, Running, Waiting};

use crate::{
    site::{Site, backends},
    steps::{
        assert_not_found, assert_not_held, assert_unknown, id_of, job, jobs_in, put,
        put_one_in_each_state, put_reserved, reserve_all, reserve_now, state, stats, tallies,
        until, until_state,
    },
    support::HOUR,
};

backends! {
    everywhere: [
        another_tube_cannot_change_a_reserved_job,
        a_job_that_is_not_reserved_refuses_a_holders_commands,
        any_tube_deletes_a_delayed_ready_or_buried_job,
        each_way_to_end_a_reservation_works_once,
        a_job_is_reserved_by_its_id_in_any_other_state,
        a_dropped_tube_gives_its_jobs_back,
        a_dropped_tube_leaves_what_it_no_longer_holds,
        a_tube_can_be_dropped_outside_the_runtime,
    ],
}

pub async fn another_tube_cannot_change_a_reserved_job(site: Site) {
    let mut holder = site.tube().await;
    let id = put_reserved(&mut holder).await;
    for mut other in [site.tube().await, site.distant_tube().await] {
        assert_not_held(&mut other, id).await;
        assert_not_found(other.delete(id).await, id);
        assert_not_found(other.kick_job(id).await, id);
        assert_eq!(other.reserve_job(id).await.unwrap(), None);
        assert_eq!(reserve_now(&mut other).await, None);
        assert_eq!(id_of(other.peek(id).await), Some(id));
    }
    assert_eq!(tallies(&mut holder, id).await, [1, 0, 0, 0, 0]);
    holder.touch(id).await.unwrap();
    holder.delete(id).await.unwrap();
}

pub async fn a_job_that_is_not_reserved_refuses_a_holders_commands(site: Site) {
    let mut tube = site.tube().await;
    let [delayed, ready, _, buried] = put_one_in_each_state(&mut tube).await;
    for (id, state) in [(delayed, Waiting), (ready, Ready), (buried, Buried)] {
        assert_not_held(&mut tube, id).await;
        let stats = stats(&mut tube, id).await;
        assert_eq!((stats.state, stats.priority), (state, 1024));
    }
}

pub async fn any_tube_deletes_a_delayed_ready_or_buried_job(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    let [delayed, ready, _, buried] = put_one_in_each_state(&mut tube).await;
    for id in [delayed, ready, buried] {
        other.delete(id).await.unwrap();
        assert_unknown(&mut tube, id).await;
    }
    assert_eq!(jobs_in(&mut tube).await, [0, 0, 1, 0]);
}

pub async fn each_way_to_end_a_reservation_works_once(site: Site) {
    let mut tube = site.tube().await;
    let ids = tube.put_many((0..6).map(|n| job([n]))).await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, ids);
    tube.delete(ids[0]).await.unwrap();
    tube.complete(ids[1]).await.unwrap();
    tube.abort(ids[2]).await.unwrap();
    tube.release(ids[3], 5, Duration::ZERO).await.unwrap();
    tube.fail(ids[4], HOUR).await.unwrap();
    tube.bury(ids[5], 5).await.unwrap();
    let states = [None, None, None, Some(Ready), Some(Waiting), Some(Buried)];
    for (id, expected) in ids.into_iter().zip(states) {
        assert_not_held(&mut tube, id).await;
        assert_eq!(state(&mut tube, id).await, expected);
    }
}

pub async fn a_job_is_reserved_by_its_id_in_any_other_state(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    tube.use_tube("unwatched").await.unwrap();
    let [delayed, ready, reserved, buried] = put_one_in_each_state(&mut tube).await;
    assert_eq!(tube.reserve_job(reserved).await.unwrap(), None);
    for id in [delayed, ready, buried] {
        assert_eq!(id_of(other.reserve_job(id).await), Some(id));
        other.touch(id).await.unwrap();
    }
    assert_eq!(jobs_in(&mut tube).await, [0, 0, 4, 0]);
}

pub async fn a_dropped_tube_gives_its_jobs_back(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    let ids = tube.put_many((0..20).map(|n| job([n]))).await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, ids);
    let newer = put(&mut tube, "newer").await;
    drop(tube);

    until([0, 21, 0, 0], async || jobs_in(&mut other).await).await;
    // That is neither a timeout nor a release.
    assert_eq!(tallies(&mut other, ids[0]).await, [1, 0, 0, 0, 0]);
    assert_eq!(reserve_all(&mut other).await, [ids, vec![newer]].concat());
}

pub async fn a_dropped_tube_leaves_what_it_no_longer_holds(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    let [delayed, passed_on, held, buried] = put_one_in_each_state(&mut tube).await;
    assert_eq!(reserve_now(&mut tube).await, Some(passed_on));
    tube.release(passed_on, 1024, Duration::ZERO).await.unwrap();
    assert_eq!(reserve_now(&mut other).await, Some(passed_on));
    drop(tube);

    until_state(&mut other, held, Ready).await;
    for (id, expected) in [(delayed, Waiting), (passed_on, Running), (buried, Buried)] {
        assert_eq!(state(&mut other, id).await, Some(expected));
    }
}

pub async fn a_tube_can_be_dropped_outside_the_runtime(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    let id = put_reserved(&mut tube).await;
    std::thread::spawn(move || drop(tube)).join().unwrap();
    until_state(&mut other, id, Ready).await;
}
