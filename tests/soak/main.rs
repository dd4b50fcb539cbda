//! Every feature at once, under faults, judged by a ledger of its own. See `docs/soak.md`.
//!
//! The test is the conductor. It runs this program again for each member, a process that both makes
//! and works jobs.

#![cfg(all(feature = "sqlite", feature = "postgres", feature = "mysql", target_os = "linux"))]

#[path = "../common/databases.rs"]
mod databases;
#[path = "../common/pool.rs"]
mod pool;
#[path = "../common/server.rs"]
mod server;

mod conductor;
mod job;
mod judge;
mod ledger;
mod member;
mod settings;
mod statements;

use databases::Kind;

fn soak(store: &'static str, kind: Option<Kind>) {
    match std::env::var(settings::MEMBER) {
        Ok(setup) => member::main(serde_json::from_str(&setup).unwrap()),
        Err(_) => conductor::main(store, kind),
    }
}

#[test]
fn memory() {
    soak("memory", None);
}

#[test]
fn sqlite() {
    soak("sqlite", Some(Kind::Sqlite));
}

#[test]
fn postgres() {
    soak("postgres", Some(Kind::Postgres));
}

#[test]
fn mariadb() {
    soak("mariadb", Some(Kind::MariaDb));
}

#[test]
fn mysql() {
    soak("mysql", Some(Kind::MySql));
}
