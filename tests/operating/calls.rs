//! A job's arguments, calls with one attempt, and the hooks that metrics are built on.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use afterward::{Action, ErrorKind, Func, JobContext, JobKind, JobState::*, Queue};
use tokio::{sync::mpsc, time::sleep};

use crate::{site::*, specimens::*, stores::suite};

suite! {
    everywhere: [
        arguments_are_shown_for_as_long_as_they_are_kept,
        a_call_made_once_is_aborted_by_a_failure_and_its_own_calls_retry,
        hooks_hear_of_accepted_calls_and_of_how_long_each_was_due,
    ],
    in_memory: [
        arguments_without_a_json_form_are_an_error,
        a_refused_call_is_not_heard_of_and_only_a_shutdown_closes,
    ],
}

#[afterward::func]
async fn scale(by: f64) {
    assert!(by.is_finite());
}

#[afterward::func]
async fn delegate(n: u64) -> anyhow::Result<()> {
    ACT.call(n).await?;
    Ok(())
}

#[afterward::func(retries = 3, backoff = "1ms")]
async fn crash(ctx: JobContext) {
    panic!("attempt {} crashed", ctx.attempt());
}

pub async fn arguments_are_shown_for_as_long_as_they_are_kept(site: Site) {
    // Until then, a queue in memory may keep no arguments of a running call.
    site.queue.activity(HOUR, HOUR).await.unwrap();
    let specimens = Specimens::new(&site).await;
    for (kind, state, job) in &specimens.jobs {
        let expected = match (kind, state) {
            (JobKind::Call, _) if state.is_final() && !site.store.is_durable() => None,
            (JobKind::Call, Buried) => Some(r#"{"reason":"no"}"#),
            (JobKind::Call, Finished) => Some(r#"{"n":1}"#),
            (JobKind::Call, _) => Some(r#"{"n":0}"#),
            (JobKind::Put, _) if !state.is_final() => Some("body"),
            _ => None,
        };
        let found = site.other.job(job.id()).arguments().await.unwrap();
        assert_eq!(found, expected.map(Into::into), "of a {state} {kind:?}");
        assert_error(job.clone().owned_by("stranger").arguments().await, ErrorKind::NotFound, &[]);
    }

    let debounced = ACT.on(&site.queue).debounce("save", HOUR);
    let job = site.other.job(debounced.call(1).await.unwrap().id());
    debounced.call(u64::MAX).await.unwrap();
    assert_eq!(job.arguments().await.unwrap().unwrap(), r#"{"n":18446744073709551615}"#);
    job.apply(&Action::Delete).await.unwrap();
    assert_error(job.arguments().await, ErrorKind::NotFound, &[]);
}

pub async fn arguments_without_a_json_form_are_an_error(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let ticket = SCALE.on(&queue).after(HOUR).call(f64::NAN).await.unwrap();
    assert_error(queue.job(ticket.id()).arguments().await, ErrorKind::BadJson, &[]);
}

pub async fn a_call_made_once_is_aborted_by_a_failure_and_its_own_calls_retry(site: Site) {
    let Site { queue, puppets, .. } = &site;
    let exits = [
        (Exit::Succeed, Finished, None),
        (Exit::Fail, Aborted, Some("told to fail")),
        (Exit::RetryLater, Aborted, Some("")),
        (Exit::GiveUp, Buried, Some("told to give up")),
    ];
    for (exit, state, error) in exits {
        // The next call starts only if this one frees the key.
        let ticket = ACT.on(queue).serial("account").once().call(0).await.unwrap();
        puppets.start_of(0).await.exit(exit);
        assert_eq!(soon("the ticket", ticket.wait()).await.is_ok(), error.is_none());
        let info = site.other.job(ticket.id()).info().await.unwrap();
        assert_eq!((info.state, info.attempts), (state, 1), "{exit:?}");
        assert_eq!(info.errors.len(), error.iter().len(), "{info:?}");
        assert!(info.errors.concat().contains(error.unwrap_or_default()), "{info:?}");
    }

    let crashed = queue.job(CRASH.on(queue).once().call().await.unwrap().id());
    until_in(&crashed, Aborted).await;
    assert!(crashed.info().await.unwrap().errors.concat().contains("attempt 1 crashed"));

    DELEGATE.on(queue).once().call(1).await.unwrap();
    puppets.start_of(1).await.exit(Exit::Fail);
    puppets.run([1]).await;
    until_counts(queue, [0, 0, 0, 1]).await;
}

pub async fn hooks_hear_of_accepted_calls_and_of_how_long_each_was_due(store: Store) {
    let (heard, (waits, mut waited)) =
        (Arc::new(Mutex::new(Vec::new())), mpsc::unbounded_channel());
    let own = heard.clone();
    let builder = Queue::builder()
        .on_accepted(|_, _| panic!("this changes nothing"))
        .on_accepted(move |function, calls| own.lock().unwrap().push(format!("{function} {calls}")))
        .wrap(move |_, run| {
            waits.send(run.waited()).unwrap();
            run
        });
    let queue = store.queue(builder).await;
    let later = DOUBLE.on(&queue).after(HOUR);
    later.call_many(0..3).await.unwrap();
    for _ in 0..2 {
        later.unique("report").call(0).await.unwrap();
    }
    let by_name = Func::named("fail").on(&queue).after(HOUR);
    let hastened = by_name.call(r#"{"reason":""}"#).await.unwrap();
    by_name.call("{}").await.unwrap_err();
    later.tube("no such name").call(0).await.unwrap_err();
    assert_eq!(*heard.lock().unwrap(), ["double 3", "double 1", "double 1", "fail 1"]);

    // The clocks of a process and a database need not agree to the microsecond.
    let (pause, slack) = (4 * MOMENT, Duration::from_millis(20));
    queue.pause_tube(PAUSED).await.unwrap();
    let began = Instant::now();
    DOUBLE.on(&queue).tube(PAUSED).call(0).await.unwrap();
    sleep(pause).await;
    queue.resume_tube(PAUSED).await.unwrap();
    let wait = soon("a run", waited.recv()).await.unwrap();
    assert!((pause - slack..began.elapsed() + slack).contains(&wait), "{wait:?}");

    let began = Instant::now();
    DOUBLE.on(&queue).after(pause).call(0).await.unwrap();
    let wait = soon("a run", waited.recv()).await.unwrap();
    assert!(wait + pause < began.elapsed() + slack, "the delay counts: {wait:?}");

    let began = Instant::now();
    queue.job(hastened.id()).apply(&Action::RunNow).await.unwrap();
    let wait = soon("a run", waited.recv()).await.unwrap();
    assert!(wait < began.elapsed() + slack, "the time before it was hastened counts: {wait:?}");
}

pub async fn a_refused_call_is_not_heard_of_and_only_a_shutdown_closes(store: Store) {
    let heard = Arc::new(Mutex::new(0));
    let own = heard.clone();
    let builder = Queue::builder().on_accepted(move |_, calls| *own.lock().unwrap() += calls);
    let queue = store.queue(builder.capacity(1)).await;
    let later = DOUBLE.on(&queue).after(HOUR);
    assert_error(later.call_many(0..2).await, ErrorKind::Full, &[]);
    later.call_sync(0).unwrap();
    assert_error(later.call(1).await, ErrorKind::Full, &[]);
    queue.drain(AMPLE).await.unwrap();
    assert!(!queue.is_closed());
    queue.shutdown(AMPLE).await.unwrap();
    assert!(queue.is_closed());
    assert_error(later.call(2).await, ErrorKind::Closed, &[]);
    assert_eq!(*heard.lock().unwrap(), 1);
}
