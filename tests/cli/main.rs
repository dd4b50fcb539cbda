//! Runs the `afterward` binary, as an operator would, on each database.

#![cfg(feature = "cli")]

#[path = "../common/databases.rs"]
mod databases;
mod support;

mod bad_input;
mod calling;
mod following;
mod looking;
mod migrating;
mod repairing;
mod terminal;
mod ui;
