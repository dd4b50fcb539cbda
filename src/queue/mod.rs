//! [`Queue`] and [`Builder`]: the handle that users hold.

mod builder;
mod cancelled;
pub(crate) mod current;
mod drain;
mod submit;
mod ticket;

use std::{fmt, sync::Arc};

pub use self::{
    builder::Builder,
    cancelled::CancelledCall,
    drain::{Drained, Limit, RunningCall},
    ticket::Ticket,
};
pub(crate) use self::{
    drain::is_inside,
    submit::{Request, When},
    ticket::Reader,
};
use crate::{
    error::Error,
    job::{BuriedCall, Counts, JobId},
    store::memory::{Memory, Padded, thread_number},
};

/// Accepts calls, runs them, and drains.
///
/// A queue is a cheap handle: its clones share everything. Dropping the last one loses nothing;
/// accepted calls still run for as long as the runtime does.
#[derive(Clone)]
pub struct Queue {
    /// One for each thread, so that `on(&queue)` counts references where no other thread does.
    lanes: Arc<[Lane]>,
}

/// A reference to a queue that is cheap to clone on the thread that it was picked for.
#[derive(Clone, Debug)]
pub(crate) struct Lane(Arc<Padded<Arc<Memory>>>);

impl Lane {
    #[inline]
    pub fn memory(&self) -> &Memory {
        &self.0
    }
}

impl Queue {
    /// A builder with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    fn new(memory: &Arc<Memory>) -> Self {
        Self {
            lanes: (0..memory.lanes()).map(|_| Lane(Arc::new(Padded(memory.clone())))).collect(),
        }
    }

    #[inline]
    pub(crate) fn lane(&self) -> &Lane {
        &self.lanes[thread_number() & (self.lanes.len() - 1)]
    }

    #[inline]
    pub(crate) fn memory(&self) -> &Memory {
        self.lane().memory()
    }

    /// How many jobs are waiting, ready, running and buried.
    ///
    /// # Errors
    /// None in memory.
    pub async fn counts(&self) -> Result<Counts, Error> {
        Ok(self.memory().counts())
    }

    /// Up to `limit` calls that ran out of retries, oldest burial first.
    ///
    /// # Errors
    /// None in memory.
    pub async fn buried(&self, limit: usize) -> Result<Vec<BuriedCall>, Error> {
        Ok(self.memory().buried(limit))
    }

    /// Makes a buried call ready again, with all of its retries.
    ///
    /// # Errors
    /// `NotFound` if it is not buried; `Full` or `Closed` as for a call.
    pub async fn kick(&self, id: JobId) -> Result<(), Error> {
        self.memory().kick(id)
    }

    /// Deletes a buried call.
    ///
    /// # Errors
    /// `NotFound` if it is not buried.
    pub async fn delete(&self, id: JobId) -> Result<(), Error> {
        self.memory().delete(id)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}
