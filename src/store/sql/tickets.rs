//! Waits for the outcomes of stored jobs.
//!
//! One that ends here is passed on as soon as it is stored. For the others a single task polls, in
//! batches, and less often the longer a job takes.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    runtime::Handle,
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout_at},
};

use super::{Sql, apart, database::RETRY_PAUSE, worker::Worker};
use crate::{
    contain::lock,
    context::{gate::Gate, wait_for},
    engine::clock::nanos,
    error::ErrorKind,
    job::JobId,
    registry::Outcome,
};

const SOONEST_LOOK: Duration = Duration::from_millis(2);
const MOST_A_LOOK: usize = 1024;
const DUTY: &str = "read the outcomes that tickets wait for";

/// The jobs that somebody waits for.
#[derive(Default)]
pub(super) struct Awaited(Mutex<HashMap<i64, watch::Sender<Option<Arc<Outcome>>>>>);

impl Awaited {
    pub fn resolve(&self, outcomes: impl IntoIterator<Item = (i64, Outcome)>) {
        let mut awaited = lock(&self.0);
        if awaited.is_empty() {
            return;
        }
        let told = outcomes.into_iter().filter_map(|(id, one)| Some((awaited.remove(&id)?, one)));
        let told: Vec<_> = told.collect();
        drop(awaited);
        told.into_iter().for_each(|(all, outcome)| drop(all.send(Some(Arc::new(outcome)))));
    }

    /// Forgets the job if its waiters have left.
    fn is_wanted(&self, id: i64) -> bool {
        let mut awaited = lock(&self.0);
        let is_wanted = awaited.get(&id).is_some_and(|waiters| !waiters.is_closed());
        if !is_wanted {
            awaited.remove(&id);
        }
        is_wanted
    }
}

pub(super) struct Tickets {
    pub awaited: Arc<Awaited>,
    poller: mpsc::UnboundedSender<i64>,
}

impl Tickets {
    pub fn start(worker: &Arc<Worker>, runtime: &Handle) -> Self {
        let (poller, newcomers) = mpsc::unbounded_channel();
        let awaited = Arc::<Awaited>::default();
        let (began, looks) = (Instant::now(), BinaryHeap::new());
        runtime.spawn(
            Poller { worker: worker.clone(), awaited: awaited.clone(), newcomers, began, looks }
                .run(),
        );
        Self { awaited, poller }
    }
}

impl Sql {
    /// Cancel safe.
    pub async fn outcome(&self, id: JobId) -> Arc<Outcome> {
        let (Tickets { awaited, poller }, id) = (&self.tickets, id.serial.cast_signed());
        let mut outcome = {
            let mut awaited = lock(&awaited.0);
            match awaited.get(&id) {
                Some(waiters) => waiters.subscribe(),
                None => {
                    let (waiters, outcome) = watch::channel(None);
                    awaited.extend(poller.send(id).ok().map(|()| (id, waiters)));
                    outcome
                }
            }
        };
        let told = outcome.wait_for(Option::is_some).await.ok().and_then(|told| told.clone());
        told.unwrap_or_else(|| Arc::new(Outcome::Closed))
    }

    /// Resolves when a drain is under way that will not run the job, with its outcome if it has one.
    pub async fn passed_over_by_drain(&self, gate: &Gate, id: JobId) -> Option<Arc<Outcome>> {
        let id = id.serial.cast_signed();
        loop {
            gate.shut_since(gate.mark()).await;
            let is_known = || (!gate.is_shut() || !self.worker.holds(id)).then_some(());
            wait_for(&self.worker.changed, is_known).await;
            if gate.is_shut() {
                let database = self.database.clone();
                let outcomes = apart(async move { database.outcomes(&[id]).await });
                return outcomes.await.ok()?.remove(&id).map(Arc::new);
            }
        }
    }
}

struct Poller {
    worker: Arc<Worker>,
    awaited: Arc<Awaited>,
    newcomers: mpsc::UnboundedReceiver<i64>,
    began: Instant,
    /// When to look at which job, and since when it is awaited.
    looks: BinaryHeap<Reverse<(Instant, i64, Instant)>>,
}

impl Poller {
    async fn run(mut self) {
        let database = self.worker.database.clone();
        while self.wait().await {
            let ids = self.take_due();
            if ids.is_empty() {
                continue;
            }
            let outcomes = database.outcomes(&ids).await;
            if outcomes.as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed) {
                return;
            }
            match database.note(DUTY, outcomes) {
                Some(outcomes) => self.awaited.resolve(outcomes),
                None => sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// Waits for a newcomer or the next look. Gives whether the queue is still there.
    async fn wait(&mut self) -> bool {
        let mut ids = Vec::new();
        let arrival = self.newcomers.recv_many(&mut ids, MOST_A_LOOK);
        let arrived = match self.looks.peek() {
            Some(&Reverse((at, ..))) => timeout_at(at, arrival).await.ok(),
            None => {
                self.worker.database.forget(DUTY);
                Some(arrival.await)
            }
        };
        let now = Instant::now();
        self.looks.extend(ids.into_iter().map(|id| Reverse((now, id, now))));
        arrived != Some(0)
    }

    fn take_due(&mut self) -> Vec<i64> {
        let (now, mut ids) = (Instant::now(), Vec::new());
        while let Some(&Reverse((at, id, since))) = self.looks.peek()
            && at <= now
            && ids.len() < MOST_A_LOOK
        {
            self.looks.pop();
            if self.awaited.is_wanted(id) {
                self.looks.push(Reverse((self.next_look(now, now - since), id, since)));
                ids.extend(Some(id).filter(|&id| !self.worker.will_report(id)));
            }
        }
        ids
    }

    /// Looks fall on a common beat, so that they share queries.
    fn next_look(&self, now: Instant, waited: Duration) -> Instant {
        let pause = nanos((waited / 2).max(SOONEST_LOOK));
        let beat = nanos(self.worker.settings.poll_interval).min(1 << pause.ilog2());
        now + Duration::from_nanos(beat - nanos(now - self.began) % beat)
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.newcomers.close();
        let waiters = std::mem::take(&mut *lock(&self.awaited.0));
        drop(waiters);
    }
}
