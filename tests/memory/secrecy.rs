//! Arguments and results never reach a log, a span, an error's text or `Debug` output.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{Arc, Mutex},
};

use afterward::{CancelledCall, Error, ErrorKind, Func, JobContext, Queue, testing::fresh_from};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::info_span;

use crate::{
    recorder::Recorder,
    support::{DAY, SECOND, settle, soon},
};

const SECRET: &str = "hunter2";

#[afterward::func]
async fn echo(password: String) -> Result<String, Error> {
    Ok(password)
}

#[afterward::func(retries = 1, backoff = "1ms")]
async fn reject(_password: String) -> Result<(), String> {
    Err("rejected".to_owned())
}

#[afterward::func]
async fn linger(ctx: JobContext, _password: String) {
    tracing::info!(?ctx);
    std::future::pending::<()>().await;
}

#[derive(Clone, Serialize, Deserialize)]
enum Role {
    Admin,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Strict {
    size: u8,
}

/// Refuses every text, and quotes it as careless parsers do.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Picky(String);

impl TryFrom<String> for Picky {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Err(format!("{text} will not do"))
    }
}

#[afterward::func]
async fn typed(
    _count: Option<u32>,
    _role: Option<Role>,
    _strict: Option<Strict>,
    _picky: Option<Picky>,
    _map: Option<BTreeMap<String, u32>>,
) {
}

#[afterward::func]
async fn give_unreadable(password: String) -> Result<Picky, Error> {
    Ok(Picky(password))
}

#[track_caller]
fn assert_hides(shown: &impl Debug) {
    let text = format!("{shown:#?}");
    assert!(!text.contains(SECRET), "{text}");
}

#[tokio::test(start_paused = true)]
async fn nothing_in_a_calls_life_shows_them() {
    for encodes in [false, true] {
        let recorder = Recorder::start();
        let heard = Arc::new(Mutex::new(Vec::new()));
        let (failures, runs) = (heard.clone(), heard.clone());
        let builder = Queue::builder()
            .max_buried(1)
            .on_failure(move |failure| failures.lock().unwrap().push(format!("{failure:?}")))
            .wrap(move |_, run| {
                let runs = runs.clone();
                async move {
                    let before = format!("{run:?}");
                    let outcome = run.await;
                    runs.lock().unwrap().push(format!("{before} {outcome:?}"));
                    outcome
                }
            });
        if encodes {
            live(&fresh_from(builder)).await;
        } else {
            live(&builder.build().unwrap()).await;
        }

        let trace = recorder.trace();
        assert!(!trace.events.is_empty() && !heard.lock().unwrap().is_empty());
        assert_hides(&(&*trace, heard));
    }
}

/// Takes calls to every ending, and looks at each value that the queue gives on the way.
async fn live(queue: &Queue) {
    let secret = || SECRET.to_owned();
    let finished = info_span!("request").in_scope(|| ECHO.on(queue).call_sync(secret())).unwrap();
    assert_eq!(soon(finished.wait()).await.unwrap(), SECRET);
    assert_hides(&(finished, ECHO.on(queue), queue));

    for failed in REJECT.on(queue).call_many([secret(), secret()]).await.unwrap() {
        assert_hides(&(soon(failed.wait()).await.unwrap_err(), failed));
    }
    assert_hides(&queue.buried(1).await.unwrap()[0]);

    let cut = ECHO.on(queue).after(DAY).call(secret()).await.unwrap();
    LINGER.on(queue).call(secret()).await.unwrap();
    settle().await;
    let missed = queue.shutdown(SECOND).await.unwrap_err();
    assert_hides(&(&missed, missed.drained().unwrap(), soon(cut.wait()).await.unwrap_err()));

    let saved = serde_json::to_string(&missed.into_cancelled()).unwrap();
    assert_eq!(saved.matches(SECRET).count(), 2);
    let read: Vec<CancelledCall> = serde_json::from_str(&saved).unwrap();
    assert_hides(&read);
    assert_hides(&queue.restore(read).await.unwrap_err());
}

#[tokio::test]
async fn a_pending_call_does_not_show_them() {
    let queue = fresh_from(Queue::builder());
    ECHO.after(DAY).call(SECRET.to_owned()).await.unwrap();
    assert_hides(&(&queue.pending(&ECHO)[0], &queue));
}

#[tokio::test]
async fn a_refusal_of_bad_json_does_not_quote_it() {
    let _queue = fresh_from(Queue::builder());
    let misfits = [
        json!(SECRET),
        json!({"_count": SECRET}),
        json!({"_count": format!("a, expected {SECRET}")}),
        json!({"_count": format!("{SECRET} at line 1")}),
        json!({"_role": SECRET}),
        json!({"_strict": {SECRET: 1}}),
        json!({"_picky": SECRET}),
        json!({"_map": {SECRET: SECRET}}),
    ];
    let cut_short = format!(r#"{{"_picky": "{SECRET}"#);
    for json in misfits.iter().map(ToString::to_string).chain([cut_short]) {
        let error = Func::named("typed").call(&json).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadJson, "{json}");
        assert_hides(&error);
    }
}

#[tokio::test]
async fn a_value_that_would_not_read_back_is_not_quoted() {
    let recorder = Recorder::start();
    let _queue = fresh_from(Queue::builder());
    let picky = Some(Picky(SECRET.to_owned()));
    assert_hides(&TYPED.call(None, None, None, picky, None).await.unwrap_err());

    let ticket = GIVE_UNREADABLE.call(SECRET.to_owned()).await.unwrap();
    assert_hides(&soon(ticket.wait()).await.map(drop).unwrap_err());
    assert_hides(&*recorder.trace());
}
