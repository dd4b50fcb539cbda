//! Following jobs, on every store. Each test is written once, and listed with where it applies.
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

mod accounting;
mod bad_input;
mod cancellation;
mod channels;
mod clock;
mod drains;
mod endings;
mod expiry;
mod inspection;
#[cfg(feature = "sql")]
mod leases;
mod limits;
mod listing;
mod listing_model;
mod outside;
mod overruling;
mod owners;
mod results;
mod retention;
#[cfg(feature = "sql")]
mod rows;
mod status;
mod streams;
mod values;
