//! The loads, each of which differs from the plain one in one way.

use std::{env, time::Duration};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    None,
    /// Of an argument.
    Bytes(usize),
    Functions,
    Tubes(u64),
    Priorities(u32),
    TubesAndPriorities(u64, u32),
    Sleeps,
    Computes,
    FailsHalf,
    Tracing,
    Hooks,
    OneThread,
    Awaited,
    /// Of a round trip to the database.
    Distance(Duration),
    Processes(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub name: &'static str,
    pub twist: Twist,
    /// On a database. In memory it is four times that.
    pub jobs: u64,
}

const fn load(name: &'static str, twist: Twist, jobs: u64) -> Load {
    Load { name, twist, jobs }
}

pub const LOADS: &[Load] = &[
    load("Plain", Twist::None, 50_000),
    load("1 KB arguments", Twist::Bytes(1000), 30_000),
    load("100 KB arguments", Twist::Bytes(100_000), 2_000),
    load("1,000 functions", Twist::Functions, 50_000),
    load("10 tubes", Twist::Tubes(10), 50_000),
    load("1,000 priorities", Twist::Priorities(1000), 50_000),
    load("100 tubes, 100 priorities", Twist::TubesAndPriorities(100, 100), 50_000),
    load("Sleeps 10 ms", Twist::Sleeps, 50_000),
    load("Computes for 100 µs", Twist::Computes, 5_000),
    load("Half of the attempts fail", Twist::FailsHalf, 25_000),
    load("Tracing on", Twist::Tracing, 50_000),
    load("Metadata and hooks", Twist::Hooks, 50_000),
    load("Current-thread runtime", Twist::OneThread, 50_000),
    load("Awaited tickets", Twist::Awaited, 50_000),
    load("1 ms away", Twist::Distance(Duration::from_millis(1)), 50_000),
    load("10 ms away", Twist::Distance(Duration::from_millis(10)), 50_000),
    load("2 worker processes", Twist::Processes(2), 50_000),
    load("4 worker processes", Twist::Processes(4), 50_000),
];

impl Load {
    pub fn named(name: &str) -> Option<Self> {
        LOADS.iter().copied().find(|load| load.name == name)
    }

    pub fn applies_to(self, store: &str) -> bool {
        match self.twist {
            Twist::Distance(_) => !["Memory", "SQLite"].contains(&store),
            Twist::Processes(_) => store != "Memory",
            _ => true,
        }
    }

    /// Sets the process up for this load. With `LOG` set, it shows the library's warnings.
    pub fn runtime(self) -> std::io::Result<tokio::runtime::Runtime> {
        if self.twist == Twist::Tracing {
            tracing_subscriber::fmt().with_writer(std::io::sink).init();
        } else if env::var_os("LOG").is_some() {
            tracing_subscriber::fmt().with_writer(std::io::stderr).init();
        }
        match self.twist {
            Twist::OneThread => tokio::runtime::Builder::new_current_thread().enable_all().build(),
            _ => tokio::runtime::Runtime::new(),
        }
    }
}
