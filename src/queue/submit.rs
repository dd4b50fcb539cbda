//! The steps between a call and a store: which queue, which metadata, and when.

use std::time::{Duration, SystemTime};

#[cfg(feature = "sql")]
use super::stored::Outgoing;
use super::{Lane, Reader, Ticket, current};
#[cfg(feature = "sql")]
use crate::store::sql::{Due, Name, NewJob, Sql};
use crate::{
    context::JobContext,
    engine::{clock::nanos, hooks::Hooks, span},
    error::Error,
    job::{Expiry, Metadata, Options},
    registry::Job,
    store::memory::Memory,
};

#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    /// In nanoseconds.
    After(u64),
    At(SystemTime),
}

impl When {
    #[inline]
    pub fn after(delay: Duration) -> Self {
        Self::After(nanos(delay))
    }
}

/// Everything about a call but its function and arguments.
#[derive(Clone)]
pub(crate) struct Request {
    pub queue: Option<Lane>,
    pub when: When,
    pub options: Options,
}

/// A request, worked out for one queue at one moment.
struct Order<'a> {
    memory: &'a Memory,
    /// In nanoseconds.
    delay: u64,
    options: Options,
}

/// A call is accepted at once in memory, and has yet to be stored with a database.
enum Routed<T> {
    Accepted(T),
    #[cfg(feature = "sql")]
    Outgoing(Outgoing),
}

impl Request {
    pub const PLAIN: Self = Self { queue: None, when: When::After(0), options: Options::NONE };

    #[inline]
    pub async fn submit<T>(self, job: Job, read: Reader<T>) -> Result<Ticket<T>, Error> {
        let routed = self.with_order(|order| {
            #[cfg(feature = "sql")]
            if order.is_stored() {
                return self.encode(order, [job]).map(Routed::Outgoing);
            }
            order.accept(job, read).map(Routed::Accepted)
        });
        match routed? {
            Routed::Accepted(ticket) => Ok(ticket),
            // Boxed, so that a call in memory does not carry this future's size.
            #[cfg(feature = "sql")]
            Routed::Outgoing(outgoing) => Box::pin(outgoing.store_one(None, read)).await,
        }
    }

    /// All or none. The jobs are of one function.
    pub async fn submit_all<T>(
        self,
        jobs: Vec<Job>,
        read: Reader<T>,
    ) -> Result<Vec<Ticket<T>>, Error> {
        let routed = self.with_order(|order| {
            #[cfg(feature = "sql")]
            if order.is_stored() {
                return self.encode(order, jobs).map(Routed::Outgoing);
            }
            order.accept_all(jobs, read).map(Routed::Accepted)
        });
        match routed? {
            Routed::Accepted(tickets) => Ok(tickets),
            #[cfg(feature = "sql")]
            Routed::Outgoing(outgoing) => outgoing.store(None, read).await,
        }
    }

    #[inline]
    pub fn submit_sync<T>(&self, job: Job, read: Reader<T>) -> Result<Ticket<T>, Error> {
        self.with_order(|order| {
            #[cfg(feature = "sql")]
            if order.is_stored() && !job.spec().is_one_off() {
                let message = "`call_sync` cannot wait for a database; use `call`, from synchronous \
                               code through `tokio::runtime::Handle::block_on`";
                return Err(Error::new(crate::ErrorKind::Config, message));
            }
            order.accept(job, read)
        })
    }

    #[inline]
    fn with_order<T>(&self, then: impl FnOnce(&Order<'_>) -> Result<T, Error>) -> Result<T, Error> {
        let caller = JobContext::current();
        let named = self.queue.as_ref().map(Lane::memory);
        let default;
        let memory = match named.or_else(|| caller.as_ref()?.host()) {
            Some(memory) => memory,
            None => {
                default = current::outside_functions()?;
                default.memory()
            }
        };

        let inherited = caller.as_ref().map(JobContext::metadata).filter(|own| !own.is_empty());
        let hooks = &memory.settings.hooks;
        let options = if self.options.is_none() && inherited.is_none() && hooks.on_call.is_empty() {
            Options::NONE
        } else {
            self.options_with(inherited, hooks)?
        };
        let delay = match self.when {
            When::After(delay) => delay,
            When::At(time) => nanos(memory.clock.reading().until(time)),
        };
        then(&Order { memory, delay, options })
    }

    fn options_with(&self, inherited: Option<&Metadata>, hooks: &Hooks) -> Result<Options, Error> {
        let mut metadata = inherited.cloned().unwrap_or_default();
        hooks.on_call.iter().for_each(|hook| hook(&mut metadata));
        let mut options = self.options.clone();
        if !metadata.is_empty() {
            metadata.overlay(&options.metadata);
            options.change().metadata = metadata;
        }
        options.check()?;
        Ok(options)
    }
}

#[cfg(feature = "sql")]
impl Request {
    pub fn outgoing(&self, jobs: impl IntoIterator<Item = Job>) -> Result<Outgoing, Error> {
        self.with_order(|order| self.encode(order, jobs))
    }

    pub fn outgoing_unlinked(&self, function: Name, json: &str) -> Result<Outgoing, Error> {
        self.with_order(|order| self.encode_unlinked(order, function, json))
    }

    /// In memory there is no other worker, so the call needs the job that `linked` makes.
    pub async fn submit_unlinked<T>(
        self,
        function: Name,
        json: &str,
        linked: impl FnOnce() -> Result<Job, Error>,
        read: Reader<T>,
    ) -> Result<Ticket<T>, Error> {
        let routed = self.with_order(|order| {
            if order.is_stored() {
                return self.encode_unlinked(order, function, json).map(Routed::Outgoing);
            }
            order.accept(linked()?, read).map(Routed::Accepted)
        });
        match routed? {
            Routed::Accepted(ticket) => Ok(ticket),
            Routed::Outgoing(outgoing) => outgoing.store_one(None, read).await,
        }
    }

    fn encode_unlinked(
        &self,
        order: &Order<'_>,
        function: Name,
        json: &str,
    ) -> Result<Outgoing, Error> {
        let job = NewJob::new(function, json.trim().to_owned(), &order.options, self.due());
        Outgoing::new(order.memory, vec![job])
    }

    fn encode(
        &self,
        order: &Order<'_>,
        jobs: impl IntoIterator<Item = Job>,
    ) -> Result<Outgoing, Error> {
        let encode = |job| NewJob::of(&job, &order.options, self.due());
        Outgoing::new(order.memory, jobs.into_iter().map(encode).collect::<Result<_, _>>()?)
    }

    fn due(&self) -> Due {
        match self.when {
            When::After(delay) => Due::After(Duration::from_nanos(delay)),
            When::At(time) => Due::At(time),
        }
    }
}

impl Order<'_> {
    #[cfg(feature = "sql")]
    #[inline]
    fn is_stored(&self) -> bool {
        self.memory.backing::<Sql>().is_some()
    }

    #[inline]
    fn accept<T>(&self, job: Job, read: Reader<T>) -> Result<Ticket<T>, Error> {
        let job = self.prepare(job)?;
        let receipt = job.receipt();
        let id = self.memory.accept(job, self.delay).map_err(|(error, _)| error)?;
        Ok(Ticket::new(id, receipt, self.delay > 0, read))
    }

    fn accept_all<T>(&self, jobs: Vec<Job>, read: Reader<T>) -> Result<Vec<Ticket<T>>, Error> {
        let jobs = jobs.into_iter().map(|job| self.prepare(job)).collect::<Result<Vec<_>, _>>()?;
        let receipts: Vec<_> = jobs.iter().map(Job::receipt).collect();
        let ids = self.memory.accept_all(jobs, self.delay)?;
        let ticket = |(id, receipt)| Ticket::new(id, receipt, self.delay > 0, read);
        Ok(ids.into_iter().zip(receipts).map(ticket).collect())
    }

    #[inline]
    fn prepare(&self, mut job: Job) -> Result<Job, Error> {
        if self.memory.settings.encodes && !job.spec().is_one_off() {
            job = job.spec().decode_arguments(&job.encode()?)?;
        }
        if !self.options.is_none() {
            let mut options = self.options.clone();
            // Fixed now, so that it does not start over if the call is cut and restored.
            if let Some(Expiry::After(time)) = options.expiry {
                let time = self.memory.clock.reading().wall + Duration::from_nanos(nanos(time));
                options.change().expiry = Some(Expiry::At(time));
            }
            job = job.with_options(options);
        }
        span::link_to_caller(&job, self.delay == 0);
        Ok(job)
    }
}
