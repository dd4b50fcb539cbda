//! Changes lock their job's row, which must not keep its lease from being renewed.

use std::time::{Duration, Instant};

use afterward::{JobState::Finished, Queue};
use futures::future::join_all;

use crate::{site::*, stores::suite, tables::*};

suite! {
    on_databases: [
        a_function_that_posts_without_pause_keeps_its_lease,
    ],
}

async fn a_function_that_posts_without_pause_keeps_its_lease(tables: Tables) {
    const LEASE: Duration = Duration::from_secs(2);
    let queue = tables.connect(Queue::builder().lease(LEASE)).await;
    let job = queue.job(PUPPET.on(&queue).call().await.unwrap().id());
    let attempt = tables.puppets.next().await;
    let _rival = tables.connect(Queue::builder().lease(LEASE)).await;

    let (own, began) = (attempt.ctx.job(), Instant::now());
    let post = async |_| {
        while began.elapsed() < 2 * LEASE {
            own.post("log", 0).await.unwrap();
        }
    };
    join_all((0..4).map(post)).await;
    assert_eq!(attempt.ctx.cancel_cause(), None);
    attempt.exit(Exit::Succeed);
    assert_eq!(ended(&job).await, Finished);
    tables.puppets.assert_no_more().await;
}
