//! [`Queue`] and [`Builder`]: the handle that users hold.

mod builder;
mod cancelled;
mod connect;
pub(crate) mod current;
mod dispatch;
mod drain;
mod drained;
mod limit;
mod restore;
#[cfg(feature = "sql")]
mod stored;
mod submit;
mod ticker;
mod ticket;

use std::{fmt, sync::Arc};

pub use self::{
    builder::Builder,
    cancelled::CancelledCall,
    drained::{Drained, RunningCall},
    limit::Limit,
    ticket::Ticket,
};
pub(crate) use self::{
    current::is_inside,
    dispatch::on_store,
    submit::{Request, When},
    ticker::Planned,
    ticket::Reader,
};
#[cfg(feature = "sql")]
use crate::store::sql::{Handle, Sql};
use crate::{
    error::Error,
    job::{BuriedCall, Counts, Health},
    store::memory::{Memory, Padded, thread_number},
};

/// Accepts calls, runs them, and drains.
///
/// A queue is a cheap handle: its clones share everything. Dropping the last one loses nothing. In
/// memory, accepted calls still run for as long as the runtime does. With a database, this process
/// finishes what it has claimed and, once its tickets are gone too, claims no more.
#[derive(Clone)]
pub struct Queue {
    /// One for each thread, so that `on(&queue)` counts references where no other thread does.
    lanes: Arc<[Lane]>,
}

/// A reference to a queue that is cheap to clone on the thread that it was picked for.
#[derive(Clone)]
pub(crate) struct Lane(Arc<Padded<Stores>>);

#[derive(Clone)]
struct Stores {
    memory: Arc<Memory>,
    #[cfg(feature = "sql")]
    sql: Option<Arc<Handle>>,
}

impl Lane {
    #[inline]
    pub fn memory(&self) -> &Memory {
        &self.0.memory
    }
}

impl Queue {
    /// A builder with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    fn new(memory: &Arc<Memory>) -> Self {
        let stores = Stores {
            memory: memory.clone(),
            #[cfg(feature = "sql")]
            sql: memory.backing().map(Sql::handle),
        };
        Self {
            lanes: (0..memory.lanes()).map(|_| Lane(Arc::new(Padded(stores.clone())))).collect(),
        }
    }

    #[cfg(feature = "sql")]
    pub(crate) fn sql(&self) -> Option<&Sql> {
        self.lane().0.sql.as_ref().map(|handle| &*handle.0)
    }

    /// Of the ids of the jobs that its store keeps.
    pub(crate) fn origin(&self) -> u64 {
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            return crate::store::memory::Backing::origin(sql);
        }
        self.memory().origin
    }

    #[inline]
    pub(crate) fn lane(&self) -> &Lane {
        &self.lanes[thread_number() & (self.lanes.len() - 1)]
    }

    #[inline]
    pub(crate) fn memory(&self) -> &Memory {
        self.lane().memory()
    }

    pub(crate) fn shared_memory(&self) -> Arc<Memory> {
        self.lane().0.memory.clone()
    }

    /// Whether it was shut down, or its runtime has ended. With a database it may still store calls.
    pub fn is_closed(&self) -> bool {
        self.memory().is_closed()
    }

    /// How many jobs are in each unfinished state. With a database that is across all
    /// processes, and a job counts as running from its claim until its outcome is stored.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn counts(&self) -> Result<Counts, Error> {
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            let (stored, futures) = (sql.counts().await?, self.memory().counts_of_futures());
            return Ok(Counts {
                waiting: stored.waiting + futures.waiting,
                ready: stored.ready + futures.ready,
                running: stored.running + futures.running,
                ..stored
            });
        }
        Ok(self.memory().counts())
    }

    /// Asks the database how it is doing, and answers within ten seconds. It reads every unfinished
    /// job, so it is for a monitor and not for each request. In memory every field is empty.
    pub async fn health(&self) -> Health {
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            return sql.health().await;
        }
        Health::default()
    }

    /// Up to `limit` calls that ran out of retries, oldest burial first.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn buried(&self, limit: usize) -> Result<Vec<BuriedCall>, Error> {
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            return sql.buried(limit).await;
        }
        Ok(self.memory().buried(limit))
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}
