//! What the memory store does for tubes. The SQL store's desk has the same methods.
//!
//! No timer runs for jobs that were put. Each command first makes ready those that are due, and a
//! tube that waits is told when to look again.

#![allow(clippy::unnecessary_wraps, reason = "a database's answers can fail")]

mod peek;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;

use super::{
    Memory,
    card::{Body, Card},
    catalog::{Line, Pause},
    schedule::Locked,
};
use crate::{
    engine::clock::nanos,
    error::Error,
    job::{
        FunctionJob, JobId, JobKind,
        JobState::{Buried, Ready, Running, Waiting},
        Put,
        hand::{Counter, PLAIN, Reach, Taken, Verb, Want},
    },
    registry::Receipt,
};

/// The schedule, locked and brought up to date, for one command.
pub(crate) struct Desk<'a> {
    schedule: Locked<'a>,
    now: u64,
}

impl Memory {
    pub fn desk(&self) -> Desk<'_> {
        let (now, mut schedule) = (self.clock.now(), self.lock());
        schedule.wake_put_jobs(now);
        schedule.expire(now);
        Desk { schedule, now }
    }
}

impl Locked<'_> {
    pub(super) fn wake_put_jobs(&mut self, now: u64) {
        while let Some(&(due, serial)) = self.catalog.put_timers.first()
            && due <= now
        {
            self.catalog.make_due(serial);
            self.review(serial, None);
        }
    }
}

/// A body, which for a call is encoded once the lock is released.
pub(super) enum Contents {
    Bytes(Bytes),
    Arguments(Receipt),
}

impl Contents {
    pub fn of(card: &Card) -> Self {
        match &card.body {
            Body::Put(bytes) => Self::Bytes(bytes.clone()),
            Body::Call(job) => Self::Arguments(job.receipt()),
            Body::Outside(_) => Self::Bytes(Bytes::new()),
        }
    }

    pub fn read(self) -> Result<Bytes, Error> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Arguments(receipt) => receipt.encode().map(Into::into),
        }
    }
}

impl<'a> Desk<'a> {
    fn store(&self) -> &'a Memory {
        self.schedule.store()
    }

    fn id_of(&self, serial: u64) -> JobId {
        JobId { origin: self.store().origin, serial }
    }

    fn file_calls(&mut self) {
        self.schedule.file_calls();
        self.schedule.dispatch();
    }

    fn find(&mut self, id: JobId, reach: &Reach) -> Option<(&Card, &Line)> {
        let serial = id.serial_in(self.store().origin)?;
        // Buried calls are always filed.
        let may_be_unfiled = reach.has_calls() && reach.state() != Some(Buried);
        if may_be_unfiled && self.schedule.catalog.get(serial).is_none() {
            self.file_calls();
        }
        self.schedule.catalog.get(serial).filter(|(card, line)| match reach {
            _ if card.kind() == JobKind::Outside => false,
            Reach::Any(_) => line.is_listed(),
            Reach::BuriedCalls => card.call().is_some(),
            Reach::Plain => &*line.function == PLAIN,
            Reach::Functions(names) => names.contains(&line.function),
            Reach::PutOr(names) => card.call().is_none() || names.contains(&line.function),
        })
    }

    pub fn put(mut self, tube: &Arc<str>, jobs: Vec<Put>) -> Result<Vec<JobId>, Error> {
        let (store, now) = (self.store(), self.now);
        self.schedule.take_room(jobs.len())?;
        let (stamp, mut ids, mut functions) = (store.clock.stamp(), Vec::new(), Vec::new());
        for Put { body, function, priority, delay, ttr } in jobs {
            let serial = store.inboxes.own().next_serial(stamp);
            let state = if delay.is_zero() { Ready } else { Waiting };
            let due = now.saturating_add(nanos(delay));
            let mut card = Card::new(Body::Put(body), state, priority, due, now);
            (card.delay, card.ttr) = (nanos(delay), nanos(ttr));
            self.schedule.catalog.insert(serial, function.as_deref().unwrap_or(PLAIN), tube, card);
            ids.push(self.id_of(serial));
            if functions.last() != Some(&function) {
                functions.push(function);
            }
        }
        drop(self);
        functions.iter().for_each(|name| store.lobby.ring(name.as_deref().unwrap_or(PLAIN), tube));
        Ok(ids)
    }

    /// The best job, or else how soon there may be one without anybody's doing.
    pub fn claim(mut self, want: &Want) -> Result<Result<Taken, Option<Duration>>, Error> {
        if matches!(want, Want::Functions(_)) {
            self.file_calls();
        }
        let (catalog, mut best, mut next_look) = (&self.schedule.catalog, None, u64::MAX);
        let consider = |line: &Line| match self.pause_of(&line.tube) {
            Some(pause) => next_look = next_look.min(pause.end),
            None => {
                best = best.into_iter().chain(line.jobs(Ready).first().copied()).min();
                // What is due and not ready is held by a drain, whose end rings.
                let first_end = |state| line.jobs(state).range((self.now + 1, 0)..).next();
                let ends = [Waiting, Running].into_iter().filter_map(first_end);
                next_look = ends.fold(next_look, |soonest, &(end, _)| soonest.min(end));
            }
        };
        match want {
            Want::Tubes(names) => {
                names.iter().filter_map(|tube| catalog.plain_line(tube)).for_each(consider);
            }
            Want::Functions(names) => {
                names.iter().flat_map(|function| catalog.lines_of(function)).for_each(consider);
            }
        }
        let left = Duration::from_nanos(next_look.saturating_sub(self.now));
        match best {
            Some((_, serial)) => Ok(self.reserve(serial)?.ok_or(Some(left))),
            None => Ok(Err((next_look < u64::MAX).then_some(left))),
        }
    }

    pub fn take(mut self, id: JobId, reach: &Reach) -> Result<Option<Taken>, Error> {
        let (step, now) = (Verb::Reserve.step(), self.now);
        let found = self.find(id, reach).filter(|(card, _)| card.allows(step, None, reach, now));
        let Some((function, tube)) =
            found.map(|(_, line)| (line.function.clone(), line.tube.clone()))
        else {
            return Ok(None);
        };
        let store = self.store();
        self.reserve(id.serial).inspect(|_| store.lobby.ring(&function, &tube))
    }

    fn reserve(mut self, serial: u64) -> Result<Option<Taken>, Error> {
        let (store, id) = (self.store(), self.id_of(serial));
        self.schedule.take_step(serial, Verb::Reserve.step(), self.now)?;
        let Some((card, line)) = self.schedule.catalog.get(serial) else { return Ok(None) };
        let (contents, token, priority) = (Contents::of(card), card.token, card.priority);
        let mut job = FunctionJob {
            id,
            function: line.function.to_string(),
            body: Bytes::new(),
            enqueued_at: store.clock.wall_time_at(card.created),
            retries: card.count(Counter::Releases),
            priority,
        };
        let ttr = Duration::from_nanos(card.ttr);
        drop(self);
        job.body = contents.read().inspect_err(|_| {
            // Left ready, it would stop every find.
            let _ = store.desk().apply(id, Some(token), Verb::Bury { priority }, &Reach::Plain);
        })?;
        Ok(Some(Taken { job, token, ttr }))
    }

    /// Gives whether the job was there, and the step allowed.
    pub fn apply(
        mut self,
        id: JobId,
        token: Option<i64>,
        verb: Verb,
        reach: &Reach,
    ) -> Result<bool, Error> {
        let (store, step, now) = (self.store(), verb.step(), self.now);
        let is_allowed = |(card, _): &(&Card, &Line)| card.allows(step, token, reach, now);
        let is_held = |(card, _): &(&Card, &Line)| token == Some(card.token);
        let held = self.schedule.catalog.get(id.serial).filter(is_held).is_some();
        let found = if held { self.schedule.catalog.get(id.serial) } else { self.find(id, reach) };
        let Some((_, line)) = found.filter(is_allowed) else { return Ok(false) };
        let news = step.is_news().then(|| (line.function.clone(), line.tube.clone()));
        self.schedule.take_step(id.serial, step, now)?;
        drop(self);
        news.inspect(|(function, tube)| store.lobby.ring(function, tube));
        Ok(true)
    }

    /// Takes serials with their tokens.
    pub fn let_go(self, holds: Vec<(u64, i64)>) {
        let store = self.store();
        drop(self);
        for (serial, token) in holds {
            let id = JobId { origin: store.origin, serial };
            let _ = store.desk().apply(id, Some(token), Verb::LetGo, &Reach::Plain);
        }
    }

    pub fn kick(mut self, tube: &str, bound: u64) -> Result<u64, Error> {
        let store = self.store();
        let Some(line) = self.schedule.catalog.plain_line(tube) else { return Ok(0) };
        let jobs = line.jobs(if line.jobs(Buried).is_empty() { Waiting } else { Buried });
        let kicked: Vec<_> = jobs.iter().zip(0..bound).map(|(&(_, serial), _)| serial).collect();
        for &serial in &kicked {
            self.schedule.take_step(serial, Verb::Kick.step(), self.now)?;
        }
        drop(self);
        store.lobby.ring(PLAIN, tube);
        Ok(kicked.len() as u64)
    }

    fn pause_of(&self, tube: &str) -> Option<Pause> {
        self.schedule.catalog.pauses.get(tube).copied().filter(|pause| pause.end > self.now)
    }

    pub fn pause(mut self, tube: &str, time: Duration) -> Result<(), Error> {
        let (pauses, now, length) = (&mut self.schedule.catalog.pauses, self.now, nanos(time));
        // Only when the map would grow, so that this costs little for each pause.
        if pauses.len() == pauses.capacity() {
            pauses.retain(|_, pause| pause.end > now);
            pauses.reserve(pauses.len());
        }
        pauses.insert(tube.into(), Pause { length, end: now.saturating_add(length) });
        self.schedule.turn_tube(tube);
        self.schedule.dispatch();
        Ok(())
    }
}
