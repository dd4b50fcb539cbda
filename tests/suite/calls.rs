//! The ways to make a call: typed, in bulk, by name and from synchronous code.

use std::{collections::HashSet, thread};

use afterward::{ErrorKind, Func, JobContext, Queue, Ticket};
use futures::future::try_join_all;
use serde_json::json;

use crate::{
    stores::{Store, suite},
    support::{DOUBLE, HOLD, HOUR, MOMENT, NOTE, assert_error, counts, until_counts},
};

suite! {
    everywhere: [
        a_call_returns_before_its_function_ends,
        a_call_that_is_never_awaited_is_not_made,
        options_return_copies_and_chain_in_any_order,
        each_callers_calls_run_once_and_in_order,
        a_call_outlives_the_runtime_that_made_it,
        a_bulk_call_gives_a_ticket_for_each_item_in_order,
        a_bulk_call_runs_in_order,
        options_apply_to_bulk_calls_and_calls_by_name,
        a_bulk_call_with_one_oversized_item_is_all_or_none,
        a_call_by_name_takes_and_gives_json,
        synchronous_code_can_call_only_a_queue_in_memory,
    ],
    in_memory: [
        accepted_calls_run_after_the_last_handle_is_dropped,
    ],
}

#[afterward::func]
async fn divide(dividend: u32, divisor: u32) -> anyhow::Result<(u32, u32)> {
    Ok((dividend / divisor, dividend % divisor))
}

#[afterward::func]
async fn label(ctx: JobContext) -> anyhow::Result<String> {
    Ok(format!("{} {:?}", ctx.tube(), ctx.metadata().get("k")))
}

pub async fn a_call_returns_before_its_function_ends(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = HOLD.on(&queue).call().await.unwrap();
    let [_, ready, running, _] = counts(&queue).await;
    assert_eq!(ready + running, 1, "a call is counted before it returns");
    probe.release();
    ticket.wait().await.unwrap();
}

pub async fn a_call_that_is_never_awaited_is_not_made(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    drop(NOTE.on(&queue).call("never".into()));
    NOTE.on(&queue).call("made".into()).await.unwrap().wait().await.unwrap();
    assert_eq!(probe.notes(), ["made"]);
}

pub async fn options_return_copies_and_chain_in_any_order(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let base = LABEL.on(&queue);
    let forward = base.after(MOMENT).tube("t").priority(3).metadata("k", "v");
    let backward = LABEL.metadata("k", "v").priority(3).tube("t").after(MOMENT).on(&queue);
    for func in [&forward, &backward, &forward] {
        assert_eq!(func.call().await.unwrap().wait().await.unwrap(), r#"t Some("v")"#);
    }
    assert_eq!(base.call().await.unwrap().wait().await.unwrap(), "default None");
}

pub async fn each_callers_calls_run_once_and_in_order(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    let callers = (0..4).map(|caller| {
        let note = NOTE.on(&queue);
        tokio::spawn(async move {
            for n in 0..50 {
                note.call(format!("{caller}:{n}")).await.unwrap();
                // Lets the task move between threads.
                tokio::task::yield_now().await;
            }
        })
    });
    try_join_all(callers).await.unwrap();
    until_counts(&queue, [0; 4]).await;
    for caller in 0..4 {
        let mut own = probe.notes();
        own.retain(|note| note.starts_with(&format!("{caller}:")));
        assert_eq!(own, (0..50).map(|n| format!("{caller}:{n}")).collect::<Vec<_>>());
    }
}

pub async fn a_call_outlives_the_runtime_that_made_it(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let hold = HOLD.on(&queue);
    let caller = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(hold.call()).unwrap()
    });
    let ticket = caller.await.unwrap();
    probe.until_note("held").await;
    probe.release();
    ticket.wait().await.unwrap();
    assert_eq!(probe.notes(), ["held"]);
}

pub async fn a_bulk_call_gives_a_ticket_for_each_item_in_order(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let tickets = DIVIDE.on(&queue).call_many((0..300).map(|n| (n, 7))).await.unwrap();
    assert_eq!(tickets.iter().map(Ticket::id).collect::<HashSet<_>>().len(), 300);
    let values = try_join_all(tickets.iter().map(Ticket::wait)).await.unwrap();
    assert_eq!(values, (0..300).map(|n| (n / 7, n % 7)).collect::<Vec<_>>());
    assert!(DIVIDE.on(&queue).call_many([]).await.unwrap().is_empty());
}

pub async fn a_bulk_call_runs_in_order(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    let labels: Vec<_> = (0..100).map(|n| n.to_string()).collect();
    NOTE.on(&queue).call_many(labels.clone()).await.unwrap();
    probe.until_notes(100).await;
    assert_eq!(probe.notes(), labels);
}

pub async fn options_apply_to_bulk_calls_and_calls_by_name(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let bulk = LABEL.on(&queue).tube("t").metadata("k", "v").call_many([(); 2]).await.unwrap();
    assert_eq!(try_join_all(bulk.iter().map(Ticket::wait)).await.unwrap(), [r#"t Some("v")"#; 2]);
    let named = Func::named("label").on(&queue).tube("t").metadata("k", "v");
    assert_eq!(named.call("{}").await.unwrap().wait().await.unwrap(), r#"t Some("v")"#);

    LABEL.on(&queue).after(HOUR).call_many([(); 2]).await.unwrap();
    named.after(HOUR).call("{}").await.unwrap();
    assert_eq!(counts(&queue).await, [3, 0, 0, 0]);
}

pub async fn a_bulk_call_with_one_oversized_item_is_all_or_none(store: Store) {
    let (queue, _) = store.probed(Queue::builder().concurrency(0)).await;
    let called = NOTE.on(&queue).call_many(["small".into(), "x".repeat(2 << 20)]).await;
    if store.is_durable() {
        assert_error(called, ErrorKind::TooLarge, &["1 MiB"]);
        assert_eq!(counts(&queue).await, [0; 4]);
    } else {
        assert_eq!(called.unwrap().len(), 2, "the limit is on encoded arguments");
    }
}

pub async fn a_call_by_name_takes_and_gives_json(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let divide = Func::named("divide").on(&queue);
    let from_text = divide.call(r#"{"divisor": 2, "dividend": 7}"#).await.unwrap();
    let from_value = divide.call(json!({"dividend": 9, "divisor": 5})).await.unwrap();
    assert_eq!(from_text.wait().await.unwrap(), json!([3, 1]));
    assert_eq!(from_value.wait().await.unwrap(), json!([1, 4]));
}

pub async fn synchronous_code_can_call_only_a_queue_in_memory(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let double = DOUBLE.on(&queue);
    let called = thread::spawn(move || double.call_sync(21)).join().unwrap();
    if store.is_durable() {
        called.unwrap_err();
        assert_eq!(counts(&queue).await, [0; 4]);
    } else {
        assert_eq!(called.unwrap().wait().await.unwrap(), 42);
    }
}

pub async fn accepted_calls_run_after_the_last_handle_is_dropped(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    NOTE.on(&queue).after(MOMENT).call("late".into()).await.unwrap();
    drop(queue);
    probe.until_notes(1).await;
    assert_eq!(probe.notes(), ["late"]);
}
