//! Stores calls with keys. They share commits like other calls, but
//! apart from them, since an application's transaction can hold a key for long. Calls with such a
//! key are tried again and again, between the rounds of the others.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    calls::{Call, MOST_CALLS_A_COMMIT, Notices, share_commit, split},
    link::{Waits, gave_up},
    patience::PATIENCE,
    verbs::keyed::Placed,
    worker::Worker,
};
use crate::{
    error::{Error, ErrorKind},
    job::keys::KeyName,
};

const BLOCKED_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct KeyedWriter {
    pub worker: Arc<Worker>,
    pub notices: Arc<Notices>,
    pub answered: watch::Sender<u64>,
}

fn key_of(call: &Call) -> Option<KeyName> {
    call.jobs.first()?.merge_name()
}

impl KeyedWriter {
    pub async fn run(self, mut arrivals: mpsc::UnboundedReceiver<Call>) {
        // The calls of one key each, and when to try them again.
        let mut blocked = VecDeque::<(Instant, Vec<Call>)>::new();
        loop {
            let mut round = Vec::new();
            let arrival = arrivals.recv_many(&mut round, MOST_CALLS_A_COMMIT);
            if let Some(&(time, _)) = blocked.front() {
                if timeout_at(time, arrival).await == Ok(0) {
                    sleep_until(time).await;
                }
            } else if arrival.await == 0 {
                return;
            }
            for (_, calls) in &mut blocked {
                let key = calls.first().and_then(key_of);
                calls.extend(round.extract_if(.., |call| key.is_some() && key_of(call) == key));
            }
            let is_shared = round.len() > 1;
            let retried = blocked.pop_front_if(|(time, _)| *time <= Instant::now());
            let mut rounds: Vec<_> =
                retried.into_iter().map(|(_, calls)| calls).chain([round]).collect();
            while let Some(round) = rounds.pop() {
                let mut calls = self.carry_out(round).await;
                // Halving finds the keys that are held.
                calls.sort_by_cached_key(key_of);
                let keys =
                    Vec::from_iter(calls.chunk_by(|a, b| key_of(a) == key_of(b)).map(<[_]>::len));
                match keys.len() {
                    0 => {}
                    1 => blocked.push_back((Instant::now() + BLOCKED_PAUSE, calls)),
                    count => {
                        rounds.extend([calls.split_off(keys[..count / 2].iter().sum()), calls])
                    }
                }
            }
            if is_shared {
                // Lets the callers that were just answered join the next commit.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Gives back the calls that another transaction was in the way of.
    async fn carry_out(&self, calls: Vec<Call>) -> Vec<Call> {
        let outcomes = share_commit(&calls, |some| self.insert(some)).await;
        let mut blocked = Vec::new();
        for (call, outcome) in calls.into_iter().zip(outcomes) {
            let outcome = match outcome {
                Err(error) if error.kind() != ErrorKind::Conflict => Err(error),
                Err(_) if call.made.elapsed() < PATIENCE => {
                    blocked.push(call);
                    continue;
                }
                Err(error) => Err(gave_up(error)),
                placed => placed,
            };
            let _ = call.reply.send(outcome);
            self.answered.send_modify(|answered| *answered += 1);
        }
        blocked
    }

    async fn insert(&self, calls: &[Call]) -> Result<Vec<Vec<Placed>>, Error> {
        let (database, announces) = (&*self.worker.database, self.notices.is_time());
        let jobs: &Vec<_> = &calls.iter().flat_map(|call| &call.jobs).collect();
        let placed = database.keyed_calls.transact(Waits::Briefly, |mut talk| {
            Box::pin(async move { database.insert_keyed(&mut talk, jobs, announces, false).await })
        });
        let placed = placed.await?;
        self.worker.tell_news();
        Ok(split(placed, calls.iter().map(|call| call.jobs.len())))
    }
}
