//! Several healthy processes on one queue.

use std::{collections::HashSet, time::Duration};

use afterward::ErrorKind;
use futures::future::join_all;
use tokio::time::sleep;

use crate::support::*;

on_databases! {
    with_nobody_killed_each_job_runs_exactly_once: [all, pgbouncer],
    a_ticket_resolves_when_another_process_runs_the_job: [all, pgbouncer],
    several_processes_create_the_schema_at_once: [all, pgbouncer],
    no_caller_hears_that_a_file_is_locked_and_an_outside_lock_loses_nothing: [sqlite],
}

async fn four_workers(stage: &Stage) -> Vec<Process> {
    join_all((0..4).map(|_| stage.start(Role { concurrency: Some(8), ..Role::default() }))).await
}

/// Shares out the calls of the jobs from `first`, and gives the number of the next.
fn produce(processes: &[Process], first: u64) -> u64 {
    const EACH: u64 = 200;
    processes.iter().fold(first, |first, process| {
        let (plan, pause) = (Plan::Sleep(Duration::from_millis(5)), Duration::ZERO);
        process.order(Order::Produce { jobs: first..first + EACH, plan, pause });
        first + EACH
    })
}

async fn assert_each_runs_once(stage: &Stage, workers: &[Process], jobs: u64) {
    let ledger = &stage.ledger;
    let answered = || (ledger.acknowledged().len() + ledger.refusals().len()) as u64;
    until("every call to return", async || answered() == jobs).await;
    assert_eq!(ledger.refusals(), [""; 0]);
    stage.until_no_job_is_left().await;
    join_all(workers.iter().map(Process::drain_fully)).await;
    assert_eq!(ledger.started_jobs(), Vec::from_iter(0..jobs));
    assert_eq!(stage.numbers("SELECT COUNT(*) FROM {prefix}history").await, [jobs as i64]);
}

async fn with_nobody_killed_each_job_runs_exactly_once(kind: Kind) {
    let stage = Stage::new(kind);
    let (workers, producer) = (four_workers(&stage).await, stage.start(Role::producer()).await);
    let jobs = produce(&workers, produce(std::slice::from_ref(&producer), 0));
    assert_each_runs_once(&stage, &workers, jobs).await;
    let busy: HashSet<_> = stage.ledger.starts().iter().map(|start| start.run.process).collect();
    assert!(busy.len() > 1 && !busy.contains(&producer.number), "{busy:?}");
}

async fn a_ticket_resolves_when_another_process_runs_the_job(kind: Kind) {
    let stage = Stage::new(kind);
    let worker = stage.start(Role::default()).await;
    let (finishes, fails) = (stage.call(0, Plan::Hold).await, stage.call(1, Plan::Hold).await);
    let awaited_late = stage.call(2, Plan::QUICK).await;
    let (value, failure) = (tokio::spawn(finishes.wait()), tokio::spawn(fails.wait()));
    let (first, second) = (stage.ledger.start(0, 1).await, stage.ledger.start(1, 1).await);
    assert!(!value.is_finished() && !failure.is_finished());

    worker.end(first.run, Ending::Finish).await;
    worker.end(second.run, Ending::Fail).await;
    assert_eq!(within("the value", value).await.unwrap().unwrap(), first.run);
    let error = within("the failure", failure).await.unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert!(error.to_string().contains("told to fail"), "{error}");

    let third = stage.ledger.start(2, 1).await;
    worker.drain_fully().await;
    worker.kill();
    assert_eq!(stage.result(&awaited_late).await, third.run);
}

async fn several_processes_create_the_schema_at_once(kind: Kind) {
    const PROCESSES: u64 = 6;
    for _ in 0..2 {
        let stage = Stage::new(kind);
        let processes = join_all((0..PROCESSES).map(|_| stage.spawn(&[]))).await;
        processes.iter().for_each(|process| process.begin_to_connect(&stage, Role::default()));
        for (job, process) in (0..).zip(&processes) {
            process.until_told(Event::Connected).await;
            process.order(Order::Call(job, Plan::QUICK, When::Now));
        }
        assert_each_runs_once(&stage, &processes, PROCESSES).await;

        // They agree on which queue this is.
        let ids = stage.ledger.acknowledged().into_values().map(|id| id.to_string());
        let origins: HashSet<_> = ids.map(|id| id.split_once('-').unwrap().0.to_owned()).collect();
        assert_eq!(origins.len(), 1, "{origins:?}");
    }
}

async fn no_caller_hears_that_a_file_is_locked_and_an_outside_lock_loses_nothing(kind: Kind) {
    let stage = Stage::new(kind);
    let workers = four_workers(&stage).await;
    let jobs = produce(&workers, 0);
    until("work to be under way", async || stage.ledger.ended().len() >= 100).await;

    let lock = stage.lock_jobs().await;
    let later = produce(&workers, jobs);
    sleep(Duration::from_secs(2)).await;
    assert_eq!(stage.ledger.acknowledged().range(jobs..).count(), 0, "the lock did not hold");
    drop(lock);

    assert_each_runs_once(&stage, &workers, later).await;
    let log: Vec<_> = workers.iter().flat_map(Process::log).collect();
    assert!(!log.iter().any(|line| line.contains("locked")), "{log:#?}");
}
