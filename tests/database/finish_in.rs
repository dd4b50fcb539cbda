//! A function that finishes its job inside its own transaction.

use afterward::{ErrorKind, Queue, Ticket, sqlx};
use anyhow::anyhow;

use crate::{harness::*, support::*};

on!(all:
    the_writes_and_the_completion_commit_together,
    tickets_get_the_committed_value_and_not_the_returned_one,
    a_failure_after_the_commit_is_not_retried,
    after_a_rollback_a_failure_is_retried,
    after_a_rollback_the_returned_value_counts,
    a_value_of_another_type_is_refused,
    a_job_cannot_be_finished_twice,
    a_call_can_commit_with_the_completion,
    a_connection_outside_a_transaction_is_refused,
    a_queue_in_memory_refuses_it,
);

/// A running job, whose function has written an order in a transaction that is still open.
struct Scene<DB: Backend> {
    queue: Queue,
    probe: Probe,
    ticket: Ticket<u64>,
    function: Puppet,
    tx: sqlx::Transaction<'static, DB>,
}

async fn scene<DB: Backend>(db: &Typed<DB>) -> Scene<DB> {
    let (queue, probe) = db.worker(Queue::builder()).await;
    db.create_orders().await;
    let ticket = PUPPET.on(&queue).call().await.unwrap();
    let function = probe.puppet().await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    db.query(&mut tx, "INSERT INTO {prefix}orders VALUES (1)").await.unwrap();
    Scene { queue, probe, ticket, function, tx }
}

/// Checks that the job has ended with just this result, and how many orders there are.
async fn assert_ended(db: &Database, queue: &Queue, result: &str, orders: &str) {
    queue.drain(AMPLE).await.unwrap();
    assert_eq!(counts(queue).await, [0; 4]);
    assert_eq!(db.column("SELECT result FROM {prefix}history").await, [result]);
    assert_eq!(db.column("SELECT COUNT(*) FROM {prefix}orders").await, [orders]);
}

async fn the_writes_and_the_completion_commit_together<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, ticket, function, mut tx, .. } = scene(db).await;
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    assert_eq!(counts(&queue).await, [0, 0, 1, 0]);

    tx.commit().await.unwrap();
    assert_eq!(counts(&queue).await, [0; 4]);
    function.returns(Ok(7));
    assert_eq!(ticket.wait().await.unwrap(), 7);
    assert_ended(db, &queue, "7", "1").await;
}

async fn tickets_get_the_committed_value_and_not_the_returned_one<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, ticket, function, mut tx, .. } = scene(db).await;
    let waiting = tokio::spawn(ticket.wait());
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    tx.commit().await.unwrap();
    function.returns(Ok(8));

    assert_eq!(waiting.await.unwrap().unwrap(), 7);
    assert_ended(db, &queue, "7", "1").await;
}

async fn a_failure_after_the_commit_is_not_retried<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, ticket, function, mut tx, .. } = scene(db).await;
    let waiting = tokio::spawn(ticket.wait());
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    tx.commit().await.unwrap();
    function.returns(Err(afterward::Error::permanent("too late").into()));

    assert_eq!(waiting.await.unwrap().unwrap(), 7);
    assert_ended(db, &queue, "7", "1").await;
}

async fn after_a_rollback_a_failure_is_retried<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, probe, ticket, function, mut tx } = scene(db).await;
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    tx.rollback().await.unwrap();
    function.returns(Err(anyhow!("rolled back")));

    let retry = probe.puppet().await;
    assert_eq!((retry.ctx.id(), retry.ctx.attempt()), (ticket.id(), 2));
    retry.returns(Ok(9));
    assert_eq!(ticket.wait().await.unwrap(), 9);
    assert_ended(db, &queue, "9", "0").await;
}

async fn after_a_rollback_the_returned_value_counts<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, ticket, function, mut tx, .. } = scene(db).await;
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    drop(tx);
    function.returns(Ok(8));

    assert_eq!(ticket.wait().await.unwrap(), 8);
    assert_ended(db, &queue, "8", "0").await;
}

async fn a_value_of_another_type_is_refused<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, function, mut tx, .. } = scene(db).await;
    assert_error(function.ctx.finish_in(&mut tx, 7_i32).await, ErrorKind::Config, &["type"]);
    assert_error(function.ctx.finish_in(&mut tx, ()).await, ErrorKind::Config, &["type"]);
    tx.commit().await.unwrap();

    assert_eq!(counts(&queue).await, [0, 0, 1, 0]);
    function.returns(Ok(8));
    assert_ended(db, &queue, "8", "1").await;
}

async fn a_job_cannot_be_finished_twice<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, function, mut tx, .. } = scene(db).await;
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    tx.commit().await.unwrap();

    let mut tx = db.pool(1).await.begin().await.unwrap();
    let again = function.ctx.finish_in(&mut tx, 8_u64).await;
    assert_error(again, ErrorKind::LeaseLost, &["already finished"]);
    tx.rollback().await.unwrap();
    function.returns(Ok(8));
    assert_ended(db, &queue, "7", "1").await;
}

async fn a_call_can_commit_with_the_completion<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, ticket, function, mut tx, .. } = scene(db).await;
    let next = DOUBLE.on(&queue).call_in(&mut tx, 7).await.unwrap();
    function.ctx.finish_in(&mut tx, 7_u64).await.unwrap();
    tx.commit().await.unwrap();
    function.returns(Ok(7));
    assert_eq!((ticket.wait().await.unwrap(), next.wait().await.unwrap()), (7, 14));
}

async fn a_connection_outside_a_transaction_is_refused<DB: Backend>(db: &Typed<DB>) {
    let Scene { queue, function, tx, .. } = scene(db).await;
    tx.rollback().await.unwrap();
    let mut connection = db.pool(1).await.acquire().await.unwrap();
    let finished = function.ctx.finish_in(&mut *connection, 7_u64).await;
    assert_error(finished, ErrorKind::Config, &["no transaction"]);
    function.returns(Ok(8));
    assert_ended(db, &queue, "8", "0").await;
}

async fn a_queue_in_memory_refuses_it<DB: Backend>(db: &Typed<DB>) {
    let probe = Probe::default();
    PUPPET.on(&Queue::builder().state(probe.clone()).build().unwrap()).call().await.unwrap();
    let mut tx = db.pool(1).await.begin().await.unwrap();
    let finished = probe.puppet().await.ctx.finish_in(&mut tx, 7_u64).await;
    assert_error(finished, ErrorKind::Config, &["in memory"]);
}
