//! The steps between a call and a store: which queue, which metadata, and when.

use std::time::{Duration, SystemTime};

use super::{Lane, Reader, Ticket, current};
use crate::{
    context::JobContext,
    engine::{clock::nanos, hooks::Hooks, span},
    error::Error,
    job::{Metadata, Options},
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
#[derive(Clone, Debug)]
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

impl Request {
    pub const PLAIN: Self = Self { queue: None, when: When::After(0), options: Options::NONE };

    #[inline]
    pub fn submit<T>(&self, job: Job, read: Reader<T>) -> Result<Ticket<T>, Error> {
        self.with_order(|order| {
            let job = order.prepare(job)?;
            let receipt = job.receipt();
            let id = order.memory.accept(job, order.delay).map_err(|(error, _)| error)?;
            Ok(Ticket::new(id, receipt, order.delay > 0, read))
        })
    }

    /// All or none. The jobs are of one function.
    pub fn submit_all<T>(&self, jobs: Vec<Job>, read: Reader<T>) -> Result<Vec<Ticket<T>>, Error> {
        self.with_order(|order| {
            let jobs =
                jobs.into_iter().map(|job| order.prepare(job)).collect::<Result<Vec<_>, _>>()?;
            let receipts: Vec<_> = jobs.iter().map(Job::receipt).collect();
            let ids = order.memory.accept_all(jobs, order.delay)?;
            let ticket = |(id, receipt)| Ticket::new(id, receipt, order.delay > 0, read);
            Ok(ids.into_iter().zip(receipts).map(ticket).collect())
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

impl Order<'_> {
    #[inline]
    fn prepare(&self, mut job: Job) -> Result<Job, Error> {
        if self.memory.settings.encodes && !job.spec().is_one_off() {
            job = job.spec().decode_arguments(&job.encode()?)?;
        }
        if !self.options.is_none() {
            job = job.with_options(self.options.clone());
        }
        span::link_to_caller(&job, self.delay == 0);
        Ok(job)
    }
}
