//! What a visitor sees.

use std::fs;

use super::{TITLE, assert_whole, csv, role};
use crate::{
    browser::Browser,
    databases::{Kind, Scratch},
    process::Process,
    signals::wait_for,
};

#[test]
fn the_page_follows_cancels_and_downloads() {
    let (database, browser) = (Scratch::new(Kind::Sqlite), Browser::start());
    let [mut web, _worker] = ["web", "worker"].map(|name| Process::start(role(name, &database)));
    browser.open(&format!("http://{}", web.address()));

    start(&browser, TITLE, "500000");
    until_it_moves(&browser);
    until_shown(&browser, "#name", TITLE);
    assert!(browser.texts("img, #download").is_empty());

    browser.reload();
    until_it_moves(&browser);

    web.terminate();
    until_shown(&browser, "#problem", "Reconnecting…");
    let mut again = role("web", &database);
    again.env("PORT", web.address().port().to_string());
    let _web = Process::start(again);
    until_it_moves(&browser);

    browser.click("#cancel");
    until_shown(&browser, "#state", "Cancelled");
    let mut log = browser.texts("#log div");
    assert_eq!(log.pop().unwrap(), "Stopped: cancelled by the visitor");
    assert_whole(&log);
    assert!(browser.texts("#cancel, #download, #problem").is_empty());

    start(&browser, "Zoë's orders", "2500");
    until_shown(&browser, "#state", "Finished");
    assert_eq!(bar(&browser), 1.0);
    browser.click("#download");
    let (file, expected) = (browser.download("Zoë's orders.csv"), csv(2_500));
    wait_for("the download", || fs::read_to_string(&file).ok().filter(|text| *text == expected));

    wait_for("the list", || (browser.texts("li span") == ["Finished", "Cancelled"]).then_some(()));
    assert_eq!(browser.texts("li a"), ["Zoë's orders", TITLE]);
}

fn start(browser: &Browser, title: &str, rows: &str) {
    browser.fill("#title", title);
    browser.fill("#rows", rows);
    browser.click("#start");
}

#[track_caller]
fn until_shown(browser: &Browser, selector: &str, text: &str) {
    wait_for(text, || (browser.texts(selector) == [text]).then_some(()));
}

fn bar(browser: &Browser) -> f64 {
    wait_for("the bar", || browser.read("#bar", "value").pop()?.as_f64())
}

#[track_caller]
fn until_it_moves(browser: &Browser) {
    until_shown(browser, "#state", "Running");
    let (filled, lines) = (bar(browser), browser.texts("#log div").len());
    wait_for("the bar to move", || (bar(browser) > filled).then_some(()));
    let longer = || Some(browser.texts("#log div")).filter(|log| log.len() > lines);
    assert_whole(&wait_for("the log to grow", longer));
}
