//! Expiries that take effect by themselves, by the real clock.

use std::time::{Duration, Instant, SystemTime};

use afterward::{CancelCause, ErrorKind, JobResult, JobState::*, Queue};
use tokio::time::sleep;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    a_call_that_has_not_started_expires_and_never_starts,
    a_running_or_buried_call_expires_and_a_finished_one_does_not,
    jobs_expire_with_no_worker_and_by_any_way_of_looking,
    an_expiry_may_be_long_past_or_ever_so_far,
]);

const SHORT: Duration = Duration::from_millis(200);

pub async fn a_call_that_has_not_started_expires_and_never_starts(store: Store) {
    let site = Site::new(store, Queue::builder().concurrency(1)).await;
    let (_, _, blocker) = site.run().await;
    let (brief, began) = (PUPPET.on(&site.queue).expires_after(SHORT), Instant::now());
    let tickets = [
        brief.call().await.unwrap(),
        brief.after(HOUR).call().await.unwrap(),
        brief.after(2 * SHORT).call().await.unwrap(),
        brief.expires_at(SystemTime::now() + SHORT).call().await.unwrap(),
    ];
    // Only tickets wait, since a look-up would itself bring the expiry about.
    for ticket in &tickets {
        assert_ticket_fails(ticket, ErrorKind::Expired, "expired").await;
        assert!(began.elapsed() + Duration::from_millis(5) >= SHORT);
    }
    // Nobody asks after this one until its turn has come.
    let unwatched = brief.call().await.unwrap().id();
    sleep(SHORT + MOMENT).await;
    blocker.exit(Exit::Succeed);
    DOUBLE.on(&site.queue).call(1).await.unwrap().wait().await.unwrap();

    site.assert_all_ended().await;
    for id in tickets.iter().map(|ticket| ticket.id()).chain([unwatched]) {
        let info = info(&site.queue.job(id)).await;
        assert_eq!((info.state, info.started_at, info.attempts), (Expired, None, 0));
    }
    assert!(site.probe.failures().is_empty());
}

pub async fn a_running_or_buried_call_expires_and_a_finished_one_does_not(site: Site) {
    let queue = &site.queue;
    // The calls must start in time, so a slow machine gets longer.
    for time in [1, 4, 16].map(Duration::from_secs) {
        let done = DOUBLE.on(queue).expires_after(time).call(1).await.unwrap();
        let buried = FAIL.on(queue).expires_after(time).call("no".into()).await.unwrap();
        let running = PUPPET.on(queue).expires_after(time).call().await.unwrap();
        let Ok(attempt) = tokio::time::timeout(time, site.puppets.next()).await else { continue };
        let was_buried = buried.wait().await.is_err_and(|error| error.kind() == ErrorKind::Failed);
        if done.wait().await.is_err() || !was_buried {
            continue;
        }

        assert_eq!(attempt.cancelled().await, CancelCause::Expired);
        attempt.exit(Exit::Return(1));
        assert_ticket_fails(&running, ErrorKind::Expired, "expired").await;
        assert_eq!(queue.job(running.id()).result().await.unwrap(), None);
        assert!(queue.buried(10).await.unwrap().is_empty());
        let info = info(&queue.job(buried.id())).await;
        assert_eq!((info.state, info.errors), (Expired, vec!["no".to_owned()]));
        assert_eq!(state(&queue.job(done.id())).await, Finished);
        return;
    }
    panic!("the calls never started before their expiry");
}

pub async fn jobs_expire_with_no_worker_and_by_any_way_of_looking(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(0)).await;
    let lapsed = async || {
        let work = export().started_at(SystemTime::now()).expires_after(MOMENT);
        let work = queue.create(work).await.unwrap();
        let call = DOUBLE.on(&queue).expires_after(MOMENT).call(1).await.unwrap();
        sleep(2 * MOMENT).await;
        (work, queue.job(call.id()))
    };
    let (work, call) = lapsed().await;
    assert_eq!((state(&work).await, state(&call).await), (Expired, Expired));
    let (work, call) = lapsed().await;
    assert_error(work.finish(JobResult::new("")).await, ErrorKind::WrongState, &["expired"]);
    assert_error(call.post("log", 1).await, ErrorKind::WrongState, &["expired"]);
    lapsed().await;
    assert_eq!(queue.counts().await.unwrap(), Default::default());
    lapsed().await;
    assert_eq!(queue.count(Expired).await.unwrap(), 8);
    lapsed().await;
    assert_eq!(queue.jobs().state(Expired).all().await.unwrap().len(), 10);

    let work = queue.create(export().expires_after(SHORT)).await.unwrap();
    assert_eq!(ended(&work).await, Expired);
    let ticket = DOUBLE.on(&queue).expires_after(SHORT).call(1).await.unwrap();
    assert_ticket_fails(&ticket, ErrorKind::Expired, "expired").await;
}

pub async fn an_expiry_may_be_long_past_or_ever_so_far(site: Site) {
    let (queue, puppet) = (&site.queue, PUPPET.on(&site.queue));
    let (epoch, now) = (SystemTime::UNIX_EPOCH, SystemTime::now());
    for time in [epoch - DAY, epoch, now - HOUR] {
        let ticket = puppet.expires_at(time).call().await.unwrap();
        assert_ticket_fails(&ticket, ErrorKind::Expired, "expired").await;
        assert_eq!(state(&queue.create(export().expires_at(time)).await.unwrap()).await, Expired);
    }
    let ticket = puppet.expires_after(Duration::ZERO).call().await.unwrap();
    assert_ticket_fails(&ticket, ErrorKind::Expired, "expired").await;
    let at_once = export().status(afterward::Status::new("")).expires_after(Duration::ZERO);
    assert_eq!(state(&queue.create(at_once).await.unwrap()).await, Expired);
    site.puppets.assert_no_more().await;

    for time in [1000 * DAY, Duration::MAX] {
        let work = queue.create(export().expires_after(time)).await.unwrap();
        let call = puppet.after(HOUR).expires_after(time).call().await.unwrap();
        for job in [work, queue.job(call.id())] {
            assert!(info(&job).await.expires_at.unwrap() > now + 999 * DAY);
        }
        let ticket = DOUBLE.on(queue).expires_after(time).call(2).await.unwrap();
        assert_eq!(ticket.wait().await.unwrap(), 4);
    }
}
