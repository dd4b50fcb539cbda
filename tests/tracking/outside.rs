//! Work that the program does itself.

use std::time::{Duration, SystemTime};

use afterward::{ErrorKind, JobKind, JobResult, JobState::*, Put, Status};
use futures::future::join_all;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    outside_work_is_created_started_and_finished,
    a_start_time_makes_it_running_and_it_can_end_without_one,
    of_racing_starts_and_of_racing_endings_one_wins,
    only_outside_work_is_started_and_finished_by_hand,
]);

pub async fn outside_work_is_created_started_and_finished(site: Site) {
    let before = SystemTime::now() - MOMENT;
    let job = site.queue.create(export().status(Status::new("queued"))).await.unwrap();
    let seen = site.distant().await.job(job.id());
    let new = info(&seen).await;
    assert_eq!((new.id, new.kind, new.state), (job.id(), JobKind::Outside, Created));
    assert_eq!((new.name.as_deref(), &*new.function), (Some("March orders"), "export"));
    assert_eq!((new.started_at, new.ended_at, new.attempts), (None, None, 0));
    assert_eq!(new.status.unwrap().message, "queued");
    assert_eq!(site.queue.counts().await.unwrap().created, 1);

    job.start().await.unwrap();
    assert_error(seen.start().await, ErrorKind::WrongState, &["running"]);
    assert_eq!(ids_of(&site.queue.running().await.unwrap()), [job.id()]);
    assert_eq!(counts(&site.queue).await, [0, 0, 1, 0]);
    assert_eq!(seen.result().await.unwrap(), None);

    let result = JobResult::new([0, 255, 10]).media_type("text/csv").media_type("a/b; c=d,e");
    job.finish(result.clone()).await.unwrap();
    assert_eq!(seen.result().await.unwrap(), Some(result));
    let done = info(&seen).await;
    assert_eq!((done.state, done.attempts, done.expires_at), (Finished, 1, None));
    assert_eq!((done.name, &*done.status.unwrap().message), (new.name, "queued"));
    let after = SystemTime::now() + MOMENT;
    let times = [before, done.created_at, done.started_at.unwrap(), done.ended_at.unwrap(), after];
    assert!(times.windows(2).all(|pair| pair[0] <= pair[1] + MOMENT), "{times:?}");
    site.assert_all_ended().await;
}

pub async fn a_start_time_makes_it_running_and_it_can_end_without_one(site: Site) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    let begun = site.queue.create(export().started_at(time)).await.unwrap();
    assert_eq!((state(&begun).await, info(&begun).await.started_at), (Running, Some(time)));
    assert_error(begun.start().await, ErrorKind::WrongState, &["running"]);
    begun.abort("out of paper").await.unwrap();
    let aborted = info(&begun).await;
    assert_eq!((aborted.state, aborted.started_at), (Aborted, Some(time)));
    assert_eq!(aborted.abort_reason.as_deref(), Some("out of paper"));
    assert_eq!(aborted.cancellation, None);

    let (finished, expired) = (site.create().await, site.create().await);
    finished.finish(JobResult::new("")).await.unwrap();
    expired.expire().await.unwrap();
    assert_eq!(finished.result().await.unwrap(), Some(JobResult::new("")));
    assert_eq!((state(&expired).await, info(&expired).await.started_at), (Expired, None));
    assert_eq!(final_counts(&site.queue).await, [1, 1, 1]);
}

pub async fn of_racing_starts_and_of_racing_endings_one_wins(site: Site) {
    let distant = site.distant().await;
    for _ in 0..5 {
        let job = site.create().await;
        let handles = [job.clone(), distant.job(job.id())];
        let starts = join_all((0..8).map(|n| handles[n % 2].start())).await;
        assert_eq!(starts.iter().flatten().count(), 1, "{starts:?}");

        let end = async |n: usize| match n % 3 {
            0 => handles[n % 2].finish(JobResult::new([n as u8])).await.map(|()| (Finished, n)),
            1 => handles[n % 2].abort("stop").await.map(|()| (Aborted, n)),
            _ => handles[n % 2].expire().await.map(|()| (Expired, n)),
        };
        let (won, lost): (Vec<_>, _) =
            join_all((0..9).map(end)).await.into_iter().partition(Result::is_ok);
        let [Ok((ending, n))] = won[..] else { panic!("the winners are {won:?}") };
        assert_eq!(state(&job).await, ending);
        let result = (ending == Finished).then(|| JobResult::new([n as u8]));
        assert_eq!(job.result().await.unwrap(), result);
        for loser in lost {
            assert_error(loser, ErrorKind::WrongState, &[&ending.to_string()]);
        }
    }
}

pub async fn only_outside_work_is_started_and_finished_by_hand(site: Site) {
    let mut tube = site.queue.tube();
    let put = site.queue.job(tube.put(Put::new("body")).await.unwrap());
    for job in [site.run().await.0, site.schedule().await.0, put.clone()] {
        assert_error(job.start().await, ErrorKind::WrongState, &["outside work"]);
        let finished = job.finish(JobResult::new("")).await;
        assert_error(finished, ErrorKind::WrongState, &["outside work"]);
    }
    tube.delete(put.id()).await.unwrap();

    // Its type is a function's name, yet neither a runner nor a tube takes it.
    let work = afterward::OutsideJob::new(KEY, "", "puppet");
    let work = site.queue.create(work).await.unwrap();
    for expected in [Created, Running] {
        assert!(tube.reserve_timeout(MOMENT).await.unwrap().is_none());
        assert!(tube.reserve_job(work.id()).await.unwrap().is_none());
        assert_error(tube.delete(work.id()).await, ErrorKind::NotFound, &[]);
        assert_eq!(state(&work).await, expected);
        assert_eq!(work.start().await.is_ok(), expected == Created);
    }
    site.puppets.assert_no_more().await;
}
