//! One append-only file that every process writes to, and that the library knows nothing of.
//!
//! An entry is one write, so it survives `kill -9`, and the file's order is that of cause and
//! effect. An intention is written before its act, and an acknowledgement after.

use std::{
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Write},
    path::Path,
    time::{Duration, SystemTime},
};

use afterward::JobId;
use serde::{Deserialize, Serialize};

use crate::job::Job;

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(u64);

impl Time {
    pub const NEVER: Self = Self(u64::MAX);

    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64)
    }

    pub fn plus(self, time: Duration) -> Self {
        Self(self.0 + time.as_micros() as u64)
    }

    pub fn minus(self, time: Duration) -> Self {
        Self(self.0 - time.as_micros() as u64)
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

/// How an attempt or a reservation ended, which says what may follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Finished,
    /// An attempt with a higher number may follow.
    Failed,
    /// It was put off, released or handed back, at no cost.
    Postponed,
    /// Only a kick brings it back.
    Buried,
    /// It heeded a cancellation, an expiry or the loss of its lease.
    Stopped,
}

/// What a ticket gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Value(u64),
    Failed,
    Cancelled,
    Expired,
    NotFound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fault {
    Kill,
    Freeze,
    Outage,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub heap_kib: u64,
    pub resident_kib: u64,
    pub connections: u64,
    pub rows: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Start {
    pub run: u64,
    pub job: u64,
    pub id: JobId,
    pub attempt: u32,
    /// Tells apart the queues in memory, whose keys are their own. Zero on a database.
    pub queue: u64,
    /// For a reservation: when it was asked for.
    pub asked_at: Option<Time>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Offering(Job),
    Acknowledged {
        job: u64,
        id: JobId,
        has_joined: bool,
    },
    /// It was rolled back or refused for certain, so it must never run.
    Withdrawn {
        job: u64,
    },
    Started(Start),
    Ended {
        run: u64,
        ending: Ending,
    },
    /// The store confirmed the end of a job that no function runs.
    Completed {
        job: u64,
    },
    Answered {
        job: u64,
        answer: Answer,
    },
    Cancelling {
        job: u64,
    },
    Cancelled {
        job: u64,
    },
    Kicking(JobId),
    HandedBack(JobId),
    /// A queue in memory that was shut down reported it as buried or running.
    LeftBehind(JobId),
    Draining {
        drain: u64,
    },
    Drained {
        drain: u64,
        is_quiet: bool,
    },
    ShuttingDown,
    ShutDown,
    /// A write to the database that began then has succeeded.
    Pulse {
        began: Time,
    },
    Sampled(Sample),
    Resting,
    Injecting(Fault),
    Gone {
        process: u32,
    },
    /// A member saw a broken promise for itself.
    Wrong(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry(pub Time, pub u32, pub Event);

pub struct Writer {
    file: File,
    process: u32,
}

impl Writer {
    pub fn new(path: &Path, process: u32) -> Self {
        Self { file: OpenOptions::new().create(true).append(true).open(path).unwrap(), process }
    }

    pub fn write(&self, event: Event) {
        let entry = serde_json::to_string(&Entry(Time::now(), self.process, event)).unwrap();
        // A kill can cut a write at a page's end. The first break keeps that from the next entry.
        (&self.file).write_all(format!("\n{entry}\n").as_bytes()).unwrap();
    }
}

pub struct Reader {
    file: BufReader<File>,
    line: Vec<u8>,
    pub torn_entries: usize,
}

impl Reader {
    pub fn new(path: &Path) -> Self {
        Self { file: BufReader::new(File::open(path).unwrap()), line: Vec::new(), torn_entries: 0 }
    }

    /// `None` until more is written.
    pub fn read(&mut self) -> Option<Entry> {
        loop {
            self.file.read_until(b'\n', &mut self.line).unwrap();
            self.line.pop_if(|last| *last == b'\n')?;
            if self.line.is_empty() {
                continue;
            }
            let entry = serde_json::from_slice(&self.line);
            self.line.clear();
            match entry {
                Ok(entry) => return Some(entry),
                Err(_) => self.torn_entries += 1,
            }
        }
    }
}
