//! The ledger by job and by run. What the order of entries alone can show is checked on the way in.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use afterward::JobId;

use super::{CLOCK_TOLERANCE, Findings, contact::Contact};
use crate::{
    job::{Feature, Job},
    ledger::{Answer, Ending, Entry, Event, Fault, Sample, Start, Time},
    settings::{RATE_PERIOD, RATE_STARTS},
};

/// An entry's place in the ledger.
pub type Position = u64;

pub struct Account {
    pub job: Job,
    pub offered: (Position, Time),
    pub id: Option<JobId>,
    pub has_joined: bool,
    pub is_withdrawn: bool,
    /// In the order of their starts.
    pub runs: Vec<u64>,
    pub is_finished: bool,
    pub completed_at: Option<Time>,
    pub is_cancelling: bool,
    pub cancelled_at: Option<Time>,
    pub answer: Option<(Answer, Time)>,
}

#[derive(Debug)]
pub struct Run {
    pub start: Start,
    pub process: u32,
    pub started: (Position, Time),
    pub ended: Option<(Position, Ending)>,
}

/// A run that started when its gate seemed full.
pub struct Crowding {
    pub newcomer: u64,
    pub present: Vec<u64>,
}

#[derive(Default)]
pub struct Book {
    /// Before any queue was built.
    pub began: Time,
    pub findings: Findings,
    pub accounts: HashMap<u64, Account>,
    pub runs: HashMap<u64, Run>,
    pub crowdings: Vec<Crowding>,
    pub contact: Contact,
    pub kicks: HashMap<JobId, Vec<Position>>,
    pub handed_back: HashSet<JobId>,
    pub left_behind: HashSet<JobId>,
    pub features_seen: HashSet<Feature>,
    pub samples: Vec<(Time, Sample)>,
    pub resting: HashSet<u32>,
    pub faults: HashMap<Fault, usize>,
    pub drains: HashMap<u64, Position>,
    pub quiet_drains: usize,
    pub shutdowns: usize,
    /// When each process was shutting a queue down, in order.
    pub closings: HashMap<u32, Vec<Range<Position>>>,
    /// How many jobs have had a first start, apart from the schedule's.
    pub progress: usize,
    position: Position,
    open_runs: HashSet<u64>,
    /// By the queue or process that a gate holds for, and its name.
    gates: HashMap<(u64, String), Passage>,
}

#[derive(Default)]
struct Passage {
    starts: u32,
    first_call: Option<Time>,
    inside: Vec<u64>,
}

impl Book {
    pub fn new() -> Self {
        Self { began: Time::now(), ..Self::default() }
    }

    pub fn absorb(&mut self, Entry(time, process, event): Entry) {
        self.position += 1;
        match event {
            Event::Offering(job) => self.offer(job, time),
            Event::Acknowledged { job, id, has_joined } => {
                let account = self.account(job);
                (account.id, account.has_joined) = (Some(id), has_joined);
                self.features_seen.insert(self.accounts[&job].job.feature);
            }
            Event::Withdrawn { job } => {
                self.account(job).is_withdrawn = true;
                let feature = self.accounts[&job].job.feature;
                self.features_seen.extend((feature == Feature::RolledBack).then_some(feature));
            }
            Event::Started(start) => self.start(start, process, time),
            Event::Ended { run, ending } => {
                self.open_runs.remove(&run);
                self.runs.get_mut(&run).unwrap().ended = Some((self.position, ending));
                self.account(self.runs[&run].start.job).is_finished |= ending == Ending::Finished;
            }
            Event::Completed { job } => self.account(job).completed_at = Some(time),
            Event::Answered { job, answer } => self.account(job).answer = Some((answer, time)),
            Event::Cancelling { job } => self.account(job).is_cancelling = true,
            Event::Cancelled { job } => self.account(job).cancelled_at = Some(time),
            Event::Kicking(id) => self.kicks.entry(id).or_default().push(self.position),
            Event::HandedBack(id) => {
                if !self.handed_back.insert(id) {
                    self.findings.add("handed back twice", id.to_string());
                }
            }
            Event::LeftBehind(id) => drop(self.left_behind.insert(id)),
            Event::Draining { drain } => drop(self.drains.insert(drain, self.position)),
            Event::Drained { drain, is_quiet: true } => self.check_quiet(drain, process),
            Event::Drained { .. } => {}
            Event::ShuttingDown => {
                self.closings.entry(process).or_default().push(self.position..Position::MAX)
            }
            Event::ShutDown => {
                self.closings.get_mut(&process).unwrap().last_mut().unwrap().end = self.position;
                self.shutdowns += 1;
            }
            Event::Pulse { began } => self.contact.note_pulse(process, began..time),
            Event::Sampled(sample) => self.samples.push((time, sample)),
            Event::Resting => drop(self.resting.insert(process)),
            Event::Injecting(fault) => *self.faults.entry(fault).or_default() += 1,
            Event::Gone { process } => {
                self.open_runs.retain(|run| self.runs[run].process != process)
            }
            Event::Wrong(what) => self
                .findings
                .add("a member saw something wrong", format!("process {process}: {what}")),
        }
    }

    pub fn open_runs(&self, process: u32) -> impl Iterator<Item = &Run> {
        self.open_runs.iter().map(|run| &self.runs[run]).filter(move |run| run.process == process)
    }

    fn account(&mut self, job: u64) -> &mut Account {
        self.accounts.get_mut(&job).unwrap_or_else(|| panic!("job {job} was never offered"))
    }

    fn offer(&mut self, job: Job, time: Time) {
        self.accounts.entry(job.number).or_insert(Account {
            job,
            offered: (self.position, time),
            id: None,
            has_joined: false,
            is_withdrawn: false,
            runs: Vec::new(),
            is_finished: false,
            completed_at: None,
            is_cancelling: false,
            cancelled_at: None,
            answer: None,
        });
    }

    fn start(&mut self, start: Start, process: u32, time: Time) {
        self.account(start.job).runs.push(start.run);
        let job = &self.accounts[&start.job].job;
        let is_first = self.accounts[&start.job].runs.len() == 1;
        self.progress += usize::from(is_first && job.feature != Feature::Scheduled);
        let early = job.not_before.since(time);
        if early > CLOCK_TOLERANCE {
            self.findings
                .add("started during its delay or pause", format!("{early:?} early: {job:?}"));
        }
        if job.follows.is_some_and(|earlier| !self.accounts[&earlier].is_finished) {
            self.findings.add("a serial job started out of turn", format!("{job:?}"));
        }
        if let Some(gate) = &job.gate {
            let scope = if job.feature == Feature::ProcessLimited {
                start.queue + u64::from(process)
            } else {
                start.queue
            };
            let passage = self.gates.entry((scope, gate.name.clone())).or_default();
            passage.inside.retain(|run| self.open_runs.contains(run));
            if passage.inside.len() >= gate.room {
                self.crowdings
                    .push(Crowding { newcomer: start.run, present: passage.inside.clone() });
            }
            passage.inside.push(start.run);

            // From the calls and not from the first start, which a slow machine can delay.
            let first_call = passage.first_call.get_or_insert(job.not_before);
            let allowed_at = first_call.plus(RATE_PERIOD * (passage.starts / RATE_STARTS));
            if job.feature == Feature::Rated && allowed_at.since(time) > CLOCK_TOLERANCE {
                self.findings.add("started above its rate", format!("{job:?}"));
            }
            passage.starts += 1;
        }
        self.open_runs.insert(start.run);
        self.runs
            .insert(start.run, Run { start, process, started: (self.position, time), ended: None });
    }

    /// Later calls may have woken the queue already, so only runs from before the drain count.
    fn check_quiet(&mut self, drain: u64, process: u32) {
        self.quiet_drains += 1;
        let is_overlooked =
            |run: &&Run| run.start.asked_at.is_none() && run.started.0 < self.drains[&drain];
        let overlooked = self.open_runs(process).find(is_overlooked).map(|run| format!("{run:?}"));
        if let Some(run) = overlooked {
            self.findings.add("a drain was `Ok` while a function ran", run);
        }
    }
}
