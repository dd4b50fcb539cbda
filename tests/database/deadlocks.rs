//! Real deadlocks: the queue retries its own, and returns the application's.

use afterward::{Dialect, ErrorKind, Queue};

use crate::{harness::*, support::*};

on!(all: a_deadlock_in_the_callers_transaction_is_returned);
// SQLite's queue takes its one lock first, so it cannot be part of a deadlock.
on!(servers: a_deadlock_in_the_queues_own_transaction_is_retried);

async fn a_deadlock_in_the_callers_transaction_is_returned<DB: Backend>(db: &Typed<DB>) {
    let (queue, pool) = (db.producer().await, db.pool(2).await);
    // Two transactions can both hold this, and it keeps the other from inserting.
    let share = match db.dialect() {
        Dialect::Postgres => "LOCK TABLE {prefix}jobs IN SHARE MODE",
        Dialect::MySql => "SELECT id FROM {prefix}jobs LOCK IN SHARE MODE",
        _ => "SELECT id FROM {prefix}jobs",
    };
    let begin = async || {
        let mut tx = pool.begin().await.unwrap();
        db.query(&mut tx, share).await.unwrap();
        tx
    };
    let call = async |mut tx| {
        let called = DOUBLE.on(&queue).call_in(&mut tx, 1).await;
        let tx: afterward::sqlx::Transaction<'_, DB> = tx;
        if called.is_ok() { tx.commit().await } else { tx.rollback().await }.unwrap();
        called
    };

    let (first, second) = (begin().await, begin().await);
    let (first, second) = tokio::join!(call(first), call(second));

    let (winner, victim) = if first.is_ok() { (first, second) } else { (second, first) };
    winner.unwrap();
    assert_error(victim, ErrorKind::Conflict, &[]);
    assert_eq!(counts(&queue).await, [0, 1, 0, 0]);
    call(begin().await).await.unwrap();
    assert_eq!(counts(&queue).await, [0, 2, 0, 0]);
}

/// To finish a job, the queue locks its row and then writes its history. The rival takes the two in
/// the other order.
async fn a_deadlock_in_the_queues_own_transaction_is_retried<DB: Backend>(db: &Typed<DB>) {
    // With this lease, no renewal locks the row.
    let (queue, probe) = db.worker(Queue::builder().lease(HOUR)).await;
    let pool = db.pool(1).await;
    db.create_orders().await;
    let rows: Vec<_> = (0..100).map(|id| format!("({id})")).collect();
    let weight = format!("INSERT INTO {{prefix}}orders VALUES {}", rows.join(", "));

    // MySQL undoes the transaction that has written less. PostgreSQL undoes the first to have waited
    // for a second, so on a slow machine it can take several rounds until that is the queue's.
    loop {
        let ticket = PUPPET.on(&queue).call().await.unwrap();
        let function = probe.puppet().await;
        let id = db.column("SELECT id FROM {prefix}jobs").await.remove(0);
        let mut rival = pool.begin().await.unwrap();
        db.query(&mut rival, &weight).await.unwrap();
        let take_history = format!(
            "INSERT INTO {{prefix}}history \
             (id, priority, created_at, ended_at, attempts, state, func, tube, arguments) \
             VALUES ({id}, 0, 0, 0, 0, 4, '', '', '')"
        );
        db.query(&mut rival, &take_history).await.unwrap();

        function.returns(Ok(7));
        let take_job = format!("SELECT id FROM {{prefix}}jobs WHERE id = {id} FOR UPDATE");
        db.until_column(&format!("{take_job} SKIP LOCKED"), &[]).await;
        let has_rival_won = db.query(&mut rival, &take_job).await.is_ok();
        if has_rival_won {
            assert_eq!(queue.health().await.outage, None);
        }
        rival.rollback().await.unwrap();

        assert_eq!(ticket.wait().await.unwrap(), 7);
        until_counts(&queue, [0; 4]).await;
        if has_rival_won {
            break;
        }
    }
}
