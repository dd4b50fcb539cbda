//! What a job is and how its life goes, as plain data: no I/O and no tokio.

mod id;
pub(crate) mod life;
mod metadata;
pub(crate) mod names;

use std::sync::Arc;

pub use self::{id::JobId, metadata::Metadata};
use crate::error::Error;

/// The priority of a function that sets none. Lower runs first.
pub const DEFAULT_PRIORITY: u32 = 1024;

/// What one call sets for itself. What it leaves unset comes from its function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub priority: Option<u32>,
    pub tube: Option<Arc<str>>,
    pub metadata: Metadata,
}

impl Options {
    pub const NONE: Self = Self { priority: None, tube: None, metadata: Metadata::new() };

    #[inline]
    pub fn is_none(&self) -> bool {
        self.priority.is_none() && self.tube.is_none() && self.metadata.is_empty()
    }

    pub fn check(&self) -> Result<(), Error> {
        self.tube.as_deref().map_or(Ok(()), names::check_tube)?;
        self.metadata.check_size()
    }
}

/// How many jobs are in each unfinished state, from [`Queue::counts`](crate::Queue::counts).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Not due yet: delayed, or waiting to retry.
    pub waiting: u64,
    /// Due, but not started.
    pub ready: u64,
    /// Started.
    pub running: u64,
    /// Out of retries, and kept until kicked or deleted.
    pub buried: u64,
}

/// A call that ran out of retries, from [`Queue::buried`](crate::Queue::buried).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuriedCall {
    /// The id to kick or delete it by.
    pub id: JobId,
    /// The function's name.
    pub function: String,
    /// How many attempts it spent.
    pub attempts: u32,
    /// Its last ten errors, oldest first.
    pub errors: Vec<String>,
}
