//! A queue for each test.
//!
//! ```
//! use std::time::Duration;
//!
//! #[afterward::func]
//! async fn remind(user: u64) {}
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! // In a #[tokio::test]:
//! let queue = afterward::testing::fresh();
//! let day = Duration::from_hours(24);
//! REMIND.after(day).call(7).await?;
//! assert_eq!(queue.pending(&REMIND)[0].arguments, 7);
//!
//! queue.advance(day);
//! queue.idle().await;
//! assert!(queue.pending(&REMIND).is_empty());
//! # Ok(()) }
//! ```

use std::{
    fmt,
    ops::Deref,
    time::{Duration, SystemTime},
};

use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use crate::{
    Builder, Func, JobId, Queue, Signature,
    func::Linked,
    queue::{current, is_inside},
};

/// A new in-memory queue that takes every call made on the current tokio runtime, from spawned
/// tasks and servers too, until it is dropped.
///
/// It passes arguments and results through JSON, so a test fails where a database would.
///
/// # Panics
/// Outside a tokio runtime, or if two functions share a name.
#[track_caller]
pub fn fresh() -> Fresh {
    fresh_from(Queue::builder())
}

/// [`fresh`], with the builder's state, hooks and limits. With `concurrency(0)` nothing runs, so
/// every call stays [pending](Fresh::pending).
///
/// # Panics
/// Outside a tokio runtime, or if the builder fails.
#[track_caller]
pub fn fresh_from(mut builder: Builder) -> Fresh {
    let runtime = Handle::try_current().expect("a fresh queue needs a runtime: use #[tokio::test]");
    builder.settings.encodes = true;
    let queue = match builder.build() {
        Ok(queue) => queue,
        Err(error) => panic!("cannot make a fresh queue: {error}"),
    };
    current::bind(runtime.id(), queue.clone());
    Fresh(queue)
}

/// A test's queue. Dropping it unbinds the queue, stops what runs and drops what is pending.
#[derive(Debug)]
#[must_use = "the queue ends when this is dropped, so keep it in a variable"]
pub struct Fresh(Queue);

/// A call that has not started. `Debug` does not show its arguments.
#[derive(Clone)]
#[non_exhaustive]
pub struct Pending<A> {
    /// The job's id.
    pub id: JobId,
    /// The function's only parameter, or a tuple of its parameters.
    pub arguments: A,
    /// When it is due by the queue's clock, or [`now`](Fresh::now) if it is ready.
    pub due: SystemTime,
    /// How long until then.
    pub due_in: Duration,
}

impl Fresh {
    /// The calls of `function` that are waiting or ready, in the order in which they were made.
    pub fn pending<A, T, S>(&self, function: &Func<S>) -> Vec<Pending<A>>
    where
        S: Signature<Arguments = A, Output = T, Target = Linked<A>>,
        A: Send + 'static,
        T: DeserializeOwned + Clone + 'static,
    {
        let calls = self.memory().unstarted(function.spec());
        let reading = self.memory().clock.reading();
        let pending = calls.into_iter().filter_map(|(id, due, receipt)| {
            let due = reading.wall_time_of(due);
            Some(Pending { id, arguments: receipt.arguments()?, due, due_in: reading.until(due) })
        });
        pending.collect()
    }

    /// Waits until nothing runs and nothing is due. Calls that are not due yet stay pending.
    ///
    /// # Panics
    /// Inside one of this queue's functions, which would wait for itself.
    pub async fn idle(&self) {
        assert!(!is_inside(self.memory()), "a function cannot wait for its own queue to be idle");
        self.memory().idle().await;
    }

    /// Moves the queue's clock forward in one jump, and starts what that makes due. tokio's clock,
    /// which timeouts and functions' own sleeps follow, is left alone.
    pub fn advance(&self, duration: Duration) {
        self.memory().clock.skip(duration);
        self.memory().notice_time();
    }

    /// The time by the queue's clock, which [`Func::at`] is measured against.
    pub fn now(&self) -> SystemTime {
        self.memory().clock.reading().wall
    }
}

impl Deref for Fresh {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.0
    }
}

impl Drop for Fresh {
    fn drop(&mut self) {
        current::unbind(&self.0);
        self.memory().discard();
    }
}

impl<A> fmt::Debug for Pending<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pending = f.debug_struct("Pending");
        pending.field("id", &self.id).field("due_in", &self.due_in).finish_non_exhaustive()
    }
}
