//! Jobs that a worker will not take cost it next to nothing, by the database's own count of work.
//!
//! SQLite gets a million jobs of each kind. `AFTERWARD_CROWD=1000000` gives the servers as many.

use afterward::sqlx::{self, Pool};

use crate::{harness::*, meters::*, support::*};

#[cfg(feature = "sqlite")]
on!([sqlite]: claiming_takes_as_few_steps_beside_a_crowd);
// A pooler would spread the counts over sessions.
on!([postgres mariadb mysql]: claiming_reads_as_few_rows_beside_a_crowd);

const JOBS: usize = 20;
/// Of each kind. To read one kind just once would cost more than all of the claims.
const CROWD_ON_A_SERVER: u64 = 30_000;

/// Adds finished and future jobs, and ready ones of functions that sort on both sides of `note`.
async fn add_crowd(db: &Database) {
    const AT_ONCE: u64 = 100_000;
    let usual = if db.kind == Kind::Sqlite { 1_000_000 } else { CROWD_ON_A_SERVER };
    let crowd = chosen_crowd().unwrap_or(usual);
    for first in (0..crowd).step_by(AT_ONCE as usize) {
        let numbers = numbers(AT_ONCE.min(crowd - first));
        let far = i64::MAX / 2;
        let jobs =
            "INSERT INTO {prefix}jobs (func, tube, priority, arguments, state, due_at, created_at)";
        let insert = format!(
            "{jobs} SELECT 'note', 'default', 0, '{{}}', 0, {far}, 0 FROM {numbers}; \
             {jobs} SELECT CASE n % 2 WHEN 0 THEN 'absent' ELSE 'unknown' END, 'default', 0, '{{}}', \
             1, 0, 0 FROM {numbers}; \
             INSERT INTO {{prefix}}history \
             (id, priority, created_at, ended_at, attempts, state, func, tube, arguments) \
             SELECT -1 - {first} - n, 0, 0, {far}, 1, 4, 'note', 'default', '{{}}' FROM {numbers}"
        );
        db.execute(&insert).await.unwrap();
    }
}

/// `meter` gives the work done so far through `pool`.
async fn assert_a_crowd_costs_little<DB: Backend>(
    db: &Typed<DB>,
    pool: &Pool<DB>,
    meter: impl AsyncFn() -> u64,
) {
    let producer = db.producer().await;
    let cost = async || {
        NOTE.on(&producer).call_many(vec![String::new(); JOBS]).await.unwrap();
        let (before, probe) = (meter().await, Probe::default());
        // One claim a job, and next to no polls.
        let builder = db.builder().concurrency(1).poll_interval(HOUR).state(probe.clone());
        let worker = builder.connect_pool(pool.clone()).await.unwrap();
        probe.until_notes(JOBS).await;
        worker.shutdown(AMPLE).await.unwrap();
        meter().await - before
    };

    let alone = cost().await;
    add_crowd(db).await;
    let crowded = cost().await;

    println!("the cost is {alone} alone, and {crowded} beside the crowd");
    assert!(alone >= JOBS as u64, "the meter shows only {alone}");
    assert!(crowded <= 2 * alone, "the cost rose from {alone} to {crowded}");
}

#[cfg(feature = "sqlite")]
async fn claiming_takes_as_few_steps_beside_a_crowd(db: &Typed<sqlx::Sqlite>) {
    let pool = db.pool(1).await;
    assert_a_crowd_costs_little(db, &pool, count_steps(&pool).await).await;
}

async fn claiming_reads_as_few_rows_beside_a_crowd<DB: Backend>(db: &Typed<DB>) {
    let pool = db.pool(1).await;
    assert_a_crowd_costs_little(db, &pool, async || rows_read(db, &pool).await).await;
}
