//! A schedule that cannot work fails at start-up.

use std::time::Duration;

use afterward::{ErrorKind, Queue, Schedule};

use crate::{
    clock::ticking,
    support::{HOUR, NOTE, assert_error},
};

#[track_caller]
fn assert_refused(schedule: Schedule, words: &[&str]) {
    let error = assert_error(ticking(schedule).build(), ErrorKind::Config, words).to_string();
    assert!(error.contains("schedule") && error.len() < 1000, "{error}");
}

#[tokio::test]
async fn an_interval_must_be_within_bounds() {
    for interval in [Duration::ZERO, Duration::from_micros(999), Duration::MAX] {
        assert_refused(Schedule::every(interval), &["note", "interval", "1 ms"]);
    }
}

#[tokio::test]
async fn an_interval_has_no_zone() {
    assert_refused(Schedule::every(HOUR).zone("Europe/Paris"), &["zone", "cron"]);
}

#[tokio::test]
async fn a_name_must_be_usable() {
    for name in [String::new(), "a\nb".to_owned(), "x".repeat(10_000)] {
        assert_refused(Schedule::every(HOUR).name(name), &["name"]);
    }
}

#[tokio::test]
async fn two_schedules_cannot_share_a_name() {
    for second in [Schedule::every(2 * HOUR), Schedule::every(HOUR).name("note")] {
        let builder = ticking(Schedule::every(HOUR)).schedule(second, &NOTE, String::new());
        assert_error(builder.build(), ErrorKind::Config, &["note", "Schedule::name"]);
    }
}

#[tokio::test]
async fn the_calls_options_are_checked() {
    let builder = Queue::builder().schedule(Schedule::every(HOUR), &NOTE.serial(""), String::new());
    assert_error(builder.build(), ErrorKind::Config, &["note", "key"]);
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn connecting_checks_as_building_does() {
    let database = crate::databases::Scratch::new(crate::databases::Kind::Sqlite);
    let connected = ticking(Schedule::every(Duration::ZERO)).connect(&database.url).await;
    assert_error(connected, ErrorKind::Config, &["note", "interval"]);
}

#[cfg(feature = "cron")]
#[tokio::test]
async fn a_bad_expression_names_its_field() {
    for (expression, field) in [
        ("60 * * * *", "minute"),
        ("*/0 * * * *", "minute"),
        ("-1 * * * *", "minute"),
        ("99999999999999999999 * * * *", "minute"),
        ("０ * * * *", "minute"),
        ("0 24 * * *", "hour"),
        ("0 noon * * *", "hour"),
        ("0 9- * * *", "hour"),
        ("0 0 0 * *", "day of month"),
        ("0 0 32 * *", "day of month"),
        ("0 0 * 0 *", "month"),
        ("0 0 * 13 *", "month"),
        ("0 0 * mon *", "month"),
        ("0 0 * * 8", "day of week"),
        ("0 0 * * jan", "day of week"),
        ("0 0 * * é", "day of week"),
    ] {
        assert_refused(Schedule::cron(expression), &["note", &format!("bad {field} field")]);
    }
}

#[cfg(feature = "cron")]
#[tokio::test]
async fn an_expression_that_is_bad_as_a_whole_says_why() {
    let long = format!("{}0 * * * *", "0,".repeat(10_000));
    for (expression, why) in [
        ("", "needs five"),
        ("* * * *", "4 fields"),
        ("0 0 9 * * *", "6 fields"),
        ("daily", "needs five"),
        ("@reboot", "@daily"),
        ("0 0 30 2 *", "no date"),
        (&long, "limit"),
    ] {
        assert_refused(Schedule::cron(expression), &["cron expression", why]);
    }
}

#[cfg(feature = "cron")]
#[tokio::test]
async fn a_zone_must_be_known() {
    for zone in ["", "Paris", "Europe", "Europe/Atlantis", "+02:00", "Etc/Unknown"] {
        assert_refused(Schedule::cron("@daily").zone(zone), &["zone", zone, "IANA"]);
    }
}
