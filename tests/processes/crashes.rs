//! Processes that die.

use std::{
    collections::HashSet,
    os::unix::process::ExitStatusExt,
    time::{Duration, SystemTime},
};

use afterward::{Counts, ErrorKind};
use tokio::time::sleep;

use crate::support::*;

on_databases! {
    killing_producers_and_workers_loses_no_acknowledged_call: [all, pgbouncer],
    a_job_with_no_retries_that_a_deploy_interrupts_runs_after_the_restart: [all],
    by_default_a_killed_job_runs_again_within_a_lease_and_a_sweep: [sqlite, postgres, mysql],
    a_job_that_kills_its_process_is_buried_and_those_beside_it_finish: [all],
}

/// For tests that wait out many leases, and that a lease lost to a slow machine does not upset.
const BRIEF_LEASE: Duration = Duration::from_secs(1);

async fn killing_producers_and_workers_loses_no_acknowledged_call(kind: Kind) {
    const KILLS: usize = 24;
    let (stage, mut random) = (Stage::new(kind), fastrand::Rng::with_seed(0x5eed));
    let ledger = &stage.ledger;
    // A producer, two workers, and one that is both. They may be killed while they connect.
    let start = async |slot: usize| {
        let process = stage.spawn(&[]).await;
        let concurrency = Some(if slot == 0 { 0 } else { 16 });
        process.begin_to_connect(&stage, Role { concurrency, ..Role::with_lease(BRIEF_LEASE) });
        if slot < 2 {
            let (first, pause) = (process.number as u64 * 1000, Duration::from_millis(10));
            let plan = Plan::Sleep(pause * 2);
            process.order(Order::Produce { jobs: first..first + 1000, plan, pause });
        }
        process
    };
    let mut processes = Vec::new();
    for slot in 0..4 {
        processes.push(start(slot).await);
    }

    let (mut kills, mut cut_short) = (0, 0);
    while kills < KILLS || cut_short == 0 || ledger.acknowledged().len() < 200 {
        sleep(Duration::from_millis(random.u64(..150))).await;
        let slot = random.usize(..4);
        let victim = processes.remove(slot);
        let number = victim.number;
        victim.kill();
        let started = ledger.starts().iter().filter(|start| start.run.process == number).count();
        cut_short += started - ledger.ended().iter().filter(|run| run.process == number).count();
        kills += 1;
        processes.insert(slot, start(slot).await);
    }
    processes.into_iter().for_each(Process::kill);

    let (survivor, queue) = (stage.start(Role::with_lease(LEASE)).await, stage.queue().await);
    let is_done = async || {
        // By bad luck, a job can be there at so many kills that it is taken for their cause.
        for call in queue.buried(100).await.unwrap() {
            assert!(call.errors.iter().all(|error| error.contains("lease ran out")), "{call:?}");
            queue.kick(call.id).await.unwrap();
        }
        stage.counts().await == Counts::default()
    };
    until("every job to finish", is_done).await;
    survivor.drain_fully().await;

    let ran: HashSet<_> = ledger.ended().iter().map(|run| run.job).collect();
    let finished = stage.numbers("SELECT id FROM {prefix}history").await;
    let finished: HashSet<_> = finished.iter().map(i64::to_string).collect();
    for (job, id) in ledger.acknowledged() {
        assert!(ran.contains(&job), "job {job} was acknowledged and never ran to its end");
        let row = id.to_string().rsplit_once('-').unwrap().1.to_owned();
        assert!(finished.contains(&row), "job {job} is not stored as finished");
    }
    assert_eq!(finished.len(), ran.len(), "a call was stored twice, or finished without a run");
    assert_eq!(ledger.refusals(), [""; 0]);
    assert!(ledger.starts().iter().all(|start| start.attempt == 1));
}

async fn a_job_with_no_retries_that_a_deploy_interrupts_runs_after_the_restart(kind: Kind) {
    let (stage, limit) = (Stage::new(kind), Duration::from_millis(50));
    let plans = [Plan::Hold, Plan::FailOnCancel, Plan::Hold];
    for (job, (tube, plan)) in (0..).zip(["shut", "shut", "killed"].into_iter().zip(plans)) {
        stage.call_in_tube(tube, job, plan).await;
    }
    // A shutdown hands its jobs back, so nobody waits for these leases.
    let shut = stage.start(Role::with_lease(Duration::from_hours(1)).in_tube("shut")).await;
    let killed = stage.start(Role::with_lease(LEASE).in_tube("killed")).await;
    until("the jobs to start", async || stage.ledger.started_jobs() == [0, 1, 2]).await;

    for (process, order) in [(&shut, Order::Shutdown(limit)), (&killed, Order::Drain(limit))] {
        let error = process.drain(order).await.0.unwrap_err();
        assert!(error.starts_with("DeadlineMissed"), "{error}");
    }
    killed.kill();
    // On a slow machine, the shutdown may return before it has stored what it stopped.
    shut.drain_fully().await;
    shut.kill();

    let restarted = stage.start(Role::default()).await;
    for job in 0..3 {
        let again = stage.ledger.start(job, 2).await;
        assert_eq!((again.run.process, again.attempt), (restarted.number, 1));
    }
    assert_eq!(stage.counts().await.running, 3);
}

async fn by_default_a_killed_job_runs_again_within_a_lease_and_a_sweep(kind: Kind) {
    const DEFAULT_LEASE: Duration = Duration::from_secs(30);
    /// Far more than a sweep, for a loaded machine, but well short of a second lease.
    const MARGIN: Duration = Duration::from_secs(15);
    let stage = Stage::new(kind);
    let victim = stage.start(Role::default()).await;
    let called = SystemTime::now();
    let ticket = stage.call(0, Plan::Hold).await;
    stage.ledger.start(0, 1).await;
    let heir = stage.start(Role::default()).await;
    victim.kill();
    let killed = SystemTime::now();

    let again = stage.ledger.start(0, 2).await;
    assert!(again.at >= called + DEFAULT_LEASE, "the lease ended early");
    let took = again.at.duration_since(killed).unwrap();
    assert!(took < DEFAULT_LEASE + MARGIN, "{took:?}");
    heir.end(again.run, Ending::Finish).await;
    assert_eq!((stage.result(&ticket).await, again.attempt), (again.run, 1));
}

async fn a_job_that_kills_its_process_is_buried_and_those_beside_it_finish(kind: Kind) {
    const SIGABRT: i32 = 6;
    let stage = Stage::new(kind);
    let mut beside = Vec::new();
    // Some come before it in the line and some after. They outlast it, so they die with it.
    for job in 0..5 {
        let plan = if job == 2 { Plan::AbortProcess } else { Plan::Sleep(BRIEF_LEASE / 4) };
        beside.push(stage.call(job, plan).await);
    }
    let killer = beside.remove(2);

    let mut deaths = 0;
    let _survivor = loop {
        let mut worker = stage.spawn(&[]).await;
        worker.begin_to_connect(&stage, Role::with_lease(BRIEF_LEASE));
        let is_over = async || worker.exit_status().is_some() || stage.counts().await.buried > 0;
        until("a death or a burial", is_over).await;
        let Some(status) = worker.exit_status() else { break worker };
        assert_eq!(status.signal(), Some(SIGABRT));
        deaths += 1;
        assert!(deaths <= 5, "the job is still not buried");
    };

    let error = within("the burial", killer.wait()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert!(error.to_string().contains("lease ran out"), "{error}");
    for (ticket, job) in beside.iter().zip([0, 1, 3, 4]) {
        assert_eq!(stage.result(ticket).await.job, job);
    }
    assert!(stage.ledger.starts().len() > deaths + beside.len(), "no job died beside it");
    let buried = stage.queue().await.buried(10).await.unwrap();
    assert_eq!(Vec::from_iter(buried.iter().map(|call| call.id)), [killer.id()]);
}
