//! What takes hours or days, on a fresh queue whose clock the test moves.

use std::time::Duration;

use afterward::{JobHandle, JobResult, JobState::*, Queue, Status, testing};

use crate::site::*;

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn outside_work_expires_after_a_week_without_any_change() {
    let queue = testing::fresh();
    let job = queue.create(export()).await.unwrap();
    let changes: [fn(JobHandle) -> futures::future::BoxFuture<'static, bool>; 4] = [
        |job| Box::pin(async move { job.start().await.is_ok() }),
        |job| Box::pin(async move { job.set_status(Status::new("")).await.is_ok() }),
        |job| Box::pin(async move { job.post("log", 1).await.is_ok() }),
        |job| Box::pin(async move { job.cancel("stop").await.is_ok() }),
    ];
    for change in changes {
        queue.advance(7 * DAY - HOUR);
        assert!(change(job.clone()).await);
    }
    // Neither a look nor a refused change counts.
    queue.advance(7 * DAY - HOUR);
    assert_eq!(state(&job).await, Running);
    job.start().await.unwrap_err();
    let events = job.events(None);
    queue.advance(HOUR + MINUTE);
    assert_eq!(rest(events).await.pop(), Some(afterward::Event::State(Expired)));
}

#[tokio::test]
async fn an_expiry_of_its_own_replaces_the_week_and_does_not_move() {
    let queue = testing::fresh();
    let job = queue.create(export().expires_at(queue.now() + 30 * DAY)).await.unwrap();
    let call = queue.job(DOUBLE.after(60 * DAY).call(1).await.unwrap().id());
    queue.advance(30 * DAY - HOUR);
    job.start().await.unwrap();
    queue.advance(HOUR + MINUTE);
    assert_eq!((state(&job).await, state(&call).await), (Expired, Waiting));
}

#[tokio::test]
async fn a_call_whose_time_and_expiry_pass_together_does_not_start() {
    let queue = testing::fresh();
    let ticket = DOUBLE.after(HOUR).expires_after(2 * HOUR).call(1).await.unwrap();
    queue.advance(2 * HOUR + MINUTE);
    queue.idle().await;
    assert_ticket_fails(&ticket, afterward::ErrorKind::Expired, "expired").await;
    assert_eq!(info(&queue.job(ticket.id())).await.started_at, None);
}

#[tokio::test]
async fn a_job_is_kept_for_an_hour_after_its_end_or_as_long_as_was_set() {
    for (builder, kept) in [(Queue::builder(), HOUR), (Queue::builder().retention(DAY), DAY)] {
        let queue = testing::fresh_from(builder);
        let work = queue.create(export()).await.unwrap();
        queue.advance(2 * DAY);
        work.post("log", 1).await.unwrap();
        work.finish(JobResult::new("kept")).await.unwrap();
        let ticket = DOUBLE.call(2).await.unwrap();
        queue.idle().await;

        queue.advance(kept - 5 * MINUTE);
        assert_eq!(read_all(&work, "log").await.len(), 1);
        assert_eq!(final_counts(&queue).await, [2, 0, 0]);
        queue.advance(10 * MINUTE);
        assert_not_found(&work).await;
        assert_not_found(&queue.job(ticket.id())).await;
        assert_eq!(queue.jobs().all().await.unwrap(), []);
        assert_eq!(ticket.wait().await.unwrap(), 4);
    }
}
