//! Waiting lines. Most tests stop tokio's clock, so that only `advance` moves the timer.

#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
mod desk;
#[path = "../suite/stores.rs"]
mod stores;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

mod callbacks;
mod drains;
mod entries;
mod lifetime;
mod model;
mod offers;
mod overlapping;
mod timer;
