//! What a job is to do, and what was promised about it.

use serde::{Deserialize, Serialize};

use crate::ledger::Time;

macro_rules! features {
    ($($feature:ident),+ $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Feature { $($feature),+ }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$feature),+];
        }
    };
}

features! {
    Immediate, Long, Delayed, Bulk, ByName, Retried, Panicking, TimingOut, Kicked, Doomed, Parent,
    Committed, RolledBack, FinishedIn, Unique, Debounced, Serial, Rated, KeyLimited, FunctionLimited,
    ProcessLimited, Paused, Scheduled, Put, Reporting, Cancelled, Outside, Expiring,
}

impl Feature {
    pub fn needs_database(self) -> bool {
        matches!(self, Self::Committed | Self::RolledBack | Self::FinishedIn)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Plan {
    Return,
    Sleep {
        millis: u64,
    },
    Fail {
        times: u32,
    },
    PanicOnce,
    HangOnce,
    /// Fails permanently, until the janitor has pardoned it.
    BuryUntilPardoned,
    UseUpRetries,
    AwaitChild,
    FinishInTransaction,
    Report,
    AwaitCancellation,
}

/// At most `room` jobs with this name may run at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    pub room: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The soak's own, since an id changes at a restore and is unknown after a failed call.
    pub number: u64,
    pub feature: Feature,
    pub plan: Plan,
    pub not_before: Time,
    pub gate: Option<Gate>,
    /// The job that must finish before this one starts.
    pub follows: Option<u64>,
}
