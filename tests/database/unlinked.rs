//! Calls of a function that the producer may not link.

use std::time::Duration;

use afterward::{ErrorKind, Func, JobContext, Queue};
use serde_json::json;

use crate::{harness::*, support::*};

on!(all:
    a_call_by_name_gives_its_result_as_json,
    options_that_are_left_unset_come_from_the_workers_definition,
    a_worker_of_some_tubes_takes_calls_whose_definition_names_one,
    a_bad_name_or_bad_json_is_refused,
    arguments_that_do_not_fit_are_found_by_the_worker,
);

#[afterward::func(tube = "mail", priority = 10)]
async fn send(ctx: JobContext, label: String) {
    probe(&ctx).note(format!("{label} in {}", ctx.tube()));
}

#[tokio::test]
async fn in_memory_the_function_must_be_linked() {
    let queue = Queue::builder().build().unwrap();
    let ticket = Func::unlinked("double").on(&queue).call(json!({"n": 2})).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), 4);
    let unknown = Func::unlinked("elsewhere").on(&queue).call("{}").await;
    assert_error(unknown, ErrorKind::UnknownFunction, &["elsewhere"]);
}

async fn a_call_by_name_gives_its_result_as_json(db: &Database) {
    let (producer, worker) = (db.producer().await, db.connect(Queue::builder()).await);
    for queue in [&producer, &worker] {
        let ticket = Func::unlinked("double").on(queue).call("\n { \"n\": 21 }\n").await.unwrap();
        assert_eq!(ticket.wait().await.unwrap(), json!(42));
    }
    let unknown = Func::named("elsewhere").on(&producer).call("{}").await;
    assert_error(unknown, ErrorKind::UnknownFunction, &["elsewhere"]);
}

async fn options_that_are_left_unset_come_from_the_workers_definition(db: &Database) {
    let producer = db.producer().await;
    let send = Func::unlinked("send").on(&producer);
    let calls = [
        ("lowest", send.priority(11)),
        ("unset", send.clone()),
        ("tube", send.tube("other")),
        ("both", send.tube("other").priority(10)),
        ("highest", send.priority(9)),
    ];
    for (label, function) in calls {
        function.call(json!({"label": label})).await.unwrap();
    }

    let (_queue, probe) = db.worker(Queue::builder().concurrency(1)).await;
    assert_eq!(
        probe.until_notes(5).await,
        ["highest in mail", "unset in mail", "tube in other", "both in other", "lowest in mail"],
    );
}

async fn a_worker_of_some_tubes_takes_calls_whose_definition_names_one(db: &Database) {
    let (queue, probe) = db.worker(Queue::builder().only_tubes(["mail"])).await;
    Func::unlinked("note").on(&queue).call(json!({"label": "not here"})).await.unwrap();
    let send = Func::unlinked("send").on(&queue).after(Duration::from_millis(50));
    send.call(json!({"label": "delayed"})).await.unwrap().wait().await.unwrap();
    until_counts(&queue, [0, 1, 0, 0]).await;
    assert_eq!(probe.notes(), ["delayed in mail"]);
}

async fn a_bad_name_or_bad_json_is_refused(db: &Database) {
    let queue = db.producer().await;
    for name in ["", "two\nlines", "nul\0", &"é".repeat(101)] {
        let called = Func::unlinked(name).on(&queue).call("{}").await;
        assert_error(called, ErrorKind::InvalidInput, &["1 to 200 bytes"]);
    }
    let function = Func::unlinked("elsewhere").on(&queue);
    for json in ["", "{", "[1]", "7", "null", "{} {}", "{'a': 1}", "{\"a\": \"\0\"}"] {
        assert_error(function.call(json).await, ErrorKind::BadJson, &["elsewhere"]);
    }
    assert_error(function.tube("no spaces").call("{}").await, ErrorKind::InvalidInput, &["tube"]);
    assert_eq!(counts(&queue).await, [0; 4]);
}

async fn arguments_that_do_not_fit_are_found_by_the_worker(db: &Database) {
    let queue = db.connect(Queue::builder()).await;
    for (json, word) in [("{}", "missing"), (r#"{"n": -1}"#, "u64")] {
        let ticket = Func::unlinked("double").on(&queue).call(json).await.unwrap();
        assert_error(ticket.wait().await, ErrorKind::Failed, &["double", word]);
    }
    until_counts(&queue, [0, 0, 0, 2]).await;
}

#[tokio::test]
async fn in_memory_its_call_runs_the_hooks_once() {
    let (sender, heard) = std::sync::mpsc::channel();
    let queue = Queue::builder().on_call(move |_| sender.send(()).unwrap()).build().unwrap();
    let ticket = Func::unlinked("double").on(&queue).call(r#"{"n": 2}"#).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), 4);
    assert_eq!(heard.try_iter().count(), 1);
}
