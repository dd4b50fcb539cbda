//! One schedule on a queue whose clock the test moves.

use std::time::{Duration, SystemTime};

use afterward::{
    Builder, Queue, Schedule,
    testing::{Fresh, fresh_from},
};

use crate::support::{NOTE, Probe};

pub const MINUTE: Duration = Duration::from_secs(60);

/// Notes "tick" at each run.
pub fn ticking(schedule: Schedule) -> Builder {
    Queue::builder().schedule(schedule, &NOTE, "tick".to_owned())
}

/// The next tick of a queue's only schedule.
pub async fn next_at(queue: &Queue) -> SystemTime {
    let schedules = queue.schedules().await.unwrap();
    assert_eq!(schedules.len(), 1);
    schedules[0].next_at
}

pub struct Clock {
    pub queue: Fresh,
    pub probe: Probe,
}

impl Clock {
    pub fn new(builder: Builder) -> Self {
        let probe = Probe::default();
        Self { queue: fresh_from(builder.state(probe.clone())), probe }
    }

    /// Gives how many runs the jump makes.
    pub async fn jump(&self, time: Duration) -> usize {
        let before = self.probe.notes().len();
        self.queue.advance(time);
        self.queue.idle().await;
        self.probe.notes().len() - before
    }
}

/// These take and give UTC times such as "2060-03-28 01:30", and need tokio's clock paused.
#[cfg(feature = "cron")]
impl Clock {
    pub async fn at(time: &str, schedule: Schedule) -> Self {
        let clock = Self::new(ticking(schedule));
        // Until it is ahead of real time, a paused clock still follows that.
        clock.jump(60 * MINUTE).await;
        clock.jump_to(time).await;
        clock
    }

    pub async fn jump_to(&self, time: &str) -> usize {
        let time: jiff::Timestamp = format!("{time}:00Z").parse().unwrap();
        let time = SystemTime::try_from(time).unwrap();
        self.jump(time.duration_since(self.queue.now()).unwrap()).await
    }

    pub async fn next(&self) -> String {
        show(next_at(&self.queue).await)
    }

    /// Goes through the hours five minutes at a time, and gives the time of each run.
    pub async fn runs_within(&self, hours: u32) -> Vec<String> {
        let mut runs = Vec::new();
        for _ in 0..hours * 12 {
            let count = self.jump(5 * MINUTE).await;
            runs.extend(vec![show(self.queue.now()); count]);
        }
        runs
    }
}

#[cfg(feature = "cron")]
fn show(time: SystemTime) -> String {
    let text = jiff::Timestamp::try_from(time).unwrap().to_string();
    text.trim_end_matches(":00Z").replace('T', " ")
}
