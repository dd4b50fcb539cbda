//! What a function knows of itself: its context, state and metadata.

use std::collections::BTreeMap;

use afterward::{ErrorKind, JobContext, JobId, Queue};

use crate::{
    stores::{Store, suite},
    support::{AMPLE, MOMENT, assert_error, probe},
};

suite! {
    everywhere: [
        the_context_describes_the_attempt,
        the_context_signals_a_drain,
        state_is_found_by_type_and_the_later_value_wins,
        missing_state_names_its_type_and_the_fix,
        a_function_calls_its_own_queue_unless_it_names_another,
        metadata_travels_with_its_own_call_only,
        metadata_is_inherited_down_a_chain,
        on_call_fills_metadata_between_the_inherited_and_the_calls_own,
        on_call_runs_in_the_callers_task,
    ],
}

struct Greeting(&'static str);

#[afterward::func]
async fn introspect(ctx: JobContext) -> anyhow::Result<(JobId, String, u32, String, bool)> {
    let is_calm = !ctx.is_draining() && ctx.cancel_cause().is_none() && ctx.metadata().is_empty();
    Ok((ctx.id(), ctx.function().into(), ctx.attempt(), ctx.tube().into(), is_calm))
}

#[afterward::func(retries = 0)]
async fn greet(ctx: JobContext) -> anyhow::Result<String> {
    Ok(format!("{} {}", ctx.state::<Greeting>()?.0, ctx.state::<u32>()?))
}

#[afterward::func]
async fn read_metadata(ctx: JobContext) -> anyhow::Result<BTreeMap<String, String>> {
    Ok(ctx.metadata().iter().map(|(key, value)| (key.into(), value.into())).collect())
}

#[afterward::func]
async fn relay(ctx: JobContext) -> anyhow::Result<BTreeMap<String, String>> {
    let seen = RELAY_PLAIN.metadata("hop", "relay").call().await?.wait().await?;
    assert_eq!(ctx.metadata().get("hop"), Some("test"));
    Ok(seen)
}

#[afterward::func]
fn relay_plain() -> anyhow::Result<BTreeMap<String, String>> {
    let runtime = tokio::runtime::Handle::current();
    runtime.block_on(async { Ok(READ_METADATA.after(MOMENT).call().await?.wait().await?) })
}

#[afterward::func]
async fn greet_here_and_there(ctx: JobContext) -> anyhow::Result<[String; 3]> {
    let unnamed = GREET.call().await?;
    let current = GREET.on(&Queue::current()?).call().await?;
    let other = GREET.on(ctx.state::<Queue>()?).call().await?;
    Ok([unnamed.wait().await?, current.wait().await?, other.wait().await?])
}

#[afterward::func]
async fn work_until_drain(ctx: JobContext) -> anyhow::Result<bool> {
    probe(&ctx).note("working");
    ctx.draining().await;
    Ok(ctx.is_draining() && ctx.cancel_cause().is_none())
}

fn map<const N: usize>(entries: [(&str, &str); N]) -> BTreeMap<String, String> {
    entries.map(|(key, value)| (key.into(), value.into())).into()
}

pub async fn the_context_describes_the_attempt(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    // A drain that is over is none of a later attempt's business.
    queue.drain(AMPLE).await.unwrap();
    let ticket = INTROSPECT.on(&queue).call().await.unwrap();
    let expected = (ticket.id(), "introspect".into(), 1, "default".into(), true);
    assert_eq!(ticket.wait().await.unwrap(), expected);
}

pub async fn the_context_signals_a_drain(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = WORK_UNTIL_DRAIN.on(&queue).call().await.unwrap();
    probe.until_note("working").await;
    queue.drain(AMPLE).await.unwrap();
    assert!(ticket.wait().await.unwrap());
}

pub async fn state_is_found_by_type_and_the_later_value_wins(store: Store) {
    let builder = Queue::builder().state(Greeting("hi")).state(7u32).state(Greeting("hello"));
    let queue = store.queue(builder).await;
    assert_eq!(GREET.on(&queue).call().await.unwrap().wait().await.unwrap(), "hello 7");
}

pub async fn missing_state_names_its_type_and_the_fix(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = GREET.on(&queue).call().await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::Failed, &["Greeting", "Builder::state"]);
}

pub async fn a_function_calls_its_own_queue_unless_it_names_another(store: Store) {
    let other = store.queue(Queue::builder().state(Greeting("there")).state(2u32)).await;
    let builder = Queue::builder().state(Greeting("here")).state(1u32).state(other);
    let queue = store.queue(builder).await;
    let ticket = GREET_HERE_AND_THERE.on(&queue).call().await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), ["here 1", "here 1", "there 2"]);
}

pub async fn metadata_travels_with_its_own_call_only(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(1)).await;
    let read = READ_METADATA.on(&queue);
    let tagged = read.metadata("tenant", "old").metadata("tenant", "acme").metadata("🦀", "\0");
    let (tagged, bare) = (tagged.call().await.unwrap(), read.call().await.unwrap());
    assert_eq!(tagged.wait().await.unwrap(), map([("tenant", "acme"), ("🦀", "\0")]));
    assert_eq!(bare.wait().await.unwrap(), map([]));
}

pub async fn metadata_is_inherited_down_a_chain(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let call = RELAY.on(&queue).metadata("tenant", "acme").metadata("hop", "test").call();
    let seen = call.await.unwrap().wait().await.unwrap();
    assert_eq!(seen, map([("tenant", "acme"), ("hop", "relay")]));
}

pub async fn on_call_fills_metadata_between_the_inherited_and_the_calls_own(store: Store) {
    let builder = Queue::builder()
        .on_call(|metadata| {
            let trail = format!("{}.", metadata.get("trail").unwrap_or_default());
            metadata.insert("trail", trail);
            metadata.insert("last", "first hook");
        })
        .on_call(|metadata| {
            metadata.insert("last", "second hook");
            metadata.remove("once");
        });
    let queue = store.queue(builder).await;

    let call = RELAY.on(&queue).metadata("hop", "test").metadata("once", "yes").call();
    let seen = call.await.unwrap().wait().await.unwrap();
    assert_eq!(seen, map([("trail", "..."), ("last", "second hook"), ("hop", "relay")]));
    let own = READ_METADATA.on(&queue).metadata("last", "call").call().await.unwrap();
    assert_eq!(own.wait().await.unwrap()["last"], "call");
}

pub async fn on_call_runs_in_the_callers_task(store: Store) {
    tokio::task_local! {
        static REQUEST: &'static str;
    }
    let builder = Queue::builder().on_call(|metadata| metadata.insert("request", REQUEST.get()));
    let queue = store.queue(builder).await;
    let ticket = REQUEST.scope("r-17", READ_METADATA.on(&queue).call()).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), map([("request", "r-17")]));
}
