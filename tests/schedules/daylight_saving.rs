//! The days on which clocks change. Times are in UTC. The year is one that the test clock, which
//! only goes forward, can still reach.

use afterward::{Missed, Schedule};

use crate::clock::Clock;

/// A zone, a day of change, and when its 01:30 and its 02:30 run. A time that does not exist runs
/// when the gap ends, and one that comes twice runs the first time.
const CHANGES: [(&str, &str, [&str; 2]); 6] = [
    ("Europe/Paris", "2060-03-28", ["2060-03-28 00:30", "2060-03-28 01:00"]),
    ("Europe/Paris", "2060-10-31", ["2060-10-30 23:30", "2060-10-31 00:30"]),
    ("Europe/London", "2060-03-28", ["2060-03-28 01:00", "2060-03-28 01:30"]),
    ("Europe/London", "2060-10-31", ["2060-10-31 00:30", "2060-10-31 02:30"]),
    ("America/New_York", "2060-03-14", ["2060-03-14 06:30", "2060-03-14 07:00"]),
    ("America/New_York", "2060-11-07", ["2060-11-07 05:30", "2060-11-07 07:30"]),
];

/// The runs from noon before `day` to noon on it.
async fn runs_in_the_night(day: &str, schedule: Schedule) -> Vec<String> {
    let (month, day) = day.rsplit_once('-').unwrap();
    let eve = format!("{month}-{:02} 12:00", day.parse::<u8>().unwrap() - 1);
    Clock::at(&eve, schedule.overlap(true)).await.runs_within(24).await
}

#[tokio::test(start_paused = true)]
async fn a_daily_time_runs_once() {
    for (zone, day, runs) in CHANGES {
        for (expression, run) in ["30 1 * * *", "30 2 * * *"].into_iter().zip(runs) {
            for missed in [Missed::RunOnce, Missed::Skip] {
                let schedule = Schedule::cron(expression).zone(zone).missed(missed);
                let runs = runs_in_the_night(day, schedule).await;
                assert_eq!(runs, [run], "{expression} in {zone}, {missed:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn half_hourly_runs_keep_their_spacing() {
    for (zone, day, _) in CHANGES {
        for expression in ["*/30 * * * *", "0,30 * * * *"] {
            let runs = runs_in_the_night(day, Schedule::cron(expression).zone(zone)).await;
            let minutes = Vec::from_iter(runs.iter().map(|run| &run[14..]));
            assert_eq!(minutes, ["30", "00"].repeat(24), "{expression} in {zone}: {runs:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn hourly_runs_keep_their_spacing() {
    for (zone, day, _) in CHANGES {
        let runs = runs_in_the_night(day, Schedule::cron("@hourly").zone(zone)).await;
        assert_eq!(runs.len(), 24, "{zone}: {runs:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_made_up_in_the_repeated_hour_is_the_only_one() {
    let schedule = Schedule::cron("30 2 * * *").zone("Europe/Paris");
    let clock = Clock::at("2060-10-30 12:00", schedule).await;
    // It is 02:10 for the second time.
    assert_eq!(clock.jump_to("2060-10-31 01:10").await, 1);
    assert_eq!(clock.runs_within(25).await, ["2060-11-01 01:30"]);
}
