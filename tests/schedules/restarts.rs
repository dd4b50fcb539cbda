//! What a database remembers of a schedule. Time passes by moving the stored times back.

use std::time::{Duration, Instant, SystemTime};

use afterward::{Missed, Queue, Schedule};

use crate::{
    clock::{MINUTE, next_at, ticking},
    stores::{Backend, Scratch, Setting, Store, suite},
    support::{AMPLE, HOUR, MOMENT, counts, linger},
};

suite! {
    on_databases: [
        a_restart_keeps_the_rhythm,
        ticks_missed_while_down_make_one_job_between_all_queues,
        with_skip_ticks_missed_while_down_make_none,
        a_changed_timing_starts_from_now,
        a_dropped_queue_stops_serving,
    ],
}

struct Site(Scratch);

impl Setting for Site {
    async fn on(store: Store) -> Self {
        let Backend::Sql(kind) = store.backend else { panic!("this needs a database") };
        Self(Scratch::new(kind))
    }
}

impl Site {
    /// Its jobs stay ready, to be counted.
    async fn start(&self, schedule: Schedule) -> Queue {
        self.0.connect(ticking(schedule.overlap(true)).concurrency(0)).await
    }

    /// Starts and stops a queue, lets `time` pass, and gives the tick that would have come first.
    async fn be_down(&self, schedule: Schedule, time: Duration) -> SystemTime {
        let queue = self.start(schedule).await;
        let first = next_at(&queue).await;
        queue.shutdown(AMPLE).await.unwrap();
        let micros = time.as_micros();
        let update = format!(
            "UPDATE {{prefix}}schedules SET last_at = last_at - {micros}, next_at = next_at - {micros}"
        );
        self.0.execute(&update).await.unwrap();
        first - time
    }
}

/// Waits for the next tick to be at `time`, and gives how many jobs there are.
async fn jobs_once_next_is(queue: &Queue, time: SystemTime) -> u64 {
    let began = Instant::now();
    while next_at(queue).await != time {
        assert!(began.elapsed() < AMPLE, "{:?} is not {time:?}", next_at(queue).await);
        tokio::time::sleep(MOMENT).await;
    }
    linger().await;
    counts(queue).await[1]
}

async fn a_restart_keeps_the_rhythm(site: Site) {
    let first = site.be_down(Schedule::every(HOUR), 30 * MINUTE).await;
    let queue = site.start(Schedule::every(HOUR)).await;
    assert_eq!(jobs_once_next_is(&queue, first).await, 0);
}

async fn ticks_missed_while_down_make_one_job_between_all_queues(site: Site) {
    let first = site.be_down(Schedule::every(HOUR), 5 * HOUR + 30 * MINUTE).await;
    let start = || site.start(Schedule::every(HOUR));
    let queues = tokio::join!(start(), start(), start());
    assert_eq!(jobs_once_next_is(&queues.0, first + 5 * HOUR).await, 1);
}

async fn with_skip_ticks_missed_while_down_make_none(site: Site) {
    let schedule = Schedule::every(HOUR).missed(Missed::Skip);
    let first = site.be_down(schedule.clone(), 5 * HOUR + 30 * MINUTE).await;
    let queue = site.start(schedule).await;
    assert_eq!(jobs_once_next_is(&queue, first + 5 * HOUR).await, 0);
}

async fn a_changed_timing_starts_from_now(site: Site) {
    site.be_down(Schedule::every(HOUR), 5 * HOUR + 30 * MINUTE).await;
    let began = SystemTime::now();
    let queue = site.start(Schedule::every(2 * HOUR)).await;
    let listed = queue.schedules().await.unwrap().remove(0);
    assert_eq!(listed.timing, "every 2h");
    assert!(listed.next_at > began + 2 * HOUR - MINUTE, "{listed:?}");
    assert_eq!(jobs_once_next_is(&queue, listed.next_at).await, 0);
}

async fn a_dropped_queue_stops_serving(site: Site) {
    drop(site.start(Schedule::every(MOMENT)).await);
    let watcher = site.0.connect(Queue::builder().concurrency(0)).await;
    let (began, overdue) = (Instant::now(), 10 * MOMENT);
    while next_at(&watcher).await + overdue > SystemTime::now() {
        assert!(began.elapsed() < AMPLE, "it is still served");
        tokio::time::sleep(MOMENT).await;
    }
}

#[cfg(feature = "cron")]
mod cron {
    use super::*;

    suite!(on_databases: [a_tick_makes_one_job_between_all_queues]);

    async fn a_tick_makes_one_job_between_all_queues(site: Site) {
        let (yearly, down) = (|| Schedule::cron("@yearly"), 366 * 24 * HOUR);
        let new_year = site.be_down(yearly(), down).await + down;
        let queues = tokio::join!(site.start(yearly()), site.start(yearly()), site.start(yearly()));
        assert_eq!(jobs_once_next_is(&queues.0, new_year).await, 1);
    }
}
