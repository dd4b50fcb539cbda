//! What only a queue in a database does, within one process. `scripts/test` starts the servers.

#![cfg(feature = "sql")]
#![cfg_attr(
    not(all(feature = "sqlite", feature = "postgres", feature = "mysql")),
    allow(unused, reason = "some tests are for one database")
)]

mod bad_input;
mod claim_cost;
mod connecting;
#[path = "../common/databases.rs"]
mod databases;
mod deadlocks;
mod deploys;
mod finish_in;
mod harness;
mod interference;
mod large_claims;
mod leases;
mod list_cost;
mod meters;
mod no_room;
mod passwords;
mod schema;
mod secrecy;
mod stored_jobs;
mod support;
mod tracked_transactions;
mod transactions;
mod unlinked;
mod values;
mod workers;
