//! Finds a job wherever it is, and says what is known of it.

use std::time::{Duration, SystemTime};

use super::{
    card::{Body, Card},
    catalog::Line,
    ended::{Ended, Remains},
    inbox::stamp_of,
    schedule::Locked,
    slots::Running,
    tracks::Track,
};
use crate::{
    job::{
        JobId, JobInfo, JobKind, JobState, Options, Owner, Snapshot, hand::Counter, life::History,
    },
    registry::Spec,
};

/// Where a job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spot {
    Catalog,
    /// With its key among the running.
    Runner(usize),
    Archive,
}

/// A job, in whichever form it has there.
#[derive(Clone, Copy)]
pub(super) enum Found<'a> {
    Card(&'a Card, &'a Line),
    Running(&'a Running),
    Ended(&'a Ended),
}

impl Found<'_> {
    pub fn state(self) -> JobState {
        match self {
            Self::Card(card, _) => card.state,
            Self::Running(_) => JobState::Running,
            Self::Ended(ended) => ended.state(),
        }
    }

    pub fn kind(self) -> JobKind {
        match self {
            Self::Card(card, _) => card.kind(),
            Self::Running(_) => JobKind::Call,
            Self::Ended(ended) => ended.full().map_or(JobKind::Call, |full| full.info.kind),
        }
    }

    pub fn owner(self) -> Option<Owner> {
        match self {
            Self::Card(card, _) => card.owner(),
            Self::Running(running) => running.ctx.options().owner,
            Self::Ended(ended) => ended.labels().2,
        }
    }
}

impl Locked<'_> {
    /// One-off futures are never found. Follow with [`dispatch`](Self::dispatch).
    pub(super) fn locate(&mut self, serial: u64) -> Option<Spot> {
        let is_filed =
            |own: &Self| own.catalog.get(serial).is_some_and(|(_, line)| line.is_listed());
        let runs_at = |running: &Running| running.is_listed() && running.ctx.id().serial == serial;
        if let Some(seat) = self.tracks.get(serial).map(|track| track.seat)
            && self.slots.get(seat).is_some_and(runs_at)
        {
            return Some(Spot::Runner(seat));
        }
        if is_filed(self) {
            return Some(Spot::Catalog);
        }
        if let Some((seat, _)) = self.slots.iter().find(|(_, running)| runs_at(running)) {
            return Some(Spot::Runner(seat));
        }
        if self.archive.get(serial).is_some() {
            return Some(Spot::Archive);
        }
        self.file_unstarted();
        is_filed(self).then_some(Spot::Catalog)
    }

    pub(super) fn found(&self, serial: u64, spot: Spot) -> Option<Found<'_>> {
        match spot {
            Spot::Catalog => self.catalog.get(serial).map(|(card, line)| Found::Card(card, line)),
            Spot::Runner(seat) => self.slots.get(seat).map(Found::Running),
            Spot::Archive => self.archive.get(serial).map(Found::Ended),
        }
    }

    pub(super) fn track_of<'s>(&'s self, serial: u64, found: Found<'s>) -> Option<&'s Track> {
        match found {
            Found::Ended(ended) => ended.full().map(|full| &full.track),
            Found::Card(..) | Found::Running(_) => self.tracks.get(serial),
        }
    }

    pub(super) fn wall_time(&self, time: u64) -> SystemTime {
        self.store().clock.wall_time_at(time)
    }

    pub(super) fn snapshot(&self, serial: u64, found: Found<'_>, now: u64) -> Snapshot {
        let (mut info, track) = (self.describe(serial, found), self.track_of(serial, found));
        let expires = track.and_then(|track| track.expires);
        info.expires_at = expires.map(|time| self.wall_time(time));
        info.cancellation = track.and_then(|track| track.cancellation.clone());
        let timer = match found {
            Found::Card(card, _) => card.timer(),
            Found::Running(_) | Found::Ended(_) => None,
        };
        // One that has passed is held by a drain, whose end tells the followers.
        let times = expires.into_iter().chain(timer).filter(|&time| time > now);
        Snapshot {
            info,
            status: track.and_then(|track| track.status.clone()),
            last_note: track.map_or(0, |track| track.tally.last_id),
            changes_in: times.min().map(|time| Duration::from_nanos(time - now)),
        }
    }

    /// Without what is in its track.
    pub(super) fn describe(&self, serial: u64, found: Found<'_>) -> JobInfo {
        let mut info = match found {
            Found::Card(card, line) => self.describe_card(serial, card, line),
            Found::Running(Running { ctx, spec, history, started, .. }) => {
                let history = history.as_deref().cloned().unwrap_or_default();
                let info =
                    self.describe_call(serial, JobState::Running, spec, ctx.options(), history);
                JobInfo { started_at: Some(self.wall_time(*started)), ..info }
            }
            Found::Ended(Ended { remains, started, ended, .. }) => {
                let (spec, options, history) = match remains {
                    Remains::Bare(spec) => (*spec, &Options::default(), History::default()),
                    Remains::Call(call, _) => (call.spec(), call.options(), call.history()),
                    Remains::Full(full) => return full.info.clone(),
                };
                let info = self.describe_call(serial, JobState::Finished, spec, options, history);
                let [started_at, ended_at] =
                    [started, ended].map(|&time| Some(self.wall_time(time)));
                JobInfo { started_at, ended_at, ..info }
            }
        };
        if info.kind == JobKind::Call {
            // Under load a call's times come from a clock that lags by a millisecond.
            info.started_at = info.started_at.map(|time| time.max(info.created_at));
            info.ended_at = info.ended_at.map(|time| time.max(info.created_at));
        }
        info
    }

    fn describe_call(
        &self,
        serial: u64,
        state: JobState,
        spec: &Spec,
        options: &Options,
        history: History,
    ) -> JobInfo {
        let id = JobId { origin: self.store().origin, serial };
        JobInfo {
            function: spec.name.to_owned(),
            tube: spec.tube_with(options).to_owned(),
            priority: options.priority.unwrap_or(spec.priority),
            metadata: options.metadata.clone(),
            keys: options
                .keys
                .as_deref()
                .filter(|_| !state.is_final())
                .cloned()
                .unwrap_or_default(),
            created_at: self.wall_time(self.store().clock.time_of(stamp_of(serial))),
            errors: history.errors,
            ..JobInfo::new(id, JobKind::Call, state, history.attempts)
        }
    }

    fn describe_card(&self, serial: u64, card: &Card, line: &Line) -> JobInfo {
        let id = JobId { origin: self.store().origin, serial };
        let mut info = match card.call() {
            Some(job) => {
                self.describe_call(serial, card.state, job.spec(), job.options(), job.history())
            }
            None => JobInfo {
                function: line.function.to_string(),
                tube: line.tube.to_string(),
                created_at: self.wall_time(card.created),
                ..JobInfo::new(id, card.kind(), card.state, card.count(Counter::Releases) as u32)
            },
        };
        info.priority = card.priority;
        let is_delayed = !card.is_held || card.time > self.store().clock.now();
        info.due_at =
            (card.state == JobState::Waiting && is_delayed).then(|| self.wall_time(card.time));
        info.started_at = (card.state == JobState::Running).then(|| self.wall_time(card.started));
        if let Body::Outside(work) = &card.body {
            (info.name, info.started_at) = (Some(work.name.clone()), work.started_at);
        }
        info
    }
}
