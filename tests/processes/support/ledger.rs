//! What a stage's processes have told, kept apart from the database that is under test.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use afterward::JobId;

use super::{Event, Run, poll};

#[derive(Clone, Debug)]
pub struct Entry {
    pub process: usize,
    /// When it arrived, by the test's own clock.
    pub at: SystemTime,
    pub event: Event,
}

#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub run: Run,
    pub attempt: u32,
    pub at: SystemTime,
}

#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Vec<Entry>>>);

impl Ledger {
    pub fn record(&self, process: usize, line: String) {
        let event = serde_json::from_str(&line).unwrap_or(Event::Logged(line));
        self.0.lock().unwrap().push(Entry { process, at: SystemTime::now(), event });
    }

    pub fn select<T>(&self, pick: impl FnMut(&Entry) -> Option<T>) -> Vec<T> {
        self.0.lock().unwrap().iter().filter_map(pick).collect()
    }

    pub fn starts(&self) -> Vec<Start> {
        self.select(|entry| match entry.event {
            Event::Started { run, attempt } => Some(Start { run, attempt, at: entry.at }),
            _ => None,
        })
    }

    /// The job of each start, sorted.
    pub fn started_jobs(&self) -> Vec<u64> {
        let mut jobs: Vec<_> = self.starts().iter().map(|start| start.run.job).collect();
        jobs.sort();
        jobs
    }

    /// Waits for a job's `nth` start in any process, counted from 1.
    pub async fn start(&self, job: u64, nth: usize) -> Start {
        let find = async || self.starts().into_iter().filter(|one| one.run.job == job).nth(nth - 1);
        poll(&format!("start {nth} of job {job}"), find).await
    }

    pub fn ended(&self) -> Vec<Run> {
        self.select(|entry| match entry.event {
            Event::Ended(run) => Some(run),
            _ => None,
        })
    }

    pub fn acknowledged(&self) -> BTreeMap<u64, JobId> {
        BTreeMap::from_iter(self.select(|entry| match entry.event {
            Event::Called(job, Ok(id)) => Some((job, id)),
            _ => None,
        }))
    }

    /// The errors of the calls that failed.
    pub fn refusals(&self) -> Vec<String> {
        self.select(|entry| match &entry.event {
            Event::Called(_, Err(error)) => Some(error.clone()),
            _ => None,
        })
    }

    pub fn print_end(&self) {
        let entries = self.select(|entry| Some(entry.clone()));
        let first = entries.len().saturating_sub(60);
        for (index, Entry { process, at, event }) in entries.iter().enumerate() {
            if index >= first || matches!(event, Event::Logged(_)) {
                let ago = at.elapsed().unwrap_or_default();
                eprintln!("{ago:>9.3?} ago, process {process}: {event:?}");
            }
        }
    }
}
