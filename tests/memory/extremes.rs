//! The shortest and longest delays, deadlines and histories. Nothing panics or starts early.

use std::time::{Duration, SystemTime};

use afterward::{Error, ErrorKind, JobContext, testing::fresh_from};
use tokio::time::{Instant, sleep};

use crate::support::{DAY, HOLD, HOUR, NOTE, PATIENCE, Probe, cut_notes, probed, settle, soon};

const THREE_YEARS: Duration = Duration::from_hours(3 * 365 * 24);

#[afterward::func(retries = 4294967295, backoff = "1s")]
async fn succeed_on(ctx: JobContext, attempt: u32) -> Result<u32, String> {
    if ctx.attempt() < attempt { Err("not yet".to_owned()) } else { Ok(ctx.attempt()) }
}

#[afterward::func(backoff = "18446744073709551615s", timeout = "18446744073709551615s")]
async fn fail_for_ever() -> Result<(), String> {
    tokio::task::yield_now().await;
    Err("no".to_owned())
}

#[afterward::func]
async fn postpone_for_ever() -> Result<(), Error> {
    Err(Error::retry_after(Duration::MAX))
}

#[tokio::test(start_paused = true)]
async fn a_zero_delay_or_a_past_time_is_an_ordinary_call() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).after(Duration::ZERO).call(1).await.unwrap();
    NOTE.on(&queue).at(SystemTime::now()).call(2).await.unwrap();
    NOTE.on(&queue).at(SystemTime::UNIX_EPOCH - THREE_YEARS).call(3).await.unwrap();
    assert!(queue.drain(PATIENCE).await.unwrap().cancelled.is_empty());
    assert_eq!(probe.seen(), [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_call_starts_when_its_delay_ends_and_not_before() {
    let (queue, _) = probed(|builder| builder);
    let short = [1, 999_999, 1_000_001].map(Duration::from_nanos);
    for delay in short.into_iter().chain([DAY, DAY + short[0], THREE_YEARS]) {
        let start = Instant::now();
        let ticket = NOTE.on(&queue).after(delay).call(1).await.unwrap();
        tokio::time::timeout(delay + PATIENCE, ticket.wait()).await.unwrap().unwrap();
        // tokio rounds its timers up to a millisecond.
        let on_time = delay..=delay + Duration::from_millis(2);
        assert!(on_time.contains(&start.elapsed()), "{:?} for {delay:?}", start.elapsed());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_call_starts_early_in_real_time() {
    let (queue, _) = probed(|builder| builder);
    let spawn = |delay| {
        let start = Instant::now();
        (delay, queue.spawn_after(delay, async move { start.elapsed() }).unwrap())
    };
    let waits: Vec<_> = (0..200).map(|step| spawn(Duration::from_micros(step * 97))).collect();
    for (delay, ticket) in waits {
        assert!(soon(ticket.wait()).await.unwrap() >= delay);
    }
}

#[tokio::test(start_paused = true)]
async fn the_longest_waits_never_end_and_can_be_saved_and_restored() {
    let (queue, probe) = probed(|builder| builder);
    let far = SystemTime::UNIX_EPOCH + 10_000 * THREE_YEARS;
    NOTE.on(&queue).after(Duration::MAX).call(1).await.unwrap();
    NOTE.on(&queue).at(far).call(2).await.unwrap();
    queue.spawn_after(Duration::MAX, async {}).unwrap();
    sleep(THREE_YEARS).await;

    let drained = queue.drain(PATIENCE).await.unwrap();
    assert_eq!((cut_notes(&drained), drained.cancelled_futures), (vec![1, 2], 1));
    let saved = serde_json::to_string(&drained.cancelled).unwrap();
    queue.restore(serde_json::from_str::<Vec<_>>(&saved).unwrap()).await.unwrap();
    sleep(THREE_YEARS).await;
    assert_eq!(queue.counts().await.unwrap().waiting, 2);
    assert!(probe.seen().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_longest_backoff_timeout_and_postponement_just_wait() {
    let (queue, _) = probed(|builder| builder);
    FAIL_FOR_EVER.on(&queue).call().await.unwrap();
    POSTPONE_FOR_EVER.on(&queue).call().await.unwrap();
    sleep(THREE_YEARS).await;
    let cut = queue.drain(PATIENCE).await.unwrap().cancelled;
    assert_eq!(cut.iter().map(|call| call.attempt()).collect::<Vec<_>>(), [2, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_limit_of_zero_is_met_only_by_a_quiet_queue() {
    let (queue, probe) = probed(|builder| builder);
    queue.drain(Duration::ZERO).await.unwrap();
    HOLD.on(&queue).call(1).await.unwrap();
    probe.until_seen(1).await;

    let past = Instant::now();
    settle().await;
    for missed in [queue.drain(Duration::ZERO).await, queue.drain(past).await] {
        assert_eq!(missed.unwrap_err().kind(), ErrorKind::DeadlineMissed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_of_three_years_is_kept() {
    let (queue, _) = probed(|builder| builder);
    HOLD.on(&queue).call(1).await.unwrap();
    let start = Instant::now();
    assert_eq!(queue.drain(THREE_YEARS).await.unwrap_err().kind(), ErrorKind::DeadlineMissed);
    assert_eq!(start.elapsed(), THREE_YEARS);
}

#[tokio::test(start_paused = true)]
async fn the_longest_limit_waits_for_the_work() {
    let (queue, _) = probed(|builder| builder);
    let start = Instant::now();
    queue.spawn(async { sleep(DAY).await }).unwrap();
    queue.drain(Duration::MAX).await.unwrap();
    queue.spawn(async { sleep(DAY).await }).unwrap();
    queue.shutdown(Duration::MAX).await.unwrap();
    assert_eq!(start.elapsed(), 2 * DAY);
}

#[tokio::test(start_paused = true)]
async fn attempt_ten_thousand_comes_after_capped_backoffs() {
    let (queue, _) = probed(|builder| builder);
    let start = Instant::now();
    let ticket = SUCCEED_ON.on(&queue).call(10_000).await.unwrap();
    assert_eq!(ticket.wait().await.unwrap(), 10_000);
    // All but the first dozen waits are an hour, plus up to a fifth.
    assert!((9_980 * HOUR..12_000 * HOUR).contains(&start.elapsed()), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn the_longest_advance_runs_what_waits() {
    let probe = Probe::new();
    let queue = fresh_from(probe.builder());
    NOTE.after(THREE_YEARS).call(1).await.unwrap();
    queue.advance(Duration::MAX);
    soon(queue.idle()).await;
    assert_eq!(probe.seen(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_call_made_after_the_longest_advance_still_waits() {
    let probe = Probe::new();
    let queue = fresh_from(probe.builder());
    queue.advance(Duration::MAX);
    NOTE.after(HOUR).call(1).await.unwrap();
    soon(queue.idle()).await;
    assert!(probe.seen().is_empty(), "the call started an hour early");
}
