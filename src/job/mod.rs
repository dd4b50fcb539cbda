//! What a job is and how its life goes, as plain data: no I/O and no tokio.

mod action;
pub(crate) mod activity;
pub(crate) mod filter;
pub(crate) mod hand;
mod health;
mod id;
mod info;
pub(crate) mod keys;
pub(crate) mod life;
pub(crate) mod message;
pub(crate) mod metadata;
pub(crate) mod names;
mod options;
mod owner;
mod put;
pub(crate) mod quota;
mod shown;
mod state;
mod stats;
pub(crate) mod timetable;
pub(crate) mod track;

#[cfg(feature = "sql")]
pub(crate) use self::life::Lease;
pub use self::{
    action::Action,
    activity::{Activity, Counts, JobCount},
    filter::Cursor,
    health::{Health, Outage},
    id::JobId,
    info::{BuriedCall, Cancellation, JobInfo, JobKind, JobResult},
    keys::Keys,
    message::{Message, MessageId, Progress, Status, StatusUpdate},
    metadata::Metadata,
    put::{FunctionJob, Put, TubeJob},
    quota::Quota,
    state::JobState,
    stats::{JobStats, TubeStats},
    timetable::ScheduleInfo,
};
pub(crate) use self::{
    filter::Filter,
    info::Snapshot,
    options::{Chosen, Expiry, Options},
    owner::Owner,
    put::DEFAULT_TTR,
    stats::URGENT_BELOW,
};

/// The priority of a function that sets none. Lower runs first.
pub const DEFAULT_PRIORITY: u32 = 1024;
