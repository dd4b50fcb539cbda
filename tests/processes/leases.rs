//! A live worker keeps its jobs.

use std::time::Duration;

use crate::support::*;

on_databases! {
    a_job_that_lasts_ten_leases_on_a_live_worker_starts_once: [all],
}

/// Also if it blocks its runtime's only thread, or its worker's pool has no connection to spare.
/// The three cases share one wait.
async fn a_job_that_lasts_ten_leases_on_a_live_worker_starts_once(kind: Kind) {
    const LEASE: Duration = Duration::from_millis(1500);
    let (stage, role, time) = (Stage::new(kind), Role::with_lease(LEASE), LEASE * 10);
    let jobs = [
        ("awaits", Plan::Sleep(time)),
        ("blocks", Plan::BlockThread(time)),
        ("exhausts", Plan::HoldConnection(time)),
        ("exhausts", Plan::HoldConnection(time)),
    ];
    let mut tickets = Vec::new();
    for (job, (tube, plan)) in (0..).zip(jobs) {
        tickets.push(stage.call_in_tube(tube, job, plan).await);
    }
    let _workers = [
        stage.start(role.clone().in_tube("awaits")).await,
        stage.start(Role { has_one_thread: true, ..role.clone() }.in_tube("blocks")).await,
        stage.start(Role { pool: Some(2), ..role.clone() }.in_tube("exhausts")).await,
    ];
    until("the jobs to start", async || stage.ledger.starts().len() >= tickets.len()).await;
    let _rival = stage.start(role).await;

    for (job, ticket) in (0..).zip(&tickets) {
        assert_eq!(stage.result(ticket).await, stage.ledger.start(job, 1).await.run);
    }
    assert_eq!(stage.ledger.started_jobs(), [0, 1, 2, 3]);
}
