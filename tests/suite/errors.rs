//! Refusals: each has a kind, says what to do, and loses no accepted call.

use afterward::{Error, ErrorKind, Func, JobId, Queue};
use futures::future::join_all;
use serde_json::json;

use crate::{
    stores::{Store, suite},
    support::{AMPLE, DOUBLE, HOLD, HOUR, assert_error, counts},
};

suite! {
    everywhere: [
        a_call_with_no_queue_names_the_three_fixes,
        an_unknown_name_tells_of_linking_and_of_near_misses,
        bad_json_is_refused_with_what_is_wrong,
        oversized_json_and_metadata_are_refused_with_the_limit,
        a_bad_tube_name_is_refused_with_the_rule,
        a_malformed_id_is_refused_with_an_example,
        an_error_keeps_its_kind_inside_anyhow_and_carries_no_calls,
    ],
    in_memory: [
        a_full_queue_refuses_calls_until_there_is_room,
        a_bulk_call_that_does_not_fit_is_refused_whole,
        capacity_is_exact_under_many_callers,
    ],
}

pub async fn a_call_with_no_queue_names_the_three_fixes(store: Store) {
    // A queue that was only built is nobody's default.
    let queue = store.queue(Queue::builder().concurrency(0)).await;
    let fixes = ["install()", ".on(&queue)", "testing::fresh()"];
    assert_error(DOUBLE.call(1).await, ErrorKind::NoQueue, &fixes);
    assert_error(DOUBLE.call_many([1]).await, ErrorKind::NoQueue, &fixes);
    assert_error(DOUBLE.call_sync(1), ErrorKind::NoQueue, &fixes);
    assert_error(Queue::current(), ErrorKind::NoQueue, &fixes);
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn an_unknown_name_tells_of_linking_and_of_near_misses(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let call = |name: &str| Func::named(name).on(&queue).call(r#"{"n": 1}"#);
    let words = ["triple", "use that_crate as _;"];
    assert_error(call("triple").await, ErrorKind::UnknownFunction, &words);
    for near_miss in ["Double", "double "] {
        assert_error(call(near_miss).await, ErrorKind::UnknownFunction, &["mean \"double\""]);
    }
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn bad_json_is_refused_with_what_is_wrong(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(0)).await;
    for (json, complaint) in [
        ("", "not JSON"),
        (r#"{"n": 1"#, "not JSON"),
        (r#"{"n": 1} {}"#, "not JSON"),
        ("{}", "missing field `n`"),
        (r#"{"n": "one"}"#, "expected u64"),
        (r#"{"n": -1}"#, "parameter \"n\""),
        (r#"{"n": 1, "extra": 2}"#, "unknown field"),
        ("7", "invalid type"),
        // serde alone would take this for the parameters in order.
        ("[1]", "invalid type"),
        ("[1,2]", "invalid type"),
        ("null", "invalid type"),
    ] {
        let called = Func::named("double").on(&queue).call(json).await;
        assert_error(called, ErrorKind::BadJson, &["`double`", complaint]);
    }
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn oversized_json_and_metadata_are_refused_with_the_limit(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(0)).await;
    let json = json!({"label": "x".repeat(1 << 20)});
    let called = Func::named("note").on(&queue).call(json).await;
    assert_error(called, ErrorKind::TooLarge, &["1 MiB", "pass its key"]);
    let called = DOUBLE.on(&queue).metadata("k", "v".repeat(8192)).call(1).await;
    assert_error(called, ErrorKind::TooLarge, &["8192", "as arguments"]);
    assert_eq!(counts(&queue).await, [0; 4]);

    DOUBLE.on(&queue).metadata("k", "v".repeat(8191)).call(1).await.unwrap();
}

pub async fn a_bad_tube_name_is_refused_with_the_rule(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(0)).await;
    for name in ["", "-first", "two words", "🦀", &"x".repeat(201)] {
        let called = DOUBLE.on(&queue).tube(name).call(1).await;
        assert_error(called, ErrorKind::InvalidInput, &["1 to 200 ASCII"]);
    }
    assert_eq!(counts(&queue).await, [0; 4]);

    for name in ["a-+/;.$_()9", &"x".repeat(200)] {
        DOUBLE.on(&queue).tube(name).call(1).await.unwrap();
    }
}

pub async fn a_malformed_id_is_refused_with_an_example(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let id = DOUBLE.on(&queue).call(1).await.unwrap().id().to_string();
    for text in ["", "17", &id[1..], &format!("{id}x")] {
        assert_error(text.parse::<JobId>(), ErrorKind::InvalidInput, &["reads like"]);
    }
}

pub async fn an_error_keeps_its_kind_inside_anyhow_and_carries_no_calls(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let error = Func::named("triple").on(&queue).call("{}").await.unwrap_err();
    let error: Error = anyhow::Error::new(error).context("in a handler").downcast().unwrap();
    assert_eq!(error.kind(), ErrorKind::UnknownFunction);
    assert!(error.drained().is_none());
    assert!(error.into_cancelled().is_empty());
}

pub async fn a_full_queue_refuses_calls_until_there_is_room(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().capacity(3).concurrency(1)).await;
    let running = HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let ready = DOUBLE.on(&queue).call(1).await.unwrap();
    DOUBLE.on(&queue).after(HOUR).call(2).await.unwrap();
    assert_error(DOUBLE.on(&queue).call(3).await, ErrorKind::Full, &["3", "Builder::capacity"]);
    assert_error(queue.spawn(async {}), ErrorKind::Full, &[]);

    probe.release();
    running.wait().await.unwrap();
    assert_eq!(ready.wait().await.unwrap(), 2);
    DOUBLE.on(&queue).after(HOUR).call_many([4, 5]).await.unwrap();
    assert_eq!(queue.drain(AMPLE).await.unwrap().cancelled.len(), 3);
    DOUBLE.on(&queue).call_many([6, 7, 8]).await.unwrap();
}

pub async fn a_bulk_call_that_does_not_fit_is_refused_whole(store: Store) {
    let queue = store.queue(Queue::builder().capacity(3)).await;
    let later = DOUBLE.on(&queue).after(HOUR);
    later.call(0).await.unwrap();
    assert_error(later.call_many(1..4).await, ErrorKind::Full, &[]);
    assert_eq!(counts(&queue).await, [1, 0, 0, 0]);
}

pub async fn capacity_is_exact_under_many_callers(store: Store) {
    let queue = store.queue(Queue::builder().capacity(1_000)).await;
    let callers = (0..8).map(|_| {
        let later = DOUBLE.on(&queue).after(HOUR);
        tokio::task::spawn_blocking(move || {
            (0..200).filter_map(|n| later.call_sync(n).ok()).count()
        })
    });
    let accepted: usize = join_all(callers).await.into_iter().map(Result::unwrap).sum();
    assert_eq!(accepted, 1_000);
    assert_eq!(queue.drain(AMPLE).await.unwrap().cancelled.len(), 1_000);
}
