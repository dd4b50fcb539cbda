//! Which queue the command is about, and connecting to it.

use afterward::{Builder, ErrorKind, Queue};
use clap::Args;

use crate::failure::{Failure, Outcome};

/// It has no `Debug`, since the URL may hold a password.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Database {
    /// The database: sqlite://FILE, postgres://... or mysql://...
    #[arg(long, global = true, env = "AFTERWARD_URL", hide_env_values = true)]
    url: Option<String>,
    /// What the names of the queue's tables start with
    #[arg(long, global = true, default_value = "afterward_")]
    prefix: String,
}

impl Database {
    pub fn url(&self) -> Outcome<&str> {
        let url = self.url.as_deref().map(str::trim).filter(|url| !url.is_empty());
        url.ok_or_else(|| Failure::usage("name the database with --url or AFTERWARD_URL"))
    }

    pub fn builder(&self) -> Builder {
        Queue::builder().concurrency(0).table_prefix(&self.prefix)
    }

    /// Creates no file and no table.
    pub async fn connect(&self) -> Outcome<Queue> {
        self.builder().migrate(false).connect(self.url()?).await.map_err(|error| {
            // The library's own advice is for programmers. Tables that are too new need none.
            match error.to_string().split_once(", and migration is off") {
                Some((missing, _)) if error.kind() == ErrorKind::Schema => Failure::Failed(
                    format!("{missing}; check --url and --prefix, or run `afterward migrate`"),
                ),
                _ => error.into(),
            }
        })
    }
}
