//! What Prometheus gets to see.
//!
//! Each test has a recorder for its own thread, so its runtime must have no other.

use afterward::{Error, JobContext, JobState, Queue, metrics::record_depth};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::time::sleep;

use crate::{site::*, specimens::*, stores::suite};

suite!(@store memory, Memory, Current:
    calls_outcomes_and_times_are_counted depth_follows_the_queue each_attempt_has_one_outcome);
#[cfg(feature = "sqlite")]
suite!(@store sqlite, Sql(Kind::Sqlite), Current:
    calls_outcomes_and_times_are_counted depth_follows_the_queue past_a_thousand_names_share_a_label
    each_attempt_has_one_outcome);
#[cfg(feature = "postgres")]
suite!(@store postgres, Sql(Kind::Postgres), Current: calls_outcomes_and_times_are_counted);
#[cfg(feature = "mysql")]
suite!(@store mysql, Sql(Kind::MySql), Current: calls_outcomes_and_times_are_counted);

#[afterward::func(retries = 2, backoff = "1ms")]
async fn stumble(ctx: JobContext, failures: u32) -> anyhow::Result<()> {
    anyhow::ensure!(ctx.attempt() > failures, "not yet");
    Ok(())
}

#[afterward::func(retries = 0, timeout = "50ms")]
async fn dawdle() {
    sleep(HOUR).await;
}

#[afterward::func(retries = 0)]
async fn collapse() {
    panic!("it collapsed");
}

#[afterward::func]
async fn measure() -> Result<f64, Error> {
    Ok(f64::NAN)
}

async fn recorded(test: impl AsyncFnOnce(PrometheusHandle)) {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _guard = metrics::set_default_local_recorder(&recorder);
    test(recorder.handle()).await;
}

/// The series whose names start so, without that start, in order.
fn series(metrics: &PrometheusHandle, name: &str) -> Vec<String> {
    let (text, name) = (metrics.render(), format!("afterward_{name}"));
    let own = text.lines().filter_map(|line| line.strip_prefix(&name));
    let mut lines = Vec::from_iter(own.map(|line| line.replace('"', "")));
    lines.sort();
    lines
}

pub async fn calls_outcomes_and_times_are_counted(store: Store) {
    recorded(async |metrics| {
        let queue = store.queue(Queue::builder().metrics()).await;
        queue.pause_tube(PAUSED).await.unwrap();
        let chosen = STUMBLE.on(&queue).tube(PAUSED).metadata("tenant", "acme");
        chosen.call_many([0, 1, 9]).await.unwrap();
        for _ in 0..2 {
            chosen.unique("acme").call(0).await.unwrap();
        }
        DAWDLE.on(&queue).call().await.unwrap();
        COLLAPSE.on(&queue).once().call().await.unwrap();
        sleep(2 * MOMENT).await;
        queue.resume_tube(PAUSED).await.unwrap();
        until_counts(&queue, [0, 0, 0, 2]).await;
        queue.drain(AMPLE).await.unwrap();

        let each = |n| {
            [("collapse", 1), ("dawdle", 1), ("stumble", n)]
                .map(|(function, count)| format!("{{function={function}}} {count}"))
        };
        assert_eq!(series(&metrics, "calls_total"), each(5));
        assert_eq!(series(&metrics, "wait_seconds_count"), each(7));
        assert_eq!(series(&metrics, "run_seconds_count"), each(7));
        assert_eq!(series(&metrics, "retries_total"), ["{function=stumble} 3"]);
        let attempts = [
            "{function=collapse,outcome=failed} 1",
            "{function=dawdle,outcome=failed} 1",
            "{function=stumble,outcome=failed} 1",
            "{function=stumble,outcome=finished} 3",
            "{function=stumble,outcome=retried} 3",
        ];
        assert_eq!(series(&metrics, "attempts_total"), attempts);

        let seconds = |name| series(&metrics, name)[0].trim().parse::<f64>().unwrap();
        let (waited, ran) = (
            seconds(r#"wait_seconds_sum{function="stumble"}"#),
            seconds(r#"run_seconds_sum{function="dawdle"}"#),
        );
        assert!((0.35..300.0).contains(&waited) && (1e-3..30.0).contains(&ran), "{waited} {ran}");
        let text = metrics.render();
        assert!(text.contains("# HELP afterward_calls_total"), "{text}");
        assert!(!text.contains("acme") && !text.contains(PAUSED), "{text}");
    })
    .await;
}

pub async fn each_attempt_has_one_outcome(store: Store) {
    recorded(async |metrics| {
        let puppets = Puppets::new();
        let queue = store.queue(Queue::builder().metrics().state(puppets.clone())).await;
        // Only a database encodes the result, and a NaN has no JSON form.
        let measured = MEASURE.on(&queue).call().await.unwrap().wait().await;
        assert_eq!(measured.is_err(), store.is_durable());
        ACT.on(&queue).call(0).await.unwrap();
        puppets.start_of(0).await.exit(Exit::RetryLater);
        let aborted = queue.job(ACT.on(&queue).call(1).await.unwrap().id());
        let attempt = puppets.start_of(1).await;
        aborted.abort("no").await.unwrap();
        attempt.cancelled().await;
        attempt.succeed();
        queue.drain(AMPLE).await.unwrap();

        let measured = if store.is_durable() { "failed" } else { "finished" };
        let attempts = [
            "{function=act,outcome=interrupted} 1",
            "{function=act,outcome=postponed} 1",
            &format!("{{function=measure,outcome={measured}}} 1"),
        ];
        assert_eq!(series(&metrics, "attempts_total"), attempts);
    })
    .await;
}

pub async fn depth_follows_the_queue(site: Site) {
    recorded(async |metrics| {
        let specimens = Specimens::new(&site).await;
        let depths = |counts: [u64; 5]| {
            let states = ["buried", "created", "ready", "running", "waiting"].into_iter();
            Vec::from_iter(states.zip(counts).map(|(state, n)| format!("{{state={state}}} {n}")))
        };
        record_depth(&site.other).await.unwrap();
        assert_eq!(series(&metrics, "jobs"), depths([2, 1, 2, 3, 2]));

        let is_idle = |state: &JobState| !state.is_final() && *state != JobState::Running;
        for (_, _, job) in specimens.jobs.iter().filter(|(_, state, _)| is_idle(state)) {
            job.abort("enough").await.unwrap();
        }
        record_depth(&site.other).await.unwrap();
        assert_eq!(series(&metrics, "jobs"), depths([0, 0, 0, 3, 0]));
    })
    .await;
}

#[cfg(feature = "sqlite")]
pub async fn past_a_thousand_names_share_a_label(store: Store) {
    recorded(async |metrics| {
        let queue = store.queue(Queue::builder().concurrency(0).metrics()).await;
        let call = |n| afterward::Func::unlinked(format!("f{n}")).on(&queue).call("{}");
        call(0).await.unwrap();
        futures::future::try_join_all((1..1010).map(call)).await.unwrap();
        call(0).await.unwrap();
        let calls = series(&metrics, "calls_total");
        assert_eq!(calls.len(), 1001);
        assert_eq!(calls[..2], ["{function=(other)} 10", "{function=f0} 2"]);
    })
    .await;
}
