//! The spans and events that a queue gives.

use afterward::Error;
use tokio::time::sleep;
use tracing::{Level, info_span};

use crate::{
    recorder::Recorder,
    support::{DAY, DOOMED, FAIL_ONCE, HOLD, HOUR, NOTE, PATIENCE, one_thread, probed, settle},
};

#[afterward::func(tube = "chat")]
async fn speak() {
    tokio::task::yield_now().await;
    tracing::info!("hello");
}

#[afterward::func]
async fn chain(left: u32) -> Result<(), Error> {
    if left > 1 {
        CHAIN.call(left - 1).await?;
    }
    Ok(())
}

#[afterward::func(retries = 0)]
async fn explode() {
    panic!("boom");
}

#[tokio::test(start_paused = true)]
async fn a_run_has_one_span_that_names_it_and_holds_its_events() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder);
    let ticket = SPEAK.on(&queue).call().await.unwrap();
    queue.drain(PATIENCE).await.unwrap();

    let trace = recorder.trace();
    let [span] = &trace.spans[..] else { panic!("{trace:?}") };
    let fields = ["function", "tube", "id", "attempt"].map(|name| span.fields.get(name));
    assert_eq!((span.name, fields), ("job", ["speak", "chat", &ticket.id().to_string(), "1"]));
    assert!(span.is_closed, "a held ticket keeps the span open");
    let [event] = &trace.events[..] else { panic!("{trace:?}") };
    assert_eq!((event.fields.get("message"), event.span), ("hello", Some(0)));
}

#[tokio::test(start_paused = true)]
async fn a_run_follows_from_a_callers_span_that_has_closed_before_it() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder);
    info_span!("request").in_scope(|| NOTE.on(&queue).call_sync(1)).unwrap();
    assert!(recorder.trace().spans[0].is_closed, "the call keeps its caller's span open");
    queue.drain(PATIENCE).await.unwrap();

    let trace = recorder.trace();
    let [_, run] = &trace.spans[..] else { panic!("{trace:?}") };
    assert_eq!((run.parent, &run.follows[..]), (None, &[0][..]));
}

#[tokio::test(start_paused = true)]
async fn a_waiting_call_keeps_no_span_open() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder);
    info_span!("request").in_scope(|| NOTE.on(&queue).after(DAY).call_sync(1)).unwrap();
    info_span!("request").in_scope(|| FAIL_ONCE.on(&queue).call_sync()).unwrap();
    settle().await;
    assert_eq!(queue.counts().await.unwrap().waiting, 2);
    assert!(recorder.trace().spans.iter().all(|span| span.is_closed));
}

#[tokio::test(start_paused = true)]
async fn each_attempt_of_a_delayed_call_has_a_span_that_follows_from_the_caller() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder);
    let request = info_span!("request");
    request.in_scope(|| FAIL_ONCE.on(&queue).after(HOUR).call_sync()).unwrap();
    sleep(DAY).await;

    let trace = recorder.trace();
    let runs = trace.spans[1..].iter().map(|run| (run.fields.get("attempt"), run.follows.clone()));
    assert_eq!(runs.collect::<Vec<_>>(), [("1", vec![0]), ("2", vec![0])]);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_a_hundred_thousand_calls_neither_nests_nor_keeps_spans_open() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder);
    CHAIN.on(&queue).call(100_000).await.unwrap();
    queue.drain(PATIENCE).await.unwrap();

    let trace = recorder.trace();
    assert_eq!(trace.spans.len(), 100_000);
    assert!(trace.most_open <= 2, "{} spans were open at once", trace.most_open);
    for (caller, span) in trace.spans[1..].iter().enumerate() {
        assert_eq!((span.parent, &span.follows[..], span.is_closed), (None, &[caller][..], true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_will_be_retried_is_one_warning() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder);
    let id = FAIL_ONCE.on(&queue).call().await.unwrap().id().to_string();
    sleep(DAY).await;

    let trace = recorder.trace();
    let [event] = &trace.events[..] else { panic!("{trace:?}") };
    let fields = ["function", "id", "attempt", "error"].map(|name| event.fields.get(name));
    assert_eq!((event.level, fields), (Level::WARN, ["fail_once", &id, "1", "not yet"]));
    assert_ne!(event.fields.get("retry_in"), "");
}

#[tokio::test(start_paused = true)]
async fn a_burial_is_one_error() {
    for (function, text) in [(&DOOMED, "out of luck"), (&EXPLODE, "boom")] {
        let recorder = Recorder::start();
        let (queue, _) = probed(|builder| builder);
        let id = function.on(&queue).call().await.unwrap().id().to_string();
        queue.drain(PATIENCE).await.unwrap();

        let trace = recorder.trace();
        let [event] = &trace.events[..] else { panic!("{trace:?}") };
        let fields = ["function", "id"].map(|name| event.fields.get(name));
        assert_eq!((event.level, fields), (Level::ERROR, [function.name(), &id]));
        assert!(event.fields.get("error").contains(text), "{event:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_oldest_buried_call_is_an_error_that_names_it() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder.max_buried(1));
    let tickets = DOOMED.on(&queue).call_many([(); 2]).await.unwrap();
    queue.drain(PATIENCE).await.unwrap();

    let trace = recorder.trace();
    let [_, _, dropped] = trace.events_at(Level::ERROR)[..] else { panic!("{trace:?}") };
    assert!(dropped.get("message").contains("dropped"), "{dropped:?}");
    assert_eq!(dropped.get("id"), tickets[0].id().to_string());
}

#[tokio::test(start_paused = true)]
async fn a_drain_warns_once_for_each_function_with_its_count() {
    let recorder = Recorder::start();
    let (queue, _) = probed(|builder| builder);
    for function in [&NOTE, &HOLD, &NOTE, &HOLD, &NOTE] {
        function.on(&queue).after(DAY).call(1).await.unwrap();
    }
    queue.drain(PATIENCE).await.unwrap();
    queue.drain(PATIENCE).await.unwrap();

    let trace = recorder.trace();
    let warnings = trace.events_at(Level::WARN).into_iter();
    let mut counts: Vec<_> = warnings.map(|it| (it.get("function"), it.get("count"))).collect();
    counts.sort_unstable();
    assert_eq!(counts, [("hold", "2"), ("note", "3")]);
}

#[test]
fn a_runtime_that_ends_before_a_drain_is_an_error_with_the_count() {
    let recorder = Recorder::start();
    let runtime = one_thread();
    let (queue, _) = probed(|builder| builder.runtime(runtime.handle().clone()));
    NOTE.on(&queue).call_sync(1).unwrap();
    NOTE.on(&queue).after(DAY).call_sync(2).unwrap();
    drop(runtime);

    let trace = recorder.trace();
    let [error] = trace.events_at(Level::ERROR)[..] else { panic!("{trace:?}") };
    assert_eq!(error.get("count"), "2");
}
