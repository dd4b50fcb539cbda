//! What a job runs: a function's arguments, a one-off future, or nothing any more.
//!
//! Each sits behind a lock of its own, so that the job can let go of it while a ticket lives on.
//! `Clone` and `Serialize` run under that lock, which only a call that joins the job waits for.

use std::{any::Any, mem, sync::Mutex};

use super::{
    Job, Outcome, Output, Spec,
    definition::{Definition, ONE_OFF, Work, no_json_form},
};
use crate::{
    contain::{self, lock},
    context::JobContext,
    error::Error,
    json::Part,
};

pub(super) trait Payload: Any + Send + Sync {
    fn spec(&self) -> &'static Spec;

    /// The work of one attempt. `None` once discarded.
    fn start(&self, ctx: &JobContext) -> Option<Work>;

    /// Drops the user's values now.
    fn discard(&self);

    /// The arguments as JSON of at most `room` bytes.
    fn encode(&self, _room: usize) -> Result<String, Error> {
        Err(no_json_form())
    }

    /// A copy of the arguments, as callers give them.
    fn arguments(&self) -> Option<Box<dyn Any>> {
        None
    }

    /// Trades arguments with a new call of the same function.
    fn swap(&self, _new: &dyn Payload) {}

    /// Moves the arguments to a new job.
    fn detach(&self) -> Option<Job> {
        None
    }

    fn outcome(&self) -> Option<&Outcome> {
        None
    }
}

/// Holds a user's value, whose `Drop` may panic on whichever thread lets go last.
pub(super) struct Held<T>(Mutex<Option<T>>);

impl<T> Held<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    fn take(&self) -> Option<T> {
        lock(&self.0).take()
    }

    fn clear(&self) {
        if mem::needs_drop::<T>() {
            let value = self.take();
            contain::swallow("the `Drop` of a call's argument", || drop(value));
        }
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl<D: Definition> Payload for Held<D> {
    fn spec(&self) -> &'static Spec {
        D::spec()
    }

    fn start(&self, ctx: &JobContext) -> Option<Work> {
        // The original stays, for a retry or to be handed back.
        let arguments = lock(&self.0).clone()?;
        Some(D::run(arguments, ctx))
    }

    fn discard(&self) {
        self.clear();
    }

    fn encode(&self, room: usize) -> Result<String, Error> {
        let arguments = lock(&self.0);
        let arguments = arguments.as_ref().ok_or_else(no_json_form)?;
        contain::catch(|| Part::Arguments.encode_within(room, D::spec().name, arguments))?
    }

    fn arguments(&self) -> Option<Box<dyn Any>> {
        let arguments = lock(&self.0).clone()?;
        Some(Box::new(arguments.unpack()))
    }

    fn swap(&self, new: &dyn Payload) {
        if let Some(new) = (new as &dyn Any).downcast_ref::<Self>() {
            mem::swap(&mut *lock(&self.0), &mut *lock(&new.0));
        }
    }

    fn detach(&self) -> Option<Job> {
        self.take().map(Job::new)
    }
}

pub(super) struct OneOff(pub Held<Work>);

impl Payload for OneOff {
    fn spec(&self) -> &'static Spec {
        &ONE_OFF
    }

    fn start(&self, _: &JobContext) -> Option<Work> {
        self.0.take()
    }

    fn discard(&self) {
        self.0.clear();
    }
}

/// In place of the arguments of a call that has finished.
pub(super) struct Finished {
    spec: &'static Spec,
    outcome: Outcome,
}

impl Finished {
    pub fn new(spec: &'static Spec, output: Output) -> Self {
        Self { spec, outcome: Outcome::Finished(output) }
    }
}

impl Drop for Finished {
    fn drop(&mut self) {
        let outcome = mem::replace(&mut self.outcome, Outcome::Gone);
        contain::swallow("the `Drop` of a call's result", || drop(outcome));
    }
}

impl Payload for Finished {
    fn spec(&self) -> &'static Spec {
        self.spec
    }

    fn start(&self, _: &JobContext) -> Option<Work> {
        None
    }

    fn discard(&self) {}

    fn outcome(&self) -> Option<&Outcome> {
        Some(&self.outcome)
    }
}
