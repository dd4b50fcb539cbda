//! Cancelling each kind of job in each state, and what follows.

use std::time::{Duration, SystemTime};

use afterward::{
    CancelCause, ErrorKind, JobContext, JobHandle, JobResult, JobState::*, Put, Queue,
};
use futures::FutureExt;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    a_job_that_is_not_running_is_aborted,
    a_function_hears_the_first_reason_and_may_still_succeed,
    a_cancelled_function_that_does_not_succeed_is_aborted,
    a_function_that_fails_before_it_hears_is_not_retried,
    a_cancelled_function_that_times_out_is_aborted,
    a_cancelled_reservation_is_aborted_when_it_is_let_go,
    outside_work_hears_of_it_and_chooses_its_ending,
    a_cancel_that_races_with_the_start_is_never_lost,
]);

async fn assert_aborted(job: &JobHandle) {
    assert_eq!(ended(job).await, Aborted);
    let info = info(job).await;
    assert_eq!(info.cancellation.unwrap().reason, "user action");
    assert_eq!(info.abort_reason.as_deref(), Some("user action"));
    assert_eq!(job.result().await.unwrap(), None);
}

pub async fn a_job_that_is_not_running_is_aborted(store: Store) {
    let site = Site::new(store, Queue::builder().concurrency(1)).await;
    let (queue, mut tube) = (&site.queue, site.queue.tube());
    let buried = site.bury().await;
    let (_, _, blocker) = site.run().await;
    let (waiting, late) = site.schedule().await;
    let ready = PUPPET.on(queue).call().await.unwrap();
    let put = async |job: Put| queue.job(queue.tube().put(job).await.unwrap());
    let set_aside = put(Put::new("")).await;
    tube.reserve().await.unwrap();
    tube.bury(set_aside.id(), 0).await.unwrap();

    let jobs = [
        (Buried, buried),
        (Waiting, waiting),
        (Ready, queue.job(ready.id())),
        (Created, site.create().await),
        (Buried, set_aside),
        (Waiting, put(Put::new("").delay(HOUR)).await),
        (Ready, put(Put::new("")).await),
    ];
    for (before, job) in &jobs {
        assert_eq!(state(job).await, *before);
        job.cancel("user action").await.unwrap();
        assert_eq!(state(job).await, Aborted);
        assert_aborted(job).await;
    }
    for ticket in [late, ready] {
        assert_ticket_fails(&ticket, ErrorKind::Cancelled, "aborted").await;
    }
    assert_eq!(tube.kick(10).await.unwrap(), 0);
    assert!(tube.reserve_timeout(Duration::ZERO).await.unwrap().is_none());
    assert!(queue.buried(10).await.unwrap().is_empty());
    blocker.exit(Exit::Succeed);
    site.assert_all_ended().await;
    assert_eq!(final_counts(queue).await, [1, 7, 0]);
    assert_eq!(site.probe.failures().len(), 1);
}

pub async fn a_function_hears_the_first_reason_and_may_still_succeed(site: Site) {
    let distant = site.distant().await;
    let tickets = [PUPPET.on(&site.queue).call().await, PLAIN_PUPPET.on(&site.queue).call().await];
    for attempt in [site.puppets.next().await, site.puppets.next().await] {
        let (job, before) = (distant.job(attempt.ctx.id()), SystemTime::now() - MOMENT);
        assert_eq!(attempt.ctx.cancel_cause(), None);
        job.cancel("user action").await.unwrap();
        job.cancel("second thoughts").await.unwrap();
        assert_eq!(attempt.cancelled().await, CancelCause::Requested("user action".into()));
        assert_eq!(state(&job).await, Running);
        attempt.ctx.job().post("log", "wrapping up").await.unwrap();
        attempt.exit(Exit::Return(7));

        assert_eq!(ended(&job).await, Finished);
        assert_eq!(job.result().await.unwrap().unwrap().json::<u64>().unwrap(), 7);
        let info = info(&job).await;
        let request = info.cancellation.unwrap();
        assert_eq!((&*request.reason, info.abort_reason), ("user action", None));
        assert!((before..SystemTime::now() + MOMENT).contains(&request.at));
    }
    for ticket in tickets {
        assert_eq!(ticket.unwrap().wait().await.unwrap(), 7);
    }
    site.assert_all_ended().await;
}

pub async fn a_cancelled_function_that_does_not_succeed_is_aborted(site: Site) {
    for exit in [Exit::Fail, Exit::Panic, Exit::GiveUp, Exit::RetryNow, Exit::RetryLater] {
        for is_plain in [false, true] {
            let ticket = match is_plain {
                true => PLAIN_PUPPET.on(&site.queue).call().await.unwrap(),
                false => PUPPET.on(&site.queue).call().await.unwrap(),
            };
            let (job, attempt) = (site.queue.job(ticket.id()), site.puppets.next().await);
            job.cancel("user action").await.unwrap();
            attempt.cancelled().await;
            attempt.exit(exit);

            assert_ticket_fails(&ticket, ErrorKind::Cancelled, "aborted").await;
            assert_aborted(&job).await;
            let (info, heard) = (info(&job).await, site.probe.failures().pop().unwrap());
            assert_eq!((heard.id, heard.retry_in), (job.id(), None), "{exit:?}");
            assert_eq!((info.attempts, info.errors.len()), (1, 1), "{exit:?}");
            assert!(info.started_at.is_some(), "{exit:?}");
        }
    }
    site.assert_all_ended().await;
    assert_eq!(final_counts(&site.queue).await, [0, 10, 0]);
    assert_eq!(site.probe.failures().len(), 10);
}

/// On a database the worker learns of a distant request only at its next check.
pub async fn a_function_that_fails_before_it_hears_is_not_retried(site: Site) {
    let distant = site.distant().await;
    for exit in [Exit::Fail, Exit::GiveUp, Exit::RetryNow, Exit::RetryLater] {
        let (job, ticket, attempt) = site.run().await;
        distant.job(job.id()).cancel("user action").await.unwrap();
        attempt.exit(exit);
        assert_ticket_fails(&ticket, ErrorKind::Cancelled, "aborted").await;
        assert_aborted(&job).await;
    }
    site.assert_all_ended().await;
}

/// It cancels itself, so that the request comes before the timeout on all but a stalled machine.
#[afterward::func(retries = 3, backoff = "1ms", timeout = "1s")]
async fn dawdle(ctx: JobContext) -> anyhow::Result<()> {
    ctx.job().cancel("user action").await?;
    std::future::pending().await
}

pub async fn a_cancelled_function_that_times_out_is_aborted(site: Site) {
    let ticket = DAWDLE.on(&site.queue).call().await.unwrap();
    assert_ticket_fails(&ticket, ErrorKind::Cancelled, "aborted").await;
    assert_aborted(&site.queue.job(ticket.id())).await;
    site.assert_all_ended().await;
    let heard = site.probe.failures().pop().unwrap();
    assert_eq!((heard.kind, heard.retry_in), (Some(ErrorKind::TimedOut), None));
}

pub async fn a_cancelled_reservation_is_aborted_when_it_is_let_go(site: Site) {
    for step in ["release", "delay", "bury", "drop", "lapse"] {
        let mut tube = site.queue.tube();
        let ttr = if step == "lapse" { Duration::from_secs(1) } else { HOUR };
        let job = site.queue.job(tube.put(Put::new("").ttr(ttr)).await.unwrap());
        tube.reserve().await.unwrap();
        job.cancel("user action").await.unwrap();
        assert!(step == "lapse" || state(&job).await == Running);
        match step {
            "release" => tube.release(job.id(), 0, Duration::ZERO).await.unwrap(),
            "delay" => tube.release(job.id(), 0, HOUR).await.unwrap(),
            "bury" => tube.bury(job.id(), 0).await.unwrap(),
            "drop" => drop(tube),
            _ => {}
        }
        assert_aborted(&job).await;
    }

    // Its holder may still see it through.
    let mut tube = site.queue.tube();
    let job = site.queue.job(tube.put(Put::new("")).await.unwrap());
    tube.reserve().await.unwrap();
    job.cancel("user action").await.unwrap();
    tube.touch(job.id()).await.unwrap();
    tube.delete(job.id()).await.unwrap();

    let job = site.queue.job(tube.put(Put::new("")).await.unwrap());
    assert_eq!(tube.reserve().await.unwrap().id, job.id());
    job.abort("enough").await.unwrap();
    assert_error(tube.touch(job.id()).await, ErrorKind::NotFound, &[]);
    assert_error(tube.release(job.id(), 0, HOUR).await, ErrorKind::NotFound, &[]);
    assert_eq!(final_counts(&site.queue).await, [0, 6, 0]);
    site.assert_all_ended().await;
}

pub async fn outside_work_hears_of_it_and_chooses_its_ending(site: Site) {
    let distant = site.distant().await;
    for ending in [Finished, Aborted] {
        let job = site.queue.create(export().started_at(SystemTime::now())).await.unwrap();
        assert!(job.cancelled().now_or_never().is_none());
        let seen = distant.job(job.id());
        let (heard, asked) = tokio::join!(soon("a request", job.cancelled()), seen.cancel("stop"));
        asked.unwrap();
        assert_eq!(heard.unwrap().unwrap().reason, "stop");
        assert_eq!(state(&job).await, Running);

        match ending {
            Finished => job.finish(JobResult::new("")).await.unwrap(),
            _ => job.abort("as asked").await.unwrap(),
        }
        let info = info(&seen).await;
        assert_eq!((info.state, &*info.cancellation.unwrap().reason), (ending, "stop"));
        assert_eq!(info.abort_reason.as_deref(), (ending == Aborted).then_some("as asked"));
    }
    let job = site.create().await;
    let (heard, expired) = tokio::join!(soon("the end", job.cancelled()), job.expire());
    assert_eq!((heard.unwrap(), expired.unwrap()), (None, ()));
}

#[afterward::func(retries = 3, backoff = "1ms")]
async fn obey(ctx: JobContext) -> anyhow::Result<()> {
    anyhow::bail!("{:?}", ctx.cancelled().await)
}

pub async fn a_cancel_that_races_with_the_start_is_never_lost(store: Store) {
    let site = Site::new(store, Queue::builder().concurrency(4)).await;
    let queues = [site.queue.clone(), site.distant().await];
    let race = async |queue: &Queue| {
        let ticket = OBEY.on(&site.queue).call().await.unwrap();
        queue.job(ticket.id()).cancel("user action").await.unwrap();
        assert_ticket_fails(&ticket, ErrorKind::Cancelled, "aborted").await;
        assert!(info(&queue.job(ticket.id())).await.attempts <= 1);
    };
    for _ in 0..4 {
        futures::future::join_all(queues.iter().cycle().take(12).map(race)).await;
    }
    site.assert_all_ended().await;
    assert_eq!(final_counts(&site.queue).await, [0, 48, 0]);
}
