//! One-off futures that a drain waits for.

use std::{sync::Mutex, time::Duration};

use futures::FutureExt;

use crate::{
    contain::lock,
    error::{Error, ErrorKind},
    queue::{Queue, Request, Ticket, When},
    registry::{Job, Output, definition::Value},
};

impl Queue {
    /// Runs a future that drains wait for, as they do for a call.
    ///
    /// It lives in memory, takes no concurrency slot and is never retried. A panic is logged as a
    /// failure. Its output, whatever it is, goes to the first [`Ticket::wait`].
    ///
    /// # Errors
    /// `Full` or `Closed`.
    pub fn spawn<F>(&self, future: F) -> Result<Ticket<F::Output>, Error>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.spawn_after(Duration::ZERO, future)
    }

    /// [`spawn`](Self::spawn), after a wait. A drain that begins first drops the future, and counts
    /// it in [`Drained::cancelled_futures`](crate::Drained::cancelled_futures).
    ///
    /// # Errors
    /// `Full` or `Closed`.
    pub fn spawn_after<F>(&self, delay: Duration, future: F) -> Result<Ticket<F::Output>, Error>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let work = future.map(|output| Ok(Box::new(Mutex::new(Some(output))) as Value));
        let request = Request {
            queue: Some(self.lane().clone()),
            when: When::after(delay),
            ..Request::PLAIN
        };
        request.submit_sync(Job::one_off(Box::pin(work)), take)
    }
}

fn take<T: 'static>(_: &str, output: &Output) -> Result<T, Error> {
    let cell = match output {
        Output::Value(value) => value.downcast_ref::<Mutex<Option<T>>>(),
        Output::Json(_) => None,
    };
    cell.and_then(|cell| lock(cell).take()).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "an earlier `wait` took the spawned future's output")
    })
}
