//! Following and steering a job from another process than the one that runs it.

use std::time::{Duration, SystemTime};

use afterward::{ErrorKind, JobResult, JobState, OutsideJob, Queue, Status};
use futures::{StreamExt, TryStreamExt, future::join_all};
use tokio::time::timeout;

use crate::support::*;

on_databases! {
    a_cancellation_reaches_a_function_within_a_second_with_its_reason: [all, pgbouncer],
    compare_and_set_has_one_winner_among_processes: [all],
    a_cancelled_job_whose_worker_is_killed_is_aborted_and_not_run_again: [all],
    a_stream_waits_through_an_outage: [servers],
}

async fn a_cancellation_reaches_a_function_within_a_second_with_its_reason(kind: Kind) {
    let stage = Stage::new(kind);
    let (worker, mut delays) = (stage.start(Role::default()).await, Vec::new());
    for job in 0..5 {
        let ticket = stage.call(job, Plan::FailOnCancel).await;
        let run = stage.ledger.start(job, 1).await.run;
        let (handle, reason) = (stage.queue().await.job(ticket.id()), format!("reason {job}"));
        handle.cancel(&reason).await.unwrap();
        let asked = SystemTime::now();

        let heard = Event::AskedToCancel(run, format!("Requested({reason:?})"));
        worker.until_told(heard.clone()).await;
        let at = stage.ledger.select(|entry| (entry.event == heard).then_some(entry.at))[0];
        delays.push(at.duration_since(asked).unwrap_or_default());
        let error = within("the ticket", ticket.wait()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert_eq!(handle.info().await.unwrap().abort_reason, Some(reason));
    }
    // The median, since a loaded machine may hold up any one of them.
    delays.sort();
    assert!(delays[delays.len() / 2] < Duration::from_secs(1), "{delays:?}");
}

async fn compare_and_set_has_one_winner_among_processes(kind: Kind) {
    let stage = Stage::new(kind);
    let job = stage.queue().await.create(OutsideJob::new("key", "", "race")).await.unwrap();
    let writers = join_all((0..4).map(|_| stage.start(Role::producer()))).await;
    let outcome = |event: &Event| match event {
        Event::SetStatus(outcome) => Some(*outcome),
        _ => None,
    };
    let mut expected = None;
    for _ in 0..20 {
        let order =
            |writer: &Process| Order::SetStatusIf(job.id(), expected, writer.number.to_string());
        let outcomes =
            join_all(writers.iter().map(|writer| writer.ask(order(writer), outcome))).await;
        let latest = job.status().await.unwrap().unwrap();
        for (writer, outcome) in writers.iter().zip(outcomes) {
            let has_won = latest.message == writer.number.to_string();
            assert_eq!(outcome, if has_won { Ok(latest.id) } else { Err(latest.id) });
        }
        assert!(expected.replace(latest.id) < Some(latest.id));
    }
}

async fn a_cancelled_job_whose_worker_is_killed_is_aborted_and_not_run_again(kind: Kind) {
    let stage = Stage::new(kind);
    let worker = stage.start(Role::with_lease(LEASE)).await;
    let (cancelled, other) = (stage.call(0, Plan::Hold).await, stage.call(1, Plan::Hold).await);
    stage.ledger.start(0, 1).await;
    stage.ledger.start(1, 1).await;
    let job = stage.queue().await.job(cancelled.id());
    job.cancel("user action").await.unwrap();
    worker.kill();

    let heir = stage.start(Role::default()).await;
    assert_eq!(within("its end", job.ended()).await.unwrap(), JobState::Aborted);
    assert_eq!(job.info().await.unwrap().abort_reason.as_deref(), Some("user action"));
    let error = within("the ticket", cancelled.wait()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);

    let again = stage.ledger.start(1, 2).await.run;
    heir.end(again, Ending::Finish).await;
    assert_eq!(stage.result(&other).await, again);
    heir.drain_fully().await;
    assert_eq!(stage.ledger.started_jobs(), [0, 1, 1]);
}

async fn a_stream_waits_through_an_outage(kind: Kind) {
    use afterward::Event::{Message, State, Status as NewStatus};

    let stage = Stage::new(kind);
    let job = stage.queue().await.create(OutsideJob::new("key", "", "export")).await.unwrap();
    let relay = Relay::to(&stage.scratch.url).await;
    let reader = Queue::builder().concurrency(0).table_prefix(&stage.scratch.prefix);
    let seen = reader.connect(&relay.url).await.unwrap().job(job.id());
    let mut early = seen.events(None);
    assert_eq!(early.next().await.unwrap().unwrap(), State(JobState::Created));

    relay.set(Flow::Cut);
    until("the outage", async || seen.state().await.is_err()).await;
    let mut late = seen.events(None);
    job.post("log", "in the gap").await.unwrap();
    job.set_status(Status::new("in the gap")).await.unwrap();
    job.finish(JobResult::new("")).await.unwrap();
    let either = futures::future::select(early.next(), late.next());
    assert!(timeout(Duration::from_secs(1), either).await.is_err(), "a stream did not wait");

    relay.set(Flow::Open);
    for stream in [early, late] {
        let events: Vec<_> = within("the stream to end", stream.try_collect()).await.unwrap();
        let is_whole = matches!(events[..], [Message(_), NewStatus(_), State(JobState::Finished)]);
        assert!(is_whole, "{events:?}");
    }
}
