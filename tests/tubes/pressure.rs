//! Clients that are impatient, and waves of jobs that are larger than a database's batch.

use std::time::Duration;

use afterward::{Func, Put};
use tokio::time::{sleep, timeout};

use crate::{
    steps::{find_now, job, no_runners, put, reserve_now, stats, worker_for},
    stores::{Store, suite},
    support::MOMENT,
};

suite! {
    everywhere: [
        a_loop_that_drops_its_reserves_at_once_still_gets_jobs,
        the_best_of_a_wave_of_due_jobs_goes_first,
        a_kick_takes_no_job_twice,
        a_found_call_has_its_functions_options_if_its_producer_set_none,
    ],
}

const WAVE: usize = 5000;

pub async fn a_loop_that_drops_its_reserves_at_once_still_gets_jobs(store: Store) {
    let mut tube = store.queue(no_runners()).await.tube();
    for id in tube.put_many((0..20).map(|_| job("a"))).await.unwrap() {
        let taken = loop {
            if let Ok(taken) = timeout(Duration::from_micros(1), tube.reserve()).await {
                break taken.unwrap();
            }
        };
        assert_eq!(taken.id, id);
        tube.delete(id).await.unwrap();
    }
}

pub async fn the_best_of_a_wave_of_due_jobs_goes_first(store: Store) {
    let queue = store.queue(no_runners()).await;
    let (mut tube, mut bystander) = (queue.tube(), queue.tube());
    let aside = put(&mut bystander, "aside").await;
    tube.use_tube("wave").await.unwrap();
    tube.watch("wave").await.unwrap();
    tube.put_many((0..2 * WAVE).map(|_| job("a").delay(MOMENT))).await.unwrap();
    let best = tube.put(job("best").priority(0).delay(MOMENT)).await.unwrap();
    sleep(2 * MOMENT).await;

    assert_eq!(reserve_now(&mut bystander).await, Some(aside));
    assert_eq!(reserve_now(&mut tube).await, Some(best));
    assert_eq!(tube.tube_stats("wave").await.unwrap().unwrap().ready, 2 * WAVE as u64);
}

pub async fn a_kick_takes_no_job_twice(store: Store) {
    let queue = store.queue(no_runners()).await;
    let mut tube = queue.tube();
    tube.put_many((0..2100).map(|_| job("a"))).await.unwrap();
    let bury_all = async |until_dry: bool| {
        let mut tube = queue.tube();
        let wait = if until_dry { Duration::ZERO } else { Duration::MAX };
        while let Some(job) = tube.reserve_timeout(wait).await.unwrap() {
            tube.bury(job.id, 0).await.unwrap();
        }
    };
    futures::future::join_all((0..100).map(|_| bury_all(true))).await;
    tokio::select! {
        kicked = tube.kick(u64::MAX) => assert_eq!(kicked.unwrap(), 2100),
        _ = futures::future::join_all((0..8).map(|_| bury_all(false))) => unreachable!(),
    }
}

#[afterward::func(tube = "slow", priority = 500)]
async fn ranked() {}

pub async fn a_found_call_has_its_functions_options_if_its_producer_set_none(store: Store) {
    let queue = store.queue(no_runners()).await;
    let call = Func::unlinked("ranked").on(&queue).call("{}").await.unwrap().id();
    let mut tube = worker_for(&queue, "ranked");
    let urgent = tube.put(Put::new("a").function("ranked").priority(0)).await.unwrap();
    assert_eq!([find_now(&mut tube).await, find_now(&mut tube).await], [Some(urgent), Some(call)]);
    let stats = stats(&mut tube, call).await;
    assert_eq!((stats.tube.as_str(), stats.priority), ("slow", 500));
}
