//! `examples/dashboard`.

use super::site::take_turn;
use crate::{browser::Browser, process::Process, programs::example, signals::wait_for};

#[test]
fn its_link_opens_a_busy_queue_and_ctrl_c_drains_it() {
    let (command, _turn) = (example("dashboard"), take_turn());
    let (mut demo, browser) = (Process::start(command), Browser::start());
    let link = wait_for("the link", || {
        Some(demo.output().split_once("Open ")?.1.split_once('\n')?.0.to_owned())
    });
    assert!(link.starts_with("http://127.0.0.1:"), "{link}");

    browser.open(&link);
    let finished = || browser.texts(".tile.finished strong").pop().filter(|count| count != "0");
    wait_for("a finished job", finished);
    assert!(browser.texts("#functions tbody tr").len() >= 4);
    assert_eq!(browser.complaints(), [""; 0]);

    demo.interrupt();
    assert!(demo.output().contains("drained"));
    wait_for("the warning", || browser.texts("#problem").pop());
}
