//! Making buried and delayed jobs ready.

use afterward::JobState::{Buried, Ready};

use crate::{
    site::{Site, backends},
    steps::{
        assert_not_found, id_of, job, jobs_in, put_buried, put_delayed, put_one_in_each_state,
        reserve_all, state, tallies,
    },
    support::HOUR,
};

backends! {
    everywhere: [
        the_oldest_burial_is_kicked_first,
        delayed_jobs_are_kicked_only_when_none_is_buried,
        a_kick_keeps_to_its_bound_and_the_used_tube,
        a_job_is_kicked_by_its_id_if_it_is_buried_or_delayed,
    ],
}

pub async fn the_oldest_burial_is_kicked_first(site: Site) {
    let mut tube = site.tube().await;
    let ids = tube.put_many((0..8).map(|n| job([n]))).await.unwrap();
    reserve_all(&mut tube).await;
    // Against both age and priority, and quickly enough to share a tick of a coarse clock.
    let order = [7, 6, 5, 0, 4, 1, 3, 2].map(|nth| ids[nth]);
    for (id, priority) in order.into_iter().zip((0..8).rev()) {
        tube.bury(id, priority).await.unwrap();
    }
    for id in order {
        assert_eq!(id_of(tube.peek_buried().await), Some(id));
        assert_eq!(tube.kick(1).await.unwrap(), 1);
        assert_eq!(reserve_all(&mut tube).await, [id]);
    }
    assert_eq!(tube.peek_buried().await.unwrap(), None);
}

pub async fn delayed_jobs_are_kicked_only_when_none_is_buried(site: Site) {
    let mut tube = site.tube().await;
    let later = put_delayed(&mut tube, 2 * HOUR).await;
    let sooner = put_delayed(&mut tube, HOUR).await;
    let buried = put_buried(&mut tube).await;
    assert_eq!(tube.kick(10).await.unwrap(), 1);
    assert_eq!(reserve_all(&mut tube).await, [buried]);

    for id in [sooner, later] {
        assert_eq!(id_of(tube.peek_delayed().await), Some(id));
        assert_eq!(tube.kick(1).await.unwrap(), 1);
        assert_eq!(reserve_all(&mut tube).await, [id]);
    }
    assert_eq!(tube.kick(10).await.unwrap(), 0);
}

pub async fn a_kick_keeps_to_its_bound_and_the_used_tube(site: Site) {
    let mut tube = site.tube().await;
    let elsewhere = put_buried(&mut tube).await;
    tube.use_tube("mail").await.unwrap();
    tube.put_many(vec![job("a").delay(HOUR); 2500]).await.unwrap();
    for (bound, kicked) in [(0, 0), (2, 2), (1200, 1200), (u64::MAX, 1298)] {
        assert_eq!(tube.kick(bound).await.unwrap(), kicked);
    }
    assert_eq!(jobs_in(&mut tube).await, [0, 2500, 0, 0]);
    assert_eq!(state(&mut tube, elsewhere).await, Some(Buried));
}

pub async fn a_job_is_kicked_by_its_id_if_it_is_buried_or_delayed(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    tube.use_tube("mail").await.unwrap();
    let [delayed, ready, reserved, buried] = put_one_in_each_state(&mut tube).await;
    for id in [delayed, buried] {
        other.kick_job(id).await.unwrap();
        assert_eq!(state(&mut tube, id).await, Some(Ready));
    }
    for id in [delayed, ready, reserved, buried] {
        assert_not_found(tube.kick_job(id).await, id);
    }
    assert_eq!(tallies(&mut tube, buried).await, [1, 0, 0, 1, 1]);
    assert_eq!(jobs_in(&mut tube).await, [0, 3, 1, 0]);
}
