//! Arguments stay out of logs and errors when a worker or the database refuses them.

use afterward::{ErrorKind, Func, Queue};
use serde_json::json;

use crate::{harness::*, support::*};

on!(all:
    a_stored_call_that_cannot_run_shows_no_argument,
    a_row_that_the_database_refuses_shows_no_argument,
);

/// Of this test alone, since the log has those of all.
fn secret(db: &Database) -> String {
    format!("hunter2{}", db.prefix)
}

async fn a_stored_call_that_cannot_run_shows_no_argument(db: &Database) {
    let (log, secret) = (Log::start(), secret(db));
    let queue = db.connect(Queue::builder()).await;
    let call = async |json| Func::unlinked("double").on(&queue).call(json).await.unwrap();
    let declined = call(json!({"n": 1, "password": secret})).await;
    let buried = call(json!({"n": secret})).await;
    let error = assert_error(buried.wait().await, ErrorKind::Failed, &["u64"]);
    let health =
        until(async || queue.health().await, |now| !now.unknown_arguments.is_empty()).await;

    let jobs = queue.jobs().all().await.unwrap();
    let shown = format!("{error} {error:?} {health:?} {jobs:?} {:?}", queue.buried(1).await);
    assert!(!shown.contains(&secret), "{shown}");
    for ticket in [declined, buried] {
        assert!(!log.lines_with(&ticket.id().to_string()).is_empty());
    }
    assert_eq!(log.lines_with(&secret), [""; 0]);
}

/// PostgreSQL's own error quotes the whole row.
async fn a_row_that_the_database_refuses_shows_no_argument(db: &Database) {
    let (log, secret, queue) = (Log::start(), secret(db), db.producer().await);
    let refuse = match db.kind {
        Kind::Sqlite => {
            "CREATE TRIGGER {prefix}refusal BEFORE INSERT ON {prefix}jobs \
             BEGIN SELECT RAISE(ABORT, 'refusal'); END"
        }
        _ => "ALTER TABLE {prefix}jobs ADD CONSTRAINT {prefix}refusal CHECK (priority < 0)",
    };
    db.execute(refuse).await.unwrap();

    let refused = ECHO.on(&queue).call(secret.clone()).await;
    let error = anyhow::Error::new(assert_error(refused, ErrorKind::Database, &["refusal"]));
    let shown = format!("{error:#} {error:?} {error:#?}");
    assert!(!shown.contains(&secret), "{shown}");
    assert!(!error.chain().any(|cause| format!("{cause:?}").contains(&secret)));
    assert_eq!(log.lines_with(&secret), [""; 0]);
}
