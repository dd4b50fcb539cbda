//! A queue on a database installs nothing for the whole process. `installed.rs` has the same for
//! one in memory.

#![cfg(all(feature = "sqlite", feature = "postgres", feature = "mysql", target_os = "linux"))]

#[path = "common/databases.rs"]
mod databases;

use std::time::Duration;

use afterward::Queue;

use crate::databases::{Kind, Scratch};

#[afterward::func(retries = 0)]
fn fail() -> Result<(), String> {
    Err("no".to_owned())
}

/// A bit for each signal that has a handler. libc owns those past 31.
fn caught_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() & ((1 << 31) - 1)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_signal_handler_and_no_tracing_subscriber_is_installed() {
    let before = caught_signals();
    for kind in [Kind::Sqlite, Kind::Postgres, Kind::PgBouncer, Kind::MariaDb, Kind::MySql] {
        let database = Scratch::new(kind);
        let queue = database.connect(Queue::builder()).await;
        FAIL.on(&queue).call().await.unwrap().wait().await.unwrap_err();
        queue.shutdown(Duration::from_secs(60)).await.unwrap();

        assert_eq!(caught_signals(), before, "{kind:?}");
        assert!(!tracing::dispatcher::has_been_set(), "{kind:?}");
    }
}
