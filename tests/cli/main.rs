//! Runs the `afterward` binary, as an operator would, on each database.

#![cfg(feature = "cli")]

#[path = "../common/databases.rs"]
mod databases;
#[path = "../common/each_database.rs"]
mod each_database;
mod support;

mod bad_input;
mod calling;
mod following;
mod looking;
mod migrating;
mod repairing;
mod terminal;
mod ui;

use support::{Kind, LIMIT, Site};

#[tokio::main(flavor = "current_thread")]
async fn run_on(kind: Kind, test: impl AsyncFnOnce(&Site)) {
    let test = async { test(&Site::new(kind).await).await };
    tokio::time::timeout(LIMIT, test).await.expect("the test did not end");
}
