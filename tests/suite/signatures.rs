//! The shapes that a function may have.

use std::{collections::BTreeMap, thread};

use afterward::{ErrorKind, Func, JobContext, Queue};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    stores::{Store, suite},
    support::{DOUBLE, HOLD_THREAD, assert_error},
};

suite! {
    everywhere: [
        a_function_may_have_no_parameters,
        twelve_parameters_arrive_in_order,
        a_plain_function_gives_its_value_or_its_error,
        a_string_will_do_as_an_error,
        plain_functions_block_no_thread_of_the_runtime,
        awkward_values_survive_as_arguments_and_results,
        serde_attributes_on_parameters_apply,
        arguments_are_encoded_only_when_they_are_stored,
    ],
}

#[afterward::func]
async fn nothing() {}

#[afterward::func]
#[allow(clippy::too_many_arguments)]
async fn twelve(
    ctx: JobContext,
    a: u8,
    b: u16,
    c: u32,
    d: u64,
    e: i8,
    f: i64,
    g: f64,
    h: bool,
    i: char,
    j: String,
    k: Option<u8>,
    l: Vec<u8>,
) -> anyhow::Result<String> {
    Ok(format!("{} {a} {b} {c} {d} {e} {f} {g} {h} {i} {j} {k:?} {l:?}", ctx.function()))
}

#[afterward::func(retries = 0)]
fn parse(text: String) -> Result<u32, std::num::ParseIntError> {
    text.parse()
}

#[afterward::func(retries = 0)]
async fn complain() -> Result<(), &'static str> {
    Err("a plain string")
}

#[afterward::func]
fn thread_of_plain() -> anyhow::Result<String> {
    Ok(format!("{:?}", thread::current().id()))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u64,
    note: String,
    prices: BTreeMap<String, f64>,
}

#[afterward::func]
async fn echo(order: Order) -> anyhow::Result<Order> {
    Ok(order)
}

#[afterward::func]
async fn attributed(
    #[serde(rename = "userId")] user: u64,
    #[serde(default)] tags: Vec<String>,
    #[serde(alias = "lang")] language: String,
) -> anyhow::Result<String> {
    Ok(format!("{user} {tags:?} {language}"))
}

#[afterward::func]
async fn with_cache(#[serde(skip)] cached: u8) -> anyhow::Result<u8> {
    Ok(cached)
}

pub async fn a_function_may_have_no_parameters(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    NOTHING.on(&queue).call().await.unwrap().wait().await.unwrap();
    let by_name = Func::named("nothing").on(&queue).call("{}").await.unwrap();
    assert_eq!(by_name.wait().await.unwrap(), json!(null));
}

pub async fn twelve_parameters_arrive_in_order(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let call =
        TWELVE.on(&queue).call(1, 2, 3, 4, -5, -6, 7.5, true, 'i', "j".into(), None, vec![12]);
    let text = call.await.unwrap().wait().await.unwrap();
    assert_eq!(text, "twelve 1 2 3 4 -5 -6 7.5 true i j None [12]");
}

pub async fn a_plain_function_gives_its_value_or_its_error(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let good = PARSE.on(&queue).call("42".into()).await.unwrap();
    let bad = PARSE.on(&queue).call("many".into()).await.unwrap();
    assert_eq!(good.wait().await.unwrap(), 42);
    assert_error(bad.wait().await, ErrorKind::Failed, &["invalid digit"]);
    assert_eq!(parse("7".into()), Ok(7), "the function itself stays as written");
}

pub async fn a_string_will_do_as_an_error(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = COMPLAIN.on(&queue).call().await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::Failed, &["a plain string"]);
}

pub async fn plain_functions_block_no_thread_of_the_runtime(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    // More than the runtime has workers.
    let held = HOLD_THREAD.on(&queue).call_many([(); 8]).await.unwrap();
    probe.until_notes(8).await;

    assert_eq!(DOUBLE.on(&queue).call(2).await.unwrap().wait().await.unwrap(), 4);
    let thread = THREAD_OF_PLAIN.on(&queue).call().await.unwrap().wait().await.unwrap();
    assert_ne!(thread, format!("{:?}", thread::current().id()));
    probe.release();
    for ticket in held {
        ticket.wait().await.unwrap();
    }
}

pub async fn awkward_values_survive_as_arguments_and_results(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let prices = BTreeMap::from([("tea".into(), 0.1 + 0.2), ("\0".into(), f64::MAX)]);
    let order = Order { id: u64::MAX, note: "nul \0 crab 🦀 \"quoted\" \\".into(), prices };
    let ticket = ECHO.on(&queue).call(order.clone()).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), order);
}

pub async fn serde_attributes_on_parameters_apply(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let by_name = Func::named("attributed").on(&queue);
    let ticket = by_name.call(json!({"userId": 7, "lang": "eo"})).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), "7 [] eo");
    let unrenamed = by_name.call(json!({"user": 7, "language": "eo"})).await;
    assert_error(unrenamed, ErrorKind::BadJson, &["userId"]);

    let typed = ATTRIBUTED.on(&queue).call(8, vec!["new".into()], "cy".into()).await.unwrap();
    assert_eq!(typed.wait().await.unwrap(), r#"8 ["new"] cy"#);
}

pub async fn arguments_are_encoded_only_when_they_are_stored(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let cached = WITH_CACHE.on(&queue).call(9).await.unwrap().wait().await.unwrap();
    assert_eq!(cached, if store.is_durable() { 0 } else { 9 });

    let order = Order { id: 1, note: String::new(), prices: [("tea".into(), f64::NAN)].into() };
    let called = ECHO.on(&queue).call(order).await;
    if store.is_durable() {
        assert_error(called, ErrorKind::BadJson, &["NaN"]);
    } else {
        assert!(called.unwrap().wait().await.unwrap().prices["tea"].is_nan());
    }
}
