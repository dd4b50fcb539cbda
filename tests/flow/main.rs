//! Keys, limits, pauses, schedules and lines, on every store.

#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
#[path = "../suite/stores.rs"]
mod stores;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

mod smoke;
