//! Registration survives the linker: builds and runs the workspace in `fixture`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A copy, so that cargo writes nothing among the sources.
static WORKSPACE: LazyLock<PathBuf> = LazyLock::new(|| {
    let workspace = Path::new(env!("CARGO_TARGET_TMPDIR")).join("linking");
    copy(&Path::new(PROJECT).join("tests/linking/fixture"), &workspace);
    // The project's versions are downloaded already.
    fs::copy(Path::new(PROJECT).join("Cargo.lock"), workspace.join("Cargo.lock")).unwrap();
    workspace
});

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap() {
            let name = entry.unwrap().file_name();
            copy(&from.join(&name), &to.join(&name));
        }
        return;
    }
    let text = fs::read_to_string(from).unwrap().replace(r#""../../..""#, &format!("{PROJECT:?}"));
    // An untouched file is not built again.
    if fs::read_to_string(to).ok().as_ref() != Some(&text) {
        fs::write(to, text).unwrap();
    }
}

fn assert_the_app_works(profile: &str) {
    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--offline", "--package", "app", "--profile", profile])
        .args(["--target-dir", "target"])
        .current_dir(&*WORKSPACE)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let printed = String::from_utf8(output.stdout).unwrap();
    let [own, from_dependency, unlinked] = printed.lines().collect::<Vec<_>>()[..] else {
        panic!("expected three lines: {printed}");
    };
    assert_eq!(own, "hello Ada");
    assert_eq!(from_dependency, "42");
    assert!(unlinked.contains("forgotten"), "{unlinked}");
    assert!(unlinked.contains("use that_crate as _;"), "{unlinked}");
}

#[test]
fn a_function_in_a_dependency_runs_in_a_debug_build() {
    assert_the_app_works("dev");
}

#[test]
fn a_function_in_a_dependency_runs_in_an_lto_build() {
    assert_the_app_works("lto");
}
