use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use super::shown;

/// How a queue's database is doing, from [`Queue::health`](crate::Queue::health).
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Health {
    /// Set while the database cannot be read, in which case the other fields are empty, or while
    /// this process's background work on it fails.
    pub outage: Option<Outage>,
    /// For how long the oldest job that is due has gone unclaimed, if there is one.
    #[serde(serialize_with = "shown::maybe_seconds")]
    pub oldest_ready: Option<Duration>,
    /// How many jobs wait for each function that this program does not link, unless it links none.
    pub unknown_functions: BTreeMap<String, u64>,
    /// How many jobs of each linked function were left for a newer worker, because they have an
    /// argument that an older one did not know.
    pub unknown_arguments: BTreeMap<String, u64>,
}

/// A failure of the database that is still going on.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Outage {
    /// When this process first noticed it.
    #[serde(serialize_with = "shown::time")]
    pub since: SystemTime,
    /// The latest error.
    pub cause: String,
}
