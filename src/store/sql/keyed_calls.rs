//! Stores calls whose keys make them merge or take turns. They share commits like other calls, but
//! apart from them, since an application's transaction can hold a key for long. Calls with such a
//! key are tried again and again, between the rounds of the others.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use tokio::sync::{mpsc, watch};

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
        let mut blocked = VecDeque::<Vec<Call>>::new();
        loop {
            let mut round = Vec::new();
            if (blocked.is_empty() || !arrivals.is_empty())
                && arrivals.recv_many(&mut round, MOST_CALLS_A_COMMIT).await == 0
            {
                return;
            }
            for calls in &mut blocked {
                let key = calls.first().and_then(key_of);
                calls.extend(round.extract_if(.., |call| key.is_some() && key_of(call) == key));
            }
            let is_shared = round.len() > 1;
            let retried = blocked.pop_front();
            for round in [round].into_iter().chain(retried) {
                let mut by_key = BTreeMap::<_, Vec<_>>::new();
                for call in self.carry_out(round).await {
                    by_key.entry(key_of(&call)).or_default().push(call);
                }
                blocked.extend(by_key.into_values());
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
