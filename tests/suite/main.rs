//! The behaviour that every store shares. Each test runs once for each store in `stores.rs`.
//!
//! A test takes its queues from its `Store`, and watches functions through a `Probe`. It runs in
//! real time, since a database's clock cannot be paused, and waits for signals where it can.

#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
mod stores;
mod support;

mod accounting;
mod burial;
mod calls;
mod context;
mod drain;
mod drain_attempts;
mod drain_limits;
mod errors;
mod hooks;
mod options;
mod panics;
mod restore;
mod retries;
mod runtimes;
mod secrecy;
mod shutdown;
mod signatures;
mod spans;
mod spawn;
mod tickets;
mod time;
