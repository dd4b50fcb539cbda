//! Hosts whose clocks are five minutes off. The test's own clock stands for the database's.
//!
//! No wait here lasts five minutes, so whatever comes that late fails too.

use std::time::{Duration, SystemTime};

use tokio::time::sleep;

use crate::support::*;

on_databases! {
    no_job_starts_early_or_late_when_hosts_clocks_are_off: [servers],
    no_lease_ends_early_or_late_when_hosts_clocks_are_off: [servers],
}

const AHEAD: &str = "+5m";
const BEHIND: &str = "-5m";

async fn start_with_clock(stage: &Stage, offset: &str, role: Role) -> Process {
    let process = stage.spawn(&["faketime", "-m", "--exclude-monotonic", "-f", offset]).await;
    let (clock, now) = (process.alive().unwrap().1, SystemTime::now());
    let (earlier, later) = if offset == AHEAD { (now, clock) } else { (clock, now) };
    assert!(earlier + Duration::from_secs(200) < later, "faketime had no effect");
    process.connect(stage, role).await
}

async fn no_job_starts_early_or_late_when_hosts_clocks_are_off(kind: Kind) {
    const DELAY: Duration = Duration::from_millis(1500);
    let stage = Stage::new(kind);
    // Each tube has a worker that calls too, and a producer whose clock is off the other way.
    let mut callers = Vec::new();
    for (tube, own, other) in [("ahead", AHEAD, BEHIND), ("behind", BEHIND, AHEAD)] {
        callers.push(start_with_clock(&stage, own, Role::default().in_tube(tube)).await);
        callers.push(start_with_clock(&stage, other, Role::producer().in_tube(tube)).await);
    }

    let due = SystemTime::now() + DELAY;
    let calls = callers.iter().flat_map(|one| [(one, When::After(DELAY)), (one, When::At(due))]);
    for (job, (caller, when)) in (0..).zip(calls) {
        caller.order(Order::Call(job, Plan::QUICK, when));
    }
    for job in 0..2 * callers.len() as u64 {
        let early_by = due.duration_since(stage.ledger.start(job, 1).await.at).ok();
        assert_eq!(early_by, None, "job {job}");
    }
}

async fn no_lease_ends_early_or_late_when_hosts_clocks_are_off(kind: Kind) {
    let (stage, role) = (Stage::new(kind), Role::with_lease(LEASE));
    let ahead = start_with_clock(&stage, AHEAD, role.clone().in_tube("ahead")).await;
    let behind = start_with_clock(&stage, BEHIND, role.clone().in_tube("behind")).await;
    // A worker leases its own call as it stores it, and another's as it claims it.
    for (job, worker, tube) in [(0, &ahead, "ahead"), (2, &behind, "behind")] {
        worker.order(Order::Call(job, Plan::Hold, When::Now));
        stage.ledger.start(job, 1).await;
        stage.call_in_tube(tube, job + 1, Plan::Hold).await;
        stage.ledger.start(job + 1, 1).await;
    }

    // Either would end the other's leases if it thought that they had run out.
    sleep(LEASE * 3 / 2).await;
    assert_eq!(stage.ledger.started_jobs(), [0, 1, 2, 3]);

    ahead.kill();
    behind.kill();
    let heir = start_with_clock(&stage, BEHIND, role).await;
    for job in 0..4 {
        assert_eq!(stage.ledger.start(job, 2).await.run.process, heir.number);
    }
}
