use std::{any::TypeId, fmt, sync::Arc, time::Duration};

use tokio::runtime::Handle;

use super::{
    Queue,
    ticker::{Planned, Tickers},
};
use crate::{
    contain,
    context::JobContext,
    engine::{
        Settings,
        hooks::{Done, Failure, Run},
    },
    error::{BoxError, Error, ErrorKind},
    job::{Metadata, life::AttemptOutcome},
    registry::{self, Spec},
    store::{
        StoreSettings,
        memory::{Limits, Memory},
    },
};

/// Sets up a [`Queue`]. Everything is checked when the queue is built.
#[must_use]
pub struct Builder {
    limits: Limits,
    pub(crate) settings: Settings,
    pub(super) store: StoreSettings,
    runtime: Option<Handle>,
    pub(crate) schedules: Vec<Planned>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            limits: Limits { capacity: 1_000_000, concurrency: 1024, max_buried: 10_000 },
            settings: Settings::default(),
            store: StoreSettings::default(),
            runtime: None,
            schedules: Vec::new(),
        }
    }
}

impl Builder {
    /// How many calls may run at once; 1,024 by default. With 0 the queue only accepts calls.
    /// With a database, it is a limit for this process.
    ///
    /// A function does not count while it awaits a [`Ticket`](crate::Ticket), and a future given to
    /// [`Queue::spawn`] never does.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.limits.concurrency = calls;
        self
    }

    /// How many jobs may be waiting, ready or running in memory; 1,000,000 by default. Past that,
    /// calls fail with [`ErrorKind::Full`]. Calls in a database do not count.
    pub fn capacity(mut self, jobs: usize) -> Self {
        self.limits.capacity = jobs;
        self
    }

    /// How many buried calls are kept in memory; 10,000 by default. Past that, the oldest is
    /// dropped with an error event.
    pub fn max_buried(mut self, calls: usize) -> Self {
        self.limits.max_buried = calls;
        self
    }

    /// The runtime that functions run on, whoever calls them. By default, the one that builds the
    /// queue.
    pub fn runtime(mut self, runtime: Handle) -> Self {
        self.runtime = Some(runtime);
        self
    }

    /// Shares a value with every function, through [`JobContext::state`]. There is one value for
    /// each type; a later one replaces an earlier one.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.settings.states.insert(TypeId::of::<T>(), Box::new(value));
        self
    }

    /// Adds a hook that fills each call's metadata. It runs in the caller's task, after what is
    /// inherited and before what the call sets itself.
    pub fn on_call(mut self, hook: impl Fn(&mut Metadata) + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_call.push(Box::new(hook));
        self
    }

    /// Adds a hook that hears of calls once they are accepted: their function's name, and how many.
    /// It runs in the caller's task. Its panic is logged and changes nothing.
    pub fn on_accepted(mut self, hook: impl Fn(&str, usize) + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_accepted.push(Arc::new(hook));
        self
    }

    /// Adds a hook around each attempt. The first one added is the outermost. Its error or panic
    /// is the attempt's.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
    /// let queue = afterward::Queue::builder()
    ///     .wrap(|ctx, run| async move {
    ///         let began = std::time::Instant::now();
    ///         let outcome = run.await;
    ///         println!("{} took {:?}", ctx.function(), began.elapsed());
    ///         outcome
    ///     })
    ///     .build()?;
    /// # Ok(()) }
    /// ```
    pub fn wrap<F>(mut self, hook: impl Fn(JobContext, Run) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Done, BoxError>> + Send + 'static,
    {
        self.settings.hooks.add_wrap(hook);
        self
    }

    /// Adds a hook that hears of each failed attempt, and whether it will be retried. Its panic is
    /// logged and changes nothing.
    pub fn on_failure(mut self, hook: impl Fn(&Failure<'_>) + Send + Sync + 'static) -> Self {
        self.settings.hooks.on_failure.push(Box::new(hook));
        self
    }

    /// Adds a hook that hears once of how each attempt ended, after every [`wrap`](Self::wrap) and the
    /// encoding of its result. It does not hear of one that its runtime's end cuts short. Its panic is
    /// logged and changes nothing.
    pub fn on_outcome(
        mut self,
        hook: impl Fn(&JobContext, AttemptOutcome) + Send + Sync + 'static,
    ) -> Self {
        self.settings.hooks.on_outcome.push(Box::new(hook));
        self
    }

    /// Builds a queue that keeps its calls in memory.
    ///
    /// # Errors
    /// `DuplicateName` if two linked functions share a name. `Config` if an option is out of range,
    /// a schedule cannot work, or there is no tokio runtime with timers.
    pub fn build(mut self) -> Result<Queue, Error> {
        if self.store.only_functions.is_some() || self.store.only_tubes.is_some() {
            return Err(refuse(
                "`only_functions` and `only_tubes` need a database; in memory no other worker could \
                 take the remaining calls",
            ));
        }
        let (tickers, memory) = (self.tickers()?, self.into_memory()?);
        // In memory only a test's queue encodes.
        if memory.settings.encodes {
            memory.clock.fix_wall_epoch();
        }
        tickers.start_in_memory(&memory);
        Ok(Queue::new(&memory))
    }

    pub(super) fn tickers(&mut self) -> Result<Tickers, Error> {
        let runs = |spec: &Spec| {
            self.limits.concurrency > 0
                && self.store.serves(spec)
                && self.store.serves_tube(spec.tube)
        };
        Tickers::new(std::mem::take(&mut self.schedules), runs)
    }

    /// Every queue has a memory store, for its runners and its spawned futures.
    pub(super) fn into_memory(self) -> Result<Arc<Memory>, Error> {
        registry::functions()?;
        self.store.check()?;
        if self.limits.capacity == 0 {
            return Err(refuse("`Builder::capacity` must be at least 1, and is 0"));
        }
        let runtime = self.runtime.or_else(|| Handle::try_current().ok()).ok_or_else(|| {
            refuse(
                "a queue needs a tokio runtime; build it in one, or give one to `Builder::runtime`",
            )
        })?;
        // tokio tells of missing timers only by a panic, which had better come now than in a runner.
        contain::catch(|| {
            let _entered = runtime.enter();
            drop(tokio::time::sleep(Duration::ZERO));
        })
        .map_err(|_| refuse("the tokio runtime has no timers; build it with `enable_time`"))?;
        let memory = Memory::new(runtime, self.limits, self.store.retention, self.settings);
        if !memory.settings.hooks.wraps.is_empty() {
            memory.start_meter();
        }
        Ok(memory)
    }
}

fn refuse(message: &'static str) -> Error {
    Error::new(ErrorKind::Config, message)
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("limits", &self.limits).finish_non_exhaustive()
    }
}
