//! Tickets and ids.

use std::collections::HashSet;

use afterward::{ErrorKind, JobContext, JobId, Queue, Ticket};
use futures::future::try_join_all;
use tokio::{runtime::Handle, time::timeout};

use crate::{
    stores::{Store, suite},
    support::{AMPLE, DOUBLE, FAIL, HOLD, MOMENT, NOTE, assert_error, linger, probe, until_counts},
};

suite! {
    everywhere: [
        every_clone_and_every_wait_gets_the_value,
        every_clone_gets_the_failure,
        dropping_a_ticket_changes_nothing,
        an_abandoned_wait_can_be_taken_up_again,
        functions_that_await_tickets_do_not_deadlock_at_concurrency_one,
        plain_functions_that_await_tickets_do_not_deadlock_either,
        a_function_needs_a_slot_again_after_its_wait,
        ids_differ_across_queues_and_survive_text_and_serde,
    ],
    in_memory: [
        a_held_ticket_gets_its_result_however_many_calls_follow,
    ],
}

#[afterward::func(retries = 0, concurrency = 1)]
async fn fibonacci(n: u64) -> anyhow::Result<u64> {
    if n < 2 {
        return Ok(n);
    }
    let (a, b) = (FIBONACCI.call(n - 1).await?, FIBONACCI.call(n - 2).await?);
    let (a, b) = tokio::try_join!(a.wait(), b.wait())?;
    Ok(a + b)
}

#[afterward::func(retries = 0)]
fn quadruple(n: u64) -> anyhow::Result<u64> {
    Handle::current().block_on(async { Ok(DOUBLE.call(2 * n).await?.wait().await?) })
}

#[afterward::func(retries = 0)]
async fn wait_behind_a_hold(ctx: JobContext) -> anyhow::Result<()> {
    let child = NOTE.call("child".into()).await?;
    HOLD.call().await?;
    child.wait().await?;
    probe(&ctx).note("resumed");
    probe(&ctx).hold(&ctx).await;
    Ok(())
}

pub async fn every_clone_and_every_wait_gets_the_value(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = DOUBLE.on(&queue).after(MOMENT).call(21).await.unwrap();
    let clone = ticket.clone();
    assert_eq!(clone.id(), ticket.id());
    let waiters = (0..5).map(|_| tokio::spawn(ticket.clone().wait()));
    for value in try_join_all(waiters).await.unwrap() {
        assert_eq!(value.unwrap(), 42);
    }
    drop(ticket);
    assert_eq!((clone.wait().await.unwrap(), clone.wait().await.unwrap()), (42, 42));
}

pub async fn every_clone_gets_the_failure(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = FAIL.on(&queue).call("no luck".into()).await.unwrap();
    for ticket in [ticket.clone(), ticket] {
        assert_error(ticket.wait().await, ErrorKind::Failed, &["no luck"]);
    }
}

pub async fn dropping_a_ticket_changes_nothing(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    drop(NOTE.on(&queue).call("now".into()).await.unwrap());
    drop(NOTE.on(&queue).after(MOMENT).call("later".into()).await.unwrap());
    until_counts(&queue, [0; 4]).await;
    assert_eq!(probe.notes().len(), 2);
}

pub async fn an_abandoned_wait_can_be_taken_up_again(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = HOLD.on(&queue).call().await.unwrap();
    timeout(MOMENT, ticket.wait()).await.unwrap_err();
    probe.release();
    ticket.wait().await.unwrap();
    assert_eq!(probe.notes(), ["held"]);
}

pub async fn functions_that_await_tickets_do_not_deadlock_at_concurrency_one(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(1)).await;
    assert_eq!(FIBONACCI.on(&queue).call(7).await.unwrap().wait().await.unwrap(), 13);
}

pub async fn plain_functions_that_await_tickets_do_not_deadlock_either(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(1)).await;
    let tickets = QUADRUPLE.on(&queue).call_many(1..=3).await.unwrap();
    assert_eq!(try_join_all(tickets.iter().map(Ticket::wait)).await.unwrap(), [4, 8, 12]);
}

pub async fn a_function_needs_a_slot_again_after_its_wait(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    let ticket = WAIT_BEHIND_A_HOLD.on(&queue).call().await.unwrap();
    // Either the caller or the hold gets the one slot, and keeps it.
    probe.until_notes(2).await;
    linger().await;
    assert_eq!(probe.notes().len(), 2, "{:?}", probe.notes());

    probe.release();
    ticket.wait().await.unwrap();
    probe.until_notes(3).await;
}

pub async fn ids_differ_across_queues_and_survive_text_and_serde(store: Store) {
    let mut seen = HashSet::new();
    for _ in 0..2 {
        let queue = store.queue(Queue::builder()).await;
        for n in 0..10 {
            let id = DOUBLE.on(&queue).call(n).await.unwrap().id();
            assert!(seen.insert(id), "{id} came twice");
            assert_eq!(id.to_string().parse::<JobId>().unwrap(), id);
            let json = serde_json::to_string(&id).unwrap();
            assert_eq!(serde_json::from_str::<JobId>(&json).unwrap(), id);
        }
    }
}

pub async fn a_held_ticket_gets_its_result_however_many_calls_follow(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = DOUBLE.on(&queue).call(21).await.unwrap();
    DOUBLE.on(&queue).call_many(0..11_000).await.unwrap();
    queue.shutdown(AMPLE).await.unwrap();
    drop(queue);
    assert_eq!(ticket.wait().await.unwrap(), 42);
}
