//! Leases that are taken away or left behind, by plain SQL. `tests/processes` does it with signals.

use std::time::{Duration, Instant};

use afterward::Queue;

use crate::{harness::*, support::*};

on!(all:
    a_failure_after_a_lost_lease_spends_no_attempt,
    by_default_a_lease_lasts_thirty_seconds,
    by_default_a_lease_that_has_run_out_is_swept_within_seconds,
);

async fn a_failure_after_a_lost_lease_spends_no_attempt(db: &Database) {
    // With this lease, no renewal tells the worker of the loss.
    let (queue, probe) = db.worker(Queue::builder().lease(HOUR)).await;
    PUPPET.on(&queue).call().await.unwrap();
    let stale = probe.puppet().await;
    db.execute("UPDATE {prefix}jobs SET lease = 4711").await.unwrap();
    let untouched = "SELECT due_at FROM {prefix}jobs \
                     WHERE state = 2 AND lease = 4711 AND attempts = 0 AND errors IS NULL";
    let [lease_end] = db.column(untouched).await.try_into().unwrap();

    stale.returns(Err(anyhow::anyhow!("with a retry left")));
    queue.drain(AMPLE).await.unwrap();
    assert_eq!(db.column(untouched).await, [lease_end]);
}

async fn by_default_a_lease_lasts_thirty_seconds(db: &Database) {
    let (_queue, probe) = db.worker(Queue::builder()).await;
    let began = Instant::now();
    PUPPET.on(&db.producer().await).call().await.unwrap();
    let _running = probe.puppet().await;

    let micros = db.column("SELECT due_at - started_at FROM {prefix}jobs").await;
    let lease = Duration::from_micros(micros[0].parse().unwrap());
    // A renewal may have moved its end since.
    let expected = Duration::from_millis(29_999)..Duration::from_secs(30) + began.elapsed();
    assert!(expected.contains(&lease), "{lease:?}");
}

async fn by_default_a_lease_that_has_run_out_is_swept_within_seconds(db: &Database) {
    /// A poll and a sweep take under one. The rest is for a loaded machine.
    const LIMIT: Duration = Duration::from_secs(5);
    let (_queue, probe) = db.worker(Queue::builder()).await;
    linger().await;
    let orphan = r#"INSERT INTO {prefix}jobs
        (func, tube, priority, arguments, state, lease, due_at, created_at)
        VALUES ('note', 'default', 5, '{"label": "swept"}', 2, 4711, 1, 0)"#;
    db.execute(orphan).await.unwrap();

    let began = Instant::now();
    assert_eq!(probe.until_notes(1).await, ["swept"]);
    assert!(began.elapsed() < LIMIT, "{:?}", began.elapsed());
}
