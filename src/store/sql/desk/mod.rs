//! What the SQL store does for tubes. The memory store's desk has the same methods.
//!
//! 1. Whatever makes or ends a reservation goes through the [`clerk`], so it runs to its end even
//!    if its future is dropped, and shares commits with other clients' commands.
//! 2. A reserved job travels in a [`Parcel`], which gives it back unless its client takes it out.
//! 3. Every other command waits for the clerk first, and so sees what came before it.

mod clerk;
mod lookout;

use std::{sync::Arc, time::Duration};

use tokio::sync::{mpsc, oneshot};

use self::{clerk::Clerk, lookout::Lookout};
use super::{
    apart,
    database::Database,
    verbs::{BURIED, WAITING, by_hand::size_of_put, upkeep::BATCH},
    worker::Worker,
};
use crate::{
    error::Error,
    job::{
        JobId, JobState, JobStats, Put, TubeJob, TubeStats,
        hand::{PLAIN, Reach, Taken, Verb, Want},
    },
    store::{
        lobby::Lobby,
        memory::{Closed, Memory},
    },
};

const GATE_TRIES: usize = 100;
const GATE_PAUSE: Duration = Duration::from_millis(10);

type Reply<T> = oneshot::Sender<Result<T, Error>>;

enum Request {
    Put(Puts),
    Order(Order),
    Claim(Want, Recipient),
    Flush(Reply<()>),
}

/// Jobs to be stored together or not at all.
struct Puts {
    tube: Arc<str>,
    jobs: Vec<Put>,
    reply: Reply<Vec<i64>>,
}

/// A step to take on one job.
struct Order {
    id: i64,
    token: Option<i64>,
    verb: Verb,
    reach: Reach,
    answer: Answer,
}

enum Answer {
    Unwanted,
    IsDone(Reply<bool>),
    Job(Recipient),
}

impl Order {
    fn let_go(serial: u64, token: i64) -> Self {
        let (id, token) = (serial.cast_signed(), Some(token));
        let (verb, reach, answer) = (Verb::LetGo, Reach::Plain, Answer::Unwanted);
        Self { id, token, verb, reach, answer }
    }
}

/// A client that waits for a job.
struct Recipient {
    reply: Reply<Parcel>,
    returns: mpsc::UnboundedSender<Request>,
    /// It has just made ready all that was due for it.
    has_caught_up: bool,
}

impl Recipient {
    /// Gives the parcel back if its client has left.
    fn deliver(self, taken: Result<Option<Taken>, Error>) -> Option<Parcel> {
        let parcel = |taken| Parcel { taken, is_behind: false, returns: self.returns };
        self.reply.send(taken.map(parcel)).err()?.ok()
    }

    fn send_to_catch_up(self) {
        let _ = self.reply.send(Ok(Parcel { taken: None, is_behind: true, returns: self.returns }));
    }
}

struct Parcel {
    taken: Option<Taken>,
    /// So many jobs are due that making them ready would hold up other clients' commands.
    is_behind: bool,
    returns: mpsc::UnboundedSender<Request>,
}

impl Drop for Parcel {
    fn drop(&mut self) {
        if let Some(Taken { job, token, .. }) = self.taken.take() {
            let _ = self.returns.send(Request::Order(Order::let_go(job.id.serial, token)));
        }
    }
}

pub(crate) struct Desk {
    worker: Arc<Worker>,
    database: Arc<Database>,
    lobby: Arc<Lobby>,
    clerk: mpsc::UnboundedSender<Request>,
}

impl Desk {
    pub(super) fn start(worker: &Arc<Worker>, memory: &Memory) -> Self {
        let (clerk, requests) = mpsc::unbounded_channel();
        let (database, lobby) = (worker.database.clone(), memory.lobby.clone());
        let lookout = Lookout::new(worker, &lobby);
        memory.runtime().spawn(Clerk::new(worker, &lobby, lookout).run(requests));
        Self { worker: worker.clone(), database, lobby, clerk }
    }

    async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let _ = self.clerk.send(request(reply));
        answer.await.map_err(|_| Closed::RuntimeGone.error())?
    }

    async fn receive(
        &self,
        has_caught_up: bool,
        request: impl FnOnce(Recipient) -> Request,
    ) -> Result<Parcel, Error> {
        let returns = self.clerk.clone();
        self.ask(|reply| request(Recipient { reply, returns, has_caught_up })).await
    }

    /// Resolves once every command so far is done.
    pub async fn flush(&self) -> Result<(), Error> {
        self.ask(Request::Flush).await
    }

    /// Also makes ready what is due, for a command that goes by the stored states.
    async fn catch_up(&self, tube: &str) -> Result<(), Error> {
        self.flush().await?;
        self.database.catch_up(&Want::Tubes(Arc::new([tube.into()].into()))).await
    }

    pub async fn put(&self, tube: &Arc<str>, jobs: Vec<Put>) -> Result<Vec<JobId>, Error> {
        let largest = jobs.iter().map(size_of_put).max().unwrap_or_default();
        self.database.check_bytes("body", "Tube::put", largest)?;
        let serials =
            self.ask(|reply| Request::Put(Puts { tube: tube.clone(), jobs, reply })).await?;
        Ok(serials.into_iter().map(|serial| self.database.id_of(serial)).collect())
    }

    /// A client that gets no job need not look again until it is rung.
    pub async fn claim(&self, want: &Want) -> Result<Result<Taken, Option<Duration>>, Error> {
        let claim = |recipient| Request::Claim(want.clone(), recipient);
        let mut parcel = self.receive(false, claim).await?;
        if parcel.is_behind {
            let (database, want) = (self.database.clone(), want.clone());
            apart(async move { database.catch_up_with(&want).await }).await?;
            parcel = self.receive(true, claim).await?;
        }
        Ok(parcel.taken.take().ok_or(None))
    }

    pub async fn take(&self, id: JobId, reach: &Reach) -> Result<Option<Taken>, Error> {
        let Some(id) = self.database.serial_of(id) else { return Ok(None) };
        let take = |recipient| order(id, None, Verb::Reserve, reach, Answer::Job(recipient));
        Ok(self.receive(false, take).await?.taken.take())
    }

    /// Gives whether the job was there, and the step allowed.
    pub async fn apply(
        &self,
        id: JobId,
        token: Option<i64>,
        verb: Verb,
        reach: &Reach,
    ) -> Result<bool, Error> {
        let may_be_allowed = token.is_some() || verb.step().open_states(reach).next().is_some();
        let Some(id) = self.database.serial_of(id).filter(|_| may_be_allowed) else {
            return Ok(false);
        };
        let ask = || self.ask(|reply| order(id, token, verb, reach, Answer::IsDone(reply)));
        let is_done = ask().await?;
        if is_done && verb == Verb::Delete && matches!(reach, Reach::Any(_) | Reach::BuriedCalls) {
            // Its keys may have held back others.
            self.worker.tell_news();
        }
        if is_done || (verb, reach) != (Verb::Kick, &Reach::Any(Some(JobState::Waiting))) {
            return Ok(is_done);
        }
        // A call with a key is held back until the gate has seen it, even with none before it.
        for _ in 0..GATE_TRIES {
            match self.database.pass_gate().await? {
                Some(_) => break,
                None => tokio::time::sleep(GATE_PAUSE).await,
            }
        }
        ask().await
    }

    /// Takes serials with their tokens.
    pub fn let_go(&self, holds: Vec<(u64, i64)>) {
        for (serial, token) in holds {
            let _ = self.clerk.send(Request::Order(Order::let_go(serial, token)));
        }
    }

    pub async fn kick(&self, tube: &str, bound: u64) -> Result<u64, Error> {
        self.catch_up(tube).await?;
        // A job that is buried again between two batches is not kicked again.
        let began = if bound > BATCH as u64 { self.database.now().await? + 1000 } else { i64::MAX };
        let mut kicked = 0;
        for (state, until) in [(BURIED, began), (WAITING, i64::MAX)] {
            while kicked < bound {
                let most = (bound - kicked).min(BATCH as u64) as usize;
                let count = self.database.kick_plain(tube, state, until, most).await?;
                kicked += count as u64;
                self.lobby.ring(PLAIN, tube);
                if count < most {
                    break;
                }
            }
            if kicked > 0 {
                break;
            }
        }
        Ok(kicked)
    }

    pub async fn pause(&self, tube: &str, time: Duration) -> Result<(), Error> {
        self.database.pause(tube, time).await?;
        self.worker.tell_news();
        Ok(())
    }

    pub async fn paused_tubes(&self) -> Result<Vec<String>, Error> {
        self.database.paused_tubes().await
    }

    pub async fn peek(&self, id: JobId, reach: &Reach) -> Result<Option<TubeJob>, Error> {
        self.flush().await?;
        self.database.peek_job(id, reach).await
    }

    pub async fn peek_first(&self, tube: &str, state: JobState) -> Result<Option<TubeJob>, Error> {
        self.catch_up(tube).await?;
        self.database.peek_first(tube, state).await
    }

    pub async fn job_stats(&self, id: JobId, reach: &Reach) -> Result<Option<JobStats>, Error> {
        self.flush().await?;
        self.database.job_stats(id, reach).await
    }

    /// Without the counts of clients.
    pub async fn tube_stats(&self, tube: &str) -> Result<TubeStats, Error> {
        self.catch_up(tube).await?;
        self.database.tube_stats(tube).await
    }

    /// Whether it has plain jobs or a pause.
    pub async fn has_tube(&self, tube: &str) -> Result<bool, Error> {
        self.flush().await?;
        Ok(self.database.tube_from(tube).await?.is_some_and(|first| first == tube)
            || self.database.paused_tubes().await?.iter().any(|paused| paused == tube))
    }

    /// Those with plain jobs or a pause.
    pub async fn tubes(&self) -> Result<Vec<String>, Error> {
        self.flush().await?;
        let (mut names, mut start) = (self.database.paused_tubes().await?, String::new());
        while let Some(name) = self.database.tube_from(&start).await? {
            // No character of a tube's name comes before this one.
            start = format!("{name}!");
            names.push(name);
        }
        Ok(names)
    }
}

fn order(id: i64, token: Option<i64>, verb: Verb, reach: &Reach, answer: Answer) -> Request {
    Request::Order(Order { id, token, verb, reach: reach.clone(), answer })
}
