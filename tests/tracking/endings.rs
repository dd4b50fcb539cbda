//! Final states, ending a call that is running, and attempts that have lost their job.

use afterward::{CancelCause, ErrorKind, JobHandle, JobResult, JobState::*, Put, Queue, Status};
use futures::FutureExt;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    every_change_in_a_final_state_is_refused_and_names_it,
    a_running_call_is_aborted_or_expired_at_once_whatever_it_returns,
    an_aborted_call_keeps_its_slot_until_its_function_returns,
    an_earlier_attempts_handle_changes_nothing,
]);

async fn assert_frozen(job: &JobHandle, name: &str) {
    let look = async || {
        let (info, result) = (info(job).await, job.result().await.unwrap());
        let notes = (info.status.map(|status| status.id), job.channels().await.unwrap());
        (info.state, info.cancellation, info.abort_reason, notes, result)
    };
    let before = look().await;
    assert!(before.0.is_final() && before.0.to_string() == name, "{before:?}");
    assert_changes_fail(job, ErrorKind::WrongState, name).await;
    assert_eq!(look().await, before);
}

pub async fn every_change_in_a_final_state_is_refused_and_names_it(site: Site) {
    let work = site.create().await;
    work.finish(JobResult::new("kept")).await.unwrap();
    let ticket = DOUBLE.on(&site.queue).call(1).await.unwrap();
    ticket.wait().await.unwrap();
    for job in [work, site.queue.job(ticket.id())] {
        assert_eq!(ended(&job).await, Finished);
        assert_frozen(&job, "finished").await;
    }
    for name in ["aborted", "expired"] {
        let put = site.queue.job(site.queue.tube().put(Put::new("")).await.unwrap());
        for job in [site.create().await, site.schedule().await.0, site.bury().await, put] {
            job.set_status(Status::new("kept")).await.unwrap();
            let ending =
                if name == "aborted" { job.abort("why").await } else { job.expire().await };
            ending.unwrap();
            assert_frozen(&job, name).await;
            assert_error(site.queue.kick(job.id()).await, ErrorKind::NotFound, &[]);
        }
    }
    assert_eq!(final_counts(&site.queue).await, [2, 4, 4]);
    site.assert_all_ended().await;
}

pub async fn a_running_call_is_aborted_or_expired_at_once_whatever_it_returns(site: Site) {
    let (distant, mut jobs) = (site.distant().await, Vec::new());
    for (exit, queue) in
        [(Exit::Return(1), &site.queue), (Exit::Fail, &distant), (Exit::RetryNow, &site.queue)]
    {
        for (ending, cause, kind) in [
            (Aborted, CancelCause::Aborted("enough".into()), ErrorKind::Cancelled),
            (Expired, CancelCause::Expired, ErrorKind::Expired),
        ] {
            let (job, ticket, attempt) = site.run().await;
            let own = queue.job(job.id());
            if ending == Aborted { own.abort("enough").await } else { own.expire().await }.unwrap();
            assert_eq!(state(&job).await, ending);
            assert_eq!(counts(&site.queue).await, [0; 4]);
            assert_eq!(site.queue.running().await.unwrap(), []);
            assert_eq!(attempt.cancelled().await, cause);
            let name = ending.to_string();
            assert_changes_fail(&attempt.ctx.job(), ErrorKind::WrongState, &name).await;
            attempt.exit(exit);
            assert_ticket_fails(&ticket, kind, &name).await;
            jobs.push((job, ending));
        }
    }
    site.assert_all_ended().await;
    for (job, ending) in jobs {
        let info = info(&job).await;
        assert_eq!((info.state, job.result().await.unwrap()), (ending, None));
        assert!(info.started_at.is_some() && info.errors.is_empty(), "{info:?}");
    }
    assert_eq!(final_counts(&site.queue).await, [0, 3, 3]);
    assert!(site.probe.failures().is_empty());
}

pub async fn an_aborted_call_keeps_its_slot_until_its_function_returns(store: Store) {
    let site = Site::new(store, Queue::builder().concurrency(1)).await;
    let (job, _, attempt) = site.run().await;
    job.abort("enough").await.unwrap();
    attempt.cancelled().await;
    let next = DOUBLE.on(&site.queue).call(2).await.unwrap();
    linger().await;
    assert!(next.wait().now_or_never().is_none());
    assert_ne!(state(&site.queue.job(next.id())).await, Finished);

    attempt.exit(Exit::Return(1));
    assert_eq!(soon("the next call", next.wait()).await.unwrap(), 4);
}

pub async fn an_earlier_attempts_handle_changes_nothing(site: Site) {
    let (job, ticket, first) = site.run().await;
    let stale = first.ctx.job();
    let status = stale.set_status(Status::new("first")).await.unwrap();
    first.exit(Exit::Fail);
    // `retry_after` spends no attempt, so the number alone cannot tell the next two apart.
    let second = site.puppets.next().await;
    let also_stale = second.ctx.job();
    second.exit(Exit::RetryNow);
    let third = site.puppets.next().await;

    for handle in [&stale, &also_stale] {
        assert_changes_fail(handle, ErrorKind::LeaseLost, "attempt").await;
        assert_eq!(handle.status().await.unwrap().unwrap().id, status);
    }
    assert_eq!((third.ctx.cancel_cause(), job.channels().await.unwrap()), (None, vec![]));
    let last = third.ctx.job();
    last.set_status_if(status, Status::new("third")).await.unwrap();
    third.exit(Exit::RetryLater);
    until("the wait", async || state(&job).await == Waiting).await;
    assert_changes_fail(&last, ErrorKind::LeaseLost, "attempt").await;

    job.cancel("done").await.unwrap();
    assert_ticket_fails(&ticket, ErrorKind::Cancelled, "aborted").await;
    assert_eq!(job.status().await.unwrap().unwrap().message, "third");
}
