//! Pausing a tube.

use std::time::{Duration, Instant};

use afterward::{ErrorKind, Queue};

use crate::{
    site::{Site, backends},
    steps::{
        assert_not_early, find_now, id_of, job, put, put_reserved, reserve, reserve_all,
        reserve_now, tube_stats, until_waiting, worker_for,
    },
    stores::Store,
    support::{DOUBLE, HOUR, assert_error},
};

backends! {
    everywhere: [
        a_pause_holds_back_every_client_until_it_has_passed,
        a_pause_stops_only_reserves_from_that_tube,
        a_pause_replaces_the_last_so_zero_ends_it,
        an_unknown_tube_cannot_be_paused,
    ],
    on_queues: [
        a_pause_outlives_an_empty_tube,
        a_pause_holds_back_a_find,
        a_pause_holds_back_runners_too,
    ],
}

pub async fn a_pause_holds_back_every_client_until_it_has_passed(site: Site) {
    let (mut tube, mut other) = (site.tube().await, site.distant_tube().await);
    let id = put(&mut tube, "a").await;
    let began = Instant::now();
    tube.pause_tube("default", site.moment()).await.unwrap();
    assert_eq!(reserve(&mut other).await, id);
    assert_not_early(began, site.moment());
    let stats = tube_stats(&mut tube, "default").await;
    assert_eq!([stats.pause, stats.pause_left], [Duration::ZERO; 2]);
}

pub async fn a_pause_stops_only_reserves_from_that_tube(site: Site) {
    let mut tube = site.tube().await;
    let held = put_reserved(&mut tube).await;
    tube.pause_tube("default", HOUR).await.unwrap();
    let paused = put(&mut tube, "a").await;
    assert_eq!(id_of(tube.peek_ready().await), Some(paused));
    tube.release(held, 0, Duration::ZERO).await.unwrap();

    tube.use_tube("Default").await.unwrap();
    tube.watch("Default").await.unwrap();
    let free = put(&mut tube, "b").await;
    assert_eq!(reserve_all(&mut tube).await, [free]);
    assert_eq!(id_of(tube.reserve_job(paused).await), Some(paused));
}

pub async fn a_pause_replaces_the_last_so_zero_ends_it(site: Site) {
    let [mut tube, mut worker] = site.tubes().await;
    let id = put(&mut tube, "a").await;
    tube.pause_tube("default", Duration::MAX).await.unwrap();
    assert_eq!(reserve_now(&mut worker).await, None);
    assert!(tube_stats(&mut tube, "default").await.pause_left > 1000 * HOUR);
    tube.pause_tube("default", HOUR).await.unwrap();
    let stats = tube_stats(&mut tube, "default").await;
    assert!(stats.pause == HOUR && (HOUR / 2..=HOUR).contains(&stats.pause_left), "{stats:?}");

    let waiting = tokio::spawn(async move { reserve(&mut worker).await });
    until_waiting(&mut tube, 1).await;
    tube.pause_tube("default", Duration::ZERO).await.unwrap();
    assert_eq!(waiting.await.unwrap(), id);
}

pub async fn an_unknown_tube_cannot_be_paused(site: Site) {
    let mut tube = site.tube().await;
    assert_error(tube.pause_tube("mail", HOUR).await, ErrorKind::NotFound, &["mail"]);
    tube.use_tube("mail").await.unwrap();
    assert_eq!(tube_stats(&mut tube, "mail").await.pause, Duration::ZERO);

    // A job is enough to make it known.
    put(&mut tube, "a").await;
    tube.use_tube("default").await.unwrap();
    tube.pause_tube("mail", HOUR).await.unwrap();
}

pub async fn a_pause_outlives_an_empty_tube(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    tube.use_tube("mail").await.unwrap();
    tube.pause_tube("mail", HOUR).await.unwrap();
    tube.use_tube("default").await.unwrap();

    tube.use_tube("mail").await.unwrap();
    tube.watch("mail").await.unwrap();
    put(&mut tube, "a").await;
    assert_eq!(reserve_now(&mut tube).await, None);
}

pub async fn a_pause_holds_back_a_find(store: Store) {
    let mut tube = worker_for(&store.queue(Queue::builder()).await, "resize");
    let paused = tube.put(job("a").function("resize")).await.unwrap();
    tube.pause_tube("default", HOUR).await.unwrap();
    tube.use_tube("other").await.unwrap();
    let free = tube.put(job("b").function("resize")).await.unwrap();
    assert_eq!([find_now(&mut tube).await, find_now(&mut tube).await], [Some(free), None]);

    tube.pause_tube("default", Duration::ZERO).await.unwrap();
    assert_eq!(find_now(&mut tube).await, Some(paused));
}

pub async fn a_pause_holds_back_runners_too(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (began, time) = (Instant::now(), Duration::from_millis(300));
    queue.tube().pause_tube("default", time).await.unwrap();
    assert_eq!(DOUBLE.on(&queue).call(2).await.unwrap().wait().await.unwrap(), 4);
    assert_not_early(began, time);
}
