//! Calls over HTTP, in both modes.

use afterward::{ErrorKind, Func, JobState::*, Queue, http::PATH};
use axum::body::Body;
use futures::stream;
use serde_json::json;
use tokio::spawn;

use crate::{client::*, site::*, specimens::*, stores::suite};

suite! {
    everywhere: [
        an_enqueued_call_is_answered_with_its_id_and_keeps_its_options,
        a_run_is_one_attempt_whose_status_says_whether_to_retry,
        a_run_is_cancelled_when_its_client_goes_away,
        a_drain_waits_for_both_modes_and_a_shutdown_turns_both_away,
    ],
    in_memory: [
        a_full_queue_is_unavailable,
        a_bad_request_is_told_its_cause_and_makes_no_job,
        the_largest_arguments_fit_and_a_larger_body_is_not_read_to_its_end,
        a_run_that_a_shutdown_stops_is_to_be_retried,
        a_client_that_joined_a_job_does_not_cancel_it,
    ],
}

#[afterward::func]
async fn repeat(text: String, times: usize) -> anyhow::Result<String> {
    Ok(text.repeat(times))
}

#[afterward::func]
async fn explode() {
    panic!("a fuse blew");
}

pub async fn an_enqueued_call_is_answered_with_its_id_and_keeps_its_options(site: Site) {
    assert_eq!(PATH, "/_/queue/delay");
    let listed = ACT.tube("mail").priority(7).unique("report");
    let router = invoker(&site.queue).enqueue(&listed).enqueue(Func::named("double")).router();
    let first = invoke(&router, "act", json!({ "n": 1 })).await;
    let id = first.id(202);
    assert_eq!(first.json(202), json!({ "id": id, "joined": false }));
    let second = invoke(&router, "act", json!({ "n": 2 })).await;
    assert_eq!(second.json(202), json!({ "id": id, "joined": true }));

    site.puppets.start_of(1).await.exit(Exit::Fail);
    site.puppets.run([1]).await;
    until_in(&site.other.job(id), Finished).await;
    let info = site.other.job(id).info().await.unwrap();
    assert_eq!((&*info.tube, info.priority, info.attempts), ("mail", 7, 2));

    let doubled = site.other.job(invoke(&router, "double", json!({ "n": 21 })).await.id(202));
    until_in(&doubled, Finished).await;
    assert_eq!(doubled.result().await.unwrap().unwrap().bytes, "42");
}

pub async fn a_run_is_one_attempt_whose_status_says_whether_to_retry(site: Site) {
    let router = invoker(&site.queue).run(&ACT).run(&EXPLODE).run(&REPEAT).router();
    let exits = [
        (Exit::Succeed, 200, Finished, ""),
        (Exit::GiveUp, 200, Buried, "told to give up"),
        (Exit::Fail, 500, Aborted, "told to fail"),
        (Exit::RetryLater, 500, Aborted, ""),
    ];
    for (exit, status, state, error) in exits {
        let answer = spawn(invoke(&router, "act", json!({ "n": 7 })));
        let attempt = site.puppets.start_of(7).await;
        assert!(!answer.is_finished());
        attempt.exit(exit);
        let answer = answer.await.unwrap();
        assert_eq!(answer.json(status)["state"], json!(state));
        match state {
            Finished => assert_eq!(answer.json(status)["result"], 7),
            _ => answer.assert_error(status, error),
        }
        let info = site.other.job(answer.id(status)).info().await.unwrap();
        assert_eq!((info.state, info.attempts), (state, 1));
    }
    post(&router, r#"{"function":"explode"}"#).await.assert_error(500, "a fuse blew");

    // Its work is done, even if its value cannot be kept.
    let large = invoke(&router, "repeat", json!({ "text": "0123456789", "times": 110_000 })).await;
    assert_eq!(large.status, 200);

    site.queue.pause_tube(PAUSED).await.unwrap();
    let hasty = invoker(&site.queue).run(&ACT.tube(PAUSED)).run_limit(MOMENT).router();
    let late = invoke(&hasty, "act", json!({ "n": 8 })).await;
    late.assert_error(504, "50ms");
    assert_eq!(state_of(&site.other.job(late.id(504))).await, Some(Aborted));
}

pub async fn a_run_is_cancelled_when_its_client_goes_away(site: Site) {
    let router = invoker(&site.queue).run(&ACT).run(&DOUBLE.tube(PAUSED)).router();
    let client = spawn(invoke(&router, "act", json!({ "n": 1 })));
    let attempt = site.puppets.start_of(1).await;
    linger().await; // A worker may start the job before its caller hears that it is stored.
    client.abort();
    soon("the function to hear of it", attempt.ctx.cancelled()).await;
    attempt.exit(Exit::Fail);
    site.assert_all_ended().await;

    site.queue.pause_tube(PAUSED).await.unwrap();
    let client = spawn(invoke(&router, "double", json!({ "n": 1 })));
    until_one_is(&site.queue, Ready).await;
    client.abort();
    site.assert_all_ended().await;
    assert_eq!(site.queue.count(Aborted).await.unwrap(), 2);
}

pub async fn a_client_that_joined_a_job_does_not_cancel_it(site: Site) {
    let router = invoker(&site.queue).run(&ACT.unique("report")).router();
    let first = spawn(invoke(&router, "act", json!({ "n": 1 })));
    let attempt = site.puppets.start_of(1).await;
    let second = tokio::time::timeout(MOMENT, invoke(&router, "act", json!({ "n": 2 }))).await;
    assert!(second.is_err());
    linger().await;
    assert_eq!(attempt.ctx.cancel_cause(), None);
    attempt.succeed();
    assert_eq!(first.await.unwrap().json(200)["result"], 1);
}

pub async fn a_drain_waits_for_both_modes_and_a_shutdown_turns_both_away(store: Store) {
    let puppets = Puppets::new();
    let queue = store.queue(Queue::builder().state(puppets.clone())).await;
    let router = invoker(&queue).run(&ACT).enqueue(&UNDERSTUDY).router();
    let run = spawn(invoke(&router, "act", json!({ "n": 1 })));
    let first = puppets.start_of(1).await;
    let enqueued = invoke(&router, "understudy", json!({ "n": 2 })).await.id(202);
    let second = puppets.start_of(2).await;
    let drain = spawn_drain(&queue, AMPLE);
    soon("the drain", first.ctx.draining()).await;
    second.succeed();
    linger().await;
    assert!(!drain.is_finished());
    first.succeed();
    drain.await.unwrap().unwrap();
    assert_eq!(run.await.unwrap().json(200)["result"], 1);
    assert_eq!(state_of(&queue.job(enqueued)).await, Some(Finished));

    assert!(!queue.is_closed());
    queue.shutdown(AMPLE).await.unwrap();
    assert!(queue.is_closed());
    for function in ["act", "understudy"] {
        invoke(&router, function, json!({ "n": 4 })).await.assert_error(503, "shut down");
    }
}

pub async fn a_run_that_a_shutdown_stops_is_to_be_retried(site: Site) {
    let run = spawn(invoke(&invoker(&site.queue).run(&ACT).router(), "act", json!({ "n": 1 })));
    let _attempt = site.puppets.start_of(1).await;
    assert_error(site.queue.shutdown(MOMENT).await, ErrorKind::DeadlineMissed, &[]);
    let answer = run.await.unwrap();
    assert!(answer.status >= 500, "{answer:?}");
}

pub async fn a_full_queue_is_unavailable(store: Store) {
    let queue = store.queue(Queue::builder().capacity(1)).await;
    let router = invoker(&queue).enqueue(&DOUBLE.after(HOUR)).run(&ACT).router();
    invoke(&router, "double", json!({ "n": 1 })).await.id(202);
    for function in ["double", "act"] {
        invoke(&router, function, json!({ "n": 1 })).await.assert_error(503, "full");
    }
}

pub async fn a_bad_request_is_told_its_cause_and_makes_no_job(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let nested = format!(r#"{{"function":"double","arguments":{}"#, "[".repeat(100_000));
    let cases = [
        (r#"{"function":"fail","arguments":{"reason":""}}"#, 404, "fail"),
        (r#"{"function":"missing"}"#, 404, "missing"),
        ("", 400, "JSON"),
        ("{", 400, "EOF"),
        ("7", 400, "`function`"),
        (r#"{"arguments":{}}"#, 400, "`function`"),
        (r#"{"function":"double","arguments":{"n":1},"tube":"other"}"#, 400, "`tube`"),
        (r#"{"function":"double"}"#, 400, "`n`"),
        (r#"{"function":"double","arguments":{"n":"one"}}"#, 400, "u64"),
        (r#"{"function":"double","arguments":{"n":1,"extra":2}}"#, 400, "extra"),
        (&nested, 400, "JSON"),
    ];
    for router in [invoker(&queue).enqueue(&DOUBLE).router(), invoker(&queue).run(&DOUBLE).router()]
    {
        for (body, status, word) in cases {
            post(&router, body.to_owned()).await.assert_error(status, word);
        }
        post(&router, vec![0xff, 0xfe]).await.assert_error(400, "JSON");
        assert!(invoke(&router, &"é".repeat(100_000), json!({})).await.body.len() < 1000);
        assert_eq!(send(&router, &format!("GET {PATH}"), &[BEARER], "").await.status, 405);
    }
    invoke(&invoker(&queue).router(), "double", json!({ "n": 1 }))
        .await
        .assert_error(404, "double");
    assert!(queue.jobs().all().await.unwrap().is_empty());
}

pub async fn the_largest_arguments_fit_and_a_larger_body_is_not_read_to_its_end(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let router = invoker(&queue).run(&REPEAT).router();
    let most = (1 << 20) - json!({ "text": "", "times": 0 }).to_string().len();
    let of = |length| invoke(&router, "repeat", json!({ "text": "x".repeat(length), "times": 0 }));
    assert_eq!(of(most).await.json(200)["result"], "");
    of(most + 5000).await.assert_error(413, "limit");
    let endless = stream::repeat(Ok::<_, !>(vec![b' '; 4096]));
    post(&router, Body::from_stream(endless)).await.assert_error(413, "limit");
}
