//! Runs the programs in `examples/` as a user would. `app_tests` holds its own tests.

mod checkpoint;
#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
mod hello;
mod programs;
#[cfg(unix)]
mod servers;
#[cfg(unix)]
mod signals;
#[cfg(all(unix, feature = "sql"))]
mod web_and_workers;
