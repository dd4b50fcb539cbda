//! The system's clock is really set, under the two stores that go by it. Times are in UTC.
//!
//! Each test runs this program again under `faketime`, and there sets the clock through a file.

use std::{
    env, fs,
    path::PathBuf,
    process::Command,
    thread,
    time::{Duration, Instant, SystemTime},
};

use afterward::{Missed, Queue, Schedule};
use tokio::time::sleep;

use crate::{
    clock::{MINUTE, next_at, ticking},
    support::{AMPLE, HOUR, MOMENT, counts, linger},
};

const CLOCK_FILE: &str = "FAKETIME_TIMESTAMP_FILE";

fn with_a_clock_to_set(test: impl Future<Output = ()>) {
    if env::var_os(CLOCK_FILE).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(test);
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("clock");
    fs::write(&file, "+0\n").unwrap();
    // libfaketime reads the file only if the variable that its wrapper sets is gone.
    let output = Command::new("faketime")
        .args(["-m", "--exclude-monotonic", "-f", "+0", "env", "-u", "FAKETIME"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env("FAKETIME_NO_CACHE", "1")
        .env(CLOCK_FILE, &file)
        .output()
        .expect("faketime is missing; run the tests with scripts/test");
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        printed.contains("ok. 1 passed"),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn time(text: &str) -> SystemTime {
    format!("{text}:00Z").parse::<jiff::Timestamp>().unwrap().try_into().unwrap()
}

fn set_clock(to: SystemTime) {
    let file = PathBuf::from(env::var_os(CLOCK_FILE).unwrap());
    let seconds = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs().cast_signed()
    };
    let offset: i64 = fs::read_to_string(&file).unwrap().trim().parse().unwrap();
    let offset = offset + seconds(to) - seconds(SystemTime::now());
    fs::write(file.with_extension("next"), format!("{offset:+}\n")).unwrap();
    fs::rename(file.with_extension("next"), file).unwrap();
    assert!((to..to + MINUTE).contains(&SystemTime::now()), "faketime had no effect");
}

/// Waits for the next tick to be at most `period` ahead, and gives how many jobs there are by then.
async fn jobs_once_caught_up(queue: &Queue, period: Duration) -> u64 {
    let began = Instant::now();
    loop {
        let next = next_at(queue).await;
        if next.duration_since(SystemTime::now()).is_ok_and(|left| left <= period) {
            linger().await;
            assert_eq!(next_at(queue).await, next, "the schedule does not rest");
            return counts(queue).await[1];
        }
        assert!(began.elapsed() < AMPLE, "the next tick stays at {next:?}");
        sleep(MOMENT).await;
    }
}

/// Its jobs stay ready, to be counted.
fn counting(schedule: Schedule) -> afterward::Builder {
    ticking(schedule.overlap(true)).concurrency(0)
}

#[test]
fn in_memory_the_missed_run_rule_applies_once_after_a_jump_either_way() {
    with_a_clock_to_set(async {
        let (noon, interval) = (time("2060-06-01 12:10"), 50 * MINUTE);
        set_clock(noon);
        let mut queues = Vec::new();
        for (missed, runs) in [(Missed::RunOnce, 1), (Missed::Skip, 0)] {
            let build = |schedule: Schedule| counting(schedule.missed(missed)).build().unwrap();
            queues.push((build(Schedule::every(interval)), interval, runs));
            // A tick that has come does not come again, so the next can be three hours off.
            queues.push((build(Schedule::cron("@hourly")), 3 * HOUR, runs));
        }

        for to in [noon + 2 * HOUR, noon] {
            set_clock(to);
            for (queue, period, runs) in &queues {
                assert_eq!(jobs_once_caught_up(queue, *period).await, *runs, "{queue:?} at {to:?}");
            }
        }
    });
}

#[cfg(feature = "sqlite")]
#[test]
fn on_sqlite_daily_times_run_once_and_half_hours_keep_their_spacing() {
    use crate::stores::{Kind, Scratch};

    const STEPS: u32 = 9;
    with_a_clock_to_set(async {
        // In Paris, 02:30 is skipped in the first night and comes twice in the second.
        for evening in ["2060-03-27 22:45", "2060-10-30 22:45"] {
            for (expression, runs) in
                [("30 1 * * *", 1), ("30 2 * * *", 1), ("*/30 * * * *", STEPS)]
            {
                let database = Scratch::new(Kind::Sqlite);
                let schedule = Schedule::cron(expression).zone("Europe/Paris");
                let mut jobs = 0;
                // A queue that starts sees the time at once, where one that runs takes seconds.
                for step in 0..=STEPS {
                    set_clock(time(evening) + step * 30 * MINUTE);
                    let queue = database.connect(counting(schedule.clone())).await;
                    jobs = jobs_once_caught_up(&queue, 25 * HOUR).await;
                    queue.shutdown(AMPLE).await.unwrap();
                }
                assert_eq!(jobs, u64::from(runs), "{expression} after {evening}");
            }
        }
    });
}
