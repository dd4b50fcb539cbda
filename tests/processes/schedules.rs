//! Schedules that several processes serve, and clocks that jump under them.

use std::{
    fs,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use futures::future::join_all;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::support::*;

on_databases! {
    each_tick_makes_one_job_however_many_processes_run: [all],
    after_the_clock_jumps_the_missed_run_rule_applies_once: [all],
}

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_hours(1);

async fn start_with_clock(stage: &Stage, offset: &str, role: Role) -> Process {
    let faketime = ["faketime", "-m", "--exclude-monotonic", "-f", offset];
    stage.spawn(&faketime).await.connect(stage, role).await
}

async fn each_tick_makes_one_job_however_many_processes_run(kind: Kind) {
    const INTERVAL: Duration = Duration::from_millis(200);
    let stage = Stage::new(kind);
    let ticks = Ticks { job: 0, timing: Timing::Every(INTERVAL), skips_missed: false };
    let role = Role { schedules: vec![ticks], ..Role::default() };
    // A server's clock is the only one that counts.
    let offsets = if kind == Kind::Sqlite { ["+0"; 3] } else { ["+2h", "-2h", "+0"] };
    stage.queue().await;
    let began = SystemTime::now();
    let mut processes =
        join_all(offsets.map(|offset| start_with_clock(&stage, offset, role.clone()))).await;
    let assert_no_more_jobs_than_ticks = || {
        let jobs = stage.ledger.starts().len() as u32;
        assert!(INTERVAL * jobs <= began.elapsed().unwrap(), "{jobs} jobs are too many");
    };
    stage.ledger.start(0, 7).await;
    assert_no_more_jobs_than_ticks();

    // Whichever served it so far, the last one carries on.
    for process in processes.drain(1..) {
        process.drain_fully().await;
    }
    stage.ledger.start(0, stage.ledger.starts().len() + 2).await;
    assert_no_more_jobs_than_ticks();
}

async fn after_the_clock_jumps_the_missed_run_rule_applies_once(kind: Kind) {
    // A scheduler takes seconds to notice, so the two wait together.
    tokio::join!(jump(kind, 2), jump(kind, -2));
}

/// SQLite goes by the processes' clock, which really jumps. A server's cannot be set, so there the
/// stored times move the other way.
async fn jump(kind: Kind, hours: i64) {
    let (stage, folder, is_real) =
        (Stage::new(kind), TempDir::new().unwrap(), kind == Kind::Sqlite);
    let set_clock = |hours: i64| {
        fs::write(folder.path().join("next"), format!("{hours:+}h\n")).unwrap();
        fs::rename(folder.path().join("next"), folder.path().join("clock")).unwrap();
    };
    set_clock(0);

    // Every tick that a jump forward passes is then at least 20 minutes late.
    let interval = 50 * MINUTE;
    let passed = if is_real { SystemTime::now() + HOUR } else { SystemTime::now() - HOUR };
    let minutes = passed.duration_since(UNIX_EPOCH).unwrap().as_secs() / 60;
    let daily = Timing::Cron(format!("{} {} * * *", minutes % 60, minutes / 60 % 24));
    let timings = [Timing::Every(interval), daily];
    let timings = &timings[..if cfg!(feature = "cron") { 2 } else { 1 }];
    let rules = timings.iter().flat_map(|timing| [(timing, false), (timing, true)]);
    let ticks = |(job, (timing, skips_missed)): (u64, (&Timing, bool))| Ticks {
        job,
        timing: timing.clone(),
        skips_missed,
    };
    let role = Role { schedules: (0..).zip(rules).map(ticks).collect(), ..Role::default() };

    let file = format!("FAKETIME_TIMESTAMP_FILE={}", folder.path().join("clock").display());
    // libfaketime reads the file only if the variable that its wrapper sets is gone.
    let faketime = ["faketime", "-m", "--exclude-monotonic", "-f", "+0"];
    let wrapper =
        [&faketime[..], &["env", "-u", "FAKETIME", "FAKETIME_NO_CACHE=1", &file]].concat();
    let start = async |_| stage.spawn(&wrapper).await.connect(&stage, role.clone()).await;
    let processes = join_all((0..2).map(start)).await;

    let queue = stage.queue().await;
    let next_ticks = async || {
        Vec::from_iter(queue.schedules().await.unwrap().iter().map(|schedule| schedule.next_at))
    };
    if is_real {
        set_clock(hours);
    } else {
        let shift = hours * HOUR.as_micros() as i64;
        let moved = format!("last_at = last_at - ({shift}), next_at = next_at - ({shift})");
        stage.scratch.execute(&format!("UPDATE {{prefix}}schedules SET {moved}")).await.unwrap();
    }
    let now = || match (is_real, hours > 0) {
        (true, true) => SystemTime::now() + 2 * HOUR,
        (true, false) => SystemTime::now() - 2 * HOUR,
        (false, _) => SystemTime::now(),
    };
    let has_caught_up = async || {
        let (ticks, now) = (next_ticks().await, now());
        ticks.iter().all(|&next| next > now)
            && ticks[..2].iter().all(|&next| next <= now + interval)
    };
    until("the schedules to follow the clock", has_caught_up).await;

    let runs_once = role.schedules.iter().filter(|ticks| hours > 0 && !ticks.skips_missed);
    let expected = Vec::from_iter(runs_once.map(|ticks| ticks.job));
    until("the missed runs", async || stage.ledger.starts().len() >= expected.len()).await;
    let settled = next_ticks().await;
    sleep(Duration::from_millis(500)).await;
    assert_eq!(next_ticks().await[..2], settled[..2], "after a jump of {hours} hours");
    stage.until_no_job_is_left().await;
    for process in &processes {
        process.drain_fully().await;
    }
    assert_eq!(stage.ledger.started_jobs(), expected, "after a jump of {hours} hours");
}
