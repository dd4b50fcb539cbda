//! A worker that claims more jobs than it has slots for keeps rates and pauses too.

use std::time::Instant;

use afterward::{Queue, Quota};
use tokio::time::sleep;

use crate::{site::*, stores::suite, tables::Tables};

suite! {
    on_databases: [jobs_that_waited_for_a_slot_keep_their_rate, jobs_that_waited_for_a_slot_heed_a_pause],
}

async fn jobs_that_waited_for_a_slot_keep_their_rate(store: Store) {
    let db = Tables::new(store, Queue::builder().concurrency(1).claim_batch(64)).await;
    let period = 3 * MOMENT;
    ACT.on(&db.queue).call(10).await.unwrap();
    let running = db.puppets.start_of(10).await;
    ACT.on(&db.queue).limit("k", Quota::new().rate(1, period)).call_many(0..4).await.unwrap();
    sleep(4 * period).await;

    let began = Instant::now();
    running.succeed();
    for earlier in 0..4 {
        db.puppets.next().await.succeed();
        assert!(began.elapsed() >= earlier * period, "start {earlier} was early");
    }
}

async fn jobs_that_waited_for_a_slot_heed_a_pause(store: Store) {
    let db = Tables::new(store, Queue::builder().concurrency(1).claim_batch(64)).await;
    ACT.on(&db.queue).call_many(0..4).await.unwrap();
    let running = db.puppets.start_of(0).await;
    db.queue.pause_tube("default").await.unwrap();
    running.succeed();
    db.puppets.assert_none_starts().await;

    db.queue.resume_tube("default").await.unwrap();
    db.puppets.run(1..4).await;
}
