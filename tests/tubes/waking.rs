//! A reserve that waits is woken by whatever makes a job ready.

use std::{
    collections::BTreeSet,
    future::poll_fn,
    pin::pin,
    time::{Duration, Instant},
};

use afterward::{Builder, JobId, Queue, Tube};
use futures::future::{join_all, select_all};
use tokio::{task::JoinHandle, time::timeout};

use crate::{
    site::{Site, backends},
    steps::{
        SECOND, assert_not_early, job, put, put_buried, put_delayed, put_reserved, reserve,
        until_waiting, worker_for,
    },
    stores::Store,
    support::{HOUR, linger},
};

backends! {
    everywhere: [
        each_way_to_become_ready_wakes_a_waiter,
        a_waiter_learns_of_a_delay_that_began_after_its_wait,
        a_waiter_learns_of_a_lapse_or_a_pause_that_began_after_its_wait,
        each_of_many_waiters_gets_one_job,
        a_job_wakes_a_waiter_that_watches_its_tube,
        a_dropped_waiter_passes_its_wake_up_on,
        a_put_from_another_process_wakes_a_waiter,
        an_idle_waiter_is_seldom_polled,
    ],
    on_queues: [each_of_many_finders_gets_one_job],
}

/// So that only a wake-up can end a wait in time.
fn never_polling() -> Builder {
    Queue::builder().poll_interval(HOUR)
}

/// Gives the `Tube` back, since dropping it would make its job ready again.
fn spawn_reserve(mut tube: Tube) -> JoinHandle<(JobId, Tube)> {
    tokio::spawn(async move { (reserve(&mut tube).await, tube) })
}

/// A client counts as waiting a little before its last look at the store.
async fn until_asleep(tube: &mut Tube, clients: u64) {
    until_waiting(tube, clients).await;
    linger().await;
}

pub async fn each_way_to_become_ready_wakes_a_waiter(site: Site) {
    let site = site.another(never_polling()).await;
    for way in ["put", "release", "kick", "kick_job", "drop", "unpause"] {
        let mut tube = site.tube().await;
        let mut id = match way {
            "release" | "drop" => put_reserved(&mut tube).await,
            "kick" => put_buried(&mut tube).await,
            "unpause" => {
                tube.pause_tube("default", HOUR).await.unwrap();
                put(&mut tube, "a").await
            }
            _ => put_delayed(&mut tube, HOUR).await,
        };
        let waiting = spawn_reserve(site.tube().await);
        until_asleep(&mut tube, 1).await;
        match way {
            "put" => id = put(&mut tube, "a").await,
            "release" => tube.release(id, 1, Duration::ZERO).await.unwrap(),
            "kick" => assert_eq!(tube.kick(1).await.unwrap(), 1),
            "kick_job" => tube.kick_job(id).await.unwrap(),
            "unpause" => tube.pause_tube("default", Duration::ZERO).await.unwrap(),
            _ => drop(tube),
        }
        let (woken_by, mut worker) = waiting.await.expect(way);
        assert_eq!(woken_by, id, "{way}");
        worker.delete(id).await.unwrap();
    }
}

pub async fn a_waiter_learns_of_a_delay_that_began_after_its_wait(site: Site) {
    let site = site.another(never_polling()).await;
    let mut tube = site.tube().await;
    put_delayed(&mut tube, HOUR).await;
    let waits = site.tubes::<2>().await.map(spawn_reserve);
    until_asleep(&mut tube, 2).await;
    // The first to get it lets it lapse, which the second must learn of in turn.
    let began = Instant::now();
    let id = tube.put(job("a").delay(site.moment()).ttr(site.moment())).await.unwrap();
    let (first, _, mut rest) = select_all(waits).await;
    let (first, mut holder) = first.unwrap();
    let (second, _) = site.after_lapse(&mut holder, rest.remove(0)).await.unwrap();
    assert_eq!([first, second], [id; 2]);
    assert_not_early(began, 2 * site.moment());
}

pub async fn a_waiter_learns_of_a_lapse_or_a_pause_that_began_after_its_wait(site: Site) {
    let site = site.another(never_polling()).await;
    let mut tube = site.tube().await;
    for is_paused in [false, true] {
        let id = tube.put(job("a").delay(HOUR).ttr(site.moment())).await.unwrap();
        let waiting = spawn_reserve(site.tube().await);
        until_asleep(&mut tube, 1).await;
        let began = Instant::now();
        if is_paused {
            tube.pause_tube("default", site.moment()).await.unwrap();
            tube.kick_job(id).await.unwrap();
        } else {
            tube.reserve_job(id).await.unwrap().unwrap();
        }
        let (woken_by, mut worker) = site.after_lapse(&mut tube, waiting).await.unwrap();
        assert_eq!(woken_by, id);
        assert_not_early(began, site.moment());
        worker.delete(id).await.unwrap();
    }
}

pub async fn each_of_many_waiters_gets_one_job(site: Site) {
    let site = site.another(never_polling()).await;
    let mut tube = site.tube().await;
    let waits = site.tubes::<30>().await.map(spawn_reserve);
    until_asleep(&mut tube, 30).await;
    let mut ids = tube.put_many(vec![job("a"); 20]).await.unwrap();
    for _ in 0..10 {
        ids.push(put(&mut tube, "b").await);
    }
    let woken = join_all(waits).await.into_iter().map(|woken| woken.unwrap().0);
    assert_eq!(BTreeSet::from_iter(woken), BTreeSet::from_iter(ids));
}

pub async fn a_job_wakes_a_waiter_that_watches_its_tube(site: Site) {
    let site = site.another(never_polling()).await;
    let mut tube = site.tube().await;
    let mut waits = Vec::new();
    for (count, name) in (1..).zip(["a", "b", "c"]) {
        let mut worker = site.tube().await;
        worker.watch(name).await.unwrap();
        waits.push((name, spawn_reserve(worker)));
        until_asleep(&mut tube, count).await;
    }
    // The last to come first, so that waking the longest waiter would not do.
    for (name, wait) in waits.into_iter().rev() {
        tube.use_tube(name).await.unwrap();
        let id = put(&mut tube, name).await;
        assert_eq!(wait.await.unwrap().0, id);
    }
}

pub async fn a_dropped_waiter_passes_its_wake_up_on(site: Site) {
    let site = site.another(never_polling()).await;
    let [mut tube, mut first, second] = site.tubes().await;
    let mut first_wait = Box::pin(first.reserve());
    tokio::select! {
        answer = &mut first_wait => panic!("{answer:?}"),
        () = until_asleep(&mut tube, 1) => {}
    }
    let second_wait = spawn_reserve(second);
    until_asleep(&mut tube, 2).await;

    let id = put(&mut tube, "a").await;
    linger().await;
    drop(first_wait);
    assert_eq!(second_wait.await.unwrap().0, id);
}

pub async fn a_put_from_another_process_wakes_a_waiter(site: Site) {
    let site = if has_notify(&site) { site.another(never_polling()).await } else { site };
    let (mut tube, mut distant) = (site.tube().await, site.distant_tube().await);
    for _ in 0..3 {
        let waiting = spawn_reserve(site.tube().await);
        until_asleep(&mut tube, 1).await;
        let id = put(&mut distant, "a").await;
        let (woken_by, mut worker) = waiting.await.unwrap();
        assert_eq!(woken_by, id);
        worker.delete(id).await.unwrap();
    }
}

#[cfg_attr(not(feature = "sql"), expect(unused_variables))]
fn has_notify(site: &Site) -> bool {
    #[cfg(feature = "sql")]
    {
        use crate::stores::{Backend::Sql, Kind::Postgres};
        matches!(site, Site::Queue(_, Store { backend: Sql(Postgres), .. }))
    }
    #[cfg(not(feature = "sql"))]
    false
}

pub async fn an_idle_waiter_is_seldom_polled(site: Site) {
    let site = site.another(never_polling()).await;
    let [mut tube, neighbour] = site.tubes().await;
    // Two, since waiters that woke each other would spin too.
    let _beside = spawn_reserve(neighbour);
    put_delayed(&mut tube, HOUR).await;
    let (mut reserving, mut polls) = (pin!(tube.reserve()), 0);
    let counted = poll_fn(|context| {
        polls += 1;
        reserving.as_mut().poll(context)
    });
    timeout(SECOND, counted).await.unwrap_err();
    assert!(polls < 100, "{polls} polls");
}

pub async fn each_of_many_finders_gets_one_job(store: Store) {
    let queue = store.queue(never_polling()).await;
    let functions = ["a", "b"].repeat(10);
    let waits = functions.iter().map(|function| {
        let mut tube = worker_for(&queue, function);
        tokio::spawn(async move { (tube.find_timeout(HOUR).await.unwrap().unwrap().id, tube) })
    });
    let waits = Vec::from_iter(waits);
    linger().await;
    let jobs = functions.iter().map(|function| job("a").function(function));
    let ids = queue.tube().put_many(jobs).await.unwrap();
    let woken = join_all(waits).await.into_iter().map(|woken| woken.unwrap().0);
    assert_eq!(BTreeSet::from_iter(woken), BTreeSet::from_iter(ids));
}
