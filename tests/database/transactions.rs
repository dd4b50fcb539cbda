//! Calls inside the application's own transaction.

use afterward::{ErrorKind, Func, Queue, Ticket, sqlx};

use crate::{harness::*, support::*};

on!(all:
    calls_run_only_once_their_transaction_commits,
    calls_vanish_with_a_transaction_that_rolls_back,
    calls_vanish_with_a_savepoint_that_rolls_back,
    a_call_in_a_transaction_keeps_its_options,
    thousands_of_calls_in_a_transaction_each_get_their_own_ticket,
    a_refused_call_leaves_the_transaction_usable,
    a_queue_in_memory_refuses_a_transaction,
    a_connection_outside_a_transaction_is_refused,
);
// `flow/transactions.rs` has this for the others.
on!([pgbouncer]: a_unique_key_passes_on_from_a_transaction_that_rolls_back);
on!(all: the_ticket_of_a_call_that_was_rolled_back_never_gets_another_jobs_result);
#[cfg(feature = "sqlite")]
on!(servers: a_transaction_on_another_kind_of_database_is_refused);

/// Writes an order, and calls [`note`] four times, in each of the ways. Gives the first's ticket.
async fn order_and_call<DB: Backend>(
    db: &Typed<DB>,
    queue: &Queue,
    tx: &mut sqlx::Transaction<'_, DB>,
) -> Ticket<()> {
    db.query(tx, "INSERT INTO {prefix}orders VALUES (1)").await.unwrap();
    let ticket = NOTE.on(queue).call_in(tx, "one".into()).await.unwrap();
    NOTE.on(queue).call_many_in(tx, ["many".to_owned()]).await.unwrap();
    Func::named("note").on(queue).call_in(tx, r#"{"label": "named"}"#).await.unwrap();
    // Through the connection that a transaction derefs to.
    Func::unlinked("note").on(queue).call_in(&mut **tx, r#"{"label": "unlinked"}"#).await.unwrap();
    ticket
}

async fn calls_run_only_once_their_transaction_commits<DB: Backend>(db: &Typed<DB>) {
    let (queue, probe) = db.worker(Queue::builder().concurrency(1)).await;
    db.create_orders().await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    let ticket = order_and_call(db, &queue, &mut tx).await;

    linger().await;
    assert_eq!((counts(&queue).await, probe.notes().len()), ([0; 4], 0));
    assert_error(ticket.wait().await, ErrorKind::NotFound, &["not committed"]);

    tx.commit().await.unwrap();
    ticket.wait().await.unwrap();
    assert_eq!(probe.until_notes(4).await, ["one", "many", "named", "unlinked"]);
    assert_eq!(db.column("SELECT id FROM {prefix}orders").await, ["1"]);
}

async fn calls_vanish_with_a_transaction_that_rolls_back<DB: Backend>(db: &Typed<DB>) {
    let (queue, probe) = db.worker(Queue::builder()).await;
    db.create_orders().await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    order_and_call(db, &queue, &mut tx).await;
    tx.rollback().await.unwrap();

    NOTE.on(&queue).call("later".into()).await.unwrap().wait().await.unwrap();
    until_counts(&queue, [0; 4]).await;
    assert_eq!(probe.notes(), ["later"]);
    assert_eq!(db.column("SELECT id FROM {prefix}orders").await, [""; 0]);
}

async fn the_ticket_of_a_call_that_was_rolled_back_never_gets_another_jobs_result<DB: Backend>(
    db: &Typed<DB>,
) {
    let queue = db.connect(Queue::builder()).await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    let undone = DOUBLE.on(&queue).call_in(&mut tx, 1).await.unwrap();
    tx.rollback().await.unwrap();

    let later = DOUBLE.on(&queue).call(2).await.unwrap();
    assert_eq!(later.wait().await.unwrap(), 4);
    assert_error(undone.wait().await, ErrorKind::NotFound, &[]);
    assert_ne!(undone.id(), later.id());
}

async fn calls_vanish_with_a_savepoint_that_rolls_back<DB: Backend>(db: &Typed<DB>) {
    let (queue, probe) = db.worker(Queue::builder()).await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    NOTE.on(&queue).call_in(&mut tx, "kept".into()).await.unwrap();
    let mut savepoint = sqlx::Connection::begin(&mut *tx).await.unwrap();
    NOTE.on(&queue).call_in(&mut savepoint, "undone".into()).await.unwrap();
    savepoint.rollback().await.unwrap();
    tx.commit().await.unwrap();

    until_counts(&queue, [0; 4]).await;
    assert_eq!(probe.notes(), ["kept"]);
}

async fn a_call_in_a_transaction_keeps_its_options<DB: Backend>(db: &Typed<DB>) {
    let (queue, probe) = db.worker(Queue::builder()).await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    DOUBLE.on(&queue).after(HOUR).priority(3).call_in(&mut tx, 1).await.unwrap();
    PUPPET.on(&queue).tube("mail").metadata("tenant", "7").call_in(&mut tx).await.unwrap();
    tx.commit().await.unwrap();

    let running = probe.puppet().await;
    assert_eq!((running.ctx.tube(), running.ctx.metadata().get("tenant")), ("mail", Some("7")));
    assert_eq!(counts(&queue).await, [1, 0, 1, 0]);
    assert_eq!(db.column("SELECT priority FROM {prefix}jobs WHERE state = 0").await, ["3"]);
}

async fn thousands_of_calls_in_a_transaction_each_get_their_own_ticket<DB: Backend>(
    db: &Typed<DB>,
) {
    let queue = db.connect(Queue::builder()).await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    assert!(DOUBLE.on(&queue).call_many_in(&mut tx, []).await.unwrap().is_empty());
    let tickets = DOUBLE.on(&queue).call_many_in(&mut tx, 0..4500).await.unwrap();
    tx.commit().await.unwrap();

    assert_eq!(tickets.len(), 4500);
    let results: Vec<_> = tickets.iter().map(|ticket| tokio::spawn(ticket.wait())).collect();
    for (n, result) in (0..).zip(results) {
        assert_eq!(result.await.unwrap().unwrap(), 2 * n);
    }
}

async fn a_refused_call_leaves_the_transaction_usable<DB: Backend>(db: &Typed<DB>) {
    let queue = db.producer().await;
    let mut tx = db.pool(1).await.begin().await.unwrap();
    let texts = ["small".to_owned(), "x".repeat(2 << 20)];
    assert_error(ECHO.on(&queue).call_many_in(&mut tx, texts).await, ErrorKind::TooLarge, &[]);
    let misfit = Func::named("double").on(&queue).call_in(&mut tx, r#"{"n": "one"}"#).await;
    assert_error(misfit, ErrorKind::BadJson, &[]);

    DOUBLE.on(&queue).call_in(&mut tx, 1).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(db.column("SELECT func FROM {prefix}jobs").await, ["double"]);
}

/// Checks that each way to call fails with `Config`.
async fn assert_refused(queue: &Queue, tx: &mut impl afterward::Transaction, words: &[&str]) {
    assert_error(DOUBLE.on(queue).call_in(tx, 1).await, ErrorKind::Config, words);
    assert_error(DOUBLE.on(queue).call_many_in(tx, [1, 2]).await, ErrorKind::Config, words);
    for function in [Func::named("double"), Func::unlinked("double")] {
        assert_error(function.on(queue).call_in(tx, r#"{"n": 1}"#).await, ErrorKind::Config, words);
    }
    assert_eq!(counts(queue).await, [0; 4]);
}

async fn a_queue_in_memory_refuses_a_transaction<DB: Backend>(db: &Typed<DB>) {
    let queue = Queue::builder().concurrency(0).build().unwrap();
    let mut tx = db.pool(1).await.begin().await.unwrap();
    assert_refused(&queue, &mut tx, &["in memory", "connect"]).await;
}

async fn a_connection_outside_a_transaction_is_refused<DB: Backend>(db: &Typed<DB>) {
    let queue = db.producer().await;
    let mut connection = db.pool(1).await.acquire().await.unwrap();
    assert_refused(&queue, &mut *connection, &["no transaction"]).await;
}

#[cfg(feature = "sqlite")]
async fn a_transaction_on_another_kind_of_database_is_refused<DB: Backend>(db: &Typed<DB>) {
    let file = Typed::<sqlx::Sqlite>::new(Kind::Sqlite);
    let (on_server, in_file) = (db.producer().await, file.producer().await);
    let words = ["SQLite", &db.dialect().to_string()];
    assert_refused(&on_server, &mut file.pool(1).await.begin().await.unwrap(), &words).await;
    assert_refused(&in_file, &mut db.pool(1).await.begin().await.unwrap(), &words).await;
}

async fn a_unique_key_passes_on_from_a_transaction_that_rolls_back<DB: Backend>(db: &Typed<DB>) {
    let (queue, pool) = (db.producer().await, db.pool(2).await);
    let unique = DOUBLE.on(&queue).unique("k");
    let (mut first, mut second) = (pool.begin().await.unwrap(), pool.begin().await.unwrap());
    unique.call_in(&mut first, 1).await.unwrap();
    let roll_back = async {
        linger().await;
        first.rollback().await.unwrap();
    };
    let ticket = tokio::join!(unique.call_in(&mut second, 2), roll_back).0.unwrap();
    second.commit().await.unwrap();

    assert_eq!((ticket.joined(), counts(&queue).await), (false, [0, 1, 0, 0]));
    let _worker = db.connect(Queue::builder()).await;
    assert_eq!(ticket.wait().await.unwrap(), 4);
}
