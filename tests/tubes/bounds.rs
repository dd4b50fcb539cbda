//! Jobs that were put, in the queue's own counts and bounds.

use std::time::Duration;

use afterward::{ErrorKind, Queue};

use crate::{
    steps::{
        assert_not_found, find_now, job, jobs_in, put, put_buried, put_one_in_each_state,
        worker_for,
    },
    stores::{Store, suite},
    support::{DOUBLE, FAIL, HOUR, assert_error, counts},
};

suite! {
    everywhere: [
        the_queue_counts_jobs_that_were_put,
        the_queues_own_burial_commands_are_for_calls,
        a_reservation_takes_no_runners_slot,
    ],
    in_memory: [
        jobs_in_every_state_take_capacity,
        a_bulk_put_past_the_capacity_puts_nothing,
        a_buried_job_is_never_dropped,
    ],
}

pub async fn the_queue_counts_jobs_that_were_put(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut tube = queue.tube();
    let ids = put_one_in_each_state(&mut tube).await;
    tube.put(job("a").function("resize")).await.unwrap();
    assert_eq!(counts(&queue).await, [1, 2, 1, 1]);
    for id in ids {
        tube.delete(id).await.unwrap();
    }
    assert_eq!(counts(&queue).await, [0, 1, 0, 0]);
}

pub async fn the_queues_own_burial_commands_are_for_calls(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut tube = worker_for(&queue, "double");
    let named = tube.put(job(r#"{"n":1}"#).function("double")).await.unwrap();
    find_now(&mut tube).await;
    tube.bury(named, 1).await.unwrap();
    for id in [named, put_buried(&mut tube).await] {
        assert_not_found(queue.kick(id).await, id);
        assert_not_found(queue.delete(id).await, id);
    }
    assert!(queue.buried(10).await.unwrap().is_empty());
    assert_eq!(counts(&queue).await, [0, 0, 0, 2]);
}

pub async fn a_reservation_takes_no_runners_slot(store: Store) {
    let queue = store.queue(Queue::builder().concurrency(1)).await;
    let mut tube = worker_for(&queue, "double");
    put_one_in_each_state(&mut tube).await;
    let held = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap().id();
    tube.lookup(held).await.unwrap().unwrap();
    assert_eq!(DOUBLE.on(&queue).call(2).await.unwrap().wait().await.unwrap(), 4);
}

pub async fn jobs_in_every_state_take_capacity(store: Store) {
    let queue = store.queue(Queue::builder().capacity(4)).await;
    let mut tube = queue.tube();
    let [_, ready, reserved, buried] = put_one_in_each_state(&mut tube).await;
    assert_error(tube.put(job("a")).await, ErrorKind::Full, &[]);
    assert_error(DOUBLE.on(&queue).call(1).await, ErrorKind::Full, &[]);
    // What is already counted needs no more room.
    tube.kick_job(buried).await.unwrap();
    tube.release(reserved, 1, Duration::ZERO).await.unwrap();

    tube.delete(ready).await.unwrap();
    DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    assert_error(tube.put(job("a")).await, ErrorKind::Full, &[]);
    tube.delete(buried).await.unwrap();
    put(&mut tube, "a").await;
}

pub async fn a_bulk_put_past_the_capacity_puts_nothing(store: Store) {
    let mut tube = store.queue(Queue::builder().capacity(3)).await.tube();
    assert_error(tube.put_many(vec![job("a"); 4]).await, ErrorKind::Full, &[]);
    assert_eq!(jobs_in(&mut tube).await, [0; 4]);
    tube.put_many(vec![job("a"); 3]).await.unwrap();
}

pub async fn a_buried_job_is_never_dropped(store: Store) {
    let queue = store.queue(Queue::builder().max_buried(1)).await;
    let mut tube = queue.tube();
    for _ in 0..3 {
        put_buried(&mut tube).await;
        FAIL.on(&queue).call("no".into()).await.unwrap().wait().await.unwrap_err();
    }
    assert_eq!(jobs_in(&mut tube).await, [0, 0, 0, 3]);
    assert_eq!(queue.buried(10).await.unwrap().len(), 1);
}
