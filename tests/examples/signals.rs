//! Waits for a running example, and stops it.

use std::{
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use crate::programs::stdout_of;

const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = check() {
            return answer;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Sends SIGTERM, and checks that the exit is clean.
pub fn terminate(child: &mut Child) {
    stop(child, "TERM");
}

/// Sends a signal, and checks that the exit is clean.
pub fn stop(child: &mut Child, signal: &str) {
    // The shell's `kill`, since small systems have no other.
    stdout_of(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]));
    let status = wait_for("the exit", || child.try_wait().unwrap());
    assert!(status.success(), "{status}");
}
