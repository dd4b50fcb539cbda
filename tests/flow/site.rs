//! Two queues on one store, and functions that hand their attempts to the test.

use afterward::{Builder, JobContext, JobState, Queue, Quota, Ticket};

pub use crate::{
    puppets::*,
    stores::{Setting, Store},
    support::*,
};

pub const ONE_AT_A_TIME: Quota = Quota::new().max_running(1);
pub const ONE_AN_HOUR: Quota = Quota::new().rate(1, HOUR);

/// Runs until the test ends its [`Attempt`]. It succeeds with `n`.
#[afterward::func(retries = 3, backoff = "1ms")]
pub async fn act(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    perform(ctx, n).await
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
            running.cancelled().await;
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

pub async fn result<T>(ticket: &Ticket<T>) -> T {
    soon("a ticket", ticket.wait()).await.unwrap()
}

pub fn joins<T>(tickets: &[Ticket<T>]) -> Vec<bool> {
    tickets.iter().map(Ticket::joined).collect()
}
