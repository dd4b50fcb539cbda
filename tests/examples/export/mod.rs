//! The export example, with its web side and its worker in two processes.

#[cfg(feature = "sqlite")]
mod in_a_browser;
mod over_http;

use std::process::Command;

use crate::{databases::Scratch, programs::example};

/// It would do harm if it were taken for HTML, or put into a header as it is.
const TITLE: &str = "<img src=x> \"Zoë\"; a=b";

fn role(name: &str, database: &Scratch) -> Command {
    let mut command = example("export");
    command.arg(name).env("DATABASE_URL", &database.url).env("TABLE_PREFIX", &database.prefix);
    command
}

fn csv(rows: u32) -> String {
    let lines = (1..=rows).map(|order| format!("{order},{},{}\n", order % 97, order * 37 % 10_000));
    ["order,customer,cents\n".to_owned()].into_iter().chain(lines).collect()
}

/// Checks that the log is that of one attempt from its beginning, with no gap and no repeat.
#[track_caller]
fn assert_whole(log: &[String]) {
    assert!(log[0].ends_with(&format!(" began “{TITLE}”")), "{log:?}");
    for (batch, line) in log[1..].iter().enumerate() {
        assert_eq!(*line, format!("Wrote rows {} to {}", batch * 1000 + 1, batch * 1000 + 1000));
    }
}
