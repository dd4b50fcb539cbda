//! Panics in users' code cost no slot and hang no drain.

use std::panic::resume_unwind;

use afterward::{ErrorKind, Func, JobContext, Queue};
use serde::{Deserialize, Serialize};

use crate::{
    stores::{Store, suite},
    support::{AMPLE, HOLD, HOUR, Probe, assert_error, counts},
};

suite! {
    everywhere: [
        a_panic_is_a_failure_that_is_retried,
        a_thousand_panics_are_all_recorded_and_cost_no_slot,
        a_thousand_panics_in_an_arguments_clone_cost_no_slot,
        a_thousand_panics_in_an_arguments_drop_are_all_recorded,
        a_panic_in_an_arguments_drop_costs_no_slot,
        a_panic_in_a_cut_futures_drop_does_not_reach_the_drain,
    ],
}

const SLOTS: usize = 4;

/// Skips the panic hook, which would print a thousand backtraces.
fn explode_quietly() -> ! {
    resume_unwind(Box::new("boom"))
}

#[afterward::func(retries = 0)]
async fn explode(after_awaiting: bool) {
    if after_awaiting {
        tokio::task::yield_now().await;
    }
    explode_quietly();
}

#[afterward::func(retries = 0, concurrency = 2)]
fn explode_plain() {
    explode_quietly();
}

#[afterward::func(retries = 1, backoff = "1ms")]
async fn explode_once(ctx: JobContext) {
    assert!(ctx.attempt() > 1, "attempt {} is unlucky", ctx.attempt());
}

#[derive(Serialize, Deserialize)]
struct CloneBomb;

impl Clone for CloneBomb {
    fn clone(&self) -> Self {
        explode_quietly()
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct DropBomb;

impl Drop for DropBomb {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            explode_quietly();
        }
    }
}

#[afterward::func(retries = 0)]
async fn take_clone_bomb(_bomb: CloneBomb) {}

#[afterward::func(retries = 0)]
async fn take_drop_bomb(bomb: DropBomb, defuse: bool) {
    if defuse {
        // Leaves only the queue's own copy to go off.
        std::mem::forget(bomb);
    }
}

async fn assert_every_slot_works(queue: &Queue, probe: &Probe) {
    HOLD.on(queue).call_many([(); SLOTS]).await.unwrap();
    probe.until_notes(SLOTS).await;
    probe.release();
    queue.drain(AMPLE).await.unwrap();
    assert_eq!(counts(queue).await[..3], [0; 3]);
}

pub async fn a_panic_is_a_failure_that_is_retried(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    EXPLODE_ONCE.on(&queue).call().await.unwrap().wait().await.unwrap();
    let [failure] = probe.failures().try_into().unwrap();
    assert_eq!(failure.kind, Some(ErrorKind::Panicked));
    assert!(failure.text.contains("attempt 1 is unlucky"), "{failure:?}");
}

pub async fn a_thousand_panics_are_all_recorded_and_cost_no_slot(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(SLOTS)).await;
    let mut tickets = EXPLODE.on(&queue).call_many((0..800).map(|n| n % 2 == 0)).await.unwrap();
    tickets.extend(EXPLODE_PLAIN.on(&queue).call_many([(); 200]).await.unwrap());
    for ticket in tickets {
        assert_error(ticket.wait().await, ErrorKind::Failed, &["boom"]);
    }
    let failures = probe.failures();
    assert_eq!(failures.len(), 1_000);
    assert!(failures.iter().all(|failure| failure.kind == Some(ErrorKind::Panicked)));
    assert_eq!(counts(&queue).await, [0, 0, 0, 1_000]);
    assert_every_slot_works(&queue, &probe).await;
}

pub async fn a_thousand_panics_in_an_arguments_clone_cost_no_slot(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(SLOTS)).await;
    let mut failed = 0;
    for ticket in TAKE_CLONE_BOMB.on(&queue).call_many((0..1_000).map(|_| CloneBomb)).await.unwrap()
    {
        let outcome = ticket.wait().await;
        // Arguments that are decoded for each attempt need not be cloned.
        if outcome.is_err() || !store.is_durable() {
            assert_error(outcome, ErrorKind::Failed, &["boom"]);
            failed += 1;
        }
    }
    assert_eq!(probe.failures().len(), failed);
    assert_every_slot_works(&queue, &probe).await;
}

pub async fn a_thousand_panics_in_an_arguments_drop_are_all_recorded(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(SLOTS)).await;
    // A typed call would go off in the caller, as it is encoded, and never reach a worker.
    let func = Func::unlinked("take_drop_bomb").on(&queue);
    let calls = (0..1_000).map(|_| func.call(r#"{"bomb": null, "defuse": false}"#));
    for ticket in futures::future::try_join_all(calls).await.unwrap() {
        assert_error(ticket.wait().await, ErrorKind::Failed, &["boom"]);
    }
    assert_eq!(probe.failures().len(), 1_000);
    assert_eq!(counts(&queue).await, [0, 0, 0, 1_000]);
    assert_every_slot_works(&queue, &probe).await;
}

pub async fn a_panic_in_an_arguments_drop_costs_no_slot(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(SLOTS)).await;
    for defuse in [true, false].repeat(3 * SLOTS) {
        match TAKE_DROP_BOMB.on(&queue).call(DropBomb, defuse).await {
            Ok(ticket) if defuse => ticket.wait().await.unwrap(),
            Ok(ticket) => {
                assert_error(ticket.wait().await, ErrorKind::Failed, &["boom"]);
                queue.delete(ticket.id()).await.unwrap();
            }
            // Encoding reads the value back, and drops that copy.
            Err(error) => assert!(store.is_durable() && error.kind() == ErrorKind::Panicked),
        }
    }
    assert_every_slot_works(&queue, &probe).await;
}

pub async fn a_panic_in_a_cut_futures_drop_does_not_reach_the_drain(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    for bomb in [DropBomb, DropBomb] {
        queue.spawn_after(HOUR, async move { drop(bomb) }).unwrap();
    }
    assert_eq!(queue.drain(AMPLE).await.unwrap().cancelled_futures, 2);
}
