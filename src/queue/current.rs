//! Which queue a call goes to when it names none.

use std::{
    borrow::Cow,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use once_cell::sync::OnceCell;
use tokio::runtime::{self, Handle};

use super::Queue;
use crate::{
    contain::lock,
    context::JobContext,
    error::{Error, ErrorKind},
    store::memory::Memory,
};

/// A list that only grows, so that callers read it without a lock. The last queue is the one.
struct Installed {
    queue: Queue,
    successor: OnceCell<Box<Installed>>,
}

static INSTALLED: OnceCell<Box<Installed>> = OnceCell::new();

/// Tests' queues, oldest first.
static BOUND: Mutex<Vec<(runtime::Id, Queue)>> = Mutex::new(Vec::new());
/// Spares a program that has no test queues the lock.
static BOUND_COUNT: AtomicUsize = AtomicUsize::new(0);

impl Queue {
    /// Makes this the process's default queue: the one for calls that name no other.
    ///
    /// # Errors
    /// `Config` if another queue is installed, unless that one was shut down or its runtime ended.
    pub fn install(&self) -> Result<(), Error> {
        let mut place = &INSTALLED;
        loop {
            let new = || Box::new(Installed { queue: self.clone(), successor: OnceCell::new() });
            let installed = place.get_or_init(new);
            place = &installed.successor;
            if place.get().is_none() && installed.queue.is(self) {
                return Ok(());
            }
            if !installed.queue.memory().is_closed() {
                let message = "another queue is already installed; name this one with \
                               `.on(&queue)`, or in a test use `afterward::testing::fresh()`";
                return Err(Error::new(ErrorKind::Config, message));
            }
        }
    }

    /// The queue that a call from here would go to: the one that runs the current function, else
    /// the test's, else the installed one.
    ///
    /// # Errors
    /// `NoQueue` if there is none.
    pub fn current() -> Result<Self, Error> {
        let running = JobContext::current().and_then(|ctx| ctx.host::<Memory>()?.shared());
        running.map_or_else(|| outside_functions().map(Cow::into_owned), |own| Ok(Self::new(&own)))
    }

    fn is(&self, other: &Self) -> bool {
        self.memory().origin == other.memory().origin
    }
}

/// Whether this is one of `memory`'s own functions.
pub(crate) fn is_inside(memory: &Memory) -> bool {
    JobContext::current().is_some_and(|ctx| ctx.host().is_some_and(|own| std::ptr::eq(own, memory)))
}

#[inline]
pub(super) fn outside_functions() -> Result<Cow<'static, Queue>, Error> {
    if BOUND_COUNT.load(SeqCst) > 0
        && let Some(queue) = bound_to_this_runtime()
    {
        return Ok(Cow::Owned(queue));
    }
    let mut installed = INSTALLED.get().ok_or_else(no_queue)?;
    while let Some(successor) = installed.successor.get() {
        installed = successor;
    }
    Ok(Cow::Borrowed(&installed.queue))
}

fn no_queue() -> Error {
    let message = "there is no queue to take the call; call `queue.install()` at start-up, name one \
                   with `.on(&queue)`, or in a test keep `let queue = afterward::testing::fresh();`";
    Error::new(ErrorKind::NoQueue, message)
}

fn bound_to_this_runtime() -> Option<Queue> {
    let runtime = Handle::try_current().ok()?.id();
    lock(&BOUND).iter().rfind(|(id, _)| *id == runtime).map(|(_, queue)| queue.clone())
}

pub(crate) fn bind(runtime: runtime::Id, queue: Queue) {
    lock(&BOUND).push((runtime, queue));
    BOUND_COUNT.fetch_add(1, SeqCst);
}

/// The caller still holds `queue`, so nothing of the user's is dropped under the lock.
pub(crate) fn unbind(queue: &Queue) {
    lock(&BOUND).retain(|(_, bound)| !bound.is(queue));
    BOUND_COUNT.fetch_sub(1, SeqCst);
}
