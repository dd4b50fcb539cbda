//! What a test and its child processes say to each other, as lines of JSON.

use std::{
    io::{self, Write},
    time::{Duration, SystemTime},
};

use afterward::{JobId, MessageId, Quota};
use serde::{Deserialize, Serialize};

/// How a process builds its queue. What is left unset keeps the library's default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Role {
    pub lease: Option<Duration>,
    pub concurrency: Option<usize>,
    /// It runs only this tube's jobs, and puts its own calls there.
    pub tube: Option<String>,
    /// It connects through a pool of this size, which its functions share.
    pub pool: Option<u32>,
    pub has_one_thread: bool,
    /// In place of the stage's.
    pub url: Option<String>,
    pub schedules: Vec<Ticks>,
}

/// A schedule whose ticks may overlap. Each calls `job`, which is also its name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticks {
    pub job: u64,
    pub timing: Timing,
    pub skips_missed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Timing {
    Every(Duration),
    Cron(String),
}

/// What holds a call back, or merges it with others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Key {
    Unique(String),
    Serial(String),
    Limit(String, Quota),
    /// It calls a function of which two may run at once.
    TwoOfTheFunction,
    /// It calls a function of which two may start in 300 ms.
    RateOfTheFunction,
}

impl Role {
    pub fn producer() -> Self {
        Self { concurrency: Some(0), ..Self::default() }
    }

    pub fn with_lease(lease: Duration) -> Self {
        Self { lease: Some(lease), ..Self::default() }
    }

    pub fn in_tube(self, tube: &str) -> Self {
        Self { tube: Some(tube.to_owned()), ..self }
    }
}

/// A child's first line.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub process: usize,
    pub url: String,
    pub prefix: String,
    pub role: Role,
}

/// What a job does when it runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Plan {
    Sleep(Duration),
    /// Sleeps, and tells when. The ledger's own times are those of arrival, which may be late.
    Timed(Duration),
    /// Runs until [`Order::End`], even if it is asked to cancel.
    Hold,
    /// Fails once it is asked to cancel.
    FailOnCancel,
    BlockThread(Duration),
    HoldConnection(Duration),
    AbortProcess,
}

impl Plan {
    pub const QUICK: Self = Self::Sleep(Duration::ZERO);
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Ending {
    Finish,
    Fail,
    AskForRetry,
    /// Commits whether or not `finish_in` is refused.
    FinishIn,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum When {
    Now,
    After(Duration),
    At(SystemTime),
}

/// One start of a job, and the value that it finishes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    /// The test's own number for the job.
    pub job: u64,
    pub process: usize,
    /// Among that process's starts of the job, from 1.
    pub nth: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Call(u64, Plan, When),
    /// Calls these jobs, one after the other.
    CallWith(Key, std::ops::Range<u64>, Plan),
    /// Calls these jobs from a few tasks, each of which pauses between calls.
    Produce {
        jobs: std::ops::Range<u64>,
        plan: Plan,
        pause: Duration,
    },
    End(Run, Ending),
    /// Sets a status and posts a message as this run, both with its process's number.
    Report(Run),
    SetStatusIf(JobId, Option<MessageId>, String),
    Health,
    Drain(Duration),
    Shutdown(Duration),
    DropQueue,
}

/// Errors are their kind, a colon and their text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Alive {
        pid: u32,
        clock: SystemTime,
    },
    Connected,
    Called(u64, Result<JobId, String>),
    Started {
        run: Run,
        attempt: u32,
    },
    Ran(Run, std::ops::Range<SystemTime>),
    AskedToCancel(Run, String),
    FinishedIn(Run, Result<(), String>),
    Reported([Result<MessageId, String>; 2]),
    /// The new status, or else the one that was there.
    SetStatus(Result<MessageId, MessageId>),
    /// The function is about to return.
    Ended(Run),
    Health {
        outage: Option<String>,
    },
    Drained {
        outcome: Result<(), String>,
        took: Duration,
    },
    DroppedQueue,
    /// A line of its log, or of anything else that it printed.
    Logged(String),
}

impl Event {
    /// In one write to a pipe, so that a kill leaves the whole line or none of it.
    pub fn tell(&self) {
        let _ = io::stderr().write_all(line(self).as_bytes());
    }
}

pub fn line(message: &impl Serialize) -> String {
    serde_json::to_string(message).unwrap() + "\n"
}

pub fn describe(error: afterward::Error) -> String {
    format!("{:?}: {error}", error.kind())
}
