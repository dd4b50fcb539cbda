//! Watching and repairing a queue: by hand, over HTTP, in the dashboard's API and through metrics.
//!
//! A time that is meant to pass is checked tightly for being early, and only by the test's own
//! limit for being late.

#[cfg(feature = "http")]
mod client;
#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
#[path = "../common/puppets.rs"]
mod puppets;
#[allow(dead_code, reason = "the tests of flow use the rest")]
#[path = "../flow/site.rs"]
mod site;
mod specimens;
#[path = "../suite/stores.rs"]
mod stores;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

#[cfg(feature = "http")]
mod access;
mod actions;
#[cfg(feature = "dashboard")]
mod api;
mod calls;
#[cfg(feature = "dashboard")]
mod guard;
#[cfg(feature = "http")]
mod handover;
#[cfg(feature = "http")]
mod headers;
#[cfg(feature = "http")]
mod invocation;
#[cfg(feature = "metrics")]
mod metrics;
mod overview;
