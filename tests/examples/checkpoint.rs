use std::{fs, path::Path, thread, time::Duration};

use afterward::CancelledCall;

use crate::programs::{example, stdout_of};

fn run(file: &Path, arguments: &[&str]) -> String {
    stdout_of(example("checkpoint").arg(file).args(arguments))
}

fn saved(file: &Path) -> Vec<CancelledCall> {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

#[test]
fn a_cut_call_runs_once_in_the_first_run_after_it_is_due() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("calls.json");
    assert_eq!(run(&file, &["3600", "dinner"]), "calls saved: 1\n");
    let due = saved(&file)[0].due();
    assert_eq!(run(&file, &["2", "tea"]), "calls saved: 2\n");

    thread::sleep(Duration::from_millis(2100));
    assert_eq!(run(&file, &[]), "reminder: tea\ncalls saved: 1\n");
    assert_eq!(run(&file, &[]), "calls saved: 1\n");

    let dinner = &saved(&file)[0];
    assert_eq!(dinner.arguments_json().unwrap(), r#"{"text":"dinner"}"#);
    let drift = dinner.due().duration_since(due).unwrap_or_else(|early| early.duration());
    assert!(drift < Duration::from_secs(1), "the due time moved by {drift:?}");
}

#[test]
fn a_call_of_an_unknown_function_is_kept() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("calls.json");
    run(&file, &["3600", "dinner"]);
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("remind", "newer")).unwrap();

    assert_eq!(run(&file, &["0", "tea"]), "reminder: tea\ncalls saved: 1\n");
    assert_eq!(saved(&file)[0].function(), "newer");
}

#[test]
fn a_damaged_file_is_refused_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("calls.json");
    fs::write(&file, "[{").unwrap();

    let output = example("checkpoint").arg(&file).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("calls.json"));
    assert_eq!(fs::read_to_string(&file).unwrap(), "[{");
}
