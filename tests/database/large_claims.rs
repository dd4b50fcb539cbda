//! Claims that are large enough to go by id, from a list of the best jobs of many lines.

use afterward::{JobContext, Queue};
use futures::future::try_join_all;

use crate::{harness::*, meters::rows_read, support::*};

on!(all:
    each_takes_the_best_of_many_tubes,
    workers_share_many_tubes_and_run_each_job_once,
    a_paused_tube_among_many_is_left_alone,
    large_arguments_still_fill_every_slot,
);
on!([postgres mariadb mysql]: locked_jobs_at_the_front_hold_up_no_others);
on!([postgres]: polls_slow_down_while_every_ready_job_is_locked);

const TUBES: usize = 120;

#[afterward::func]
async fn note_until_drain(ctx: JobContext, label: String, _padding: String) {
    probe(&ctx).note(label);
    ctx.draining().await;
}

/// Stores calls at random, with a priority each, and gives their labels in the order that is due.
async fn scatter(db: &Database, jobs: u32, holds: bool) -> Vec<String> {
    let (producer, mut random) = (db.producer().await, fastrand::Rng::with_seed(11));
    let mut priorities = Vec::from_iter(0..jobs);
    random.shuffle(&mut priorities);
    let calls = priorities.into_iter().map(|priority| {
        // One tube has a third of the jobs.
        let tube = format!("tube{}", random.usize(..TUBES * 3 / 2).saturating_sub(TUBES / 2));
        let (producer, label) = (&producer, format!("{priority:04}"));
        async move {
            if holds {
                let function = NOTE_UNTIL_DRAIN.on(producer).tube(tube).priority(priority);
                function.call(label, String::new()).await
            } else {
                NOTE.on(producer).tube(tube).priority(priority).call(label).await
            }
        }
    });
    try_join_all(calls).await.unwrap();
    (0..jobs).map(|priority| format!("{priority:04}")).collect()
}

async fn sorted_notes(probe: &Probe, count: usize) -> Vec<String> {
    let mut notes = probe.until_notes(count).await;
    notes.sort();
    notes
}

async fn each_takes_the_best_of_many_tubes(db: &Database) {
    let order = scatter(db, 1500, true).await;
    let (queue, probe) = db.worker(Queue::builder().concurrency(300)).await;
    for best in [300, 600, 900] {
        assert_eq!(sorted_notes(&probe, best).await, order[..best]);
        queue.drain(AMPLE).await.unwrap();
        queue.resume();
    }
}

async fn workers_share_many_tubes_and_run_each_job_once(db: &Database) {
    let (order, probe) = (scatter(db, 4000, false).await, Probe::default());
    let worker = || db.connect(Queue::builder().concurrency(100).state(probe.clone()));
    let (first, _second, _third) = tokio::join!(worker(), worker(), worker());
    until_counts(&first, [0; 4]).await;
    assert_eq!(sorted_notes(&probe, order.len()).await, order);
}

async fn a_paused_tube_among_many_is_left_alone(db: &Database) {
    scatter(db, 600, false).await;
    let in_tube = db.column("SELECT tube FROM {prefix}jobs WHERE tube = 'tube0'").await.len();
    db.producer().await.pause_tube("tube0").await.unwrap();
    let (queue, probe) = db.worker(Queue::builder()).await;
    until_counts(&queue, [0, in_tube as u64, 0, 0]).await;
    linger().await;
    assert_eq!(probe.notes().len(), 600 - in_tube);
}

async fn large_arguments_still_fill_every_slot(db: &Database) {
    let calls = vec![("large".to_owned(), "x".repeat(200_000)); 130];
    NOTE_UNTIL_DRAIN.on(&db.producer().await).call_many(calls).await.unwrap();
    let (queue, _) = db.worker(Queue::builder().concurrency(120)).await;
    until_counts(&queue, [0, 10, 120, 0]).await;
}

async fn locked_jobs_at_the_front_hold_up_no_others<DB: Backend>(db: &Typed<DB>) {
    let producer = db.producer().await;
    for tube in ["one", "two"] {
        let calls = NOTE.on(&producer).tube(tube).call_many(vec!["locked".to_owned(); 400]);
        calls.await.unwrap();
    }
    let locked = db.column("SELECT CONCAT(id, '') FROM {prefix}jobs").await;
    for tube in ["one", "two"] {
        NOTE.on(&producer).tube(tube).call("free".to_owned()).await.unwrap();
    }
    let mut tx = db.pool(1).await.begin().await.unwrap();
    for id in locked {
        let lock = format!("SELECT tube FROM {{prefix}}jobs WHERE id = {id} FOR UPDATE");
        db.query(&mut tx, &lock).await.unwrap();
    }

    let (_queue, probe) = db.worker(Queue::builder()).await;
    assert!(probe.until_notes(1).await.iter().all(|label| label == "free"));
    tx.rollback().await.unwrap();
    probe.until_notes(802).await;
}

async fn polls_slow_down_while_every_ready_job_is_locked<DB: Backend>(db: &Typed<DB>) {
    let (producer, pool) = (db.producer().await, db.pool(1).await);
    for tube in ["one", "two"] {
        NOTE.on(&producer).tube(tube).call("locked".to_owned()).await.unwrap();
    }
    let mut tx = db.pool(1).await.begin().await.unwrap();
    db.query(&mut tx, "SELECT tube FROM {prefix}jobs FOR UPDATE").await.unwrap();

    let _worker = db.builder().connect_pool(pool.clone()).await.unwrap();
    linger().await;
    let (before, began) = (rows_read(db, &pool).await, std::time::Instant::now());
    linger().await;
    let rows = rows_read(db, &pool).await - before;
    // A poll reads about twenty rows, and comes every 200 ms.
    assert!(u128::from(rows) < began.elapsed().as_millis() / 2, "{rows} rows were read");
}
