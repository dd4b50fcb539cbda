//! Tells streams when their jobs may have changed: at once for a change made through this queue, and
//! otherwise from one poll for all of them, which runs only while there are any.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{runtime::Handle, sync::watch, time::sleep};

use crate::{
    contain::lock,
    job::{JobState, Snapshot},
    store::sql::{
        database::{Database, RETRY_PAUSE},
        verbs::follow::Seen,
        worker::Worker,
    },
};

const DUTY: &str = "read the jobs that streams follow";
const MOST_A_LOOK: usize = 1024;

/// Changes whenever a stream would have something to tell. `None` for a job that is gone.
type Mark = Option<(JobState, u32, u64, bool)>;

fn mark_of(seen: Option<&Seen>) -> Mark {
    let Snapshot { info, last_note, .. } = &seen?.snapshot;
    Some((info.state, info.attempts, *last_note, info.cancellation.is_some()))
}

pub(super) struct Followers {
    database: Arc<Database>,
    poll_interval: Duration,
    runtime: Handle,
    /// The poll runs while this has entries, and only the poll removes any.
    jobs: Mutex<HashMap<i64, Followed>>,
}

#[derive(Default)]
struct Followed {
    signal: watch::Sender<()>,
    /// `None` when a stream may have seen another state than the last poll did.
    mark: Option<Mark>,
}

impl Followers {
    pub fn new(worker: &Worker, runtime: &Handle) -> Arc<Self> {
        let (database, poll_interval) = (worker.database.clone(), worker.settings.poll_interval);
        Arc::new(Self { database, poll_interval, runtime: runtime.clone(), jobs: Mutex::default() })
    }

    pub fn add(self: &Arc<Self>, job: i64) -> watch::Receiver<()> {
        let mut jobs = lock(&self.jobs);
        let is_first = jobs.is_empty();
        let followed = jobs.entry(job).or_default();
        followed.mark = None;
        let changes = followed.signal.subscribe();
        drop(jobs);
        if is_first {
            self.runtime.spawn(Poll(Some(self.clone())).run());
        }
        changes
    }

    pub fn tell(&self, changed: impl Iterator<Item = i64>) {
        self.tell_where(changed, |_, mark| {
            *mark = None;
            true
        });
    }

    fn tell_where(
        &self,
        ids: impl Iterator<Item = i64>,
        is_news: impl Fn(i64, &mut Option<Mark>) -> bool,
    ) {
        let mut jobs = lock(&self.jobs);
        let signal = |id| {
            let Followed { signal, mark } = jobs.get_mut(&id)?;
            is_news(id, mark).then(|| signal.clone())
        };
        let signals: Vec<_> = ids.filter_map(signal).collect();
        drop(jobs);
        signals.iter().for_each(|signal| signal.send_replace(()));
    }

    /// The jobs that streams still follow.
    fn prune(&self) -> Vec<i64> {
        let mut jobs = lock(&self.jobs);
        jobs.retain(|_, followed| !followed.signal.is_closed());
        jobs.keys().copied().collect()
    }
}

/// If the runtime drops it, the streams are told, and look for themselves.
struct Poll(Option<Arc<Followers>>);

impl Poll {
    async fn run(mut self) {
        while let Some(followers) = &self.0 {
            sleep(followers.poll_interval).await;
            let (ids, database) = (followers.prune(), &followers.database);
            for ids in ids.chunks(MOST_A_LOOK) {
                let Some(seen) = database.note(DUTY, database.see_current(ids).await) else {
                    sleep(RETRY_PAUSE).await;
                    break;
                };
                followers.tell_where(ids.iter().copied(), |id, mark| {
                    let now = mark_of(seen.get(&id));
                    mark.replace(now) != Some(now)
                });
            }
            if ids.is_empty() {
                database.forget(DUTY);
                self.0 = None;
            }
        }
    }
}

impl Drop for Poll {
    fn drop(&mut self) {
        let jobs = self.0.as_ref().map(|followers| std::mem::take(&mut *lock(&followers.jobs)));
        drop(jobs);
    }
}
