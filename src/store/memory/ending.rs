//! Brings jobs to a final state, and keeps them readable afterwards.

use std::time::SystemTime;

use super::{
    afterwards::Later,
    card::Body,
    describe::{Found, Spot},
    ended::{Ended, Full, Remains},
    schedule::Locked,
};
use crate::{
    job::{JobState, track::Ending},
    registry::{Outcome, Receipt, Spec},
};

impl Locked<'_> {
    /// [`retire`](Self::retire), for a call of which nothing but its function is kept.
    #[inline]
    pub(super) fn retire_bare(&mut self, serial: u64, started: u64, spec: &'static Spec) {
        let (ended, is_tracked) =
            (self.time(), !self.tracks.is_empty() && self.tracks.get(serial).is_some());
        if is_tracked || !self.archive.replace_bare(serial, started, ended, spec) {
            self.retire(serial, started, Remains::Bare(spec));
        }
    }

    /// Keeps a call that has just finished on a runner.
    #[inline(never)]
    pub(super) fn retire(&mut self, serial: u64, started: u64, remains: Remains) {
        let mut ended = Ended { serial, started, ended: self.time(), remains };
        if self.tracks.get(serial).is_some() {
            self.attach_track(&mut ended);
        }
        self.keep(ended);
    }

    fn keep(&mut self, ended: Ended) {
        self.prune_archive(ended.ended);
        let (schedule, afterwards) = self.parts();
        let archive = &mut schedule.archive;
        archive.push(ended, |old| {
            if let Remains::Call(call, _) = &old.remains {
                schedule.batch.spent.keep_options(call.options());
            }
            afterwards.later.push(Later::DropEnded(old));
        });
        if archive.next_to_free().is_some() && !std::mem::replace(&mut archive.is_swept, true) {
            afterwards.later.push(Later::StartSweeper);
        }
    }

    /// `now` is by [`time`](Self::time).
    pub(super) fn prune_archive(&mut self, now: u64) {
        let kept_since = now.saturating_sub(self.store().retention);
        let (schedule, afterwards) = self.parts();
        schedule.archive.prune(kept_since, |old| afterwards.later.push(Later::DropEnded(old)));
    }

    /// Gives a finished call the form that has room for a track, and moves its track there.
    #[inline(never)]
    pub(super) fn attach_track(&mut self, ended: &mut Ended) {
        let (info, owner) = (self.describe(ended.serial, Found::Ended(ended)), ended.labels().2);
        let (receipt, bytes) = match &ended.remains {
            Remains::Call(receipt, bytes) => (Some(receipt.clone()), *bytes),
            Remains::Bare(_) | Remains::Full(_) => (None, 0),
        };
        self.tell_followers(ended.serial);
        let track = self.tracks.remove(ended.serial).map_or_default(|track| *track);
        ended.remains =
            Remains::Full(Box::new(Full { info, owner, track, receipt, result: None, bytes }));
    }

    /// Ends an unfinished job. `started_at` is for one whose attempt has only just ended.
    pub(super) fn end_job(
        &mut self,
        serial: u64,
        spot: Spot,
        ending: Ending,
        started_at: Option<SystemTime>,
    ) {
        let Some(found) = self.found(serial, spot) else { return };
        let (mut info, owner) = (self.describe(serial, found), found.owner());
        let was_running = info.state == JobState::Running;
        let is_finished = ending.state == JobState::Finished;
        info.attempts = info.attempts + u32::from(is_finished) - u32::from(was_running);
        let ended = self.read_time();
        (info.state, info.due_at, info.ended_at) =
            (ending.state, None, Some(self.wall_time(ended.max(self.store().clock.now()))));
        (info.started_at, info.keys) = (info.started_at.or(started_at), Default::default());

        let mut receipt = None;
        if let Spot::Runner(seat) = spot {
            // The call keeps its slots until its function returns.
            let ctx = self.slots.overrule(seat, ending.state);
            self.later(Later::Cancel(ctx, ending.cause()));
        } else {
            receipt = self.discard_card(serial, Outcome::of_ending(ending.state));
        }
        self.tell_followers(serial);
        let track = self.tracks.remove(serial).map_or_default(|track| *track);
        info.abort_reason = ending.reason;
        let bytes = ending.result.as_ref().map_or(0, |result| result.bytes.len());
        let full = Full { info, owner, track, receipt, result: ending.result, bytes };
        self.keep(Ended { serial, started: 0, ended, remains: Remains::Full(Box::new(full)) });
    }

    /// Takes a job out of the catalog for good. If it is a call, its tickets get `outcome`.
    pub(super) fn discard_card(&mut self, serial: u64, outcome: Outcome) -> Option<Receipt> {
        let card = self.catalog.remove(serial)?;
        self.pending -= usize::from(card.is_pending());
        let job = match card.body {
            Body::Call(job) => job,
            // Freeing a large body can take a system call.
            Body::Put(body) if body.len() > 4096 => {
                self.later(Later::DropBody(body));
                return None;
            }
            Body::Put(_) | Body::Outside(_) => return None,
        };
        let receipt = job.receipt();
        self.free_keys(serial);
        self.later(Later::Resolve(receipt.clone(), outcome));
        self.later(Later::DropJob(job));
        Some(receipt)
    }

    /// For a job that leaves the queue without a trace.
    pub(super) fn forget(&mut self, serial: u64) {
        if let Some(track) = self.tracks.remove(serial) {
            self.later(Later::DropTrack(track));
        }
    }

    #[inline]
    pub(super) fn tell_followers(&mut self, serial: u64) {
        if let Some(signal) = self.tracks.get(serial).and_then(|track| track.signal()) {
            self.later(Later::Signal(signal));
        }
    }

    /// For a job whose state has changed. One that was asked to cancel ends once it stops running.
    pub(super) fn review(&mut self, serial: u64, started: Option<u64>) {
        self.tell_followers(serial);
        if !self.flow.is_empty() {
            self.review_keys(serial);
        }
        let cancellation = self.tracks.get(serial).and_then(|track| track.cancellation.as_ref());
        let Some(ending) = cancellation.map(|request| Ending::aborted(&request.reason)) else {
            return;
        };
        if self.locate(serial) == Some(Spot::Catalog)
            && self.catalog.get(serial).is_some_and(|(card, _)| card.state != JobState::Running)
        {
            self.end_job(serial, Spot::Catalog, ending, started.map(|time| self.wall_time(time)));
        }
    }

    /// Ends the jobs whose expiries have passed.
    #[inline(never)]
    pub(super) fn expire(&mut self, now: u64) {
        while let Some(serial) = self.tracks.expired_by(now) {
            match self.locate(serial).filter(|&spot| spot != Spot::Archive) {
                Some(spot) => self.end_job(serial, spot, Ending::bare(JobState::Expired), None),
                None => self.forget(serial),
            }
        }
    }
}
