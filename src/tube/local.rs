//! One client's session on a queue's own store, in memory or in a database.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use futures::future::select;
use tokio::{task::coop::consume_budget, time::Instant};

use super::{
    Peer, deadline_soon,
    holds::{Hold, Holds},
    selection::{Change, Selection},
};
use crate::{
    engine::clock::LONGEST_SLEEP,
    error::{Error, ErrorKind, check_size},
    job::{
        FunctionJob, JobId, JobState, JobStats, Put, TubeJob, TubeStats,
        hand::{Names, Reach, Taken, Verb, Want},
        names,
    },
    queue::{Queue, on_store},
    store::lobby::{Interest, Lobby},
};

const MAX_BODY_BYTES: usize = 1 << 20;

pub(super) struct Local {
    queue: Queue,
    pub selection: Selection,
    pub functions: Names,
    holds: Holds,
}

impl Local {
    pub fn new(queue: Queue) -> Self {
        let (selection, functions, holds) = Default::default();
        let local = Self { queue, selection, functions, holds };
        local.count_selection(1);
        local
    }

    pub fn peer(&self) -> Peer<'_> {
        Peer::Queue(&self.queue)
    }

    pub fn origin(&self) -> u64 {
        self.queue.origin()
    }

    fn lobby(&self) -> &Lobby {
        &self.queue.memory().lobby
    }

    fn now(&self) -> u64 {
        self.queue.memory().clock.now()
    }

    fn count_selection(&self, by: i64) {
        self.lobby().count(&self.selection.used, Interest::Uses, by);
        self.count_watched(&self.selection.watched, by);
    }

    fn count_watched(&self, names: &BTreeSet<Arc<str>>, by: i64) {
        names.iter().for_each(|name| self.lobby().count(name, Interest::Watches, by));
    }

    pub async fn select(&mut self, change: Change) -> Result<(), Error> {
        match &change {
            Change::Use(name) => {
                self.lobby().count(name, Interest::Uses, 1);
                self.lobby().count(&self.selection.used, Interest::Uses, -1);
            }
            Change::Watch(names) => self.count_watched(names, 1),
            Change::Ignore(names) => self.count_watched(names, -1),
        }
        self.selection.apply(&change);
        Ok(())
    }

    pub async fn put(&mut self, job: Put) -> Result<JobId, Error> {
        let id = self.put_many(vec![job]).await?.pop();
        id.ok_or_else(|| Error::new(ErrorKind::Database, "the database gave the job no id"))
    }

    pub async fn put_many(&mut self, jobs: Vec<Put>) -> Result<Vec<JobId>, Error> {
        jobs.iter().try_for_each(check)?;
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        on_store!(self.queue.memory(), desk.put(&self.selection.used, jobs))
    }

    pub async fn reserve(&mut self, timeout: Duration) -> Result<Option<TubeJob>, Error> {
        let want = Want::Tubes(self.selection.watched.clone());
        Ok(self.take_best(&want, timeout, true).await?.map(Into::into))
    }

    pub async fn find(&mut self, timeout: Duration) -> Result<Option<FunctionJob>, Error> {
        self.take_best(&Want::Functions(self.named()?), timeout, !timeout.is_zero()).await
    }

    pub async fn reserve_job(&mut self, id: JobId) -> Result<Option<TubeJob>, Error> {
        let taken = on_store!(self.queue.memory(), desk.take(id, &Reach::Plain))?;
        Ok(taken.map(|taken| self.hold(taken).into()))
    }

    pub async fn lookup(&mut self, id: JobId) -> Result<Option<FunctionJob>, Error> {
        let taken =
            on_store!(self.queue.memory(), desk.take(id, &Reach::Functions(self.named()?)))?;
        Ok(taken.map(|taken| self.hold(taken)))
    }

    fn named(&self) -> Result<Names, Error> {
        if self.functions.is_empty() {
            let message = "this `Tube` works on no functions; name them with `set_functions`";
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(self.functions.clone())
    }

    /// With `warns`, it fails rather than finds nothing during a reservation's safety margin.
    async fn take_best(
        &mut self,
        want: &Want,
        timeout: Duration,
        warns: bool,
    ) -> Result<Option<FunctionJob>, Error> {
        // In memory a busy worker would otherwise never yield.
        consume_budget().await;
        let memory = self.queue.memory();
        let mut waiting = None;
        let taken = loop {
            let (next_look, outage) = match on_store!(self.queue.memory(), desk.claim(want)) {
                Ok(Ok(taken)) => break taken,
                Ok(Err(next_look)) => (next_look, None),
                Err(error) if error.kind() == ErrorKind::Unavailable => (None, Some(error)),
                Err(error) => return Err(error),
            };
            let margin = self.holds.until_margin(self.now()).filter(|_| warns);
            if margin == Some(Duration::ZERO) {
                return Err(deadline_soon());
            }
            let Some((waiter, began)) = &waiting else {
                if timeout.is_zero() {
                    return outage.map_or(Ok(None), Err);
                }
                waiting = Some((memory.lobby.enter(want), Instant::now()));
                continue;
            };
            let left = timeout.saturating_sub(began.elapsed());
            if left.is_zero() {
                return outage.map_or(Ok(None), Err);
            }
            memory.check_can_wait()?;
            let pause = next_look.into_iter().chain(margin).fold(left, Duration::min);
            select(pin!(waiter.rung()), pin!(memory.sleep(pause.min(LONGEST_SLEEP)))).await;
        };
        drop(waiting);
        Ok(Some(self.hold(taken)))
    }

    fn hold(&mut self, Taken { job, token, ttr }: Taken) -> FunctionJob {
        let now = self.now();
        self.holds.forget_lapsed(now);
        self.holds.set(job.id.serial, Some(Hold::new(token, ttr, now)));
        job
    }

    pub async fn apply(&mut self, id: JobId, verb: Verb) -> Result<bool, Error> {
        let is_own = id.origin == self.queue.origin() && verb.step().is_for_holder;
        let Some(hold) = self.holds.get(id.serial).filter(|_| is_own) else {
            return on_store!(self.queue.memory(), desk.apply(id, None, verb, &self.reach()));
        };
        let afterwards = |local: &Self| (verb == Verb::Touch).then(|| hold.renewed(local.now()));
        // Noted first, since the command goes ahead even if this future is dropped.
        self.holds.set(id.serial, afterwards(self));
        let applied =
            on_store!(self.queue.memory(), desk.apply(id, Some(hold.token), verb, &self.reach()));
        let kept = match applied {
            Ok(true) => afterwards(self),
            Ok(false) => None,
            Err(_) => Some(hold),
        };
        self.holds.set(id.serial, kept);
        applied
    }

    fn reach(&self) -> Reach {
        Reach::PutOr(self.functions.clone())
    }

    pub async fn kick(&mut self, bound: u64) -> Result<u64, Error> {
        on_store!(self.queue.memory(), desk.kick(&self.selection.used, bound))
    }

    pub async fn pause(&mut self, tube: &str, time: Duration) -> Result<bool, Error> {
        let mut clients = TubeStats::default();
        self.lobby().describe(tube, &mut clients);
        let exists =
            is_kept(tube, &clients) || on_store!(self.queue.memory(), desk.has_tube(tube))?;
        if exists {
            self.queue.set_pause(tube, time).await?;
        }
        Ok(exists)
    }

    pub async fn peek(&mut self, id: JobId) -> Result<Option<TubeJob>, Error> {
        on_store!(self.queue.memory(), desk.peek(id, &self.reach()))
    }

    pub async fn peek_first(&mut self, state: JobState) -> Result<Option<TubeJob>, Error> {
        on_store!(self.queue.memory(), desk.peek_first(&self.selection.used, state))
    }

    pub async fn job_stats(&mut self, id: JobId) -> Result<Option<JobStats>, Error> {
        on_store!(self.queue.memory(), desk.job_stats(id, &self.reach()))
    }

    pub async fn tube_stats(&mut self, tube: &str) -> Result<Option<TubeStats>, Error> {
        let mut stats = on_store!(self.queue.memory(), desk.tube_stats(tube))?;
        self.lobby().describe(tube, &mut stats);
        Ok(is_kept(tube, &stats).then_some(stats))
    }

    pub async fn tubes(&mut self) -> Result<Vec<String>, Error> {
        let mut names = on_store!(self.queue.memory(), desk.tubes())?;
        names.append(&mut self.lobby().tubes());
        names.push(names::DEFAULT_TUBE.to_owned());
        Ok(names)
    }
}

/// Whether anything makes the tube exist.
fn is_kept(tube: &str, stats: &TubeStats) -> bool {
    tube == names::DEFAULT_TUBE || *stats != TubeStats::default()
}

fn check(job: &Put) -> Result<(), Error> {
    job.function.as_deref().map_or(Ok(()), names::check_function)?;
    check_size("the job's body", job.body.len(), MAX_BODY_BYTES)
        .map_err(|error| error.followed_by("keep the data elsewhere, and put a key to it"))
}

impl Drop for Local {
    fn drop(&mut self) {
        self.count_selection(-1);
        on_store!(self.queue.memory(), sync desk.let_go(self.holds.all()));
    }
}
