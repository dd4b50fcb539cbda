//! What the conductor, the members and the judge agree on.

use std::{env, path::PathBuf, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

pub const LEASE: Duration = Duration::from_secs(3);
/// Outlasts a lease and the sweep after it.
pub const PAST_A_LEASE: Duration = Duration::from_millis(4200);
pub const TIME_TO_RUN: Duration = Duration::from_secs(2);
pub const RETENTION: Duration = Duration::from_secs(2);
pub const TICK: Duration = Duration::from_secs(1);
pub const RATE_STARTS: u32 = 2;
pub const RATE_PERIOD: Duration = Duration::from_millis(300);

/// The first member. It is never killed or shut down, so whatever leaks adds up in it.
pub const ELDER: u32 = 0;

/// Holds a member's `Setup`.
pub const MEMBER: &str = "AFTERWARD_SOAK_MEMBER";

pub struct Settings {
    pub seed: u64,
    pub length: Duration,
    /// Scenarios a second, for all members together.
    pub pace: f64,
    /// For the ledger, the database and the counts.
    pub folder: Option<PathBuf>,
}

impl Settings {
    pub fn from_env() -> Self {
        Self {
            seed: variable("AFTERWARD_SOAK_SEED").unwrap_or(1),
            length: Duration::from_secs_f64(variable("AFTERWARD_SOAK_SECONDS").unwrap_or(10.0)),
            pace: variable("AFTERWARD_SOAK_PACE").unwrap_or(24.0),
            folder: variable("AFTERWARD_SOAK_DIR"),
        }
    }
}

fn variable<T: FromStr>(name: &str) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text:?}")))
}

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub process: u32,
    pub seed: u64,
    /// `None` in memory.
    pub url: Option<String>,
    pub ledger: PathBuf,
    /// Between two scenarios.
    pub pause: Duration,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Order {
    Drain,
    /// On a database the process then ends. In memory it restores its calls into a new queue.
    Shutdown,
    /// Makes no more jobs, and goes on working.
    Rest,
}
