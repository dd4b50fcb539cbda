//! Looks, for all waiting tubes together, for jobs that come due or that other processes put.
//!
//! It starts when a tube first waits, and asks the database nothing while none does.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::select;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use crate::store::{
    lobby::Lobby,
    sql::{
        calls::NOTICE_GAP,
        database::{Database, RETRY_PAUSE},
        worker::Worker,
    },
};

const DUTY: &str = "look for the jobs that tubes wait for";
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Lookout {
    post: Arc<Post>,
    task: Option<AbortOnDropHandle<()>>,
}

struct Post {
    database: Arc<Database>,
    lobby: Arc<Lobby>,
    poll_interval: Duration,
    next_look: watch::Sender<Option<Instant>>,
    /// When PostgreSQL last told of a job.
    last_notice: watch::Sender<Option<Instant>>,
}

impl Lookout {
    pub fn new(worker: &Worker, lobby: &Arc<Lobby>) -> Self {
        let post = Post {
            database: worker.database.clone(),
            lobby: lobby.clone(),
            poll_interval: worker.settings.poll_interval,
            next_look: watch::Sender::new(None),
            last_notice: watch::Sender::new(None),
        };
        Self { post: Arc::new(post), task: None }
    }

    /// A tube has found no job, and there may be one after this long.
    pub fn expect(&mut self, after: Option<Duration>) {
        if self.post.lobby.has_waiters() {
            self.post.look_within(after);
            let start = || AbortOnDropHandle::new(tokio::spawn(self.post.clone().run()));
            self.task.get_or_insert_with(start);
        }
    }
}

impl Post {
    fn look_within(&self, limit: Option<Duration>) {
        let pause = limit.unwrap_or(Duration::MAX).min(self.poll_interval);
        self.look_by(Instant::now() + pause.max(SHORTEST_PAUSE));
    }

    fn look_by(&self, time: Instant) {
        self.next_look.send_if_modified(|next| {
            let is_sooner = next.is_none_or(|next| time < next);
            *next = if is_sooner { Some(time) } else { *next };
            is_sooner
        });
    }

    async fn run(self: Arc<Self>) {
        let heard = || {
            self.last_notice.send_replace(Some(Instant::now()));
            self.look_by(Instant::now());
        };
        let channel = self.database.tubes_channel();
        select(pin!(self.keep_watch()), pin!(self.database.listen(&channel, &heard))).await;
    }

    async fn keep_watch(&self) {
        let mut next_look = self.next_look.subscribe();
        loop {
            let planned = *next_look.borrow_and_update();
            match planned {
                None => drop(next_look.changed().await),
                Some(time) if time > Instant::now() => {
                    let _ = timeout_at(time, next_look.changed()).await;
                }
                Some(_) => {
                    self.next_look.send_replace(None);
                    self.look().await;
                }
            }
        }
    }

    async fn look(&self) {
        if !self.lobby.has_waiters() {
            return self.database.forget(DUTY);
        }
        let [tubes, functions] = self.lobby.wants();
        let wants: Vec<_> = [&tubes, &functions].into_iter().flatten().collect();
        let offer = self.database.offer(&self.database.reads, &wants, 1).await;
        let Some(offer) = self.database.note(DUTY, offer) else {
            return self.look_by(Instant::now() + RETRY_PAUSE);
        };
        for ((_, line), _) in &offer.sources {
            self.lobby.ring(&line.function, &line.tube);
        }
        // Jobs that closely follow a notice come without one, so looks slow down only gradually.
        let since_notice = self.last_notice.borrow().map(|at| at.elapsed().max(NOTICE_GAP));
        self.look_within(offer.next_change.into_iter().chain(since_notice).min());
    }
}
