//! Keys, limits and paused tubes, on every store.
//!
//! A time that is meant to pass is checked tightly for being early, and only by the test's own
//! limit for being late.

#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
#[path = "../common/puppets.rs"]
mod puppets;
mod site;
#[path = "../suite/stores.rs"]
mod stores;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;
#[cfg(feature = "sql")]
mod tables;

mod bad_input;
#[cfg(feature = "sql")]
mod claiming_ahead;
mod debounce;
mod drains;
#[cfg(feature = "sql")]
mod leftovers;
mod model;
mod pauses;
mod quotas;
mod serial;
#[cfg(feature = "sql")]
mod transactions;
mod unique;
