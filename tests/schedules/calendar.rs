//! Cron expressions on the test clock. 1 January 2060 is a Thursday.

use afterward::{Missed, Schedule};

use crate::clock::Clock;

const START: &str = "2060-01-01 00:00";

#[tokio::test(start_paused = true)]
async fn expressions_are_accepted_as_people_write_them() {
    let cases = [
        ("* * * * *", ["01-01 00:01", "01-01 00:02"]),
        ("*/15 * * * *", ["01-01 00:15", "01-01 00:30"]),
        ("5/20 * * * *", ["01-01 00:05", "01-01 00:25"]),
        ("10-50/30 * * * *", ["01-01 00:10", "01-01 00:40"]),
        ("05 08,20 * * *", ["01-01 08:05", "01-01 20:05"]),
        ("  30   2\t* *  * \n", ["01-01 02:30", "01-02 02:30"]),
        ("0 9 * * 0", ["01-04 09:00", "01-11 09:00"]),
        ("0 9 * * 7", ["01-04 09:00", "01-11 09:00"]),
        ("0 9 * * sun", ["01-04 09:00", "01-11 09:00"]),
        ("0 9 * * 1", ["01-05 09:00", "01-12 09:00"]),
        ("0 9 * * 6-7", ["01-03 09:00", "01-04 09:00"]),
        ("0 9 * * SAT-SUN", ["01-03 09:00", "01-04 09:00"]),
        ("0 9 * * sun-tue", ["01-04 09:00", "01-05 09:00"]),
        ("0 9 * * Mon-Wed", ["01-05 09:00", "01-06 09:00"]),
        ("0 9 * * wed,FRI", ["01-02 09:00", "01-07 09:00"]),
        ("0 0 1 Mar,jul *", ["03-01 00:00", "07-01 00:00"]),
        ("0 0 31 * *", ["01-31 00:00", "03-31 00:00"]),
        // With both kinds of day, either matches.
        ("0 0 3 * mon", ["01-03 00:00", "01-05 00:00"]),
        ("@hourly", ["01-01 01:00", "01-01 02:00"]),
        ("@daily", ["01-02 00:00", "01-03 00:00"]),
        (" @Daily ", ["01-02 00:00", "01-03 00:00"]),
        ("@midnight", ["01-02 00:00", "01-03 00:00"]),
        ("@weekly", ["01-04 00:00", "01-11 00:00"]),
        ("@monthly", ["02-01 00:00", "03-01 00:00"]),
    ];
    let is_refused = |text: &&str| crate::clock::ticking(Schedule::cron(*text)).build().is_err();
    assert_eq!(Vec::from_iter(cases.iter().map(|case| case.0).filter(is_refused)), [""; 0]);
    for (expression, ticks) in cases {
        let clock = Clock::at(START, Schedule::cron(expression)).await;
        for tick in ticks.map(|tick| format!("2060-{tick}")) {
            assert_eq!(clock.next().await, tick, "{expression:?}");
            assert_eq!(clock.jump_to(&tick).await, 1, "{expression:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_tick_may_be_years_away() {
    for (expression, next) in [
        ("@yearly", "2061-01-01 00:00"),
        ("@annually", "2061-01-01 00:00"),
        ("0 0 29 2 *", "2064-02-29 00:00"),
    ] {
        let clock = Clock::at("2060-03-01 00:00", Schedule::cron(expression)).await;
        assert_eq!(clock.next().await, next);
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_and_the_day_are_those_of_the_zone() {
    for (zone, run) in [
        ("UTC", "2060-01-02 05:00"),
        ("Asia/Kathmandu", "2060-01-01 23:15"),
        (" asia/tokyo ", "2060-01-01 20:00"),
        ("Pacific/Honolulu", "2060-01-02 15:00"),
    ] {
        let clock = Clock::at(START, Schedule::cron("0 5 * * fri").zone(zone)).await;
        assert_eq!(clock.runs_within(48).await, [run], "{zone}");
    }
}

#[tokio::test(start_paused = true)]
async fn missed_ticks_make_one_run() {
    let clock = Clock::at(START, Schedule::cron("*/10 * * * *").overlap(true)).await;
    assert_eq!(clock.jump_to("2060-01-01 02:05").await, 1);
    assert_eq!(clock.jump_to("2060-01-01 02:09").await, 0);
    assert_eq!(clock.jump_to("2060-01-01 02:10").await, 1);
}

#[tokio::test(start_paused = true)]
async fn with_skip_a_tick_may_be_a_minute_late() {
    let clock = Clock::at(START, Schedule::cron("@hourly").missed(Missed::Skip)).await;
    assert_eq!(clock.jump_to("2060-01-01 01:01").await, 1);
    assert_eq!(clock.jump_to("2060-01-01 02:02").await, 0);
    assert_eq!(clock.jump_to("2060-01-05 07:30").await, 0);
    assert_eq!(clock.jump_to("2060-01-09 08:00").await, 1);
}

#[tokio::test(start_paused = true)]
async fn the_timing_is_shown_tidied_and_with_its_zone() {
    let clock = Clock::at(START, Schedule::cron(" 0  9 * * MON").zone("europe/paris")).await;
    assert_eq!(clock.queue.schedules().await.unwrap()[0].timing, "0 9 * * mon in Europe/Paris");
}
