//! Keys, limits and pauses hold across processes.

use std::{
    collections::HashSet,
    ops::Range,
    time::{Duration, SystemTime},
};

use afterward::Quota;
use futures::future::join_all;
use tokio::time::sleep;

use crate::support::*;

on_databases! {
    processes_that_race_make_one_job_for_each_unique_key: [all],
    serial_jobs_never_overlap_while_other_keys_proceed: [all],
    limits_hold_for_all_processes_together: [all],
    a_killed_workers_turns_and_slots_come_back: [all],
    every_process_heeds_a_pause: [all],
}

const BRIEF: Plan = Plan::Timed(Duration::from_millis(15));

async fn start_three(stage: &Stage) -> Vec<Process> {
    join_all((0..3).map(|_| stage.start(Role::default()))).await
}

async fn until_called(stage: &Stage, calls: usize) {
    let has_called = async || {
        assert_eq!(stage.ledger.refusals(), [""; 0]);
        stage.ledger.acknowledged().len() == calls
    };
    until("the calls", has_called).await;
}

/// Waits for `count` runs of these jobs, and gives them by their start.
async fn runs(stage: &Stage, jobs: Range<u64>, count: usize) -> Vec<(Run, Range<SystemTime>)> {
    let all = async || {
        let runs = stage.ledger.select(|entry| match &entry.event {
            Event::Ran(run, time) if jobs.contains(&run.job) => Some((*run, time.clone())),
            _ => None,
        });
        (runs.len() >= count).then_some(runs)
    };
    let mut runs = poll("the runs", all).await;
    runs.sort_by_key(|(_, time)| time.start);
    assert_eq!(runs.len(), count);
    runs
}

fn most_at_once(runs: &[(Run, Range<SystemTime>)]) -> usize {
    let running_at = |time| runs.iter().filter(|(_, span)| span.contains(time)).count();
    runs.iter().map(|(_, span)| running_at(&span.start)).max().unwrap()
}

async fn processes_that_race_make_one_job_for_each_unique_key(kind: Kind) {
    let stage = Stage::new(kind);
    let processes = start_three(&stage).await;
    for key in 0..10 {
        for (first, process) in (100 * key..).step_by(2).zip(&processes) {
            let unique = Key::Unique(key.to_string());
            process.order(Order::CallWith(unique, first..first + 2, Plan::Hold));
        }
    }
    until_called(&stage, 60).await;
    until("a start for each key", async || stage.ledger.starts().len() >= 10).await;

    let jobs: HashSet<_> =
        stage.ledger.acknowledged().into_iter().map(|(job, id)| (job / 100, id)).collect();
    assert_eq!(jobs.len(), 10);
    let keys = Vec::from_iter(stage.ledger.started_jobs().iter().map(|job| job / 100));
    assert_eq!(keys, Vec::from_iter(0..10));
    let counts = stage.counts().await;
    assert_eq!((counts.waiting, counts.ready, counts.running), (0, 0, 10));
}

async fn serial_jobs_never_overlap_while_other_keys_proceed(kind: Kind) {
    let stage = Stage::new(kind);
    // Each runs only its own calls, so the key has to pass between them.
    let start = |tube| stage.start(Role::default().in_tube(tube));
    let processes = join_all(["a", "b", "c"].map(start)).await;
    let stuck = || Key::Serial("stuck".into());
    processes[0].order(Order::CallWith(stuck(), 100..101, Plan::Hold));
    let held = stage.ledger.start(100, 1).await.run;
    processes[1].order(Order::CallWith(stuck(), 101..102, Plan::QUICK));
    for (first, process) in (0..).step_by(6).zip(&processes) {
        process.order(Order::CallWith(Key::Serial("busy".into()), first..first + 6, BRIEF));
    }

    let runs = runs(&stage, 0..18, 18).await;
    assert_eq!(most_at_once(&runs), 1);
    for process in &processes {
        let own = runs.iter().filter(|(run, _)| run.process == process.number);
        assert!(own.map(|(run, _)| run.job).is_sorted(), "{runs:?}");
    }
    assert!(!stage.ledger.started_jobs().contains(&101));
    processes[0].end(held, Ending::Finish).await;
    assert_eq!(stage.ledger.start(101, 1).await.run.process, processes[1].number);
}

async fn limits_hold_for_all_processes_together(kind: Kind) {
    const PERIOD: Duration = Duration::from_millis(300);
    let stage = Stage::new(kind);
    let (processes, began) = (start_three(&stage).await, SystemTime::now());
    let keys = [
        (0, Key::Limit("two".into(), Quota::new().max_running(2))),
        (100, Key::TwoOfTheFunction),
        (200, Key::Limit("rate".into(), Quota::new().rate(2, PERIOD))),
        (300, Key::RateOfTheFunction),
    ];
    for (base, key) in keys {
        for (first, process) in (base..).step_by(3).zip(&processes) {
            let plan = Plan::Timed(PERIOD / 3);
            process.order(Order::CallWith(key.clone(), first..first + 3, plan));
        }
    }

    for base in [0, 100] {
        let runs = runs(&stage, base..base + 9, 9).await;
        assert!(most_at_once(&runs) <= 2, "{runs:?}");
    }
    for base in [200, 300] {
        for (earlier, (run, time)) in (0..).zip(runs(&stage, base..base + 9, 9).await) {
            assert!(time.start >= began + PERIOD * (earlier / 2), "{run:?} was early");
        }
    }
}

async fn a_killed_workers_turns_and_slots_come_back(kind: Kind) {
    let stage = Stage::new(kind);
    let victim = stage.start(Role::with_lease(LEASE)).await;
    let keys = [
        (0, 1, Key::Serial("k".into())),
        (10, 2, Key::Limit("k".into(), Quota::new().max_running(2))),
        (20, 2, Key::TwoOfTheFunction),
    ];
    for (first, slots, key) in keys.clone() {
        victim.order(Order::CallWith(key, first..first + slots, Plan::Hold));
    }
    let lost = [0, 10, 11, 20, 21];
    until("the slots to fill", async || stage.ledger.started_jobs() == lost).await;
    let heir = stage.start(Role::with_lease(LEASE)).await;
    for (first, _, key) in keys {
        heir.order(Order::CallWith(key, first + 5..first + 6, Plan::QUICK));
    }
    until_called(&stage, 8).await;
    assert_eq!(stage.ledger.started_jobs(), lost);

    victim.kill();
    // All five run at once, so no slot is still counted as the victim's.
    let again = join_all(lost.map(|job| stage.ledger.start(job, 2))).await;
    assert!(!stage.ledger.started_jobs().contains(&5), "the lost job gave up its turn");
    for start in again {
        assert_eq!((start.run.process, start.attempt), (heir.number, 1));
        heir.end(start.run, Ending::Finish).await;
    }
    stage.until_no_job_is_left().await;
}

async fn every_process_heeds_a_pause(kind: Kind) {
    let stage = Stage::new(kind);
    let role = Role::default().in_tube("t");
    let mut processes = join_all((0..2).map(|_| stage.start(role.clone()))).await;
    stage.queue().await.pause_tube("t").await.unwrap();
    processes.push(stage.start(role).await);
    for (job, process) in (0..).zip(&processes) {
        process.order(Order::Call(job, Plan::QUICK, When::Now));
    }
    until_called(&stage, 3).await;
    sleep(Duration::from_millis(300)).await;
    assert_eq!((stage.ledger.started_jobs(), stage.counts().await.ready), (vec![], 3));

    stage.queue().await.resume_tube("t").await.unwrap();
    until("the starts", async || stage.ledger.started_jobs() == [0, 1, 2]).await;
}
