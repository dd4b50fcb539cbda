//! What holds when real processes crash, freeze or disagree on the time, and real servers stop.
//!
//! A test starts workers and producers on its `Stage`. Each is this program run again. It takes
//! orders on its standard input, and tells what it does to a ledger that no crash can touch.

#![cfg(all(feature = "sql", unix))]
#![cfg_attr(
    not(all(feature = "sqlite", feature = "postgres", feature = "mysql")),
    allow(unused, reason = "each set of features uses a part")
)]

#[path = "../common/databases.rs"]
mod databases;
#[path = "../common/pool.rs"]
mod pool;
#[path = "../common/server.rs"]
mod server;
mod support;

mod clocks;
mod crashes;
mod drains;
mod fences;
mod keys;
mod leases;
mod outages;
mod schedules;
mod sharing;
mod tracking;
mod tubes;
