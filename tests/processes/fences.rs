//! A worker that freezes for longer than its leases, and then goes on.

use std::time::Duration;

use afterward::{JobState, Ticket};
use tokio::time::sleep;

use crate::support::*;

on_databases! {
    a_worker_whose_lease_was_lost_changes_nothing_and_is_told_to_cancel: [all],
    a_lost_lease_stays_lost_when_the_same_worker_takes_the_job_again: [all],
    a_worker_whose_lease_was_lost_leaves_no_status_message_or_result: [all],
}

const ENDINGS: [Ending; 4] = [Ending::FinishIn, Ending::Finish, Ending::Fail, Ending::AskForRetry];

async fn a_worker_whose_lease_was_lost_changes_nothing_and_is_told_to_cancel(kind: Kind) {
    let stage = Stage::new(kind);
    let (stale, tickets) = frozen_with_jobs(&stage, 2 * ENDINGS.len()).await;
    let rival = stage.start(Role::with_lease(Duration::from_hours(1))).await;
    let (old, new) = (runs(&stage, &tickets, 1).await, runs(&stage, &tickets, 2).await);
    // The rival's first renewal is far off, so the ends of its leases must not move either.
    let snapshot = async || (rows(&stage).await, column(&stage, "due_at").await);
    let before = snapshot().await;

    // Half of the functions end as it wakes, before it can learn of the loss.
    let (unaware, aware) = old.split_at(ENDINGS.len());
    unaware.iter().zip(ENDINGS).for_each(|(run, ending)| stale.order(Order::End(*run, ending)));
    stale.signal("CONT");
    for (run, ending) in aware.iter().zip(ENDINGS) {
        stale.until_told(Event::AskedToCancel(*run, "LeaseLost".into())).await;
        stale.end(*run, ending).await;
    }
    stale.drain_fully().await;

    assert_finish_in_was_refused(&stale, 2);
    assert_eq!(snapshot().await, before);
    assert_only_these_finish(&stage, &rival, &new, &tickets).await;
}

async fn a_lost_lease_stays_lost_when_the_same_worker_takes_the_job_again(kind: Kind) {
    let stage = Stage::new(kind);
    let (worker, tickets) = frozen_with_jobs(&stage, ENDINGS.len()).await;
    let sweeper = stage.start(Role::default().in_tube("other")).await;
    until("the leases to end", async || stage.counts().await.ready == tickets.len() as u64).await;
    sweeper.kill();
    worker.signal("CONT");
    // Each job now runs twice in one process, on the same attempt.
    let (old, new) = (runs(&stage, &tickets, 1).await, runs(&stage, &tickets, 2).await);
    let before = rows(&stage).await;

    let warnings = || worker.log().iter().filter(|line| line.contains("were not stored")).count();
    for (run, ending) in old.into_iter().zip(ENDINGS) {
        worker.until_told(Event::AskedToCancel(run, "LeaseLost".into())).await;
        let earlier = warnings();
        worker.end(run, ending).await;
        if !matches!(ending, Ending::FinishIn) {
            until("the outcome to be refused", async || warnings() > earlier).await;
        }
    }

    assert_finish_in_was_refused(&worker, 1);
    assert_eq!(rows(&stage).await, before);
    assert_only_these_finish(&stage, &worker, &new, &tickets).await;
}

async fn a_worker_whose_lease_was_lost_leaves_no_status_message_or_result(kind: Kind) {
    let stage = Stage::new(kind);
    let (stale, tickets) = frozen_with_jobs(&stage, 1).await;
    let rival = stage.start(Role::default()).await;
    let (old, new) = (runs(&stage, &tickets, 1).await[0], runs(&stage, &tickets, 2).await[0]);
    let reported = |event: &Event| match event {
        Event::Reported(outcomes) => Some(outcomes.clone()),
        _ => None,
    };
    let [status, message] = rival.ask(Order::Report(new), reported).await.map(Result::unwrap);

    // First as it wakes, before it can learn of the loss, and then once it has.
    let wake = async { stale.signal("CONT") };
    let (unaware, ()) = tokio::join!(biased; stale.ask(Order::Report(old), reported), wake);
    stale.until_told(Event::AskedToCancel(old, "LeaseLost".into())).await;
    for outcome in [unaware, stale.ask(Order::Report(old), reported).await].concat() {
        let error = outcome.unwrap_err();
        assert!(error.starts_with("LeaseLost"), "{error}");
    }
    stale.end(old, Ending::Finish).await;
    stale.drain_fully().await;

    let job = stage.queue().await.job(tickets[0].id());
    assert_eq!(
        (job.state().await.unwrap(), job.result().await.unwrap()),
        (JobState::Running, None)
    );
    assert_only_these_finish(&stage, &rival, &[new], &tickets).await;
    assert_eq!(job.result().await.unwrap().unwrap().json::<Run>().unwrap(), new);
    assert_eq!(job.status().await.unwrap().unwrap().id, status);
    let messages = job.messages("log", None).await.unwrap();
    assert_eq!(Vec::from_iter(messages.iter().map(|one| one.id)), [message]);
}

async fn frozen_with_jobs(stage: &Stage, count: usize) -> (Process, Vec<Ticket<Run>>) {
    let mut tickets = Vec::new();
    for job in 0..count as u64 {
        tickets.push(stage.call(job, Plan::Hold).await);
    }
    let worker = stage.start(Role::with_lease(LEASE)).await;
    runs(stage, &tickets, 1).await;
    // Frozen in the middle of a renewal, it would keep its locks, and so its jobs.
    let _lock = stage.lock_jobs().await;
    worker.signal("STOP");
    // For the signal, and any statement that it has sent, to arrive.
    sleep(Duration::from_millis(250)).await;
    (worker, tickets)
}

/// Waits for the `nth` run of each job.
async fn runs(stage: &Stage, tickets: &[Ticket<Run>], nth: usize) -> Vec<Run> {
    let mut runs = Vec::new();
    for job in 0..tickets.len() as u64 {
        runs.push(stage.ledger.start(job, nth).await.run);
    }
    runs
}

async fn column(stage: &Stage, value: &str) -> Vec<i64> {
    stage.numbers(&format!("SELECT {value} FROM {{prefix}}jobs ORDER BY id")).await
}

/// What an outcome could change. Adding `id - id` gives every column one type.
async fn rows(stage: &Stage) -> Vec<Vec<i64>> {
    let mut columns = vec![stage.numbers("SELECT id FROM {prefix}history").await];
    for value in ["id", "state", "lease", "attempts", "lost_leases", "LENGTH(errors)"] {
        columns.push(column(stage, &format!("COALESCE({value}, -1) + id - id")).await);
    }
    columns
}

fn assert_finish_in_was_refused(worker: &Process, times: usize) {
    let outcomes = worker.told(|event| match event {
        Event::FinishedIn(_, outcome) => Some(outcome.clone()),
        _ => None,
    });
    assert_eq!(outcomes.len(), times);
    for outcome in outcomes {
        let error = outcome.unwrap_err();
        assert!(error.starts_with("LeaseLost"), "{error}");
    }
}

/// Ends the runs that hold the leases, which must be undisturbed.
async fn assert_only_these_finish(
    stage: &Stage,
    worker: &Process,
    runs: &[Run],
    tickets: &[Ticket<Run>],
) {
    runs.iter().for_each(|run| worker.order(Order::End(*run, Ending::Finish)));
    for (run, ticket) in runs.iter().zip(tickets) {
        assert_eq!(stage.result(ticket).await, *run);
    }
    let cancelled = worker.told(|event| match event {
        Event::AskedToCancel(run, _) => runs.contains(run).then_some(*run),
        _ => None,
    });
    assert_eq!(cancelled, []);
    assert_eq!(stage.ledger.starts().len(), 2 * runs.len());
}
