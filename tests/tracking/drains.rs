//! Tracked jobs in a drain, and afterwards.

use std::time::SystemTime;

use afterward::{CancelledCall, ErrorKind, JobResult, JobState::*, Queue, Status};
use futures::FutureExt;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    a_drain_counts_outside_work_and_leaves_it_as_it_is,
    a_call_can_be_followed_and_cancelled_during_a_drain,
    a_drain_waits_for_changes_that_are_under_way,
    a_drain_ends_beside_writers_that_never_pause,
    a_saved_call_keeps_its_owner_and_its_expiry,
]);

pub async fn a_drain_counts_outside_work_and_leaves_it_as_it_is(site: Site) {
    let (created, running) = (site.create().await, site.create().await);
    running.start().await.unwrap();
    site.create().await.expire().await.unwrap();
    let drained = site.queue.drain(AMPLE).await.unwrap();
    assert_eq!((drained.outside_jobs, drained.tube_jobs), (Some(2), Some(0)));
    assert!(drained.cancelled.is_empty() && drained.running.is_empty());
    assert_eq!((state(&created).await, state(&running).await), (Created, Running));

    running.finish(JobResult::new("")).await.unwrap();
    assert_eq!(site.queue.shutdown(AMPLE).await.unwrap().outside_jobs, Some(1));
}

pub async fn a_call_can_be_followed_and_cancelled_during_a_drain(site: Site) {
    let (job, ticket, attempt) = site.run().await;
    let drain = spawn_drain(&site.queue, AMPLE);
    attempt.ctx.draining().await;
    attempt.ctx.job().post("log", "draining").await.unwrap();
    job.cancel("hurry").await.unwrap();
    attempt.cancelled().await;
    attempt.exit(Exit::Fail);

    assert_eq!(ids(&drain.await.unwrap().unwrap().cancelled), []);
    assert_eq!((state(&job).await, read_all(&job, "log").await.len()), (Aborted, 1));
    assert_ticket_fails(&ticket, ErrorKind::Cancelled, "aborted").await;
}

pub async fn a_drain_waits_for_changes_that_are_under_way(site: Site) {
    let job = site.create().await;
    let seen = site.distant().await.job(job.id());
    for n in 0..500 {
        // Begun, and then dropped. Without a budget the first poll always hands the post over.
        tokio::task::unconstrained(job.post("log", n)).now_or_never();
    }
    site.queue.drain(AMPLE).await.unwrap();
    assert_eq!(seen.messages("log", None).await.unwrap().len(), 500);
}

pub async fn a_drain_ends_beside_writers_that_never_pause(site: Site) {
    let job = site.create().await;
    let report = async |_| loop {
        job.set_status(Status::new("busy")).await.unwrap();
    };
    let drain = async {
        until("a status", async || job.status().await.unwrap().is_some()).await;
        site.queue.drain(AMPLE).await
    };
    // The drain is polled first, since in memory the writers use up the task's budget.
    tokio::select! {
        biased;
        drained = drain => assert!(drained.is_ok(), "{drained:?}"),
        _ = futures::future::join_all((0..16).map(report)) => unreachable!(),
    }
}

pub async fn a_saved_call_keeps_its_owner_and_its_expiry(store: Store) {
    let (old, began) = (store.in_memory().queue(Queue::builder()).await, SystemTime::now());
    let later = PUPPET.on(&old).owner(KEY).after(HOUR);
    later.tube("far").expires_after(DAY).call().await.unwrap();
    later.tube("near").expires_after(10 * MOMENT).call().await.unwrap();
    let called = SystemTime::now();
    let cut = old.drain(AMPLE).await.unwrap().cancelled;
    let saved = serde_json::to_string(&cut).unwrap();
    assert!(!saved.contains(KEY) && !format!("{cut:?}").contains(KEY));
    // An expiry that was counted again from the restore would now be later.
    tokio::time::sleep(11 * MOMENT).await;

    for mut calls in [cut, serde_json::from_str::<Vec<CancelledCall>>(&saved).unwrap()] {
        let site = Site::on(store.clone()).await;
        // On a stalled machine the near one expires before it can be cut.
        let near = calls.iter_mut().filter(|call| call.tube() == "near");
        let lapsed = near.map(CancelledCall::make_due_now).count();
        site.queue.restore(calls).await.unwrap();
        let owned = site.queue.jobs().owner(KEY);
        let [far] = &owned.clone().state(Waiting).all().await.unwrap()[..] else { panic!("lost") };
        assert!((began - MOMENT..called + MOMENT).contains(&(far.expires_at.unwrap() - DAY)));
        assert_eq!(owned.state(Expired).all().await.unwrap().len(), lapsed);
        linger().await;
        site.puppets.assert_no_more().await;
    }
}
