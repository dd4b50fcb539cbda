//! Schedules that are given to the builder. Those in attributes are in `declared_schedules.rs`.

mod clock;
#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
#[path = "../suite/stores.rs"]
mod stores;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

mod bad_input;
#[cfg(feature = "cron")]
mod calendar;
#[cfg(feature = "cron")]
mod daylight_saving;
mod intervals;
#[cfg(feature = "sql")]
mod restarts;
mod serving;
#[cfg(all(feature = "cron", unix))]
mod system_clock;
