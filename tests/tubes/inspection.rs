//! Peeks, statistics and the list of tubes.

use std::time::{Duration, Instant};

use afterward::{
    JobState::{Buried, Ready, Running, Waiting},
    Put,
};
use tokio::time::sleep;

use crate::{
    site::{Site, backends},
    steps::{
        SECOND, id_of, job, jobs_in, put, put_buried, put_delayed, put_one_in_each_state,
        put_reserved, reserve, stats, tallies, tube_stats, until, until_waiting,
    },
    support::HOUR,
};

backends! {
    everywhere: [
        a_peek_by_id_sees_any_tube_and_state_and_changes_nothing,
        a_peek_by_state_sees_only_the_used_tube,
        a_job_has_defaults,
        job_statistics_follow_a_job_through_its_life,
        a_job_ages_while_its_delay_runs_down,
        tube_statistics_count_jobs_by_state,
        tube_statistics_count_clients,
        a_tube_exists_while_it_has_a_job_or_a_client,
    ],
}

pub async fn a_peek_by_id_sees_any_tube_and_state_and_changes_nothing(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    tube.use_tube("mail").await.unwrap();
    let ids = put_one_in_each_state(&mut tube).await;
    for (id, body) in ids.into_iter().zip(["delayed", "ready", "reserved", "reserved"]) {
        let job = other.peek(id).await.unwrap().unwrap();
        assert_eq!((job.id, job.body), (id, body.into()));
    }
    assert_eq!(jobs_in(&mut tube).await, [1; 4]);
}

pub async fn a_peek_by_state_sees_only_the_used_tube(site: Site) {
    let mut tube = site.tube().await;
    let [delayed, ready, _, buried] = put_one_in_each_state(&mut tube).await;
    for (name, expected) in [("default", [delayed, ready, buried].map(Some)), ("mail", [None; 3])] {
        tube.use_tube(name).await.unwrap();
        let seen = [tube.peek_delayed().await, tube.peek_ready().await, tube.peek_buried().await];
        assert_eq!(seen.map(id_of), expected);
    }
    assert_eq!(tallies(&mut tube, ready).await, [0; 5]);
}

pub async fn a_job_has_defaults(site: Site) {
    let mut tube = site.tube().await;
    let id = tube.put(Put::new("a")).await.unwrap();
    let stats = stats(&mut tube, id).await;
    assert_eq!((stats.id, stats.tube.as_str(), stats.function), (id, "default", None));
    assert_eq!((stats.state, stats.priority), (Ready, 1024));
    assert_eq!([stats.delay, stats.ttr, stats.time_left], [0, 60, 0].map(Duration::from_secs));
}

pub async fn job_statistics_follow_a_job_through_its_life(site: Site) {
    let mut tube = site.tube().await;
    let id = tube.put(job("a").priority(7).delay(2 * HOUR).ttr(5 * HOUR)).await.unwrap();
    let mut observer = site.distant_tube().await;
    // The state, the priority, and the delay and the time left to the nearest hour.
    let mut look = async || {
        let stats = stats(&mut observer, id).await;
        assert_eq!(stats.ttr, 5 * HOUR);
        let hours = |time: Duration| (time + HOUR / 2).as_secs() / HOUR.as_secs();
        (stats.state, stats.priority, hours(stats.delay), hours(stats.time_left))
    };
    assert_eq!(look().await, (Waiting, 7, 2, 2));
    tube.kick(1).await.unwrap();
    assert_eq!(look().await, (Ready, 7, 2, 0));
    reserve(&mut tube).await;
    assert_eq!(look().await, (Running, 7, 2, 5));
    tube.release(id, 8, 3 * HOUR).await.unwrap();
    assert_eq!(look().await, (Waiting, 8, 3, 3));
    tube.reserve_job(id).await.unwrap();
    tube.bury(id, 9).await.unwrap();
    assert_eq!(look().await, (Buried, 9, 3, 0));
    tube.kick_job(id).await.unwrap();
    reserve(&mut tube).await;
    tube.fail(id, Duration::ZERO).await.unwrap();
    assert_eq!(look().await, (Ready, 9, 0, 0));
    assert_eq!(tallies(&mut tube, id).await, [3, 0, 2, 1, 2]);
}

pub async fn a_job_ages_while_its_delay_runs_down(site: Site) {
    let mut tube = site.tube().await;
    let began = Instant::now();
    let id = put_delayed(&mut tube, HOUR).await;
    sleep(site.moment() + site.grain().min(SECOND / 10)).await;
    let stats = stats(&mut tube, id).await;
    let possible = site.moment()..=began.elapsed() + site.grain();
    assert!(possible.contains(&stats.age), "{stats:?}");
    assert!(possible.contains(&(HOUR - stats.time_left)), "{stats:?}");
}

pub async fn tube_statistics_count_jobs_by_state(site: Site) {
    let mut tube = site.tube().await;
    put_one_in_each_state(&mut tube).await;
    tube.use_tube("mail").await.unwrap();
    tube.put_many([0, 1023, 1024, 1025].map(|priority| job("a").priority(priority))).await.unwrap();
    tube.put_many(vec![job("a").priority(0).delay(HOUR); 3]).await.unwrap();
    put_reserved(&mut tube).await;
    put_reserved(&mut tube).await;
    put_buried(&mut tube).await;
    assert_eq!(jobs_in(&mut tube).await, [3, 4, 2, 1]);
    assert_eq!(tube_stats(&mut tube, "mail").await.urgent, 2);
}

pub async fn tube_statistics_count_clients(site: Site) {
    let [mut tube, mut producer, mut worker] = site.tubes().await;
    producer.use_tube("mail").await.unwrap();
    worker.watch("mail").await.unwrap();
    let waiting = tokio::spawn(async move { reserve(&mut worker).await });
    until_waiting(&mut tube, 1).await;
    let mut clients = async |name| {
        let stats = tube_stats(&mut tube, name).await;
        [stats.using, stats.watching, stats.waiting]
    };
    assert_eq!([clients("default").await, clients("mail").await], [[2, 3, 1], [1, 1, 1]]);

    put(&mut producer, "a").await;
    waiting.await.unwrap();
    until([1, 0, 0], async || clients("mail").await).await;
    assert_eq!(clients("default").await, [1, 2, 0]);
}

pub async fn a_tube_exists_while_it_has_a_job_or_a_client(site: Site) {
    let mut tube = site.tube().await;
    let mut ids = Vec::new();
    for name in ["delayed", "ready", "reserved", "buried"] {
        tube.use_tube(name).await.unwrap();
        ids.push(match name {
            "delayed" => put_delayed(&mut tube, HOUR).await,
            "ready" => put(&mut tube, "a").await,
            "reserved" => put_reserved(&mut tube).await,
            _ => put_buried(&mut tube).await,
        });
    }
    tube.use_tube("used").await.unwrap();
    tube.watch("watched").await.unwrap();
    tube.ignore("default").await.unwrap();
    let all = ["buried", "default", "delayed", "ready", "reserved", "used", "watched"];
    assert_eq!(tube.tubes().await.unwrap(), all);

    for id in ids {
        tube.delete(id).await.unwrap();
    }
    tube.use_tube("watched").await.unwrap();
    assert_eq!(tube.tubes().await.unwrap(), ["default", "watched"]);
    for name in all {
        let exists = tube.tube_stats(name).await.unwrap().is_some();
        assert_eq!(exists, ["default", "watched"].contains(&name), "{name}");
    }
}
