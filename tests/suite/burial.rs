//! Calls that ran out of retries, and the queue's counts.

use afterward::{ErrorKind, JobContext, JobId, Queue};

use crate::{
    stores::{Store, suite},
    support::{AMPLE, DOUBLE, FAIL, HOLD, HOUR, MOMENT, assert_error, counts, probe, until_counts},
};

suite! {
    everywhere: [
        a_buried_call_is_kept_with_its_errors_and_logged,
        buried_calls_are_listed_oldest_first_up_to_a_limit,
        a_kick_runs_the_same_call_with_all_of_its_retries,
        a_kicked_call_can_be_buried_again,
        a_delete_removes_just_that_call,
        kick_and_delete_touch_only_this_queues_buried_calls,
        a_drain_leaves_buried_calls_where_they_are,
        a_huge_or_awkward_error_is_kept_and_cut,
        counts_tell_the_states_apart,
    ],
    in_memory: [
        past_its_bound_the_oldest_buried_call_is_dropped_and_logged,
        buried_calls_take_no_capacity_until_they_are_kicked,
    ],
}

/// Succeeds on its fourth run, which takes a kick.
#[afterward::func(retries = 1, backoff = "1ms")]
async fn stubborn(ctx: JobContext, label: String) -> anyhow::Result<()> {
    let tenant = ctx.metadata().get("tenant").unwrap_or("nobody");
    probe(&ctx).note(format!("{label} for {tenant} in {}, {}", ctx.tube(), ctx.attempt()));
    anyhow::ensure!(probe(&ctx).notes().len() == 4, "failure {}", ctx.attempt());
    Ok(())
}

async fn bury(queue: &Queue, reason: &str) -> JobId {
    let ticket = FAIL.on(queue).call(reason.into()).await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::Failed, &[]);
    ticket.id()
}

async fn buried_ids(queue: &Queue, limit: usize) -> Vec<JobId> {
    queue.buried(limit).await.unwrap().iter().map(|call| call.id).collect()
}

pub async fn a_buried_call_is_kept_with_its_errors_and_logged(store: Store) {
    let log = store.record_log();
    let (queue, _) = store.probed(Queue::builder()).await;
    let ticket = STUBBORN.on(&queue).call("a".into()).await.unwrap();
    let id = ticket.id().to_string();
    assert_error(ticket.wait().await, ErrorKind::Failed, &[&id, "stubborn", "failure 2"]);

    let [call] = queue.buried(10).await.unwrap().try_into().unwrap();
    assert_eq!((call.id, call.function.as_str(), call.attempts), (ticket.id(), "stubborn", 2));
    assert_eq!(call.errors, ["failure 1", "failure 2"]);
    assert_eq!(log.lines_with(&["WARN", &id, "stubborn", "failure 1"]).len(), 1);
    assert_eq!(log.lines_with(&["ERROR", &id, "stubborn", "failure 2"]).len(), 1);
}

pub async fn buried_calls_are_listed_oldest_first_up_to_a_limit(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ids = [bury(&queue, "a").await, bury(&queue, "b").await, bury(&queue, "c").await];
    assert_eq!(buried_ids(&queue, usize::MAX).await, ids);
    assert_eq!(buried_ids(&queue, 2).await, ids[..2]);
    assert_eq!(buried_ids(&queue, 0).await, []);
}

pub async fn a_kick_runs_the_same_call_with_all_of_its_retries(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let call = STUBBORN.on(&queue).tube("t").metadata("tenant", "acme").call("a".into());
    let ticket = call.await.unwrap();
    ticket.wait().await.unwrap_err();

    queue.kick(ticket.id()).await.unwrap();
    until_counts(&queue, [0; 4]).await;
    assert_eq!(probe.notes(), [1, 2, 1, 2].map(|attempt| format!("a for acme in t, {attempt}")));
    assert!(probe.failures().iter().all(|failure| failure.id == ticket.id()));
    assert_error(queue.kick(ticket.id()).await, ErrorKind::NotFound, &[]);
}

pub async fn a_kicked_call_can_be_buried_again(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let id = bury(&queue, "a").await;
    queue.kick(id).await.unwrap();
    probe.until_failures(2).await;
    until_counts(&queue, [0, 0, 0, 1]).await;
    assert_eq!(buried_ids(&queue, 10).await, [id]);
}

pub async fn a_delete_removes_just_that_call(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (gone, kept) = (bury(&queue, "a").await, bury(&queue, "b").await);
    queue.delete(gone).await.unwrap();
    assert_eq!(buried_ids(&queue, 10).await, [kept]);
    assert_error(queue.delete(gone).await, ErrorKind::NotFound, &[&gone.to_string()]);
    assert_error(queue.kick(gone).await, ErrorKind::NotFound, &[&gone.to_string()]);
}

pub async fn kick_and_delete_touch_only_this_queues_buried_calls(store: Store) {
    let (queue, other) = (store.queue(Queue::builder()).await, store.queue(Queue::builder()).await);
    bury(&queue, "own").await;
    let foreign = bury(&other, "foreign").await;
    let waiting = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap().id();
    for id in [foreign, waiting] {
        assert_error(queue.kick(id).await, ErrorKind::NotFound, &[]);
        assert_error(queue.delete(id).await, ErrorKind::NotFound, &[]);
    }
    assert_eq!(counts(&queue).await, [1, 0, 0, 1]);
}

pub async fn a_drain_leaves_buried_calls_where_they_are(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let id = bury(&queue, "a").await;
    assert!(queue.drain(AMPLE).await.unwrap().cancelled.is_empty());
    assert_eq!(buried_ids(&queue, 10).await, [id]);
}

pub async fn a_huge_or_awkward_error_is_kept_and_cut(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    bury(&queue, &format!("nul \0 {}", "🦀".repeat(100_000))).await;
    let error = queue.buried(1).await.unwrap().remove(0).errors.remove(0);
    assert!(error.starts_with("nul \0 🦀🦀"));
    assert!(error.len() <= 4096, "{} bytes", error.len());
}

pub async fn counts_tell_the_states_apart(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(2)).await;
    assert_eq!(counts(&queue).await, [0; 4]);
    bury(&queue, "a").await;
    HOLD.on(&queue).call_many([(); 5]).await.unwrap();
    DOUBLE.on(&queue).after(HOUR).call_many(0..4).await.unwrap();
    probe.until_notes(2).await;
    assert_eq!(counts(&queue).await, [4, 3, 2, 1]);

    probe.release();
    until_counts(&queue, [4, 0, 0, 1]).await;
}

pub async fn past_its_bound_the_oldest_buried_call_is_dropped_and_logged(store: Store) {
    let log = store.record_log();
    let queue = store.queue(Queue::builder().max_buried(2)).await;
    let ids = [bury(&queue, "a").await, bury(&queue, "b").await, bury(&queue, "c").await];
    assert_eq!(buried_ids(&queue, 10).await, ids[1..]);
    // The event may follow the ticket.
    while log.lines_with(&["ERROR", "dropped", &ids[0].to_string()]).is_empty() {
        tokio::time::sleep(MOMENT).await;
    }
    assert_eq!(log.lines_with(&["ERROR", "dropped"]).len(), 1);
}

pub async fn buried_calls_take_no_capacity_until_they_are_kicked(store: Store) {
    let queue = store.queue(Queue::builder().capacity(1)).await;
    let ids = [bury(&queue, "a").await, bury(&queue, "b").await];
    DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    assert_error(queue.kick(ids[0]).await, ErrorKind::Full, &[]);
    assert_eq!(buried_ids(&queue, 10).await, ids);
}
