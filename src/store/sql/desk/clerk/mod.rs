//! Carries out tubes' commands in rounds. Those that arrive during one round share the statements
//! of the next, and none waits for a timer.
//!
//! A client has one command under way, besides any that it has dropped. A round puts, then takes
//! steps, then reserves, so a dropped command still comes before its client's next.

mod claims;

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use tokio::sync::mpsc;

use super::{Answer, Order, Parcel, Puts, Request, lookout::Lookout};
use crate::{
    error::Error,
    job::{
        JobState,
        hand::{PLAIN, Verb, Want},
    },
    store::{
        lobby::Lobby,
        sql::{
            calls::{Notices, share_commit, split},
            verbs::{CALL, PUT, by_hand::Moved},
            worker::Worker,
        },
    },
};

const MOST_A_ROUND: usize = 2048;
/// Bounds the bodies that one statement carries.
const MOST_A_STATEMENT: usize = 256;

pub(super) struct Clerk {
    worker: Arc<Worker>,
    lobby: Arc<Lobby>,
    lookout: Lookout,
    notices: Notices,
    /// Jobs whose reserves were dropped during this round. A loop with a timeout shorter than a
    /// round would starve, if the next round's reserves could not have them.
    unclaimed: Vec<(Want, Parcel)>,
    /// What the last claim wanted, if every recipient got a job.
    plentiful: Option<Want>,
}

impl Clerk {
    pub fn new(worker: &Arc<Worker>, lobby: &Arc<Lobby>, lookout: Lookout) -> Self {
        Self {
            worker: worker.clone(),
            lobby: lobby.clone(),
            lookout,
            notices: Notices::default(),
            unclaimed: Vec::new(),
            plentiful: None,
        }
    }

    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let mut round = Vec::new();
        loop {
            if self.unclaimed.is_empty() || !requests.is_empty() {
                let count = requests.recv_many(&mut round, MOST_A_ROUND).await;
                if count == 0 {
                    return;
                }
            }
            let is_shared = round.len() > 1;
            let (mut puts, mut orders, mut flushes) = (Vec::new(), Vec::new(), Vec::new());
            let mut claims = BTreeMap::<_, VecDeque<_>>::new();
            for request in round.drain(..) {
                match request {
                    Request::Put(one) => puts.push(one),
                    Request::Order(order) => orders.push(order),
                    Request::Claim(want, to) => claims.entry(want).or_default().push_back(to),
                    Request::Flush(reply) => flushes.push(reply),
                }
            }
            self.pass_on_unclaimed(&mut claims, &mut orders);
            self.put(puts).await;
            self.take_steps(orders).await;
            for (want, recipients) in claims {
                self.claim(&want, recipients).await;
            }
            if !flushes.is_empty() && !self.unclaimed.is_empty() {
                let mut orders = Vec::new();
                self.pass_on_unclaimed(&mut BTreeMap::new(), &mut orders);
                self.take_steps(orders).await;
            }
            flushes.into_iter().for_each(|reply| drop(reply.send(Ok(()))));
            if is_shared {
                // Lets the clients that were just answered join the next round.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Negative, which marks a reservation by hand.
    fn new_token(&self) -> i64 {
        -self.worker.new_token() - 1
    }

    async fn put(&self, group: Vec<Puts>) {
        let outcomes = share_commit(&group, |some| self.insert(some)).await;
        group.into_iter().zip(outcomes).for_each(|(puts, outcome)| _ = puts.reply.send(outcome));
    }

    async fn insert(&self, group: &[Puts]) -> Result<Vec<Vec<i64>>, Error> {
        let jobs = group.iter().flat_map(|puts| puts.jobs.iter().map(|job| (&puts.tube, job)));
        let jobs: Vec<_> = jobs.collect();
        let serials = self.worker.database.put(&jobs, self.notices.is_time()).await?;
        for run in jobs.chunk_by(|a, b| a.0 == b.0 && a.1.function == b.1.function) {
            self.lobby.ring(run[0].1.function.as_deref().unwrap_or(PLAIN), run[0].0);
        }
        Ok(split(serials, group.iter().map(|puts| puts.jobs.len())))
    }

    async fn take_steps(&self, mut orders: Vec<Order>) {
        orders.retain(|order| !matches!(&order.answer, Answer::Job(to) if to.reply.is_closed()));
        // A job whose reserve was dropped comes back later than that client's next command.
        orders.sort_by_key(|order| order.verb != Verb::LetGo);
        while let Some(first) = orders.first() {
            let (verb, reach, mut seen) = (first.verb, first.reach.clone(), HashSet::new());
            // No order passes another for the same job.
            let joins = |order: &mut Order| {
                seen.insert(order.id) && order.verb == verb && order.reach == reach
            };
            let batch: Vec<_> = orders.extract_if(.., joins).take(MOST_A_STATEMENT).collect();
            let jobs: Vec<_> = batch.iter().map(|order| (order.id, order.token)).collect();
            let moved = self.worker.database.step(&jobs, verb, &reach, self.new_token()).await;
            match &moved {
                Ok(moved) if verb.step().is_news() => {
                    moved.iter().for_each(|job| self.announce(job))
                }
                Ok(moved) if verb.step().to.is_some_and(JobState::is_final) => {
                    let kinds = moved.iter().map(|job| if job.is_call { CALL } else { PUT });
                    kinds.for_each(|kind| self.worker.prune_also(kind));
                }
                Err(error) if verb == Verb::LetGo => tracing::warn!(
                    count = jobs.len(),
                    error = error.to_string(),
                    "cannot give reserved jobs back; they return when their time to run has passed"
                ),
                _ => {}
            }
            answer(batch, moved);
        }
    }

    fn announce(&self, job: &Moved) {
        self.lobby.ring(&job.line.function, &job.line.tube);
        if job.is_call {
            self.worker.tell_news();
        }
    }
}

fn answer(orders: Vec<Order>, moved: Result<Vec<Moved>, Error>) {
    let by_id = |moved: Vec<Moved>| moved.into_iter().map(|job| (job.id, job.taken)).collect();
    let mut moved: Result<HashMap<_, _>, _> = moved.map(by_id);
    for Order { id, answer, .. } in orders {
        let own = moved.as_mut().map(|moved| moved.remove(&id)).map_err(|error| error.duplicate());
        match answer {
            Answer::Unwanted => {}
            Answer::IsDone(reply) => _ = reply.send(own.map(|own| own.is_some())),
            Answer::Job(recipient) => drop(recipient.deliver(own.map(Option::flatten))),
        }
    }
}
