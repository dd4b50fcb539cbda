//! Arguments and results never reach a log, a span, an error or `Debug` output.

use afterward::{Func, JobContext, Queue};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    stores::{Store, suite},
    support::{HOUR, MOMENT, probe},
};

suite! {
    everywhere: [
        runs_failures_and_burials_show_no_argument_or_result,
        a_drains_report_shows_no_argument,
        a_refusal_of_bad_json_quotes_no_value,
    ],
}

const SECRET: &str = "hunter2";

#[afterward::func(retries = 1, backoff = "1ms")]
async fn log_in(ctx: JobContext, password: String, failures: u32) -> anyhow::Result<String> {
    tracing::info!(?ctx, "logging in");
    anyhow::ensure!(ctx.attempt() > failures, "the directory is down");
    Ok(format!("token for {password}"))
}

#[afterward::func]
async fn keep_secret(ctx: JobContext, _password: String) {
    probe(&ctx).note("held");
    probe(&ctx).hold(&ctx).await;
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Credentials {
    pin: Option<u32>,
    role: Option<Role>,
    limits: Option<std::collections::BTreeMap<String, u8>>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Role {
    Admin,
}

#[afterward::func]
async fn check(_credentials: Credentials) {}

#[track_caller]
fn assert_discreet(texts: &[String]) {
    assert!(!texts.is_empty());
    for text in texts {
        assert!(!text.contains(SECRET), "{text}");
    }
}

pub async fn runs_failures_and_burials_show_no_argument_or_result(store: Store) {
    let log = store.record_log();
    let builder = Queue::builder()
        .wrap(|_, run| async move {
            tracing::info!(?run);
            run.await.inspect(|done| tracing::info!(?done))
        })
        .on_failure(|failure| tracing::info!(?failure));
    let queue = store.queue(builder).await;
    let finished = LOG_IN.on(&queue).call(SECRET.into(), 1).await.unwrap();
    let buried = LOG_IN.on(&queue).call(SECRET.into(), 2).await.unwrap();
    assert!(finished.wait().await.unwrap().contains(SECRET));
    let error = buried.wait().await.unwrap_err();

    let listed = queue.buried(10).await.unwrap();
    assert_discreet(&[format!("{finished:?} {buried:?} {error} {error:?} {listed:?} {queue:?}")]);
    assert!(!log.lines_with(&["SPAN", "log_in"]).is_empty());
    assert!(!log.lines_with(&["ERROR", "log_in"]).is_empty());
    assert_discreet(&log.lines_with(&[]));
}

pub async fn a_drains_report_shows_no_argument(store: Store) {
    let log = store.record_log();
    let (queue, probe) = store.probed(Queue::builder()).await;
    let func = KEEP_SECRET.on(&queue).metadata("token", SECRET);
    func.call(SECRET.into()).await.unwrap();
    func.after(HOUR).call(SECRET.into()).await.unwrap();
    probe.until_note("held").await;

    let error = queue.drain(MOMENT).await.unwrap_err();
    assert_discreet(&[format!("{func:?} {error} {error:?} {:?}", error.drained().unwrap())]);
    for call in error.into_cancelled() {
        let saved = serde_json::to_string(&call).unwrap();
        let read: afterward::CancelledCall = serde_json::from_str(&saved).unwrap();
        assert_discreet(&[format!("{read:?} {:?}", read.metadata())]);
    }
    assert_discreet(&log.lines_with(&[]));
}

pub async fn a_refusal_of_bad_json_quotes_no_value(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let wrong = [
        json!(SECRET),
        json!({"pin": SECRET}),
        json!({"pin": format!("a, expected {SECRET}")}),
        json!({"role": SECRET}),
        json!({"limits": {SECRET: 300}}),
        json!({SECRET: 1}),
    ];
    let wrapped = wrong.map(|value| json!({"_credentials": value}).to_string());
    for json in wrapped.into_iter().chain([SECRET.into(), json!(SECRET).to_string()]) {
        let error = Func::named("check").on(&queue).call(json).await.unwrap_err();
        assert_discreet(&[format!("{error} {error:?}")]);
    }
    let right = json!({"_credentials": {"pin": 1}});
    Func::named("check").on(&queue).call(right).await.unwrap();
}
