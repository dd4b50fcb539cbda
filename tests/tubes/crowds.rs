//! Many `Tube`s at once, in several processes' queues.

use std::{collections::BTreeSet, time::Duration};

use afterward::{ErrorKind, Tube};
use futures::future::{join, join_all};
use tokio::sync::mpsc;

use crate::{
    site::{Site, backends},
    steps::{job, jobs_in, put, put_reserved, reserve_all},
    support::HOUR,
};

backends! {
    everywhere: [
        many_workers_finish_each_job_once,
        of_two_tubes_one_deletes_a_job,
        a_job_is_either_reserved_or_deleted,
        kicks_at_once_count_each_job_once,
        a_reserve_finds_a_job_while_any_is_ready,
    ],
}

/// `count` tubes, of which some belong to other processes.
async fn crowd(site: &Site, count: usize) -> Vec<Tube> {
    let mut tubes = vec![site.distant_tube().await, site.distant_tube().await];
    while tubes.len() < count {
        tubes.push(match tubes[tubes.len() - 2].peer() {
            afterward::Peer::Queue(queue) if tubes.len() < count * 2 / 3 => queue.tube(),
            _ => site.tube().await,
        });
    }
    tubes
}

pub async fn many_workers_finish_each_job_once(site: Site) {
    let (finished, mut heard) = mpsc::unbounded_channel();
    for mut tube in crowd(&site, 12).await {
        let finished = finished.clone();
        tube.watch_many(["a", "b"]).await.unwrap();
        // A second holder would make one of these commands fail.
        let mut work = async move || {
            let job = tube.reserve().await?;
            match fastrand::u8(..8) {
                0 => tube.release(job.id, fastrand::u32(..), Duration::ZERO).await?,
                1 => {
                    tube.bury(job.id, 1).await?;
                    tube.kick_job(job.id).await?;
                }
                _ => {
                    return tube.complete(job.id).await.map(|()| Some((job.id, job.body.to_vec())));
                }
            }
            Ok(None)
        };
        tokio::spawn(async move {
            while work().await.transpose().is_none_or(|done| finished.send(done).is_ok()) {}
        });
    }
    let producers = site.tubes::<2>().await.into_iter().zip(["a", "b"]);
    let made = join_all(producers.map(async |(mut tube, name)| {
        tube.use_tube(name).await.unwrap();
        let mut made = Vec::new();
        for batch in 0..30 {
            let bodies = (0..5).map(|n| format!("{name} {batch} {n}").into_bytes());
            let ids = tube.put_many(bodies.clone().map(job)).await.unwrap();
            made.extend(ids.into_iter().zip(bodies));
        }
        made
    }));
    let mut left = BTreeSet::from_iter(made.await.concat());
    assert_eq!(left.len(), 300);
    while !left.is_empty() {
        let done = heard.recv().await.unwrap().unwrap();
        assert!(left.remove(&done), "{done:?} was finished twice, or never put");
    }
    assert_eq!(site.tube().await.peek_buried().await.unwrap(), None);
}

pub async fn of_two_tubes_one_deletes_a_job(site: Site) {
    let (mut first, mut second) = (site.tube().await, site.distant_tube().await);
    let mut third = site.tube().await;
    for rival in [&mut second, &mut third] {
        for id in first.put_many(vec![job("a"); 25]).await.unwrap() {
            let answers = <[_; 2]>::from(join(first.delete(id), rival.delete(id)).await);
            let refusals = answers.into_iter().filter_map(Result::err).map(|error| error.kind());
            assert_eq!(Vec::from_iter(refusals), [ErrorKind::NotFound]);
        }
    }
}

pub async fn a_job_is_either_reserved_or_deleted(site: Site) {
    let (mut first, mut second) = (site.tube().await, site.distant_tube().await);
    let mut held = 0;
    for _ in 0..40 {
        let id = put(&mut first, "a").await;
        let (reserved, deleted) =
            join(first.reserve_timeout(Duration::ZERO), second.delete(id)).await;
        assert_eq!(reserved.unwrap().is_some(), deleted.is_err());
        held += u64::from(deleted.is_err());
    }
    assert_eq!(jobs_in(&mut first).await, [0, 0, held, 0]);
}

pub async fn kicks_at_once_count_each_job_once(site: Site) {
    let mut tube = site.tube().await;
    for _ in 0..10 {
        let id = put_reserved(&mut tube).await;
        tube.bury(id, 1).await.unwrap();
    }
    tube.put_many(vec![job("a").delay(HOUR); 90]).await.unwrap();
    let kickers = crowd(&site, 6).await.into_iter().map(|mut tube| {
        tokio::spawn(async move {
            let mut total = 0;
            while let kicked @ 1.. = tube.kick(3).await.unwrap() {
                total += kicked;
            }
            total
        })
    });
    let totals = join_all(kickers).await.into_iter().map(Result::unwrap);
    assert_eq!(totals.sum::<u64>(), 100);
    assert_eq!(jobs_in(&mut tube).await, [0, 100, 0, 0]);
}

pub async fn a_reserve_finds_a_job_while_any_is_ready(site: Site) {
    let mut tubes = crowd(&site, 8).await;
    for _ in 0..5 {
        // Twice as many as are asked for, so losing a race for one is no excuse.
        tubes[0].put_many(vec![job("a"); 16]).await.unwrap();
        let answers = tubes.iter_mut().map(|tube| tube.reserve_timeout(Duration::ZERO));
        let taken = join_all(answers).await.into_iter().filter_map(Result::unwrap);
        assert_eq!(BTreeSet::from_iter(taken.map(|job| job.id)).len(), 8);
        assert_eq!(reserve_all(&mut tubes[0]).await.len(), 8);
    }
}
