//! The hooks around a run and after a failure. `on_call` is tested with metadata.

use afterward::{Builder, Error, ErrorKind, JobContext, Queue};

use crate::{
    stores::{Store, suite},
    support::{MOMENT, Probe, assert_error, assert_left, counts, probe},
};

suite! {
    everywhere: [
        wraps_nest_around_each_attempt_with_the_first_outermost,
        a_wrap_can_set_a_task_local_for_the_function,
        a_wraps_error_or_panic_is_the_attempts,
        a_timeout_stops_a_wrap_that_outlasts_its_plain_fn,
        a_shutdown_stops_such_a_wrap_and_hands_back_only_a_call_that_could_retry,
        on_failure_hears_of_each_failure_and_whether_it_is_retried,
        on_failure_gets_the_functions_own_error_type,
        a_panic_in_on_failure_changes_nothing,
    ],
}

#[afterward::func(retries = 2, backoff = "1ms")]
async fn hooked(ctx: JobContext, failures: u32) -> anyhow::Result<u32> {
    probe(&ctx).note("run");
    anyhow::ensure!(ctx.attempt() > failures, "failure {}", ctx.attempt());
    Ok(ctx.attempt())
}

#[afterward::func(retries = 0)]
async fn fail_with_io_error() -> std::io::Result<()> {
    Err(std::io::ErrorKind::TimedOut.into())
}

#[afterward::func(timeout = "200ms", retries = 0)]
fn return_in_time() {}

#[afterward::func]
fn return_plainly(how: String) -> anyhow::Result<()> {
    match how.as_str() {
        "ok" => Ok(()),
        "permanent" => Err(Error::permanent(how).into()),
        _ => anyhow::bail!(how),
    }
}

fn with_a_wrap_that_hangs() -> Builder {
    Queue::builder().wrap(|ctx, run| async move {
        let _outcome = run.await;
        probe(&ctx).note("returned");
        std::future::pending().await
    })
}

tokio::task_local! {
    static TENANT: String;
}

#[afterward::func]
async fn read_tenant() -> anyhow::Result<String> {
    tokio::task::yield_now().await;
    Ok(TENANT.get())
}

pub async fn wraps_nest_around_each_attempt_with_the_first_outermost(store: Store) {
    let builder = ["outer", "inner"].into_iter().fold(Queue::builder(), |builder, name| {
        builder.wrap(move |ctx, run| async move {
            probe(&ctx).note(name);
            let outcome = run.await;
            probe(&ctx).note(format!("{name} {}", if outcome.is_ok() { "ok" } else { "err" }));
            outcome
        })
    });
    let (queue, probe) = store.probed(builder).await;
    assert_eq!(HOOKED.on(&queue).call(1).await.unwrap().wait().await.unwrap(), 2);
    let notes = probe.notes();
    assert_eq!(notes[..5], ["outer", "inner", "run", "inner err", "outer err"]);
    assert_eq!(notes[5..], ["outer", "inner", "run", "inner ok", "outer ok"]);
}

pub async fn a_wrap_can_set_a_task_local_for_the_function(store: Store) {
    let builder = Queue::builder()
        .wrap(|ctx, run| TENANT.scope(ctx.metadata().get("tenant").unwrap().into(), run));
    let queue = store.queue(builder).await;
    let acme = READ_TENANT.on(&queue).metadata("tenant", "acme").call().await.unwrap();
    let zenith = READ_TENANT.on(&queue).metadata("tenant", "zenith").call().await.unwrap();
    assert_eq!(acme.wait().await.unwrap(), "acme");
    assert_eq!(zenith.wait().await.unwrap(), "zenith");
}

pub async fn a_wraps_error_or_panic_is_the_attempts(store: Store) {
    let builder = Queue::builder().wrap(|ctx, run| async move {
        match ctx.attempt() {
            1 => Err("refused by the hook".into()),
            2 => panic!("a bug in the hook"),
            _ => run.await,
        }
    });
    let (queue, probe) = store.probed(builder).await;
    assert_eq!(HOOKED.on(&queue).call(0).await.unwrap().wait().await.unwrap(), 3);
    assert_eq!(probe.notes(), ["run"]);
    let [refusal, panic] = probe.failures().try_into().unwrap();
    assert_eq!(refusal.text, "refused by the hook");
    assert_eq!(panic.kind, Some(ErrorKind::Panicked));
}

pub async fn a_timeout_stops_a_wrap_that_outlasts_its_plain_fn(store: Store) {
    let (queue, probe) = store.probed(with_a_wrap_that_hangs()).await;
    RETURN_IN_TIME.on(&queue).call().await.unwrap();
    assert_eq!(probe.until_failures(1).await[0].kind, Some(ErrorKind::TimedOut));
}

pub async fn a_shutdown_stops_such_a_wrap_and_hands_back_only_a_call_that_could_retry(
    store: Store,
) {
    let (queue, probe) = store.probed(with_a_wrap_that_hangs()).await;
    let calls = RETURN_PLAINLY.on(&queue).call_many(["ok", "permanent", "error"].map(String::from));
    let [succeeded, _, failed] = calls.await.unwrap().try_into().unwrap();
    probe.until_notes(3).await;

    let drained = queue.shutdown(MOMENT).await.unwrap_err().into_drained().unwrap();
    assert_eq!(drained.running, []);
    assert_left(&store, &queue, &drained, &[failed.id()]).await;
    assert_eq!(counts(&queue).await[3], 2);
    assert_error(succeeded.wait().await, ErrorKind::Failed, &["had returned", "`wrap`"]);
}

pub async fn on_failure_hears_of_each_failure_and_whether_it_is_retried(store: Store) {
    let heard = Probe::default();
    let listener = heard.clone();
    let builder = Queue::builder().on_failure(move |failure| {
        listener.note(format!(
            "{}: {} {}",
            failure.ctx.attempt(),
            failure.error,
            failure.will_retry()
        ));
    });
    let (queue, _) = store.probed(builder).await;
    HOOKED.on(&queue).call(0).await.unwrap().wait().await.unwrap();
    HOOKED.on(&queue).call(3).await.unwrap().wait().await.unwrap_err();
    assert_eq!(heard.notes(), ["1: failure 1 true", "2: failure 2 true", "3: failure 3 false"]);
}

pub async fn on_failure_gets_the_functions_own_error_type(store: Store) {
    let builder = Queue::builder().on_failure(|failure| {
        let kind = failure.error.downcast_ref().map(std::io::Error::kind);
        probe(failure.ctx).note(format!("{kind:?}"));
    });
    let (queue, probe) = store.probed(builder).await;
    FAIL_WITH_IO_ERROR.on(&queue).call().await.unwrap().wait().await.unwrap_err();
    assert_eq!(probe.notes(), ["Some(TimedOut)"]);
}

pub async fn a_panic_in_on_failure_changes_nothing(store: Store) {
    let builder = Queue::builder().concurrency(1).on_failure(|_| panic!("a bug in the hook"));
    let (queue, probe) = store.probed(builder).await;
    assert_eq!(HOOKED.on(&queue).call(2).await.unwrap().wait().await.unwrap(), 3);
    assert_eq!(probe.failures().len(), 2, "the probe's hook comes after the one that panics");
}
