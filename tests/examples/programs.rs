//! Finds the examples' binaries.
//!
//! `cargo test --test examples` does not build them, and old ones may be lying around, so cargo is
//! always asked. It gets this test's own settings, and so builds only what is missing or stale.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

use serde_json::Value;

const NAMES: &[&str] = &[
    "hello",
    "checkpoint",
    "axum_server",
    "actix_server",
    "web_and_workers",
    "jonk",
    "tubes",
    "export",
    "matchmaking",
    "debounced_save",
    "api_client",
    #[cfg(feature = "cron")]
    "nightly_report",
    #[cfg(feature = "dashboard")]
    "dashboard",
    #[cfg(all(feature = "metrics", feature = "sqlite"))]
    "telemetry",
];

macro_rules! enabled {
    ($($feature:literal),*) => { &[$(#[cfg(feature = $feature)] $feature),*] };
}

const FEATURES: &[&str] = enabled!(
    "sql",
    "sqlite",
    "postgres",
    "mysql",
    "beanstalkd",
    "cron",
    "http",
    "dashboard",
    "metrics",
    "cli"
);

pub fn example(name: &str) -> Command {
    static BINARIES: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(build);
    Command::new(&BINARIES[name])
}

/// Runs a command that must succeed, and gives what it printed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let program = command.get_program();
    assert!(status.success(), "{program:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn build() -> HashMap<String, PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args(["build", "--offline", "--message-format=json-render-diagnostics"]);
    cargo.args(NAMES.iter().map(|name| format!("--example={name}")));
    cargo.args(["--profile", if cfg!(debug_assertions) { "test" } else { "release" }]);
    cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo.args(["--features", &FEATURES.join(",")]);
    // Cargo sets these for a test. A build script that watches one would run again.
    for (key, _) in env::vars_os() {
        let name = key.to_string_lossy();
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&key);
        }
    }

    let binary = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()))
    };
    stdout_of(&mut cargo).lines().filter_map(binary).collect()
}
