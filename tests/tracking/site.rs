//! A queue to test on, and the steps that the topics share.

use std::{fmt::Debug, time::Duration};

use afterward::{
    Builder, Error, ErrorKind, Event, Events, JobContext, JobHandle, JobId, JobInfo, JobResult,
    JobState, Message, OutsideJob, Queue, Status, Ticket,
};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;

pub use crate::{
    puppets::*,
    stores::{Setting, Store},
    support::*,
};

pub const KEY: &str = "key-7f3a-of-the-owner";
pub const DAY: Duration = Duration::from_hours(24);

/// A retry comes at once, so one that must not happen would show.
#[afterward::func(retries = 3, backoff = "1ms")]
pub async fn puppet(ctx: JobContext) -> anyhow::Result<u64> {
    perform(ctx, 0).await
}

#[afterward::func(retries = 3, backoff = "1ms")]
pub fn plain_puppet(ctx: JobContext) -> anyhow::Result<u64> {
    Handle::current().block_on(puppet(ctx))
}

pub struct Site {
    pub store: Store,
    pub queue: Queue,
    pub probe: Probe,
    pub puppets: Puppets,
}

impl Setting for Site {
    async fn on(store: Store) -> Self {
        Self::new(store, Queue::builder()).await
    }
}

impl Site {
    pub async fn new(store: Store, builder: Builder) -> Self {
        let puppets = Puppets::new();
        let (queue, probe) = store.probed(builder.state(puppets.clone())).await;
        Self { store, queue, probe, puppets }
    }

    /// The queue as another process that runs nothing would have it.
    pub async fn distant(&self) -> Queue {
        self.store.beside(&self.queue, Queue::builder().concurrency(0)).await
    }

    /// Outside work that has not been started.
    pub async fn create(&self) -> JobHandle {
        self.queue.create(export()).await.unwrap()
    }

    /// A call that is running.
    pub async fn run(&self) -> (JobHandle, Ticket<u64>, Attempt) {
        let ticket = PUPPET.on(&self.queue).call().await.unwrap();
        (self.queue.job(ticket.id()), ticket, self.puppets.next().await)
    }

    /// A call that is not due for an hour.
    pub async fn schedule(&self) -> (JobHandle, Ticket<u64>) {
        let ticket = PUPPET.on(&self.queue).after(HOUR).call().await.unwrap();
        (self.queue.job(ticket.id()), ticket)
    }

    pub async fn bury(&self) -> JobHandle {
        let job = self.queue.job(FAIL.on(&self.queue).call("no".into()).await.unwrap().id());
        assert_eq!(ended(&job).await, JobState::Buried);
        job
    }

    /// Waits until no function runs, and checks that no unfinished job is left.
    pub async fn assert_all_ended(&self) {
        let drained = self.queue.drain(AMPLE).await.unwrap();
        assert_eq!(ids(&drained.cancelled), []);
        assert_eq!(self.queue.counts().await.unwrap(), Default::default());
        self.puppets.assert_no_more().await;
    }
}

pub fn export() -> OutsideJob {
    OutsideJob::new(KEY, "March orders", "export")
}

pub async fn ended(job: &JobHandle) -> JobState {
    soon("the job to end", job.ended()).await.unwrap()
}

pub async fn state(job: &JobHandle) -> JobState {
    job.state().await.unwrap()
}

pub async fn info(job: &JobHandle) -> JobInfo {
    job.info().await.unwrap()
}

pub fn ids_of(jobs: &[JobInfo]) -> Vec<JobId> {
    jobs.iter().map(|job| job.id).collect()
}

/// Finished, aborted and expired, in that order.
pub async fn final_counts(queue: &Queue) -> [u64; 3] {
    let count = async |state| queue.count(state).await.unwrap();
    [
        count(JobState::Finished).await,
        count(JobState::Aborted).await,
        count(JobState::Expired).await,
    ]
}

/// Posts the numbers below `count`, in no set order, so that they share commits.
pub async fn post_many(job: &JobHandle, channel: &str, count: u64) {
    let post = async |n| job.post(channel, n).await.map(drop);
    stream::iter(0..count).map(Ok).try_for_each_concurrent(500, post).await.unwrap();
}

pub async fn read_all(job: &JobHandle, channel: &str) -> Vec<Message> {
    let mut all = Vec::<Message>::new();
    loop {
        let mut page = job.messages(channel, all.last().map(|last| last.id)).await.unwrap();
        if page.is_empty() {
            return all;
        }
        all.append(&mut page);
    }
}

pub async fn next(events: &mut Events) -> Event {
    soon("an event", events.next()).await.expect("the stream ended").unwrap()
}

pub async fn rest(events: Events) -> Vec<Event> {
    soon("the stream to end", events.try_collect()).await.unwrap()
}

pub fn messages_in(events: &[Event]) -> Vec<Message> {
    let message = |event: &Event| match event {
        Event::Message(message) => Some(message.clone()),
        _ => None,
    };
    events.iter().filter_map(message).collect()
}

pub async fn assert_ticket_fails<T: Debug>(ticket: &Ticket<T>, kind: ErrorKind, word: &str) {
    assert_error(soon("the ticket", ticket.wait()).await, kind, &[word]);
}

/// Tries every change that a handle offers.
pub async fn assert_changes_fail(job: &JobHandle, kind: ErrorKind, word: &str) {
    let outcomes = [
        ("set_status", job.set_status(Status::new("refused")).await.map(drop)),
        ("set_status_if", job.set_status_if(None, Status::new("refused")).await.map(drop)),
        ("post", job.post("refused", 0).await.map(drop)),
        ("start", job.start().await),
        ("finish", job.finish(JobResult::new("refused")).await),
        ("cancel", job.cancel("refused").await),
        ("abort", job.abort("refused").await),
        ("expire", job.expire().await),
    ];
    assert_all_fail(outcomes, kind, word);
}

/// Tries everything that a handle offers.
pub async fn assert_not_found(job: &JobHandle) {
    let outcomes = [
        ("state", job.state().await.map(drop)),
        ("info", job.info().await.map(drop)),
        ("status", job.status().await.map(drop)),
        ("channels", job.channels().await.map(drop)),
        ("messages", job.messages("log", None).await.map(drop)),
        ("result", job.result().await.map(drop)),
        ("events", soon("an error", job.events(None).next()).await.unwrap().map(drop)),
        ("ended", soon("an error", job.ended()).await.map(drop)),
        ("cancelled", soon("an error", job.cancelled()).await.map(drop)),
    ];
    let id = job.id().to_string();
    assert_all_fail(outcomes, ErrorKind::NotFound, &id);
    assert_changes_fail(job, ErrorKind::NotFound, &id).await;
}

fn assert_all_fail<const N: usize>(
    outcomes: [(&str, Result<(), Error>); N],
    kind: ErrorKind,
    word: &str,
) {
    let is_right = |error: &Error| error.kind() == kind && error.to_string().contains(word);
    for (method, outcome) in outcomes {
        let failed = outcome.as_ref().is_err_and(is_right);
        assert!(failed, "`{method}` gave {outcome:?}, and not {kind:?} with {word:?}");
    }
}
