//! Tickets, ids, retention, restored calls and the health call.

use std::time::Duration;

use afterward::{ErrorKind, Func, Health, Queue};

use crate::{harness::*, support::*};

on!(all:
    a_buried_call_that_has_expired_is_not_listed,
    a_ticket_resolves_when_another_queue_runs_the_job,
    a_ticket_outlives_its_queue,
    another_queue_can_kick_and_delete_a_buried_call,
    only_jobs_that_finished_longer_ago_than_the_retention_are_pruned,
    ids_stay_the_same_after_reconnecting,
    ids_are_not_used_again_once_the_tables_are_empty,
    calls_cut_from_memory_can_be_restored_onto_a_database,
    the_health_call_gives_the_age_of_the_oldest_ready_job,
    the_health_call_shows_a_database_that_cannot_be_read,
);

const HOUR_IN_MICROS: u128 = HOUR.as_micros();

async fn a_ticket_resolves_when_another_queue_runs_the_job(db: &Database) {
    let producer = db.producer().await;
    let early = tokio::spawn(DOUBLE.on(&producer).call(1).await.unwrap().wait());
    let late = DOUBLE.on(&producer).call(2).await.unwrap();
    let failing = FAIL.on(&producer).call("out of stock".into()).await.unwrap();

    let _worker = db.connect(Queue::builder()).await;
    until_counts(&producer, [0, 0, 0, 1]).await;

    assert_eq!(early.await.unwrap().unwrap(), 2);
    assert_eq!(late.wait().await.unwrap(), 4);
    assert_error(failing.wait().await, ErrorKind::Failed, &["out of stock"]);
}

async fn a_ticket_outlives_its_queue(db: &Database) {
    let ticket = DOUBLE.on(&db.producer().await).call(1).await.unwrap();
    let _worker = db.connect(Queue::builder()).await;
    assert_eq!(ticket.wait().await.unwrap(), 2);
}

async fn another_queue_can_kick_and_delete_a_buried_call(db: &Database) {
    let (admin, _worker) = (db.producer().await, db.connect(Queue::builder()).await);
    let ticket = FAIL.on(&admin).call("no".into()).await.unwrap();
    until_counts(&admin, [0, 0, 0, 1]).await;

    admin.kick(ticket.id()).await.unwrap();
    until_counts(&admin, [0, 0, 0, 1]).await;
    assert_eq!(admin.buried(1).await.unwrap()[0].errors, ["no", "no"]);
    admin.delete(ticket.id()).await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::NotFound, &["deleted"]);
}

async fn only_jobs_that_finished_longer_ago_than_the_retention_are_pruned(db: &Database) {
    let (producer, worker) = (db.producer().await, db.connect(Queue::builder()).await);
    // More than one batch of pruning takes.
    let old = DOUBLE.on(&producer).call_many(0..2500).await.unwrap();
    let recent = ECHO.on(&producer).call("kept".into()).await.unwrap();
    FAIL.on(&producer).call("buried".into()).await.unwrap();
    until_counts(&producer, [0, 0, 0, 1]).await;
    worker.drain(AMPLE).await.unwrap();
    let age = format!(
        "UPDATE {{prefix}}history SET ended_at = ended_at - \
         CASE WHEN func = 'double' THEN 25 ELSE 23 END * {HOUR_IN_MICROS}; \
         UPDATE {{prefix}}jobs SET due_at = 0, created_at = 0"
    );
    db.execute(&age).await.unwrap();

    let _by_default = db.connect(Queue::builder()).await;
    db.until_column("SELECT DISTINCT func FROM {prefix}history", &["echo"]).await;
    assert_error(old[0].wait().await, ErrorKind::NotFound, &["pruned"]);
    assert_eq!(recent.wait().await.unwrap(), "kept");

    let _sooner = db.connect(Queue::builder().retention(HOUR)).await;
    db.until_column("SELECT func FROM {prefix}history", &[]).await;
    assert_eq!(counts(&producer).await, [0, 0, 0, 1]);
}

async fn ids_stay_the_same_after_reconnecting(db: &Database) {
    let id = PUPPET.on(&db.producer().await).call().await.unwrap().id();
    let (queue, probe) = db.worker(Queue::builder()).await;
    let function = probe.puppet().await;
    assert_eq!(function.ctx.id(), id);
    function.returns(Err(afterward::Error::permanent("no").into()));
    queue.drain(AMPLE).await.unwrap();

    let third = db.producer().await;
    assert_eq!(third.buried(1).await.unwrap()[0].id, id);
    third.delete(id.to_string().parse().unwrap()).await.unwrap();
}

async fn ids_are_not_used_again_once_the_tables_are_empty(db: &Database) {
    let mut ids = Vec::new();
    for _ in 0..3 {
        let queue = db.connect(Queue::builder().retention(Duration::ZERO)).await;
        ids.push(DOUBLE.on(&queue).call(1).await.unwrap().id());
        let all = "SELECT id FROM {prefix}jobs UNION ALL SELECT id FROM {prefix}history";
        db.until_column(all, &[]).await;
        queue.drain(AMPLE).await.unwrap();
    }
    assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");

    db.execute("DROP TABLE {prefix}jobs; DROP TABLE {prefix}history; DROP TABLE {prefix}meta")
        .await
        .unwrap();
    assert!(!ids.contains(&DOUBLE.on(&db.producer().await).call(1).await.unwrap().id()));
}

async fn calls_cut_from_memory_can_be_restored_onto_a_database(db: &Database) {
    let memory = Queue::builder().build().unwrap();
    PUPPET.on(&memory).after(HOUR).tube("mail").metadata("tenant", "7").call().await.unwrap();
    DOUBLE.on(&memory).after(HOUR).priority(3).call(1).await.unwrap();
    // Memory does not encode arguments, so it takes what a database does not.
    ECHO.on(&memory).after(HOUR).call("x".repeat(2 << 20)).await.unwrap();
    let mut calls = memory.drain(AMPLE).await.unwrap().cancelled;
    calls
        .iter_mut()
        .filter(|call| call.function() == "puppet")
        .for_each(|call| call.make_due_now());

    let producer = db.producer().await;
    let refused = assert_error(producer.restore(calls).await, ErrorKind::TooLarge, &["echo"]);
    assert_eq!(refused.into_cancelled().len(), 1);

    let (queue, probe) = db.worker(Queue::builder()).await;
    let running = probe.puppet().await;
    assert_eq!((running.ctx.tube(), running.ctx.metadata().get("tenant")), ("mail", Some("7")));
    assert_eq!(counts(&queue).await, [1, 0, 1, 0]);
    assert_eq!(db.column("SELECT priority FROM {prefix}jobs WHERE state = 0").await, ["3"]);
}

async fn the_health_call_gives_the_age_of_the_oldest_ready_job(db: &Database) {
    let producer = db.producer().await;
    assert_eq!(producer.health().await, Health::default());
    DOUBLE.on(&producer).after(100 * HOUR).call(1).await.unwrap();
    assert_eq!(producer.health().await, Health::default(), "a job that is not due has no age");

    Func::named("echo").on(&producer).call(r#"{"text": ""}"#).await.unwrap();
    let age = format!("UPDATE {{prefix}}jobs SET due_at = due_at - {HOUR_IN_MICROS}");
    db.execute(&age).await.unwrap();
    HOLD.on(&producer).call().await.unwrap();
    let age = producer.health().await.oldest_ready.unwrap();
    assert!((HOUR..2 * HOUR).contains(&age), "{age:?}");

    let _worker = db.worker(Queue::builder()).await;
    until_counts(&producer, [1, 0, 1, 0]).await;
    assert_eq!(producer.health().await, Health::default(), "nor has one that runs");
}

async fn the_health_call_shows_a_database_that_cannot_be_read(db: &Database) {
    let queue = db.connect(Queue::builder()).await;
    db.execute("ALTER TABLE {prefix}jobs RENAME TO {prefix}orders").await.unwrap();
    let outage = queue.health().await.outage.unwrap();
    assert!(outage.cause.contains(&format!("{}jobs", db.prefix)), "{outage:?}");

    db.execute("ALTER TABLE {prefix}orders RENAME TO {prefix}jobs").await.unwrap();
    until(async || queue.health().await, |health| *health == Health::default()).await;
    assert_eq!(DOUBLE.on(&db.producer().await).call(1).await.unwrap().wait().await.unwrap(), 2);
}

async fn a_buried_call_that_has_expired_is_not_listed(db: &Database) {
    let queue = db.producer().await;
    DOUBLE.on(&queue).call_many([1, 2]).await.unwrap();
    db.execute("UPDATE {prefix}jobs SET state = 3").await.unwrap();
    db.execute("UPDATE {prefix}jobs SET expires_at = 1 WHERE id = 1").await.unwrap();

    let buried = queue.buried(10).await.unwrap();
    assert_eq!(buried.len(), 1);
    queue.delete(buried[0].id).await.unwrap();
}
