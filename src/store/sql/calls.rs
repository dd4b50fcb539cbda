//! Stores new jobs. Calls that arrive during one commit share the next, and none waits for a timer.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot, watch},
};

use super::{Due, NewJob, Sql, keyed_calls::KeyedWriter, verbs::keyed::Placed, worker::Worker};
use crate::{
    contain::lock,
    error::{Error, ErrorKind},
    job::JobId,
    store::memory::Closed,
};

pub(super) const MOST_CALLS_A_COMMIT: usize = 2048;

/// PostgreSQL commits that notify do so one at a time. Workers that have just heard of a job look
/// again soon, so they also find those that came without notice.
pub(super) const NOTICE_GAP: Duration = Duration::from_millis(5);

/// Jobs to be stored together or not at all.
pub(super) struct Call {
    pub jobs: Vec<NewJob>,
    pub made: Instant,
    pub reply: oneshot::Sender<Result<Vec<Placed>, Error>>,
}

pub(super) struct Calls {
    plain: Outlet,
    keyed: Outlet,
    pub notices: Arc<Notices>,
}

/// The way to one writer.
struct Outlet {
    writer: mpsc::UnboundedSender<Call>,
    sent: AtomicU64,
    answered: watch::Receiver<u64>,
}

impl Outlet {
    fn new() -> (Self, mpsc::UnboundedReceiver<Call>, watch::Sender<u64>) {
        let ((writer, calls), (count, answered)) = (mpsc::unbounded_channel(), watch::channel(0));
        (Self { writer, sent: AtomicU64::new(0), answered }, calls, count)
    }
}

#[derive(Default)]
pub(super) struct Notices(Mutex<Option<Instant>>);

impl Notices {
    pub fn is_time(&self) -> bool {
        let mut last = lock(&self.0);
        let is_time = last.is_none_or(|last| last.elapsed() > NOTICE_GAP);
        if is_time {
            *last = Some(Instant::now());
        }
        is_time
    }
}

impl Calls {
    pub fn start(worker: &Arc<Worker>, runtime: &Handle) -> Self {
        let (notices, (plain, calls, answered)) = (Arc::<Notices>::default(), Outlet::new());
        runtime.spawn(
            Writer { worker: worker.clone(), notices: notices.clone() }.run(calls, answered),
        );
        let (keyed, calls, answered) = Outlet::new();
        runtime.spawn(
            KeyedWriter { worker: worker.clone(), notices: notices.clone(), answered }.run(calls),
        );
        Self { plain, keyed, notices }
    }

    pub fn is_flushed(&self) -> bool {
        [&self.plain, &self.keyed].iter().all(|one| *one.answered.borrow() >= one.sent.load(SeqCst))
    }

    /// Resolves once every call so far has its answer.
    pub async fn flushed(&self) {
        for Outlet { sent, answered, .. } in [&self.plain, &self.keyed] {
            let sent = sent.load(SeqCst);
            let _ = answered.clone().wait_for(|&answered| answered >= sent).await;
        }
    }
}

impl Sql {
    pub fn check_size(&self, job: &NewJob) -> Result<(), Error> {
        self.database.check_size(job)
    }

    /// Returns once the jobs are committed, with whether each call joined another's job. If the
    /// future is dropped, they are stored all the same.
    pub async fn store(
        &self,
        jobs: Vec<NewJob>,
    ) -> Result<impl Iterator<Item = (JobId, bool)>, Error> {
        let (reply, answer) = oneshot::channel();
        let is_keyed = jobs.iter().any(NewJob::needs_key_rows);
        let outlet = if is_keyed { &self.calls.keyed } else { &self.calls.plain };
        outlet.sent.fetch_add(1, SeqCst);
        let _ = outlet.writer.send(Call { jobs, made: Instant::now(), reply });
        let placed = answer.await.map_err(|_| Closed::RuntimeGone.error())??;
        Ok(placed.into_iter().map(|(serial, has_joined)| (self.database.id_of(serial), has_joined)))
    }
}

struct Writer {
    worker: Arc<Worker>,
    notices: Arc<Notices>,
}

impl Writer {
    async fn run(self, mut calls: mpsc::UnboundedReceiver<Call>, answered: watch::Sender<u64>) {
        let mut group = Vec::new();
        while calls.recv_many(&mut group, MOST_CALLS_A_COMMIT).await > 0 {
            let count = group.len();
            let outcomes = share_commit(&group, |some| self.insert(some)).await;
            group.drain(..).zip(outcomes).for_each(|(call, outcome)| _ = call.reply.send(outcome));
            answered.send_modify(|answered| *answered += count as u64);
            if count > 1 {
                // Lets the callers that were just answered join the next commit.
                tokio::task::yield_now().await;
            }
        }
    }

    async fn insert(&self, calls: &[Call]) -> Result<Vec<Vec<Placed>>, Error> {
        let (worker, database) = (&self.worker, &self.worker.database);
        let jobs = || calls.iter().flat_map(|call| &call.jobs);
        let shortcut = worker.shortcut(jobs());
        let lease_of = |job| shortcut.as_ref().and_then(|shortcut| shortcut.lease_for(job));
        let insertions: Vec<_> = jobs().map(|job| (job, lease_of(job))).collect();
        // A poll finds the others in time.
        let is_soon = |job: &NewJob| match job.due {
            Due::After(delay) => delay <= worker.settings.poll_interval,
            Due::At(_) => true,
        };
        let is_news = insertions.iter().any(|(job, lease)| lease.is_none() && is_soon(job));

        let script = database.insert(&insertions, is_news && self.notices.is_time());
        let serials = database.inserted_ids(&database.calls.run(&script).await?)?;
        if is_news {
            worker.tell_news();
        }
        if let Some(shortcut) = &shortcut {
            shortcut.start(jobs().zip(serials.iter().copied()));
        }
        Ok(split(
            serials.into_iter().map(|serial| (serial, false)),
            calls.iter().map(|call| call.jobs.len()),
        ))
    }
}

/// Has `commit` do all `requests` at once, and gives the outcome of each.
pub(super) async fn share_commit<'a, R, T, F>(
    requests: &'a [R],
    commit: impl Fn(&'a [R]) -> F,
) -> Vec<Result<T, Error>>
where
    F: Future<Output = Result<Vec<T>, Error>>,
{
    let mut outcomes = Vec::with_capacity(requests.len());
    let mut size = requests.len();
    while outcomes.len() < requests.len() {
        match commit(&requests[outcomes.len()..][..size]).await {
            Ok(each) => outcomes.extend(each.into_iter().map(Ok)),
            // One request's data must not fail the others.
            Err(error) if error.kind() == ErrorKind::Database && size > 1 => size = 1,
            Err(error) if size == 1 => outcomes.push(Err(error)),
            Err(error) => outcomes.resize_with(size, || Err(error.duplicate())),
        }
    }
    outcomes
}

/// Cuts `ids` into runs of these lengths.
pub(super) fn split<T>(
    ids: impl IntoIterator<Item = T>,
    lengths: impl Iterator<Item = usize>,
) -> Vec<Vec<T>> {
    let mut ids = ids.into_iter();
    lengths.map(|length| ids.by_ref().take(length).collect()).collect()
}
