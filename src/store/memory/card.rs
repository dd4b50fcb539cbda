//! One job in the [`catalog`](super::catalog).

use std::time::SystemTime;

use bytes::Bytes;

use crate::{
    engine::clock::nanos,
    job::{
        DEFAULT_TTR, JobKind, JobState, Owner,
        hand::{Counter, Reach, Step},
    },
    registry::Job,
};

#[derive(Debug)]
pub(super) enum Body {
    Put(Bytes),
    Call(Job),
    Outside(Box<Outside>),
}

#[derive(Debug)]
pub(super) struct Outside {
    pub owner: Owner,
    pub name: String,
    pub started_at: Option<SystemTime>,
    pub expires_when_idle: bool,
}

/// Times are the queue's, in nanoseconds.
#[derive(Debug)]
pub(super) struct Card {
    pub body: Body,
    pub state: JobState,
    pub priority: u32,
    /// When its delay or its reservation ends. For a buried job, its number among burials.
    pub time: u64,
    pub created: u64,
    /// When it was last reserved.
    pub started: u64,
    pub delay: u64,
    pub ttr: u64,
    pub token: i64,
    counters: [u32; 5],
    /// A key, a quota or a pause holds it back, so its `time` is no timer.
    pub is_held: bool,
    /// The catalog sets this.
    pub line: usize,
}

impl Card {
    pub fn new(body: Body, state: JobState, priority: u32, time: u64, created: u64) -> Self {
        let (ttr, counters) = (nanos(DEFAULT_TTR), [0; 5]);
        Self {
            body,
            state,
            priority,
            time,
            created,
            started: 0,
            delay: 0,
            ttr,
            token: 0,
            counters,
            is_held: false,
            line: 0,
        }
    }

    pub fn call(&self) -> Option<&Job> {
        match &self.body {
            Body::Call(job) => Some(job),
            Body::Put(_) | Body::Outside(_) => None,
        }
    }

    pub fn kind(&self) -> JobKind {
        match self.body {
            Body::Call(_) => JobKind::Call,
            Body::Put(_) => JobKind::Put,
            Body::Outside(_) => JobKind::Outside,
        }
    }

    pub fn owner(&self) -> Option<Owner> {
        match &self.body {
            Body::Call(job) => job.options().owner,
            Body::Put(_) => None,
            Body::Outside(work) => Some(work.owner),
        }
    }

    /// When its delay or its reservation ends, if it has one.
    pub fn timer(&self) -> Option<u64> {
        let is_timed = matches!(self.state, JobState::Waiting | JobState::Running);
        (is_timed && !self.is_held && self.kind() != JobKind::Outside).then_some(self.time)
    }

    pub fn expires_when_idle(&self) -> bool {
        matches!(&self.body, Body::Outside(work) if work.expires_when_idle)
    }

    pub fn start_outside(&mut self, time: SystemTime) {
        if let Body::Outside(work) = &mut self.body {
            (self.state, work.started_at) = (JobState::Running, Some(time));
        }
    }

    pub fn count(&self, counter: Counter) -> u64 {
        match self.call() {
            Some(job) if counter == Counter::Releases => job.attempts().into(),
            _ => self.counters[counter as usize].into(),
        }
    }

    pub fn add_one(&mut self, counter: Counter) {
        let add = |count: &mut u32| *count = count.saturating_add(1);
        match self.call() {
            Some(job) if counter == Counter::Releases => {
                job.change_history(|history| add(&mut history.attempts));
            }
            _ => add(&mut self.counters[counter as usize]),
        }
    }

    /// Whether it takes up some of the queue's capacity.
    pub fn is_pending(&self) -> bool {
        self.state != JobState::Buried || self.is_never_dropped()
    }

    /// Whether it is kept however many calls are buried.
    pub fn is_never_dropped(&self) -> bool {
        self.call().is_none_or(|job| job.options().is_serial())
    }

    /// Whether a client with this `token` may take `step` on it.
    pub fn allows(&self, step: Step, token: Option<i64>, reach: &Reach, now: u64) -> bool {
        let state = match self.state {
            JobState::Running if self.time > now => {
                return step.is_for_holder && token == Some(self.token);
            }
            // A call, whose lapse the timer has yet to notice.
            JobState::Running => JobState::Ready,
            state => state,
        };
        (step.passes_keys() || !self.awaits_key())
            && step.open_states(reach).any(|own| own == state)
    }

    /// Whether a key holds it back, so that no tube may take or kick it.
    pub fn awaits_key(&self) -> bool {
        self.is_held && self.state == JobState::Waiting
    }
}
