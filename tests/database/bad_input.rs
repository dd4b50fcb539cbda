//! Mistakes get a clear error, and change nothing.

use std::{fs, time::Duration};

use afterward::{ErrorKind, Func, Queue};
use serde_json::json;

use crate::{harness::*, support::*};

on!(all:
    a_bad_prefix_is_refused,
    an_option_out_of_range_is_refused,
    options_at_their_limits_work,
    oversized_arguments_and_metadata_are_refused,
    a_synchronous_call_is_refused,
);
on!(servers: a_missing_database_is_named);
on!([sqlite]:
    a_file_that_is_no_database_is_refused_and_left_as_it_is,
    a_path_that_cannot_be_a_file_is_refused,
);

const DAY: Duration = Duration::from_hours(24);

#[tokio::test]
async fn a_url_of_no_known_kind_is_refused_with_the_kinds_that_there_are() {
    for url in ["", " \n", "jobs.db", "/var/jobs.db", "redis://host", "postgres:host", "://", "🦀"]
    {
        let words = ["sqlite://", "postgres://", "mysql://"];
        assert_error(Queue::builder().connect(url).await, ErrorKind::Config, &words);
    }
}

async fn a_bad_prefix_is_refused(db: &Database) {
    for prefix in ["", "Jobs_", "1_", "_a", "a b", "a.b", "a;--", "é", "a\0", &"a".repeat(41)] {
        let builder = Queue::builder().table_prefix(prefix);
        assert_error(builder.schema_sql(db.dialect()), ErrorKind::Config, &["table prefix"]);
        assert_error(builder.connect(&db.url).await, ErrorKind::Config, &["table prefix"]);
    }
}

async fn an_option_out_of_range_is_refused(db: &Database) {
    let cases = [
        (db.builder().lease(Duration::from_millis(99)), ErrorKind::Config, "lease"),
        (db.builder().lease(Duration::MAX), ErrorKind::Config, "lease"),
        (db.builder().poll_interval(Duration::ZERO), ErrorKind::Config, "poll_interval"),
        (db.builder().poll_interval(2 * DAY), ErrorKind::Config, "poll_interval"),
        (db.builder().claim_batch(0), ErrorKind::Config, "claim_batch"),
        (db.builder().claim_batch(100_001), ErrorKind::Config, "claim_batch"),
        (db.builder().only_functions([""; 0]), ErrorKind::Config, "concurrency(0)"),
        (db.builder().only_tubes([""; 0]), ErrorKind::Config, "concurrency(0)"),
        (db.builder().only_functions(["dubble"]), ErrorKind::UnknownFunction, "dubble"),
        (db.builder().only_tubes(["no spaces"]), ErrorKind::InvalidInput, "no spaces"),
    ];
    for (builder, kind, word) in cases {
        assert_error(builder.connect(&db.url).await, kind, &[word]);
    }
    assert!(db.execute("SELECT 1 FROM {prefix}meta").await.is_err(), "the tables were created");
}

async fn options_at_their_limits_work(db: &Database) {
    let producer = db.producer().await;
    let builders = [
        db.builder().lease(DAY).poll_interval(DAY).retention(Duration::MAX).claim_batch(100_000),
        db.builder().concurrency(usize::MAX).poll_interval(Duration::from_millis(1)),
        db.builder().claim_batch(1),
    ];
    for builder in builders {
        let tickets = DOUBLE.on(&producer).call_many([1, 2]).await.unwrap();
        let worker = db.connect(builder).await;
        until_counts(&worker, [0; 4]).await;
        // Time to prune, if it were going to.
        linger().await;
        assert_eq!(tickets[1].wait().await.unwrap(), 4);
        assert_eq!(worker.health().await.outage, None);
        worker.drain(AMPLE).await.unwrap();
    }
}

async fn oversized_arguments_and_metadata_are_refused(db: &Database) {
    let (queue, huge) = (db.producer().await, "x".repeat(1 << 20));
    let echo = ECHO.on(&queue);
    assert_error(echo.call(huge.clone()).await, ErrorKind::TooLarge, &["echo", "1 MiB"]);
    assert_error(echo.call_many([String::new(), huge.clone()]).await, ErrorKind::TooLarge, &[]);
    let by_name = Func::unlinked("elsewhere").on(&queue).call(json!({"text": huge})).await;
    assert_error(by_name, ErrorKind::TooLarge, &["elsewhere", "1 MiB"]);
    let with_metadata = echo.metadata("key", huge).call(String::new()).await;
    assert_error(with_metadata, ErrorKind::TooLarge, &["metadata"]);
    assert_eq!(counts(&queue).await, [0; 4]);
}

async fn a_synchronous_call_is_refused(db: &Database) {
    let queue = db.producer().await;
    assert_error(DOUBLE.on(&queue).call_sync(1), ErrorKind::Config, &["call_sync"]);
    assert_eq!(counts(&queue).await, [0; 4]);
}

async fn a_missing_database_is_named(db: &Database) {
    let url = format!("{}/no_such_database", db.url.rsplit_once('/').unwrap().0);
    let error = db.builder().connect(url).await.unwrap_err();
    assert!(error.to_string().contains("no_such_database"), "{error}");
}

async fn a_file_that_is_no_database_is_refused_and_left_as_it_is(db: &Database) {
    let (path, text) = (db.url.strip_prefix("sqlite://").unwrap(), "Dear diary,\n".repeat(100));
    fs::write(path, &text).unwrap();
    assert_error(db.builder().connect(&db.url).await, ErrorKind::Database, &["not a database"]);
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}

async fn a_path_that_cannot_be_a_file_is_refused(db: &Database) {
    let folder = db.url.rsplit_once('/').unwrap().0;
    for url in [folder, &format!("{folder}/missing/jobs.db")] {
        assert_error(db.builder().connect(url).await, ErrorKind::Database, &["unable to open"]);
    }
    assert_error(db.builder().connect("sqlite://").await, ErrorKind::Config, &["names no file"]);
    assert_error(db.builder().connect(db.url_with("mode=x")).await, ErrorKind::Config, &["mode"]);
}
