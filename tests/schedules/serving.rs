//! Schedules in real time, on every store.

use std::time::{Duration, Instant, SystemTime};

use afterward::{Queue, Schedule};
use tokio::time::sleep;

use crate::{
    clock::{MINUTE, next_at, ticking},
    stores::{Store, suite},
    support::{AMPLE, DOUBLE, HOLD, HOUR, MOMENT, NOTE, counts, linger, spawn_drain},
};

suite!(everywhere: [
    schedules_are_listed_by_name,
    a_tick_makes_one_job_however_many_queues_serve_it,
    no_queue_overlaps_a_run_of_another,
    a_drain_finishes_the_run_and_puts_the_schedule_to_sleep,
    a_shutdown_ends_the_ticks,
]);

async fn schedules_are_listed_by_name(store: Store) {
    assert_eq!(store.queue(Queue::builder()).await.schedules().await.unwrap(), []);

    let builder = Queue::builder().schedule(Schedule::every(HOUR), &NOTE, String::new()).schedule(
        Schedule::every(90 * MINUTE).name("answer"),
        &DOUBLE,
        21,
    );
    let began = SystemTime::now();
    let queue = store.queue(builder).await;
    let listed = store.beside(&queue, Queue::builder()).await.schedules().await.unwrap();
    let described =
        Vec::from_iter(listed.iter().map(|one| [&one.name, &one.function, &one.timing]));
    assert_eq!(described, [["answer", "double", "every 90m"], ["note", "note", "every 1h"]]);
    let span = began + HOUR - MOMENT..SystemTime::now() + HOUR + MOMENT;
    assert!(span.contains(&listed[1].next_at), "{listed:?} is outside {span:?}");
}

async fn a_tick_makes_one_job_however_many_queues_serve_it(store: Store) {
    const INTERVAL: Duration = Duration::from_millis(150);
    let builder = || ticking(Schedule::every(INTERVAL).overlap(true)).concurrency(0);
    let queue = store.queue(builder()).await;
    let _others = [store.beside(&queue, builder()).await, store.beside(&queue, builder()).await];

    // In this order, the ticks between the two readings cover the jobs between the two counts.
    let (began, first) = (Instant::now(), next_at(&queue).await);
    let before = counts(&queue).await[1];
    let mut jobs = 0;
    while jobs < 6 {
        assert!(began.elapsed() < AMPLE, "only {jobs} jobs came");
        sleep(MOMENT).await;
        jobs = counts(&queue).await[1] - before;
    }
    let passed = next_at(&queue).await.duration_since(first).unwrap();
    assert!(passed >= INTERVAL * jobs as u32, "{jobs} jobs in {passed:?}");
    assert_eq!(passed.as_micros() % INTERVAL.as_micros(), 0);
}

async fn until_ticks(queue: &Queue, ticks: u32) {
    let (began, first) = (Instant::now(), next_at(queue).await);
    while next_at(queue).await < first + ticks * MOMENT {
        assert!(began.elapsed() < AMPLE, "the schedule stands still");
        sleep(MOMENT).await;
    }
}

async fn no_queue_overlaps_a_run_of_another(store: Store) {
    let builder = || Queue::builder().schedule(Schedule::every(MOMENT), &HOLD, ());
    let (queue, probe) = store.probed(builder()).await;
    let _other = store.beside(&queue, builder().state(probe.clone())).await;
    probe.until_note("held").await;
    until_ticks(&queue, 4).await;
    assert_eq!(counts(&queue).await, [0, 0, 1, 0]);
    probe.release();
    probe.until_notes(3).await;
}

async fn a_drain_finishes_the_run_and_puts_the_schedule_to_sleep(store: Store) {
    let builder = Queue::builder().schedule(Schedule::every(MOMENT), &HOLD, ());
    let (queue, probe) = store.probed(builder).await;
    probe.until_note("held").await;
    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    linger().await;
    probe.release();
    assert!(drain.await.unwrap().unwrap().cancelled.is_empty());

    let asleep = (probe.notes().len(), next_at(&queue).await, counts(&queue).await);
    linger().await;
    assert_eq!((probe.notes().len(), next_at(&queue).await, counts(&queue).await), asleep);
    queue.resume();
    probe.until_notes(asleep.0 + 2).await;
}

async fn a_shutdown_ends_the_ticks(store: Store) {
    let (queue, probe) = store.probed(ticking(Schedule::every(MOMENT).overlap(true))).await;
    probe.until_notes(1).await;
    queue.shutdown(AMPLE).await.unwrap();
    let ended = (probe.notes().len(), counts(&queue).await);
    queue.resume();
    linger().await;
    assert_eq!((probe.notes().len(), counts(&queue).await), ended);
}
