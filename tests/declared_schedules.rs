//! Schedules in attributes. They run on every queue of a program, so they have one of their own.

use std::{sync::Arc, time::Duration};

use afterward::{Builder, ErrorKind, JobContext, Queue, Schedule, testing::fresh_from};
use tokio::sync::Mutex;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_hours(1);

type Runs = Arc<Mutex<Vec<&'static str>>>;

#[afterward::func(every = "1h")]
async fn sweep(ctx: JobContext) {
    ctx.state::<Runs>().unwrap().lock().await.push("sweep");
}

/// Its former name must not give it a second schedule.
#[afterward::func(every = "2h", missed = "skip", name = "poll", aliases = ["ping"])]
fn poll_feeds(ctx: JobContext) {
    ctx.state::<Runs>().unwrap().blocking_lock().push("poll");
}

#[afterward::func(every = "1h", overlap = true, tube = "metrics")]
async fn sample() {}

#[cfg(feature = "cron")]
#[afterward::func(cron = "0 5 1 JAN *", zone = "Asia/Kathmandu")]
async fn year_end() {}

async fn listed(queue: &Queue) -> Vec<String> {
    let schedules = queue.schedules().await.unwrap();
    schedules.iter().map(|one| format!("{}: {}", one.name, one.timing)).collect()
}

#[tokio::test]
async fn every_queue_has_them() {
    let mut expected = vec!["poll: every 2h", "sample: every 1h", "sweep: every 1h"];
    expected.extend(cfg!(feature = "cron").then_some("year_end: 0 5 1 jan * in Asia/Kathmandu"));
    for _ in 0..2 {
        assert_eq!(listed(&Queue::builder().build().unwrap()).await, expected);
    }
}

#[tokio::test]
async fn each_follows_its_interval_and_its_rule_for_missed_ticks() {
    let runs = Runs::default();
    let queue = fresh_from(Queue::builder().state(runs.clone()));
    for (time, expected) in [
        (55 * MINUTE, &[][..]),
        (5 * MINUTE, &["sweep"]),
        (HOUR, &["poll", "sweep"]),
        (4 * HOUR + 30 * MINUTE, &["sweep"]),
    ] {
        queue.advance(time);
        queue.idle().await;
        let mut runs = std::mem::take(&mut *runs.lock().await);
        runs.sort_unstable();
        assert_eq!(runs, expected, "after {time:?} more");
    }
}

#[tokio::test]
async fn only_one_that_may_overlap_piles_up() {
    let queue = fresh_from(Queue::builder());
    for tube in ["default", "metrics"] {
        queue.pause_tube(tube).await.unwrap();
    }
    for _ in 0..3 {
        queue.advance(HOUR);
        queue.idle().await;
    }
    assert_eq!((queue.pending(&SWEEP).len(), queue.pending(&SAMPLE).len()), (1, 3));
}

#[tokio::test]
async fn a_second_schedule_of_the_function_needs_a_name() {
    let with = |schedule| -> Builder { Queue::builder().schedule(schedule, &SWEEP, ()) };
    let error = with(Schedule::every(MINUTE)).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("sweep"), "{error}");

    let queue = with(Schedule::every(MINUTE).name("light sweep")).build().unwrap();
    assert_eq!(listed(&queue).await[0], "light sweep: every 1m");
}

#[tokio::test]
async fn a_queue_that_runs_nothing_serves_none() {
    assert!(listed(&Queue::builder().concurrency(0).build().unwrap()).await.is_empty());
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_worker_serves_only_those_of_the_functions_that_it_runs() {
    let folder = tempfile::TempDir::new().unwrap();
    let url = format!("sqlite://{}", folder.path().join("jobs.db").display());
    let queue = Queue::builder().only_functions(["sweep"]).connect(url).await.unwrap();
    assert_eq!(listed(&queue).await, ["sweep: every 1h"]);
}
