//! How a job moves when it is worked by hand. Every store follows these rules.
//!
//! Stores see a delay or a reservation that has run out as `Ready`, whether or not anything has
//! noticed yet.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    FunctionJob,
    JobState::{self, Aborted, Buried, Finished, Ready, Running, Waiting},
};

/// What a plain job has in place of a function's name.
pub(crate) const PLAIN: &str = "";

/// What a call's tickets say when a tube has buried it.
pub(crate) const BURIED_BY_HAND: &str = "a tube buried it";

pub(crate) type Names = Arc<BTreeSet<Arc<str>>>;

/// Which jobs a tube asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Want {
    /// The plain jobs in these tubes.
    Tubes(Names),
    /// The jobs of these functions, in any tube.
    Functions(Names),
}

/// Which jobs an id may name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Plain,
    /// The jobs of these functions.
    Functions(Names),
    /// Any job that was put, and the calls of these functions.
    PutOr(Names),
    /// Any call, and any job that was put. With a state, only while it is in that.
    Any(Option<JobState>),
    BuriedCalls,
}

impl Reach {
    pub fn has_calls(&self) -> bool {
        match self {
            Self::Functions(names) | Self::PutOr(names) => !names.is_empty(),
            Self::Plain => false,
            Self::Any(_) | Self::BuriedCalls => true,
        }
    }

    /// The state that a job must be in, if that is only one.
    pub fn state(&self) -> Option<JobState> {
        match self {
            Self::Any(state) => *state,
            Self::BuriedCalls => Some(Buried),
            Self::Plain | Self::Functions(_) | Self::PutOr(_) => None,
        }
    }
}

/// A job that has just been reserved.
pub(crate) struct Taken {
    /// A plain job has [`PLAIN`] for its function.
    pub job: FunctionJob,
    /// Differs from that of every other reservation of the job.
    pub token: i64,
    pub ttr: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Reserve,
    Touch,
    /// Without a priority, the job keeps its own.
    Release {
        priority: Option<u32>,
        delay: Duration,
    },
    Bury {
        priority: u32,
    },
    Kick,
    /// Its tube is gone, or never heard of the reservation.
    LetGo,
    Delete,
    Complete,
    Abort,
}

/// What is counted of a job. Releases are its attempts, and timeouts its lost leases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counter {
    Reserves,
    Timeouts,
    Releases,
    Buries,
    Kicks,
}

/// One arrow in the diagram of a job's life.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    /// Whether the tube that has the job reserved may take it.
    pub is_for_holder: bool,
    /// The states from which any tube may.
    from: &'static [JobState],
    /// `None` leaves no trace of the job. `Running` starts its time to run afresh.
    pub to: Option<JobState>,
    pub counts: Option<Counter>,
    pub priority: Option<u32>,
    pub delay: Option<Duration>,
}

impl Verb {
    pub fn step(self) -> Step {
        const UNRESERVED: &[JobState] = &[Waiting, Ready, Buried];
        let by_holder = |to| Step { is_for_holder: true, to: Some(to), ..Step::default() };
        let by_anyone = |from, to, counter| Step {
            from,
            to: Some(to),
            counts: Some(counter),
            ..Step::default()
        };
        match self {
            Self::Reserve => by_anyone(UNRESERVED, Running, Counter::Reserves),
            Self::Touch => by_holder(Running),
            Self::Release { priority, delay } => Step {
                counts: Some(Counter::Releases),
                priority,
                delay: Some(delay),
                ..by_holder(if delay.is_zero() { Ready } else { Waiting })
            },
            Self::Bury { priority } => Step {
                counts: Some(Counter::Buries),
                priority: Some(priority),
                ..by_holder(Buried)
            },
            Self::Kick => by_anyone(&[Waiting, Buried], Ready, Counter::Kicks),
            Self::LetGo => by_holder(Ready),
            Self::Delete => Step { is_for_holder: true, from: UNRESERVED, ..Step::default() },
            Self::Complete => by_holder(Finished),
            Self::Abort => by_holder(Aborted),
        }
    }
}

impl Step {
    /// The states from which a client that has no reservation may take it.
    pub fn open_states(&self, reach: &Reach) -> impl Iterator<Item = JobState> + use<> {
        let only = reach.state();
        self.from.iter().copied().filter(move |&state| only.is_none_or(|only| only == state))
    }

    /// A job that a key holds back can only be deleted.
    pub fn passes_keys(&self) -> bool {
        self.to.is_none()
    }

    /// Whether the job is among the unfinished afterwards.
    #[cfg(feature = "sql")]
    pub fn keeps(&self) -> bool {
        self.to.is_some_and(|to| !to.is_final())
    }

    /// Whether those who wait for a job should look again.
    pub fn is_news(&self) -> bool {
        matches!(self.to, Some(Waiting | Ready)) || self.counts == Some(Counter::Reserves)
    }
}
