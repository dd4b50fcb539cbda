//! Calls under one hot key, and under a key each.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use afterward::{Func, JobContext, Queue, Quota};
use anyhow::Result;
use futures::future::try_join_all;

use crate::{
    figures::per_second,
    size,
    store::{Store, close},
    table::Column,
};

const CALLERS: u64 = 64;
/// For the runs.
const TIME_LIMIT: Duration = Duration::from_secs(4);

#[afterward::func]
async fn count(ctx: JobContext, _n: u64) -> Result<()> {
    ctx.state::<Arc<AtomicU64>>()?.fetch_add(1, Relaxed);
    Ok(())
}

type Count = Func<fn(u64) -> ()>;
type Keying = fn(&Count, String) -> Count;

const KINDS: [(&str, Keying); 4] = [
    ("unique", |call, key| call.unique(key)),
    ("debounce", |call, key| call.debounce(key, Duration::from_millis(1))),
    ("serial", |call, key| call.serial(key)),
    ("limit", |call, key| call.limit(key, Quota::new().max_running(64))),
];

pub async fn measure(store: &Store) -> Result<Column> {
    let mut column = vec![("No key".to_owned(), case(store, |call, _| call.clone(), false).await?)];
    for (kind, keying) in KINDS {
        for (keys, is_hot) in [("one key", true), ("a key each", false)] {
            column.push((format!("`{kind}`, {keys}"), case(store, keying, is_hot).await?));
        }
    }
    Ok(column)
}

async fn case(store: &Store, keying: Keying, is_hot: bool) -> Result<String> {
    let runs = Arc::<AtomicU64>::default();
    let worker = || Queue::builder().state(runs.clone());
    // In memory no worker can join later, so the calls wait in a paused tube.
    let producer =
        store.new_queue(if store.is_memory() { worker() } else { worker().concurrency(0) }).await?;
    if store.is_memory() {
        producer.pause_tube("default").await?;
    }
    let (calls, next, began) = (size(), Arc::<AtomicU64>::default(), Instant::now());
    let callers = (0..CALLERS).map(|_| {
        let (call, next) = (COUNT.on(&producer), next.clone());
        tokio::spawn(async move {
            let mut jobs = 0;
            for n in
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&n| n < calls)
            {
                let key = if is_hot { "hot".to_owned() } else { format!("key:{n}") };
                jobs += u64::from(!keying(&call, key).call(n).await?.joined());
            }
            anyhow::Ok(jobs)
        })
    });
    let jobs: u64 = try_join_all(callers).await?.into_iter().sum::<Result<_>>()?;
    let calls = per_second(size() as f64 / began.elapsed().as_secs_f64());
    if jobs == 1 {
        return close(producer).await.map(|()| calls);
    }

    let began = Instant::now();
    let queue = if store.is_memory() {
        producer.resume_tube("default").await.map(|()| producer.clone())?
    } else {
        store.join(worker()).await?
    };
    while runs.load(Relaxed) < jobs && began.elapsed() < TIME_LIMIT {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let rate = runs.load(Relaxed) as f64 / began.elapsed().as_secs_f64();
    close(queue).await?;
    close(producer).await?;
    Ok(format!("{calls}, {}", per_second(rate)))
}
