//! What the memory store does for jobs' handles and listings. The SQL store's tracker has the same
//! methods.

#![allow(clippy::unnecessary_wraps, reason = "a database's answers can fail")]

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::watch;

use super::{
    Memory,
    afterwards::Later,
    card::{Body, Card, Outside},
    describe::{Found, Spot},
    desk::Contents,
    ended::{Ended, Remains},
    schedule::Locked,
    tracks::Track,
};
use crate::{
    engine::clock::nanos,
    error::Error,
    job::{
        Cancellation, Cursor, DEFAULT_PRIORITY, Filter, JobId, JobKind, JobResult, JobState,
        MessageId, Snapshot,
        filter::{cut_page, keep_first},
        life::CancelCause,
        message::Note,
        names::DEFAULT_TUBE,
        track::{Change, Creation, IDLE_LIMIT, Standing, no_such_job},
    },
    registry::Glimpse,
    store::{Kept, Target},
};

/// The schedule, locked and brought up to date, for one command.
pub(crate) struct Tracker<'a> {
    pub(super) schedule: Locked<'a>,
    now: u64,
}

impl Memory {
    pub fn tracker(&self) -> Tracker<'_> {
        let mut schedule = self.lock();
        let now = self.clock.now();
        if schedule.first_due().is_some_and(|due| due <= now) {
            schedule.catch_up();
        }
        schedule.wake_put_jobs(now);
        schedule.expire(now);
        let time = schedule.read_time();
        schedule.prune_archive(time);
        Tracker { schedule, now }
    }
}

impl Drop for Tracker<'_> {
    fn drop(&mut self) {
        self.schedule.dispatch();
    }
}

impl Tracker<'_> {
    fn locate(&mut self, target: &Target) -> Result<(Spot, Found<'_>), Error> {
        let Target { id, owner, .. } = *target;
        let serial = id.serial_in(self.schedule.store().origin);
        let spot = serial.and_then(|serial| self.schedule.locate(serial));
        let found = spot.and_then(|spot| Some((spot, self.schedule.found(id.serial, spot)?)));
        let is_theirs = |(_, found): &(_, Found<'_>)| owner.is_none() || owner == found.owner();
        found.filter(is_theirs).ok_or_else(|| no_such_job(id))
    }

    /// Looks at a job that is there.
    fn view<T>(
        mut self,
        target: &Target,
        view: impl FnOnce(&Self, Found<'_>, Option<&Track>) -> T,
    ) -> Result<T, Error> {
        let ((spot, _), serial) = (self.locate(target)?, target.id.serial);
        let found = self.schedule.found(serial, spot).ok_or_else(|| no_such_job(target.id))?;
        Ok(view(&self, found, self.schedule.track_of(serial, found)))
    }

    pub fn inspect(self, target: &Target) -> Result<Snapshot, Error> {
        self.view(target, |own, found, _| own.schedule.snapshot(target.id.serial, found, own.now))
    }

    pub fn channels(self, target: &Target) -> Result<Vec<String>, Error> {
        self.view(target, |_, _, track| track.map_or_default(Track::channels))
    }

    /// A page of one channel's messages, or of all.
    pub fn messages(
        self,
        target: &Target,
        channel: Option<&str>,
        after: u64,
    ) -> Result<Vec<Note>, Error> {
        self.view(target, |_, _, track| track.map_or_default(|it| it.page(channel, after)))
    }

    pub fn arguments(self, target: &Target) -> Result<Option<Bytes>, Error> {
        let contents = self.view(target, |_, found, _| match found {
            Found::Card(card, _) if card.kind() != JobKind::Outside => Some(Contents::of(card)),
            Found::Running(running) => {
                running.job.as_ref().and_then(Glimpse::upgrade).map(Contents::Arguments)
            }
            Found::Card(..) | Found::Ended(_) => None,
        });
        contents?.map(Contents::read).transpose()
    }

    pub fn result(self, target: &Target) -> Result<Option<Kept>, Error> {
        self.view(target, |_, found, _| {
            let Found::Ended(ended) = found else { return None };
            let (receipt, result) = match &ended.remains {
                _ if ended.state() != JobState::Finished => return None,
                Remains::Bare(_) => (None, None),
                Remains::Call(receipt, _) => (Some(receipt.clone()), None),
                Remains::Full(full) => (full.receipt.clone(), full.result.clone()),
            };
            let nothing = || (found.kind() == JobKind::Call).then(|| JobResult::of_call("null"));
            receipt.map(Kept::Value).or_else(|| result.or_else(nothing).map(Kept::Encoded))
        })
    }

    /// Tells of each change to the job, and keeps it for as long as the receiver lives.
    pub fn follow(mut self, target: &Target) -> Option<watch::Receiver<()>> {
        let ((spot, _), serial) = (self.locate(target).ok()?, target.id.serial);
        if spot != Spot::Archive {
            return Some(self.schedule.tracks.ensure(serial).follow());
        }
        let Ended { remains, started, ended, .. } = self.schedule.archive.get(serial)?;
        let remains = match remains {
            Remains::Bare(spec) => Some(Remains::Bare(spec)),
            Remains::Call(receipt, bytes) => Some(Remains::Call(receipt.clone(), *bytes)),
            Remains::Full(_) => None,
        };
        if let Some(remains) = remains {
            let mut copy = Ended { serial, started: *started, ended: *ended, remains };
            self.schedule.attach_track(&mut copy);
            *self.schedule.archive.get_mut(serial)? = copy;
        }
        match &mut self.schedule.archive.get_mut(serial)?.remains {
            Remains::Full(full) => Some(full.track.follow()),
            Remains::Bare(_) | Remains::Call(..) => None,
        }
    }

    pub fn create(mut self, job: Creation) -> Result<JobId, Error> {
        let (store, now, state) = (self.schedule.store(), self.now, job.state());
        let Creation { owner, name, job_type, status, expiry, started_at } = job;
        self.schedule.take_room(1)?;
        let serial = store.inboxes.own().next_serial(store.clock.stamp());
        let work = Outside { owner, name, started_at, expires_when_idle: expiry.is_none() };
        let card = Card::new(Body::Outside(Box::new(work)), state, DEFAULT_PRIORITY, 0, now);
        self.schedule.catalog.insert(serial, &job_type, DEFAULT_TUBE, card);
        let left = expiry.map_or(IDLE_LIMIT, |expiry| store.time_until(expiry));
        self.schedule.tracks.set_expiry(serial, JobKind::Outside, now.saturating_add(nanos(left)));

        let id = JobId { origin: store.origin, serial };
        if let Some(json) = status {
            let target = Target { id, owner: None, attempt: None };
            self.change(&target, Change::Status { json, replaces: None })?;
        }
        Ok(id)
    }

    /// Gives the id of the job's latest status or message.
    pub fn change(mut self, target: &Target, change: Change) -> Result<MessageId, Error> {
        let (id, serial, now) = (target.id, target.id.serial, self.now);
        let (spot, found) = self.locate(target)?;
        let runner = match found {
            Found::Running(running) => Some(running.ctx.clone()),
            Found::Card(..) | Found::Ended(_) => None,
        };
        let is_current = |own: &_| runner.as_ref().is_some_and(|ctx| Arc::ptr_eq(&ctx.0, own));
        let is_stale = target.attempt.as_ref().is_some_and(|attempt| !is_current(&attempt.0));
        let (kind, state) = (found.kind(), found.state());

        let (at, schedule) = (self.schedule.wall_time(now), &mut self.schedule);
        let track = schedule.tracks.get(serial);
        let is_cancelled = track.is_some_and(|track| track.cancellation.is_some());
        let tally = track.map_or_default(|track| track.tally);
        let mut standing = Standing { id, kind, state, is_cancelled, tally };
        let status = track.and_then(|track| track.status.as_ref());
        let effect = standing.apply(&change, is_stale, at, status)?;

        let track = schedule.tracks.ensure(serial);
        track.tally = standing.tally;
        track.status = effect.status.or(track.status.take());
        effect.message.into_iter().for_each(|message| track.post(message));
        if let Spot::Runner(seat) = spot {
            track.seat = seat;
        }
        if let Some(reason) = effect.cancels.map(str::to_owned) {
            track.cancellation = Some(Cancellation { reason: reason.clone(), at });
            runner.into_iter().for_each(|ctx| {
                schedule.later(Later::Cancel(ctx, CancelCause::Requested(reason.clone())));
            });
        }
        if effect.starts {
            schedule.catalog.change(serial, |card| card.start_outside(at));
        }
        match effect.ending {
            Some(ending) => schedule.end_job(serial, spot, ending, None),
            None => schedule.tell_followers(serial),
        }
        if schedule.catalog.get(serial).is_some_and(|(card, _)| card.expires_when_idle()) {
            schedule.tracks.set_expiry(serial, kind, now.saturating_add(nanos(IDLE_LIMIT)));
        }
        Ok(MessageId(standing.tally.last_id))
    }

    pub fn count(mut self, state: JobState) -> Result<u64, Error> {
        if state.is_final() {
            return Ok(
                self.schedule.archive.iter().filter(|one| one.state() == state).count() as u64
            );
        }
        self.schedule.catch_up();
        Ok(self.schedule.counts().of(state))
    }

    /// Up to `limit` jobs, and the place after them if there are more.
    pub fn list(
        mut self,
        filter: &Filter,
        limit: usize,
    ) -> Result<(Vec<Snapshot>, Option<Cursor>), Error> {
        let (mut places, bound) = (Vec::new(), filter.bound());
        if filter.unfinished_states().next().is_some() {
            self.schedule.file_calls();
            places = self.schedule.catalog.newest(filter, limit + 1);
        }
        let (schedule, mut others) = (&self.schedule, std::collections::HashMap::new());
        let is_listed = |state, (function, tube, owner), place: Cursor| {
            let is_theirs = filter.owner.is_none() || filter.owner == owner;
            place < bound && filter.has_state(state) && filter.has_line(function, tube) && is_theirs
        };
        for (_, running) in schedule.slots.iter().filter(|(_, running)| running.is_listed()) {
            let (ctx, place) = (&running.ctx, Cursor::unfinished(running.ctx.id().serial));
            if is_listed(
                JobState::Running,
                (ctx.function(), ctx.tube(), ctx.options().owner),
                place,
            ) {
                places.push(place);
                others.insert(place.serial, Found::Running(running));
            }
        }
        // The archive is in the order of its times, so one page of it, and any ties, will do.
        let mut last = None;
        for ended in schedule.archive.iter().rev() {
            if places.len() > limit && last != Some(ended.ended) {
                break;
            }
            let place = Cursor { ended: ended.ended, serial: ended.serial };
            if is_listed(ended.state(), ended.labels(), place) {
                places.push(place);
                others.insert(place.serial, Found::Ended(ended));
                last = Some(ended.ended);
            }
        }
        keep_first(&mut places, limit + 1);
        let next = cut_page(&mut places, limit);
        let snapshot = |&Cursor { serial, .. }: &Cursor| {
            let found =
                others.get(&serial).copied().or_else(|| schedule.found(serial, Spot::Catalog))?;
            Some(schedule.snapshot(serial, found, self.now))
        };
        Ok((places.iter().filter_map(snapshot).collect(), next))
    }
}
