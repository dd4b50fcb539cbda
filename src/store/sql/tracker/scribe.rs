//! Writes changes to jobs in rounds. Those that arrive during one commit share the next, and none
//! waits for a timer.
//!
//! A job whose row another transaction has is put off to a later round, so that it holds up no other
//! job. Its changes keep their order.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::{OwnedRwLockReadGuard, mpsc, oneshot},
    time::{Instant, timeout},
};

use super::followers::Followers;
use crate::{
    error::{Error, ErrorKind},
    job::{
        Lease, MessageId,
        track::{Change, no_such_job},
    },
    store::{
        Target,
        sql::{
            calls::share_commit, database::Database, link::Waits, patience::PATIENCE,
            script::runs_of, verbs::record::Entry, worker::Worker,
        },
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Request {
    job: i64,
    owner: Option<String>,
    /// The token that the job's lease must have.
    fence: Option<i64>,
    change: Change,
    made: Instant,
    reply: oneshot::Sender<Result<MessageId, Error>>,
    _share: OwnedRwLockReadGuard<()>,
}

impl Request {
    pub fn new(
        job: i64,
        target: &Target,
        change: Change,
        reply: oneshot::Sender<Result<MessageId, Error>>,
        share: OwnedRwLockReadGuard<()>,
    ) -> Self {
        let owner = target.owner.map(|owner| owner.to_hex());
        let fence = target.attempt.as_ref().and_then(|ctx| ctx.lease()).map(|lease| lease.token);
        Self { job, owner, fence, change, made: Instant::now(), reply, _share: share }
    }

    fn size(&self) -> usize {
        512 + match &self.change {
            Change::Status { json, .. } | Change::Post { json, .. } => json.len(),
            Change::Finish(result) => result.bytes.len(),
            Change::Cancel { reason, .. } | Change::Abort(reason) => reason.len(),
            Change::Start | Change::Expire => 0,
        }
    }
}

pub(super) struct Scribe {
    worker: Arc<Worker>,
    followers: Arc<Followers>,
}

/// What comes of each request: `None` for one that is put off.
type Outcomes = Vec<Option<Result<MessageId, Error>>>;

fn judge(
    database: &Database,
    requests: &[Request],
    entries: &mut BTreeMap<i64, Entry>,
) -> Outcomes {
    let judge = |request: &Request| {
        let is_theirs =
            |entry: &&mut Entry| request.owner.as_ref().is_none_or(|own| *own == entry.owner);
        let Some(entry) = entries.get_mut(&request.job).filter(is_theirs) else {
            return Some(Err(no_such_job(database.id_of(request.job))));
        };
        entry.is_settled.then(|| {
            let is_stale = request.fence.is_some() && request.fence != entry.lease;
            let status = entry.status.as_ref();
            let effect = entry.standing.apply(&request.change, is_stale, entry.now, status)?;
            entry.take_effect(effect);
            Ok(MessageId(entry.standing.tally.last_id))
        })
    };
    requests.iter().map(judge).collect()
}

impl Scribe {
    pub fn new(worker: &Arc<Worker>, followers: &Arc<Followers>) -> Self {
        Self { worker: worker.clone(), followers: followers.clone() }
    }

    pub async fn run(self, mut arrivals: mpsc::UnboundedReceiver<Request>) {
        let (mut waiting, mut arrived) = (VecDeque::new(), Vec::new());
        let size = self.worker.database.statement_size();
        loop {
            let arrival = arrivals.recv_many(&mut arrived, usize::MAX);
            if let Some(Request { made, .. }) = waiting.front() {
                let pause = (made.elapsed() / 8).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                if timeout(pause, arrival).await == Ok(0) {
                    tokio::time::sleep(pause).await;
                }
            } else if arrival.await == 0 {
                return;
            }
            waiting.extend(arrived.drain(..));
            let is_shared = waiting.len() > 1;
            let mut put_off = VecDeque::new();
            while !waiting.is_empty() {
                let first = runs_of(waiting.make_contiguous(), size, Request::size).next();
                let count = first.map_or(0, <[_]>::len);
                let round = waiting.drain(..count).collect();
                self.carry_out(round, &mut put_off).await;
            }
            waiting = put_off;
            if is_shared {
                // Lets the writers that were just answered join the next commit.
                tokio::task::yield_now().await;
            }
        }
    }

    async fn carry_out(&self, mut requests: Vec<Request>, put_off: &mut VecDeque<Request>) {
        let blocked: HashSet<_> = put_off.iter().map(|request| request.job).collect();
        put_off.extend(requests.extract_if(.., |request| blocked.contains(&request.job)));
        let outcomes = share_commit(&requests, |some| self.commit(some)).await;
        for (request, outcome) in requests.into_iter().zip(outcomes) {
            match outcome.transpose().map(Result::flatten) {
                Some(outcome) => drop(request.reply.send(outcome)),
                None if request.made.elapsed() < PATIENCE => put_off.push_back(request),
                None => {
                    let message = format!(
                        "another transaction has held job {} for {PATIENCE:?}; if that is the \
                         function's own, commit it first",
                        self.worker.database.id_of(request.job),
                    );
                    let _ = request.reply.send(Err(Error::new(ErrorKind::Conflict, message)));
                }
            }
        }
    }

    async fn commit(&self, requests: &[Request]) -> Result<Outcomes, Error> {
        let (worker, database) = (&*self.worker, &self.worker.database);
        let mut ids: Vec<_> = requests.iter().map(|request| request.job).collect();
        ids.sort_unstable();
        ids.dedup();
        let compares =
            |one: &Request| matches!(one.change, Change::Status { replaces: Some(_), .. });
        let read = &database.lock_for_changes(&ids, requests.iter().any(compares));
        let round = database.changes.transact(Waits::Patiently, |mut talk| {
            Box::pin(async move {
                let mut entries = database.entries(&talk.run(read).await?)?;
                let outcomes = judge(database, requests, &mut entries);
                talk.run(&database.record(&entries)).await?;
                Ok((entries, outcomes))
            })
        });
        let (entries, outcomes) = round.await?;

        // A function whose change is refused knows the cause by then, so its failure is not counted.
        let holders = entries.iter().filter_map(|(&job, entry)| Some((job, entry.lease?)));
        let writers = requests.iter().filter_map(|request| Some((request.job, request.fence?)));
        let cause =
            |(job, token)| Some((Lease { job, token }, entries.get(&job)?.cause_for(token)?));
        worker.interrupt(&holders.chain(writers).filter_map(cause).collect());
        self.followers.tell(ids.into_iter());
        Ok(outcomes)
    }
}
