//! A job's status, and compare-and-set.

use std::time::SystemTime;

use afterward::{ErrorKind, JobHandle, JobState::Finished, Put, Status};
use futures::future::join_all;
use serde_json::json;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    every_kind_of_job_keeps_its_latest_status,
    compare_and_set_refuses_any_id_but_the_latest_statuss,
    of_racing_writers_one_wins_and_the_rest_get_its_status,
    a_counter_kept_by_compare_and_set_loses_no_step,
]);

pub async fn every_kind_of_job_keeps_its_latest_status(site: Site) {
    let (running, _, attempt) = site.run().await;
    let put = site.queue.job(site.queue.tube().put(Put::new("")).await.unwrap());
    let full = Status::new("parsing").progress(0.1 + 0.2, "rows").data(json!({"of": [1, null]}));
    let distant = site.distant().await;
    for job in
        [site.create().await, site.schedule().await.0, site.bury().await, put, attempt.ctx.job()]
    {
        let (seen, before) = (distant.job(job.id()), SystemTime::now() - MOMENT);
        assert_eq!(seen.status().await.unwrap(), None);
        let mut last = None;
        for status in [full.clone(), Status::new("").data(json!(null)), full.clone()] {
            let id = job.set_status(status.clone()).await.unwrap();
            assert!(last.replace(id) < Some(id));
            let read = seen.status().await.unwrap().unwrap();
            assert_eq!((read.id, &read.status), (id, &status));
            assert!((before..SystemTime::now() + MOMENT).contains(&read.at));
        }
        assert_eq!(seen.channels().await.unwrap(), [""; 0]);
    }
    attempt.exit(Exit::Succeed);
    assert_eq!(ended(&running).await, Finished);
    let listed = distant.jobs().all().await.unwrap();
    assert_eq!(listed.len(), 5);
    assert!(listed.into_iter().all(|job| job.status.unwrap().status == full));
}

pub async fn compare_and_set_refuses_any_id_but_the_latest_statuss(site: Site) {
    let job = site.create().await;
    let message = job.post("log", 1).await.unwrap();
    let refused = job.set_status_if(message, Status::new("no")).await;
    assert_eq!(assert_error(refused, ErrorKind::StatusChanged, &[]).current_status(), None);

    let first = job.set_status_if(None, Status::new("first")).await.unwrap();
    let later_message = job.post("log", 2).await.unwrap();
    // The same words again are another status.
    let second = job.set_status_if(first, Status::new("first")).await.unwrap();
    let far = u64::MAX.to_string().parse().unwrap();
    for expected in [None, Some(first), Some(later_message), Some(far)] {
        let refused = job.set_status_if(expected, Status::new("no")).await;
        let error = assert_error(refused, ErrorKind::StatusChanged, &["current_status"]);
        let current = error.current_status().unwrap();
        assert_eq!((current.id, &*current.message), (second, "first"));
    }
    assert_eq!(job.status().await.unwrap().unwrap().id, second);
    assert_eq!(job.post("", 1).await.unwrap_err().current_status(), None);
}

pub async fn of_racing_writers_one_wins_and_the_rest_get_its_status(site: Site) {
    let job = site.create().await;
    let (handles, mut expected) = ([job.clone(), site.distant().await.job(job.id())], None);
    for _ in 0..10 {
        let writers = handles.iter().cycle().take(16).cloned().enumerate().map(|(n, job)| {
            tokio::spawn(
                async move { job.set_status_if(expected, Status::new(n.to_string())).await },
            )
        });
        let outcomes: Vec<_> = join_all(writers).await.into_iter().map(Result::unwrap).collect();
        assert_eq!(outcomes.iter().flatten().count(), 1, "{outcomes:?}");
        let latest = job.status().await.unwrap().unwrap();
        for (n, outcome) in outcomes.into_iter().enumerate() {
            match outcome {
                Ok(id) => assert_eq!((id, &n.to_string()), (latest.id, &latest.message)),
                Err(error) => assert_eq!(error.current_status(), Some(&latest), "{error}"),
            }
        }
        expected = Some(latest.id);
    }
}

pub async fn a_counter_kept_by_compare_and_set_loses_no_step(site: Site) {
    let job = site.queue.create(export().status(Status::new("0"))).await.unwrap();
    let handles = [job.clone(), site.distant().await.job(job.id())];
    let add_ten = async |job: JobHandle| {
        for _ in 0..10 {
            let mut seen = job.status().await.unwrap().unwrap();
            let one_more = |text: &str| Status::new((text.parse::<u32>().unwrap() + 1).to_string());
            while let Err(error) = job.set_status_if(seen.id, one_more(&seen.message)).await {
                seen = error.current_status().unwrap_or_else(|| panic!("{error}")).clone();
            }
        }
    };
    let writers = handles.iter().cycle().take(6).map(|job| tokio::spawn(add_ten(job.clone())));
    join_all(writers).await.into_iter().for_each(Result::unwrap);
    assert_eq!(job.status().await.unwrap().unwrap().message, "60");
}
