//! A function's name, tube, priority, timeout and concurrency.

use afterward::{CancelCause, ErrorKind, Func, JobContext, Queue};
use futures::future::try_join_all;
use tokio::runtime::Handle;

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, HOLD, HOLD_THREAD, MOMENT, NOTE, assert_error, assert_left, counts, linger,
        probe, until_counts,
    },
};

suite! {
    everywhere: [
        the_default_name_has_no_module,
        a_name_replaces_the_default_and_aliases_lead_to_it,
        a_calls_tube_overrides_its_functions,
        ready_calls_go_by_priority_and_then_in_order,
        a_timeout_drops_an_async_function_and_counts_as_a_failure,
        a_function_that_succeeds_on_hearing_of_its_timeout_is_finished,
        a_timeout_counts_from_the_start_and_not_from_the_call,
        a_plain_function_past_its_timeout_runs_until_it_returns,
        a_functions_concurrency_holds_back_only_its_own_calls,
        a_functions_concurrency_is_counted_for_each_queue,
        a_queues_concurrency_is_reached_and_not_passed,
        a_queue_with_no_concurrency_only_accepts,
    ],
}

#[afterward::func(name = "mail.send", aliases = ["send_mail", "mail.v1"], tube = "mail")]
async fn renamed(ctx: JobContext) -> anyhow::Result<String> {
    Ok(format!("{} in {}", ctx.function(), ctx.tube()))
}

#[afterward::func(priority = 1)]
async fn urgent(ctx: JobContext, label: String) {
    probe(&ctx).note(label);
}

#[afterward::func(timeout = "50ms", retries = 1, backoff = "1ms")]
async fn hang(ctx: JobContext) {
    struct NoteDrop(JobContext);
    impl Drop for NoteDrop {
        fn drop(&mut self) {
            probe(&self.0).note(format!("dropped: {:?}", self.0.cancel_cause()));
        }
    }
    let _guard = NoteDrop(ctx);
    std::future::pending().await
}

#[afterward::func(timeout = "50ms", retries = 0)]
async fn wrap_up_on_timeout(ctx: JobContext) -> anyhow::Result<bool> {
    Ok(ctx.cancelled().await == CancelCause::TimedOut)
}

#[afterward::func(timeout = "1s", retries = 0)]
async fn quick() -> anyhow::Result<u8> {
    tokio::task::yield_now().await;
    Ok(1)
}

#[afterward::func(timeout = "1s", retries = 0)]
fn overstay(ctx: JobContext) -> anyhow::Result<()> {
    Handle::current().block_on(async {
        probe(&ctx).note(format!("{:?}", ctx.cancelled().await));
        probe(&ctx).hold(&ctx).await;
    });
    anyhow::bail!("stopped as asked")
}

#[afterward::func(concurrency = 2)]
async fn in_pairs(ctx: JobContext) {
    probe(&ctx).note("paired");
    probe(&ctx).hold(&ctx).await;
}

pub async fn the_default_name_has_no_module(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    assert_eq!(DOUBLE.name(), "double");
    let ticket = Func::named("double").on(&queue).call(r#"{"n": 4}"#).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), 8);
}

pub async fn a_name_replaces_the_default_and_aliases_lead_to_it(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    assert_eq!(RENAMED.name(), "mail.send");
    for name in ["mail.send", "send_mail", "mail.v1"] {
        let ticket = Func::named(name).on(&queue).call("{}").await.unwrap();
        assert_eq!(ticket.wait().await.unwrap(), "mail.send in mail");
    }
    let by_rust_name = Func::named("renamed").on(&queue).call("{}").await;
    assert_error(by_rust_name, ErrorKind::UnknownFunction, &["renamed"]);
}

pub async fn a_calls_tube_overrides_its_functions(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let moved = RENAMED.on(&queue).tube("bulk").call().await.unwrap();
    let plain = RENAMED.on(&queue).call().await.unwrap();
    assert_eq!(moved.wait().await.unwrap(), "mail.send in bulk");
    assert_eq!(plain.wait().await.unwrap(), "mail.send in mail");
}

pub async fn ready_calls_go_by_priority_and_then_in_order(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;

    let (note, urgent) = (NOTE.on(&queue), URGENT.on(&queue));
    note.priority(u32::MAX).call("last".into()).await.unwrap();
    note.call("default 1".into()).await.unwrap();
    urgent.priority(2000).call("demoted".into()).await.unwrap();
    urgent.call("urgent 1".into()).await.unwrap();
    note.tube("other").call("default 2".into()).await.unwrap();
    note.priority(1).call("urgent 2".into()).await.unwrap();
    note.priority(0).call("first".into()).await.unwrap();
    probe.release();

    probe.until_notes(8).await;
    let order = ["first", "urgent 1", "urgent 2", "default 1", "default 2", "demoted", "last"];
    assert_eq!(probe.notes()[1..], order);
}

pub async fn a_timeout_drops_an_async_function_and_counts_as_a_failure(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = HANG.on(&queue).call().await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::Failed, &["timed out"]);
    assert_eq!(probe.notes(), ["dropped: Some(TimedOut)"; 2]);
    let kinds: Vec<_> = probe.failures().iter().map(|failure| failure.kind).collect();
    assert_eq!(kinds, [Some(ErrorKind::TimedOut); 2]);
}

pub async fn a_function_that_succeeds_on_hearing_of_its_timeout_is_finished(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    assert!(WRAP_UP_ON_TIMEOUT.on(&queue).call().await.unwrap().wait().await.unwrap());
}

pub async fn a_timeout_counts_from_the_start_and_not_from_the_call(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let ticket = QUICK.on(&queue).call().await.unwrap();
    tokio::time::sleep(22 * MOMENT).await;
    probe.release();
    assert_eq!(ticket.wait().await.unwrap(), 1);
}

pub async fn a_plain_function_past_its_timeout_runs_until_it_returns(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    let ticket = OVERSTAY.on(&queue).call().await.unwrap();
    probe.until_note("TimedOut").await;
    let next = NOTE.on(&queue).call("next".into()).await.unwrap();
    linger().await;
    assert_eq!(counts(&queue).await, [0, 1, 1, 0]);
    assert!(probe.failures().is_empty());

    probe.release();
    assert_error(ticket.wait().await, ErrorKind::Failed, &[]);
    next.wait().await.unwrap();
}

pub async fn a_functions_concurrency_holds_back_only_its_own_calls(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(3)).await;
    let tickets = IN_PAIRS.on(&queue).call_many([(); 10]).await.unwrap();
    probe.until_notes(2).await;
    assert_eq!(DOUBLE.on(&queue).call(1).await.unwrap().wait().await.unwrap(), 2);
    linger().await;
    assert_eq!(probe.notes().len(), 2);

    probe.release();
    try_join_all(tickets.iter().map(|ticket| ticket.wait())).await.unwrap();
    assert_eq!(probe.notes().len(), 10);
}

pub async fn a_functions_concurrency_is_counted_for_each_queue(store: Store) {
    let (first, first_probe) = store.probed(Queue::builder()).await;
    let (second, second_probe) = store.probed(Queue::builder()).await;
    for (queue, probe) in [(&first, &first_probe), (&second, &second_probe)] {
        IN_PAIRS.on(queue).call_many([(); 3]).await.unwrap();
        probe.until_notes(2).await;
        assert_eq!(counts(queue).await, [0, 1, 2, 0]);
    }
}

pub async fn a_queues_concurrency_is_reached_and_not_passed(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(5)).await;
    HOLD.on(&queue).call_many([(); 4]).await.unwrap();
    HOLD_THREAD.on(&queue).call_many([(); 4]).await.unwrap();
    probe.until_notes(5).await;
    linger().await;
    assert_eq!(probe.notes().len(), 5);

    probe.release();
    until_counts(&queue, [0; 4]).await;
    assert_eq!(probe.notes().len(), 8);
}

pub async fn a_queue_with_no_concurrency_only_accepts(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(0)).await;
    let ticket = NOTE.on(&queue).call("ran".into()).await.unwrap();
    linger().await;
    assert_eq!(counts(&queue).await, [0, 1, 0, 0]);

    let drained = queue.drain(AMPLE).await.unwrap();
    assert_left(&store, &queue, &drained, &[ticket.id()]).await;
    assert!(probe.notes().is_empty());
}
