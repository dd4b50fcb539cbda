use crate::{process::Process, programs::example, signals::wait_for};

/// Runs it until it has printed `lines` lines, and gives all that it printed.
fn run(arguments: &[&str], lines: usize) -> String {
    let mut command = example("nightly_report");
    command.args(arguments);
    let mut process = Process::start(command);
    wait_for("its output", || (process.output().lines().count() >= lines).then_some(()));
    process.terminate();
    process.output()
}

#[test]
fn waits_for_the_night() {
    let printed = run(&[], 1);
    assert!(printed.starts_with("report: 30 2 * * * in Europe/Paris, next in "), "{printed}");
    assert!(printed.ends_with("stopped\n"), "{printed}");
}

#[test]
fn reports_at_each_tick() {
    let printed = run(&["1"], 3);
    assert!(printed.matches("report for sales").count() >= 2, "{printed}");
    assert!(printed.ends_with("stopped\n"), "{printed}");
}

#[test]
fn refuses_a_bad_expression() {
    let output = example("nightly_report").arg("30 25 * * *").output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains("bad hour field"), "{error}");
}
