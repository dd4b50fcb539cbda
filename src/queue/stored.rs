//! Calls on their way to a database.

use std::{
    any::Any,
    sync::{Arc, OnceLock},
};

use super::{Reader, Ticket};
use crate::{
    context::JobContext,
    engine::hooks::{OnAccepted, tell_accepted},
    error::{Error, ErrorKind},
    job::JobId,
    registry::{self, Outcome, definition::Value},
    store::{
        memory::{Backing, Memory},
        sql::{Handle, Name, NewJob, Session, Sql, Transaction},
    },
};

/// Encoded jobs, to be stored together or not at all.
pub(crate) struct Outgoing {
    handle: Arc<Handle>,
    jobs: Vec<NewJob>,
    on_accepted: Vec<OnAccepted>,
}

/// What a ticket knows of a stored job.
pub(super) struct Stored {
    handle: Arc<Handle>,
    pub function: Name,
    pub has_joined: bool,
    outcome: OnceLock<Arc<Outcome>>,
}

impl Stored {
    pub async fn outcome(&self, id: JobId) -> &Outcome {
        match self.outcome.get() {
            Some(outcome) => outcome,
            None => self.keep(self.handle.0.outcome(id).await),
        }
    }

    pub async fn passed_over_by_drain(&self, memory: &Memory, id: JobId) -> Option<&Outcome> {
        match memory.backing::<Sql>().filter(|own| own.origin() == id.origin) {
            Some(own) => Some(self.keep(own.passed_over_by_drain(&memory.gate, id).await?)),
            None => std::future::pending().await,
        }
    }

    fn keep(&self, outcome: Arc<Outcome>) -> &Outcome {
        match *outcome {
            // Its transaction may yet commit.
            Outcome::Gone => {
                static GONE: Outcome = Outcome::Gone;
                &GONE
            }
            _ => self.outcome.get_or_init(|| outcome),
        }
    }
}

impl Outgoing {
    pub fn new(memory: &Memory, jobs: Vec<NewJob>) -> Result<Self, Error> {
        let sql = memory.backing::<Sql>().ok_or_else(no_database)?;
        jobs.iter().try_for_each(|job| sql.check_size(job))?;
        if !super::is_inside(memory) {
            sql.resume();
        }
        Ok(Self {
            handle: sql.handle(),
            jobs,
            on_accepted: memory.settings.hooks.on_accepted.clone(),
        })
    }

    /// The jobs are of one function.
    pub async fn store<T>(
        self,
        transaction: Option<&mut dyn Session>,
        read: Reader<T>,
    ) -> Result<Vec<Ticket<T>>, Error> {
        let Self { handle, jobs, on_accepted } = self;
        let Some(function) = jobs.first().map(|job| job.function.clone()) else {
            return Ok(Vec::new());
        };
        let ticket = |(id, has_joined)| {
            let (handle, function) = (handle.clone(), function.clone());
            Ticket::stored(
                id,
                Stored { handle, function, has_joined, outcome: OnceLock::new() },
                read,
            )
        };
        let tickets: Vec<_> = match transaction {
            Some(session) => {
                handle.0.store_in(session, &jobs).await?.into_iter().map(ticket).collect()
            }
            None => handle.0.store(jobs).await?.map(ticket).collect(),
        };
        tell_accepted(&on_accepted, function.as_str(), tickets.len());
        Ok(tickets)
    }

    pub async fn store_one<T>(
        self,
        transaction: Option<&mut dyn Session>,
        read: Reader<T>,
    ) -> Result<Ticket<T>, Error> {
        let ticket = self.store(transaction, read).await?.pop();
        ticket.ok_or_else(|| Error::new(ErrorKind::Database, "the database gave the job no id"))
    }

    pub async fn store_untracked(self) -> Result<(), Error> {
        if self.jobs.is_empty() {
            return Ok(());
        }
        self.handle.0.store(self.jobs).await.map(drop)
    }
}

fn no_database() -> Error {
    let message = "the queue is in memory, so it cannot take part in a transaction; build it with \
                   `Builder::connect`";
    Error::new(ErrorKind::Config, message)
}

impl JobContext {
    /// Finishes this job inside the function's own transaction, so that its writes and its
    /// completion commit together, and at most once. `value` is what tickets get: `()`, or the `T`
    /// of the function's `Result<T, E>`.
    ///
    /// Once the transaction commits, the job is finished whatever the function returns. If it rolls
    /// back, the function's return counts as usual.
    ///
    /// # Errors
    /// Roll the transaction back on any of these.
    /// - `LeaseLost` if the job has passed to another worker.
    /// - `Conflict`, `Database` or `Unavailable`, from the transaction.
    /// - `Config` if the queue is in memory or in another kind of database, or `value` is of
    ///   another type.
    #[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
    pub async fn finish_in(
        &self,
        transaction: &mut impl Transaction,
        value: impl Any + Send + Sync,
    ) -> Result<(), Error> {
        let sql = self.host::<Memory>().and_then(Memory::backing::<Sql>);
        let (sql, lease) = sql.zip(self.lease()).ok_or_else(no_database)?;
        let result = registry::find(self.function())?.encode_result(&(Box::new(value) as Value))?;
        sql.finish_in(transaction.session(), lease, self.function(), &result).await
    }
}
