//! A database that is full or read-only.

use afterward::{ErrorKind, Queue, sqlx::Pool};

use crate::{harness::*, support::*};

on!([sqlite]:
    a_read_only_file_fails_a_call_with_the_cause,
    a_full_database_fails_a_call_with_the_cause_and_keeps_what_it_accepted,
);
on!([postgres mariadb mysql]: a_read_only_session_fails_a_call_with_the_cause);
on!([postgres mariadb mysql]: a_server_without_room_fails_a_call_with_the_cause);

async fn a_read_only_file_fails_a_call_with_the_cause(db: &Database) {
    let earlier = DOUBLE.on(&db.producer().await).call(1).await.unwrap();

    let read_only = db.builder().connect(db.url_with("mode=ro")).await.unwrap();
    assert_error(DOUBLE.on(&read_only).call(2).await, ErrorKind::Database, &["readonly"]);
    assert_eq!(counts(&read_only).await, [0, 1, 0, 0]);
    let health = until(async || read_only.health().await, |health| health.outage.is_some()).await;
    assert!(health.outage.unwrap().cause.contains("readonly"));

    let _worker = db.connect(Queue::builder()).await;
    assert_eq!(earlier.wait().await.unwrap(), 2);
}

/// A producer, and the pool that is its only connection.
async fn on_one_connection<DB: Backend>(db: &Typed<DB>) -> (Queue, Pool<DB>) {
    let pool = db.pool(1).await;
    (db.builder().concurrency(0).connect_pool(pool.clone()).await.unwrap(), pool)
}

async fn a_full_database_fails_a_call_with_the_cause_and_keeps_what_it_accepted<DB: Backend>(
    db: &Typed<DB>,
) {
    let (queue, pool) = on_one_connection(db).await;
    let limit_pages = async |pages: u32| {
        let pragma = format!("PRAGMA max_page_count = {pages}");
        db.query(&mut pool.acquire().await.unwrap(), &pragma).await.unwrap();
    };
    limit_pages(50).await;
    let text = |n: usize| format!("{n:>5000}");
    let mut accepted = Vec::new();
    let refused = loop {
        match ECHO.on(&queue).call(text(accepted.len())).await {
            Ok(ticket) => accepted.push(ticket),
            refused => break refused,
        }
    };
    assert_error(refused, ErrorKind::Database, &["full"]);
    assert_error(ECHO.on(&queue).call_many((0..9).map(text)).await, ErrorKind::Database, &["full"]);
    assert!(!accepted.is_empty());
    assert_eq!(counts(&queue).await, [0, accepted.len() as u64, 0, 0]);

    limit_pages(10_000).await;
    accepted.push(ECHO.on(&queue).call(text(accepted.len())).await.unwrap());
    let _worker = db.builder().connect_pool(pool.clone()).await.unwrap();
    for (n, ticket) in accepted.iter().enumerate() {
        assert_eq!(ticket.wait().await.unwrap(), text(n));
    }
    assert_eq!(db.column("PRAGMA integrity_check").await, ["ok"]);
}

async fn a_read_only_session_fails_a_call_with_the_cause<DB: Backend>(db: &Typed<DB>) {
    let (queue, pool) = on_one_connection(db).await;
    let earlier = DOUBLE.on(&queue).call(1).await.unwrap();
    let read_only = match db.kind {
        Kind::Postgres => "SET default_transaction_read_only = on",
        _ => "SET SESSION TRANSACTION READ ONLY",
    };
    db.query(&mut pool.acquire().await.unwrap(), read_only).await.unwrap();

    let error = DOUBLE.on(&queue).call(2).await.unwrap_err().to_string();
    assert!(error.to_lowercase().replace('-', " ").contains("read only"), "{error}");
    assert_eq!(counts(&queue).await, [0, 1, 0, 0]);
    let _worker = db.connect(Queue::builder()).await;
    assert_eq!(earlier.wait().await.unwrap(), 2);
}

/// A trigger gives the error that the server gives when its disk is full.
async fn a_server_without_room_fails_a_call_with_the_cause<DB: Backend>(db: &Typed<DB>) {
    let (queue, pool) = on_one_connection(db).await;
    let earlier = DOUBLE.on(&queue).call(1).await.unwrap();
    let (fill, free) = match db.kind {
        Kind::Postgres => (
            "CREATE FUNCTION pg_temp.fill() RETURNS trigger LANGUAGE plpgsql AS \
             $$ BEGIN RAISE disk_full USING MESSAGE = 'the disk is full'; END $$; \
             CREATE TRIGGER fill BEFORE INSERT ON {prefix}jobs EXECUTE FUNCTION pg_temp.fill()",
            "DROP TRIGGER fill ON {prefix}jobs",
        ),
        _ => (
            "CREATE TRIGGER {prefix}fill BEFORE INSERT ON {prefix}jobs FOR EACH ROW \
             SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'the disk is full'",
            "DROP TRIGGER {prefix}fill",
        ),
    };
    db.query(&mut pool.acquire().await.unwrap(), fill).await.unwrap();

    assert_error(DOUBLE.on(&queue).call(2).await, ErrorKind::Database, &["disk is full"]);
    assert_error(DOUBLE.on(&queue).call_many([3, 4]).await, ErrorKind::Database, &["disk is full"]);
    assert_eq!(counts(&queue).await, [0, 1, 0, 0]);

    db.execute(free).await.unwrap();
    let later = DOUBLE.on(&queue).call(5).await.unwrap();
    let _worker = db.connect(Queue::builder()).await;
    assert_eq!((earlier.wait().await.unwrap(), later.wait().await.unwrap()), (2, 10));
}
