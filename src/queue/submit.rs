//! The steps between a call and a store: which queue, which metadata, and when.

use std::time::{Duration, SystemTime};

#[cfg(feature = "sql")]
use super::stored::Outgoing;
use super::{Lane, Reader, Ticket, current};
#[cfg(feature = "sql")]
use crate::store::{
    memory::Backing,
    sql::{Due, Name, NewJob, Sql},
};
use crate::{
    context::JobContext,
    engine::{
        clock::nanos,
        hooks::{self, Hooks},
        span,
    },
    error::Error,
    job::{Expiry, JobId, Metadata, Options, keys::Caller},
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
    caller: Option<JobId>,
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
        let delay = self.delay(memory);
        then(&Order { memory, delay, options, caller: caller.as_ref().map(JobContext::id) })
    }

    /// Makes a call for a schedule, which has no caller.
    pub fn submit_to(&self, memory: &Memory, job: Job) -> Result<bool, Error> {
        let order = Order {
            memory,
            delay: self.delay(memory),
            options: self.options_with(None, &memory.settings.hooks)?,
            caller: None,
        };
        Ok(order.accept(job, |_, _| Ok(()))?.joined())
    }

    #[inline]
    fn delay(&self, memory: &Memory) -> u64 {
        match self.when {
            When::After(delay) => delay,
            When::At(time) => nanos(memory.clock.reading().until(time)),
        }
    }

    fn options_with(&self, inherited: Option<&Metadata>, hooks: &Hooks) -> Result<Options, Error> {
        let mut metadata = inherited.map_or_default(Metadata::inheritance);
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

    /// [`submit_to`](Self::submit_to), as far as the encoding.
    pub fn encode_for(&self, memory: &Memory, job: &Job) -> Result<NewJob, Error> {
        NewJob::of(job, &self.options_with(None, &memory.settings.hooks)?, self.due())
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
        order.outgoing(vec![job])
    }

    fn encode(
        &self,
        order: &Order<'_>,
        jobs: impl IntoIterator<Item = Job>,
    ) -> Result<Outgoing, Error> {
        let encode = |job| NewJob::of(&job, &order.options, self.due());
        order.outgoing(jobs.into_iter().map(encode).collect::<Result<_, _>>()?)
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
    fn outgoing(&self, mut jobs: Vec<NewJob>) -> Result<Outgoing, Error> {
        if let Some(sql) = self.memory.backing::<Sql>().filter(|_| self.options.keys.is_some()) {
            jobs.iter_mut().for_each(|job| job.caller = self.caller(sql.origin()));
        }
        Outgoing::new(self.memory, jobs)
    }

    #[cfg(feature = "sql")]
    #[inline]
    fn is_stored(&self) -> bool {
        self.memory.backing::<Sql>().is_some()
    }

    #[inline]
    fn accept<T>(&self, job: Job, read: Reader<T>) -> Result<Ticket<T>, Error> {
        if self.options.keys.is_some() {
            return self.accept_keyed(job, read);
        }
        let job = self.prepare(job)?;
        let receipt = job.receipt();
        let id = self.memory.accept(job, self.delay).map_err(|(error, _)| error)?;
        if !self.memory.settings.hooks.on_accepted.is_empty() {
            self.tell_accepted(receipt.spec().name, 1);
        }
        Ok(Ticket::new(id, receipt, self.delay > 0, read))
    }

    #[inline(never)]
    fn accept_keyed<T>(&self, job: Job, read: Reader<T>) -> Result<Ticket<T>, Error> {
        self.accept_all(vec![job], read).map(|mut tickets| tickets.remove(0))
    }

    fn tell_accepted(&self, function: &str, calls: usize) {
        hooks::tell_accepted(&self.memory.settings.hooks.on_accepted, function, calls);
    }

    /// For a store whose ids have this origin.
    fn caller(&self, origin: u64) -> Caller {
        let job = self.caller.filter(|id| id.origin == origin).map(|id| id.serial);
        Caller { job, is_restore: false }
    }

    fn accept_all<T>(&self, jobs: Vec<Job>, read: Reader<T>) -> Result<Vec<Ticket<T>>, Error> {
        let jobs = jobs.into_iter().map(|job| self.prepare(job)).collect::<Result<Vec<_>, _>>()?;
        let Some(function) = jobs.first().map(|job| job.spec().name) else { return Ok(Vec::new()) };
        if let Some(keys) = &self.options.keys {
            let caller = self.caller(self.memory.origin);
            let accepted = self.memory.accept_keyed(jobs, keys, self.delay, caller);
            let accepted = accepted.map_err(|(error, _)| error)?.into_iter();
            self.tell_accepted(function, accepted.len());
            return Ok(accepted.map(|job| Ticket::keyed(job, read)).collect());
        }
        let receipts: Vec<_> = jobs.iter().map(Job::receipt).collect();
        let ids = self.memory.accept_all(jobs, self.delay)?;
        self.tell_accepted(function, ids.len());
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
        span::link_to_caller(&job, self.delay == 0 && self.options.keys.is_none());
        Ok(job)
    }
}
