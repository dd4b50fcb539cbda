//! What an operator does without a mouse.

use afterward::JobState;

use super::site::Site;

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";
const LEFT: &str = "\u{e012}";

fn is_on(site: &Site, selector: &str) -> bool {
    site.run(&format!("return document.activeElement.matches({selector:?})")) == true
}

#[track_caller]
fn tab_to(site: &Site, selector: &str) {
    let has_arrived = |_| {
        site.press(TAB);
        is_on(site, selector)
    };
    assert!((0..60).any(has_arrived), "Tab does not reach {selector}");
}

#[test]
fn the_keyboard_is_enough() {
    let site = Site::start();
    let id = site.delayed(1);
    site.enter("/jobs", "");
    site.until_count(".chart svg", 3);

    let background = || site.run("return getComputedStyle(document.body).backgroundColor");
    let before = background();
    tab_to(&site, "#theme");
    site.press(ENTER);
    assert_ne!(background(), before);

    tab_to(&site, ".plot");
    site.press(LEFT);
    site.until_count(".chart .cursor", 3);
    // The focus outlasts a refresh.
    site.buried();
    site.until_shown(".tile.buried strong", "1");
    assert!(is_on(&site, ".plot"));

    site.press("2");
    site.until_count("#jobs tbody tr", 2);
    site.press(&format!("/{id}{ENTER}"));
    site.until_shown("h1", "echo");
    tab_to(&site, "[data-action=cancel]");
    site.press(ENTER);
    assert!(is_on(&site, "#dismiss"), "a second Enter must do no harm");
    site.press(ESCAPE);
    site.until_count("dialog", 0);
    assert!(is_on(&site, "[data-action=cancel]"));
    site.until_state(id, JobState::Waiting);
    site.press(ENTER);
    tab_to(&site, "#confirm");
    site.press(ENTER);
    site.until_state(id, JobState::Aborted);
    site.assert_quiet();
}
