//! Putting calls that a drain in memory cut on any queue, directly or from their saved form.

use std::time::{Duration, SystemTime};

use afterward::{CancelledCall, ErrorKind, JobContext, Queue};
use serde_json::{Value, json};

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, FAIL, FAIL_AND_WAIT, HOLD, HOUR, MOMENT, assert_error, counts, ids, probe,
        until_counts,
    },
};

suite! {
    everywhere: [
        restored_calls_keep_their_arguments_options_and_order,
        a_restored_call_keeps_its_due_time,
        a_restored_call_keeps_its_attempt,
        attempt_ten_thousand_backs_off_to_the_cap,
        a_call_saved_under_a_former_name_is_restored,
        a_restore_places_what_it_can_and_its_error_carries_the_rest,
        a_call_with_no_json_form_can_be_restored_only_in_memory,
        a_restore_wakes_a_drained_queue,
        a_call_that_a_shutdown_stopped_runs_again_elsewhere,
    ],
    in_memory: [
        a_full_or_closed_queue_gives_back_what_it_did_not_place,
        a_restored_call_is_a_new_job_and_its_old_ticket_stays_cancelled,
    ],
}

#[afterward::func(aliases = ["describe_v1"])]
async fn describe(ctx: JobContext, n: u64) {
    let tenant = ctx.metadata().get("tenant").unwrap_or("nobody");
    probe(&ctx).note(format!("{n} for {tenant} in {}", ctx.tube()));
}

#[afterward::func]
async fn not_before(ctx: JobContext, due: SystemTime) {
    probe(&ctx).note(if SystemTime::now() >= due { "on time" } else { "early" });
}

#[afterward::func(retries = 20_000)]
async fn persevere() -> anyhow::Result<()> {
    anyhow::bail!("still down")
}

#[afterward::func]
async fn measure(_value: f64) {}

/// The calls that `make` leaves waiting on a queue in memory.
async fn cut(store: &Store, make: impl AsyncFnOnce(&Queue)) -> Vec<CancelledCall> {
    let (source, _) = store.in_memory().probed(Queue::builder()).await;
    make(&source).await;
    source.drain(AMPLE).await.unwrap().cancelled
}

async fn cut_descriptions(store: &Store, count: u64) -> Vec<CancelledCall> {
    let make = async |source: &Queue| {
        DESCRIBE.on(source).after(HOUR).call_many(0..count).await.unwrap();
    };
    cut(store, make).await
}

fn due_now(mut calls: Vec<CancelledCall>) -> Vec<CancelledCall> {
    calls.iter_mut().for_each(CancelledCall::make_due_now);
    calls
}

fn through_serde(calls: Vec<CancelledCall>) -> Vec<CancelledCall> {
    serde_json::from_str(&serde_json::to_string(&calls).unwrap()).unwrap()
}

/// The calls as another version of the program might have saved them.
fn edited(calls: Vec<CancelledCall>, edit: impl FnOnce(&mut Value)) -> Vec<CancelledCall> {
    let mut saved = serde_json::to_value(calls).unwrap();
    edit(&mut saved);
    serde_json::from_str(&saved.to_string()).unwrap()
}

const ROUTES: [fn(Vec<CancelledCall>) -> Vec<CancelledCall>; 2] = [|calls| calls, through_serde];

pub async fn restored_calls_keep_their_arguments_options_and_order(store: Store) {
    for route in ROUTES {
        let make = async |source: &Queue| {
            let later = DESCRIBE.on(source).after(HOUR);
            later.call_many([1, u64::MAX]).await.unwrap();
            later.priority(0).tube("vip").metadata("tenant", "acme").call(3).await.unwrap();
        };
        let calls = due_now(route(cut(&store, make).await));
        let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
        HOLD.on(&queue).call().await.unwrap();
        probe.until_note("held").await;
        queue.restore(calls).await.unwrap();
        probe.release();

        until_counts(&queue, [0; 4]).await;
        let last = format!("{} for nobody in default", u64::MAX);
        assert_eq!(probe.notes()[1..], ["3 for acme in vip", "1 for nobody in default", &last]);
    }
}

pub async fn a_restored_call_keeps_its_due_time(store: Store) {
    for route in ROUTES {
        let (queue, probe) = store.probed(Queue::builder()).await;
        let make = async |source: &Queue| {
            let due = SystemTime::now() + Duration::from_secs(1);
            NOT_BEFORE.on(source).at(due).call(due).await.unwrap();
            NOT_BEFORE.on(source).after(Duration::MAX).call(due + HOUR).await.unwrap();
        };
        queue.restore(route(cut(&store, make).await)).await.unwrap();
        until_counts(&queue, [1, 0, 0, 0]).await;
        assert_eq!(probe.notes(), ["on time"]);
    }
}

pub async fn a_restored_call_keeps_its_attempt(store: Store) {
    for route in ROUTES {
        let make = async |source: &Queue| {
            FAIL_AND_WAIT.on(source).call().await.unwrap();
        };
        let calls = route(cut(&store, make).await);
        assert_eq!(calls[0].attempt(), 2);
        assert!(calls[0].due() > SystemTime::now() + HOUR / 2);

        let (queue, probe) = store.probed(Queue::builder()).await;
        queue.restore(due_now(calls)).await.unwrap();
        until_counts(&queue, [0; 4]).await;
        assert_eq!(probe.notes(), ["attempt 2"]);
    }
}

pub async fn attempt_ten_thousand_backs_off_to_the_cap(store: Store) {
    let make = async |source: &Queue| {
        PERSEVERE.on(source).after(HOUR).call().await.unwrap();
    };
    let calls = edited(cut(&store, make).await, |saved| saved[0]["attempt"] = json!(10_000));
    let (queue, probe) = store.probed(Queue::builder()).await;
    queue.restore(due_now(calls)).await.unwrap();

    let [failure] = probe.until_failures(1).await.try_into().unwrap();
    assert_eq!(failure.attempt, 10_000);
    assert!((HOUR..=HOUR * 6 / 5).contains(&failure.retry_in.unwrap()), "{failure:?}");
    until_counts(&queue, [1, 0, 0, 0]).await;
}

pub async fn a_call_saved_under_a_former_name_is_restored(store: Store) {
    let calls = cut_descriptions(&store, 1).await;
    let calls = edited(calls, |saved| saved[0]["function"] = json!("describe_v1"));
    assert_eq!(DESCRIBE.arguments_of(&calls[0]), Some(0));
    let (queue, probe) = store.probed(Queue::builder()).await;
    queue.restore(due_now(calls)).await.unwrap();
    probe.until_note("0 for nobody in default").await;
}

pub async fn a_restore_places_what_it_can_and_its_error_carries_the_rest(store: Store) {
    let calls = edited(cut_descriptions(&store, 5).await, |saved| {
        saved[1]["function"] = json!("retired");
        saved[2]["arguments"] = json!({"n": "two"});
        saved[3]["tube"] = json!("two words");
    });
    let unfit = serde_json::to_string(&calls[1..4]).unwrap();
    let queue = store.queue(Queue::builder()).await;

    let words = ["3 calls", "into_cancelled", "retired"];
    let error = assert_error(queue.restore(calls).await, ErrorKind::UnknownFunction, &words);
    assert_eq!(serde_json::to_string(&error.into_cancelled()).unwrap(), unfit);
    assert_eq!(counts(&queue).await, [2, 0, 0, 0]);
}

pub async fn a_call_with_no_json_form_can_be_restored_only_in_memory(store: Store) {
    let make = async |source: &Queue| {
        MEASURE.on(source).after(HOUR).call(f64::NAN).await.unwrap();
    };
    let calls = cut(&store, make).await;
    let id = calls[0].id().to_string();
    assert_error(calls[0].arguments_json(), ErrorKind::BadJson, &["NaN", &id]);
    assert!(serde_json::to_string(&calls).unwrap_err().to_string().contains(&id));

    let queue = store.queue(Queue::builder()).await;
    let restored = queue.restore(calls).await;
    let calls = if store.is_durable() {
        assert_error(restored, ErrorKind::BadJson, &[]).into_cancelled()
    } else {
        restored.unwrap();
        queue.drain(AMPLE).await.unwrap().cancelled
    };
    assert!(MEASURE.arguments_of(&calls[0]).unwrap().is_nan());
}

pub async fn a_restore_wakes_a_drained_queue(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    queue.drain(AMPLE).await.unwrap();
    queue.restore(due_now(cut_descriptions(&store, 2).await)).await.unwrap();
    until_counts(&queue, [0; 4]).await;
    assert_eq!(probe.notes().len(), 2);
}

pub async fn a_call_that_a_shutdown_stopped_runs_again_elsewhere(store: Store) {
    let (source, source_probe) = store.in_memory().probed(Queue::builder()).await;
    HOLD.on(&source).call().await.unwrap();
    source_probe.until_note("held").await;
    let calls = source.shutdown(MOMENT).await.unwrap_err().into_cancelled();

    let (queue, probe) = store.probed(Queue::builder()).await;
    probe.release();
    queue.restore(through_serde(calls)).await.unwrap();
    until_counts(&queue, [0; 4]).await;
    assert_eq!(probe.notes(), ["held"]);
}

pub async fn a_full_or_closed_queue_gives_back_what_it_did_not_place(store: Store) {
    for route in ROUTES {
        let calls = route(cut_descriptions(&store, 5).await);
        let overflow = ids(&calls[2..]);
        let queue = store.queue(Queue::builder().capacity(2)).await;
        let calls = assert_error(queue.restore(calls).await, ErrorKind::Full, &[]).into_cancelled();
        assert_eq!(ids(&calls), overflow);

        assert_eq!(queue.shutdown(AMPLE).await.unwrap().cancelled.len(), 2);
        let error = assert_error(queue.restore(calls).await, ErrorKind::Closed, &[]);
        let calls = error.into_cancelled();
        let arguments: Vec<_> = calls.iter().map(|call| DESCRIBE.arguments_of(call)).collect();
        assert_eq!(arguments, [Some(2), Some(3), Some(4)]);
    }
}

pub async fn a_restored_call_is_a_new_job_and_its_old_ticket_stays_cancelled(store: Store) {
    let (queue, _) = store.probed(Queue::builder()).await;
    let ticket = FAIL.on(&queue).after(HOUR).call("ran".into()).await.unwrap();
    let drained = queue.drain(AMPLE).await.unwrap();
    queue.restore(due_now(drained.cancelled)).await.unwrap();
    until_counts(&queue, [0, 0, 0, 1]).await;
    assert_ne!(queue.buried(1).await.unwrap()[0].id, ticket.id());
    assert_error(ticket.wait().await, ErrorKind::Cancelled, &[]);
}
