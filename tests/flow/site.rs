//! Two queues on one store, and functions that hand their attempts to the test.

use std::{sync::Arc, time::Duration};

use afterward::{Builder, Error, JobContext, JobState, Queue, Quota, Ticket};
use tokio::{
    sync::{Mutex, mpsc, oneshot},
    time::{sleep, timeout},
};

pub use crate::{
    stores::{Setting, Store},
    support::*,
};

pub const ONE_AT_A_TIME: Quota = Quota::new().max_running(1);
pub const ONE_AN_HOUR: Quota = Quota::new().rate(1, HOUR);

/// Runs until the test ends its [`Attempt`]. It succeeds with `n`.
#[afterward::func(retries = 3, backoff = "1ms")]
pub async fn act(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    let (exit, told) = oneshot::channel();
    ctx.state::<Puppets>()?.begun.send(Attempt { n, ctx: ctx.clone(), exit })?;
    // A test that drops an attempt leaves it running.
    let Ok(exit) = told.await else { return std::future::pending().await };
    match exit {
        Exit::Succeed => Ok(n),
        Exit::Fail => anyhow::bail!("told to fail"),
        Exit::GiveUp => Err(Error::permanent("told to give up").into()),
        Exit::RetryLater => Err(Error::retry_after(HOUR).into()),
    }
}

/// [`act`] under another name.
#[afterward::func]
pub async fn understudy(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    act(ctx, n).await
}

#[afterward::func(max_running = 1)]
pub async fn solo(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    act(ctx, n).await
}

#[afterward::func(rate = "1/h")]
pub async fn hourly(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    act(ctx, n).await
}

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Succeed,
    Fail,
    GiveUp,
    RetryLater,
}

#[derive(Debug)]
pub struct Attempt {
    pub n: u64,
    pub ctx: JobContext,
    exit: oneshot::Sender<Exit>,
}

impl Attempt {
    pub fn exit(self, exit: Exit) {
        self.exit.send(exit).expect("the function was stopped");
    }

    pub fn succeed(self) {
        self.exit(Exit::Succeed);
    }
}

/// The state that a queue needs to run [`act`].
#[derive(Clone)]
pub struct Puppets {
    begun: mpsc::UnboundedSender<Attempt>,
    attempts: Arc<Mutex<mpsc::UnboundedReceiver<Attempt>>>,
}

impl Puppets {
    pub fn new() -> Self {
        let (begun, attempts) = mpsc::unbounded_channel();
        Self { begun, attempts: Arc::new(Mutex::new(attempts)) }
    }

    pub async fn next(&self) -> Attempt {
        soon("an attempt", self.attempts.lock().await.recv()).await.unwrap()
    }

    /// The next attempt, which must be for `n`.
    pub async fn start_of(&self, n: u64) -> Attempt {
        let attempt = self.next().await;
        assert_eq!(attempt.n, n, "another call started");
        attempt
    }

    /// Lets these calls succeed, and checks that they start in this order.
    pub async fn run(&self, order: impl IntoIterator<Item = u64>) {
        for n in order {
            self.start_of(n).await.succeed();
        }
    }

    pub async fn assert_none_starts(&self) {
        linger().await;
        let attempt = self.attempts.lock().await.try_recv().map(|attempt| attempt.n);
        assert!(attempt.is_err(), "a call started: {attempt:?}");
    }
}

pub struct Site {
    pub store: Store,
    pub queue: Queue,
    /// As a second process would have it. It runs jobs too.
    pub other: Queue,
    pub puppets: Puppets,
}

impl Setting for Site {
    async fn on(store: Store) -> Self {
        Self::new(store, Queue::builder).await
    }
}

impl Site {
    pub async fn new(store: Store, builder: impl Fn() -> Builder) -> Self {
        let puppets = Puppets::new();
        let queue = store.queue(builder().state(puppets.clone())).await;
        let other = store.beside(&queue, builder().state(puppets.clone())).await;
        Self { store, queue, other, puppets }
    }

    pub async fn until_state<T>(&self, ticket: &Ticket<T>, state: JobState) {
        let job = self.queue.job(ticket.id());
        until(&format!("a job to be {state:?}"), async || job.state().await.unwrap() == state)
            .await;
    }

    /// Of the calls 0 to 2, aborts the first and expires the second as each runs, and checks that
    /// the next starts only once that function has returned.
    pub async fn assert_overruled_jobs_hold_back(&self, tickets: &[Ticket<u64>]) {
        for (n, ticket) in (0..2).zip(tickets) {
            let (running, job) = (self.puppets.start_of(n).await, self.other.job(ticket.id()));
            if n == 0 { job.abort("no").await } else { job.expire().await }.unwrap();
            soon("the function to hear of it", running.ctx.cancelled()).await;
            self.puppets.assert_none_starts().await;
            running.exit(if n == 0 { Exit::Fail } else { Exit::Succeed });
        }
        self.puppets.run([2]).await;
        self.assert_all_ended().await;
    }

    pub async fn assert_all_ended(&self) {
        until_counts(&self.queue, [0; 4]).await;
    }
}

pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(AMPLE, future).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// For a change that nothing tells of.
pub async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let asking = async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    soon(what, asking).await;
}

pub async fn result<T>(ticket: &Ticket<T>) -> T {
    soon("a ticket", ticket.wait()).await.unwrap()
}

pub fn joins<T>(tickets: &[Ticket<T>]) -> Vec<bool> {
    tickets.iter().map(Ticket::joined).collect()
}
