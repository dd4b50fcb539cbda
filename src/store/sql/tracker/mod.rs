//! What the SQL store does for jobs' handles and listings. The memory store's tracker has the same
//! methods.
//!
//! Changes go through the [`scribe`], and streams wait among the [`followers`]. A read that finds
//! a job past its expiry ends it first, so expiries take effect without any worker.

mod followers;
mod scribe;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::sync::{RwLock, mpsc, oneshot, watch};

use self::{
    followers::Followers,
    scribe::{Request, Scribe},
};
use super::{
    database::Database,
    verbs::{OUTSIDE, upkeep::BATCH},
    worker::Worker,
};
use crate::{
    error::Error,
    job::{
        Cursor, Filter, JobId, JobKind, JobState, MessageId, Snapshot,
        activity::Totals,
        filter::cut_page,
        hand::Want,
        message::Note,
        track::{Change, Creation, no_such_job},
    },
    store::{
        Group, Kept, Target,
        memory::{Closed, Memory},
    },
};

pub(crate) struct Tracker {
    database: Arc<Database>,
    scribe: mpsc::UnboundedSender<Request>,
    /// Each write has a share of this until it is done. A flush waits only for those before it.
    writing: Arc<RwLock<()>>,
    worker: Arc<Worker>,
    followers: Arc<Followers>,
}

impl Tracker {
    pub(super) fn start(worker: &Arc<Worker>, memory: &Memory) -> Self {
        let (scribe, requests) = mpsc::unbounded_channel();
        let followers = Followers::new(worker, memory.runtime());
        memory.runtime().spawn(Scribe::new(worker, &followers).run(requests));
        let (database, worker) = (worker.database.clone(), worker.clone());
        Self { database, scribe, writing: Arc::default(), worker, followers }
    }

    fn serial(&self, id: JobId) -> Result<i64, Error> {
        self.database.serial_of(id).ok_or_else(|| no_such_job(id))
    }

    /// Resolves once every change so far is done.
    pub(super) async fn flush(&self) {
        drop(self.writing.write().await);
    }

    pub async fn create(&self, job: Creation) -> Result<JobId, Error> {
        let _share = self.writing.read().await;
        self.worker.prune_also(OUTSIDE);
        Ok(self.database.id_of(self.database.create(&job).await?))
    }

    /// Gives the id of the job's latest status or message.
    pub async fn change(&self, target: &Target, change: Change) -> Result<MessageId, Error> {
        if let Change::Finish(result) = &change {
            self.database.check_bytes("result", "outside work", result.bytes.len())?;
        }
        let (reply, answer) = oneshot::channel();
        let share = self.writing.clone().read_owned().await;
        let _ =
            self.scribe.send(Request::new(self.serial(target.id)?, target, change, reply, share));
        answer.await.map_err(|_| Closed::RuntimeGone.error())?
    }

    pub async fn inspect(&self, target: &Target) -> Result<Snapshot, Error> {
        let serial = self.serial(target.id)?;
        let seen = self.database.see_current(&[serial]).await?.remove(&serial);
        let seen =
            seen.filter(|seen| target.owner.is_none_or(|owner| owner.to_hex() == seen.owner));
        seen.map(|seen| seen.snapshot).ok_or_else(|| no_such_job(target.id))
    }

    pub async fn channels(&self, target: &Target) -> Result<Vec<String>, Error> {
        let channels = self.database.channels(self.serial(target.id)?).await?;
        self.inspect(target).await.map(|_| channels)
    }

    /// A page of one channel's messages, or of all.
    pub async fn messages(
        &self,
        target: &Target,
        channel: Option<&str>,
        after: u64,
    ) -> Result<Vec<Note>, Error> {
        let after = after.try_into().unwrap_or(i64::MAX);
        let notes = self.database.messages(self.serial(target.id)?, channel, after).await?;
        // Afterwards, since messages are pruned only once their job is gone.
        self.inspect(target).await.map(|_| notes)
    }

    pub async fn result(&self, target: &Target) -> Result<Option<Kept>, Error> {
        if self.inspect(target).await?.info.state != JobState::Finished {
            return Ok(None);
        }
        Ok(self.database.result(self.serial(target.id)?).await?.map(Kept::Encoded))
    }

    pub async fn arguments(&self, target: &Target) -> Result<Option<Bytes>, Error> {
        let arguments = self.database.arguments(self.serial(target.id)?).await?;
        let info = self.inspect(target).await?.info;
        Ok(arguments.filter(|_| info.kind == JobKind::Call || !info.state.is_final()))
    }

    pub async fn breakdown(&self, cap: u64) -> Result<Vec<(Group, u64)>, Error> {
        self.database.catch_up(&Want::Functions(Arc::default())).await?;
        self.database.breakdown(cap).await
    }

    pub async fn activity(&self, seconds: u64) -> Result<(u64, Vec<(u64, Totals)>), Error> {
        self.database.activity(seconds).await
    }

    /// Deletes those of these jobs that have ended, and gives their number.
    pub async fn purge(&self, ids: &[JobId]) -> Result<u64, Error> {
        self.database
            .purge(&ids.iter().map(|&id| self.serial(id)).collect::<Result<Vec<_>, _>>()?)
            .await
    }

    pub async fn prune(
        &self,
        age: Duration,
        progress: &mut (dyn FnMut(u64) + Send),
    ) -> Result<u64, Error> {
        let (database, mut total) = (&self.database, 0);
        for stale in database.find_stale(age).await? {
            loop {
                let count = database.outcomes.run(&database.prune_script(&stale)).await?.changed();
                total += count as u64;
                progress(count as u64);
                if count < BATCH {
                    break;
                }
            }
        }
        let mut start = Some(0);
        while let Some(id) = start {
            (_, start) = database.prune_tracks(id).await?;
        }
        Ok(total)
    }

    /// Tells of each change to the job.
    pub fn follow(&self, target: &Target) -> Option<watch::Receiver<()>> {
        Some(self.followers.add(self.serial(target.id).ok()?))
    }

    pub async fn count(&self, state: JobState) -> Result<u64, Error> {
        self.database.count(state).await
    }

    /// Up to `limit` jobs, and the place after them if there are more.
    pub async fn list(
        &self,
        filter: &Filter,
        limit: usize,
    ) -> Result<(Vec<Snapshot>, Option<Cursor>), Error> {
        self.database.catch_up(&Want::Functions(Arc::default())).await?;
        let mut places = self.database.list(filter, limit + 1).await?;
        let next = cut_page(&mut places, limit);
        let ids: Vec<_> = places.iter().map(|place| place.serial.cast_signed()).collect();
        let mut seen =
            if ids.is_empty() { Default::default() } else { self.database.see(&ids).await? };
        let snapshots = ids.iter().filter_map(|id| Some(seen.remove(id)?.snapshot));
        Ok((snapshots.filter(|job| filter.has_state(job.info.state)).collect(), next))
    }
}
