//! A handler that records what it is offered.

use std::{sync::Arc, time::Duration};

use afterward::{CancellationToken, Line, Queue, testing::Fresh};
use tokio::task::JoinHandle;

use crate::support::{Log, Probe};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);

pub type Crews = Line<&'static str, &'static str>;

/// An entry's job is its answer: "yes", "no", "fail" or "panic". "slow yes" and "slow no" wait for
/// [`release`](Self::release) first.
#[derive(Clone, Default)]
pub struct Desk {
    pub asked: Probe,
    released: Arc<CancellationToken>,
}

impl Desk {
    pub fn open(
        queue: &Queue,
        interval: impl Into<Option<Duration>>,
        entries: &[(&'static str, &'static str)],
    ) -> (Crews, Self) {
        let desk = Self::default();
        let own = desk.clone();
        let handler = move |group, job| own.clone().answer(group, job);
        let line = Line::fallible(queue, interval, handler).unwrap();
        for &(group, job) in entries {
            line.add(group, job);
        }
        (line, desk)
    }

    async fn answer(self, group: &'static str, job: &'static str) -> anyhow::Result<bool> {
        self.asked.note(group);
        if job.starts_with("slow") {
            self.released.cancelled().await;
        }
        assert_ne!(job, "panic", "the handler broke");
        anyhow::ensure!(job != "fail", "no server is free");
        Ok(job.ends_with("yes"))
    }

    pub fn release(&self) {
        self.released.cancel();
    }

    /// Starts an offer, and returns once it has come to `group`.
    pub async fn offer_until(&self, line: &Crews, group: &str) -> JoinHandle<bool> {
        let line = line.clone();
        let offer = tokio::spawn(async move { line.offer().await });
        self.asked.until_note(group).await;
        offer
    }

    /// Moves the clock, and gives how many groups have been offered so far.
    pub async fn asked_after(&self, queue: &Fresh, time: Duration) -> usize {
        queue.advance(time);
        queue.idle().await;
        self.asked.notes().len()
    }
}

pub fn groups(line: &Crews) -> Vec<&'static str> {
    line.entries().into_iter().map(|(group, _)| group).collect()
}

/// Notes each callback, as in "added red yes" or "updated red,blue".
pub fn listen(line: &Crews) -> Probe {
    let heard = Probe::default();
    let [added, removed, updated, paused, resumed] = [(); 5].map(|()| heard.clone());
    line.on_added(move |group, job| added.note(format!("added {group} {job}")))
        .on_removed(move |group, job| removed.note(format!("removed {group} {job}")))
        .on_updated(move |entries| {
            let groups = Vec::from_iter(entries.iter().map(|(group, _)| *group));
            updated.note(format!("updated {}", groups.join(",")));
        })
        .on_paused(move || paused.note("paused"))
        .on_resumed(move || resumed.note("resumed"));
    heard
}

/// For a test whose runtime has one thread.
pub fn record_log() -> Log {
    let log = Log::default();
    log.adopt_thread();
    log.start();
    log
}
