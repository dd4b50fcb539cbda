//! The `afterward` command: looks at a queue in a database, and repairs it. It runs no jobs.

mod call;
mod command;
mod database;
mod escape;
mod failure;
mod filter;
mod list;
mod migrate;
mod output;
mod pause;
mod progress;
mod prune;
mod repair;
mod schedules;
mod show;
mod stats;
mod tail;
mod time;
mod ui;
mod words;

use std::process::ExitCode;

use clap::Parser;

use crate::{command::Cli, failure::Failure};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match Cli::try_parse() {
        Ok(cli) => cli.run().await,
        Err(error) => Err(Failure::Arguments(error)),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
