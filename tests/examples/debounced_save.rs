use crate::programs::{example, stdout_of};

#[test]
fn saves_once_after_the_typing_and_once_on_closing() {
    let folder = tempfile::TempDir::new().unwrap();
    let printed = stdout_of(example("debounced_save").arg("draft.txt").current_dir(&folder));
    assert_eq!(printed, "saved \"Dear Ada, hello\"\nsaved \"Dear Ada, hello!\"\n");
    let saved = std::fs::read_to_string(folder.path().join("draft.txt")).unwrap();
    assert_eq!(saved, "Dear Ada, hello!");
}
