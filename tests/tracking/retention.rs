//! How long a job that has ended stays readable.

use std::sync::Arc;

use afterward::{JobContext, JobResult, JobState::*, Queue, Status};
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::{site::*, stores::suite};

suite!(
    everywhere: [
        a_job_goes_after_its_retention_and_an_unfinished_one_stays,
        a_queue_that_runs_nothing_prunes_too,
    ],
    in_memory: [
        the_last_ten_thousand_are_kept,
        large_values_push_older_jobs_out,
        a_value_is_freed_after_its_retention,
    ],
);

pub async fn a_job_goes_after_its_retention_and_an_unfinished_one_stays(store: Store) {
    let site = Site::new(store, Queue::builder().retention(4 * MOMENT)).await;
    let (stays, buried) = (site.create().await, site.bury().await);
    let (finished, aborted, expired) =
        (site.create().await, site.create().await, site.schedule().await.0);
    for job in [&stays, &buried, &finished, &aborted, &expired] {
        job.set_status(Status::new("")).await.unwrap();
        job.post("log", 1).await.unwrap();
    }
    finished.finish(JobResult::new("result")).await.unwrap();
    aborted.abort("").await.unwrap();
    expired.expire().await.unwrap();

    until("them to go", async || final_counts(&site.queue).await == [0; 3]).await;
    for job in [finished, aborted, expired] {
        assert_not_found(&job).await;
    }
    assert_eq!(ids_of(&site.queue.jobs().all().await.unwrap()), [buried.id(), stays.id()]);
    for job in [stays, buried] {
        assert!(job.status().await.unwrap().is_some());
        assert_eq!(read_all(&job, "log").await.len(), 1);
    }
}

pub async fn a_queue_that_runs_nothing_prunes_too(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(0).retention(MOMENT)).await;
    let job = queue.create(export()).await.unwrap();
    job.finish(JobResult::new("result")).await.unwrap();
    until("it to go", async || job.state().await.is_err()).await;
    assert_not_found(&job).await;
}

pub async fn the_last_ten_thousand_are_kept(site: Site) {
    let (oldest, next) = (site.create().await, site.create().await);
    oldest.expire().await.unwrap();
    next.expire().await.unwrap();
    DOUBLE.on(&site.queue).call_many(0..9_999).await.unwrap();
    site.assert_all_ended().await;

    assert_not_found(&oldest).await;
    assert_eq!(state(&next).await, Expired);
    assert_eq!(final_counts(&site.queue).await, [9_999, 0, 1]);
    assert_eq!(site.queue.jobs().all().await.unwrap().len(), 10_000);
}

/// Its clones count themselves, and it claims any size without taking it.
#[derive(Clone, serde::Deserialize)]
struct Heavy {
    mebibytes: usize,
    #[serde(skip)]
    _alive: Arc<()>,
}

impl serde::Serialize for Heavy {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mebibyte = "x".repeat(1 << 20);
        serializer.collect_seq(std::iter::repeat_n(&mebibyte, self.mebibytes))
    }
}

#[afterward::func]
async fn heavy(ctx: JobContext, mebibytes: usize) -> anyhow::Result<Heavy> {
    Ok(Heavy { mebibytes, _alive: ctx.state::<Arc<()>>()?.clone() })
}

pub async fn large_values_push_older_jobs_out(store: Store) {
    let alive = Arc::new(());
    let queue = store.queue(Queue::builder().state(alive.clone())).await;
    HEAVY.on(&queue).call_many([10; 100]).await.unwrap();
    queue.drain(AMPLE).await.unwrap();
    assert_eq!(final_counts(&queue).await, [25, 0, 0]);
    until("the others to be freed", async || Arc::strong_count(&alive) == 2 + 25).await;
}

pub async fn a_value_is_freed_after_its_retention(store: Store) {
    let alive = Arc::new(());
    let queue = store.queue(Queue::builder().retention(MOMENT).state(alive.clone())).await;
    HEAVY.on(&queue).call(1).await.unwrap().wait().await.unwrap();
    // With one thread it takes another job's end.
    if Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread {
        linger().await;
        DOUBLE.on(&queue).call(1).await.unwrap();
    }
    until("it to be freed", async || Arc::strong_count(&alive) == 2).await;
}
