//! A clash of names fails every `build` in its process, so it needs a binary of its own.

use afterward::{ErrorKind, Queue};

// Each `LINE` is that of the function two lines above it.
mod mail {
    #[afterward::func]
    async fn send() {}

    pub const LINE: u32 = line!() - 2;
}

mod sms {
    #[afterward::func]
    async fn send() {}

    pub const LINE: u32 = line!() - 2;
}

mod old {
    #[afterward::func]
    async fn export() {}

    pub const LINE: u32 = line!() - 2;
}

mod new {
    #[afterward::func(aliases = ["export"])]
    async fn export_all() {}

    pub const LINE: u32 = line!() - 2;
}

fn assert_build_names(name: &str, lines: [u32; 2]) {
    let error = Queue::builder().build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DuplicateName);
    let text = error.to_string();
    assert!(text.contains(&format!("`{name}`")), "{text}");
    for line in lines {
        assert!(text.contains(&format!("{}:{line}", file!())), "no line {line} in: {text}");
    }
    assert!(text.contains("name = "), "no fix in: {text}");
}

#[tokio::test]
async fn two_functions_with_one_name_fail_the_build_with_both_lines() {
    assert_build_names("send", [mail::LINE, sms::LINE]);
}

#[tokio::test]
async fn an_alias_clashes_like_a_name() {
    assert_build_names("export", [old::LINE, new::LINE]);
}

#[tokio::test]
#[should_panic(expected = "two functions are named `send`")]
async fn a_fresh_queue_reports_the_clash() {
    let _queue = afterward::testing::fresh();
}
