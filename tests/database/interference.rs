//! What the application and its operators do to the database behind a queue's back.

use std::time::Duration;

use afterward::{
    CancelCause, Queue,
    sqlx::{self, pool::PoolOptions},
};
use tokio::time::{sleep, timeout};

use crate::{harness::*, support::*};

on!(all:
    a_lock_that_outlasts_a_lease_starts_no_job_twice,
    a_function_hears_of_a_lost_lease_after_it_rolled_a_finish_back,
    suspects_do_not_each_wait_for_a_long_job,
);
on!([sqlite]: an_idle_worker_drains_while_the_file_is_locked);
on!([mariadb mysql]: calls_are_committed_through_a_pool_without_autocommit, a_truncated_queue_works_on);

const LEASE: Duration = Duration::from_secs(2);

async fn lock<DB: Backend>(db: &Typed<DB>) -> sqlx::pool::PoolConnection<DB> {
    let mut connection = db.pool(1).await.acquire().await.unwrap();
    let lock = match db.kind {
        Kind::Sqlite => "BEGIN IMMEDIATE",
        Kind::Postgres | Kind::PgBouncer => "BEGIN; LOCK TABLE {prefix}jobs",
        Kind::MariaDb | Kind::MySql => "LOCK TABLES {prefix}jobs WRITE",
    };
    db.query(&mut connection, lock).await.unwrap();
    connection
}

async fn a_lock_that_outlasts_a_lease_starts_no_job_twice<DB: Backend>(db: &Typed<DB>) {
    let (queue, probe) = db.worker(Queue::builder().lease(LEASE)).await;
    HOLD.on(&queue).call_many([(); 5]).await.unwrap();
    probe.until_notes(5).await;
    let (_other, elsewhere) = db.worker(Queue::builder().lease(LEASE)).await;

    let connection = lock(db).await;
    sleep(LEASE + LEASE / 10).await;
    connection.close().await.unwrap();
    sleep(LEASE).await;
    assert_eq!((probe.notes().len(), elsewhere.notes().len()), (5, 0));
}

async fn a_function_hears_of_a_lost_lease_after_it_rolled_a_finish_back<DB: Backend>(
    db: &Typed<DB>,
) {
    let (queue, probe) = db.worker(Queue::builder().lease(LEASE)).await;
    PUPPET.on(&queue).call().await.unwrap();
    let function = probe.puppet().await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    function.ctx.finish_in(&mut tx, 1_u64).await.unwrap();
    tx.rollback().await.unwrap();

    db.execute("UPDATE {prefix}jobs SET lease = 1").await.unwrap();
    assert_eq!(timeout(AMPLE, function.ctx.cancelled()).await.unwrap(), CancelCause::LeaseLost);
}

async fn suspects_do_not_each_wait_for_a_long_job(db: &Database) {
    let (queue, probe) = db.worker(Queue::builder().lease(LEASE)).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_notes(1).await;
    // At a lease each, these would take longer than the probe waits.
    NOTE.on(&queue).after(HOUR).call_many(vec!["suspect".to_owned(); 30]).await.unwrap();
    db.execute("UPDATE {prefix}jobs SET lost_leases = 2, due_at = 0 WHERE state = 0")
        .await
        .unwrap();
    assert_eq!(probe.until_notes(31).await[1..], ["suspect"; 30]);
}

async fn an_idle_worker_drains_while_the_file_is_locked<DB: Backend>(db: &Typed<DB>) {
    let (queue, _) = db.worker(Queue::builder().retention(Duration::ZERO)).await;
    let _connection = lock(db).await;
    linger().await;
    assert!(queue.drain(Duration::from_secs(10)).await.unwrap().running.is_empty());
}

async fn calls_are_committed_through_a_pool_without_autocommit<DB: Backend>(db: &Typed<DB>) {
    let pool = db.pool_with(PoolOptions::new().max_connections(1)).await;
    db.query(&mut pool.acquire().await.unwrap(), "SET autocommit = 0").await.unwrap();
    let queue = db.builder().concurrency(0).connect_pool(pool.clone()).await.unwrap();
    DOUBLE.on(&queue).call(1).await.unwrap();
    pool.close().await;
    assert_eq!(counts(&db.producer().await).await, [0, 1, 0, 0]);
}

async fn a_truncated_queue_works_on(db: &Database) {
    let (_worker, _) = db.worker(Queue::builder()).await;
    let producer = db.producer().await;
    for text in ["old", "new"] {
        let ticket = ECHO.on(&producer).call(text.into()).await.unwrap();
        assert_eq!(ticket.wait().await.unwrap(), text);
        db.execute("TRUNCATE {prefix}jobs").await.unwrap();
    }
}
