//! Limits on how many calls run and how often they start, for a key and for a function.

use std::time::{Duration, Instant};

use afterward::{Func, JobContext, JobState, Queue, Quota};

use crate::{site::*, stores::suite};

suite! {
    everywhere: [
        a_key_limits_the_running_calls_of_every_function,
        a_function_limits_its_own_running_calls,
        rates_space_out_starts_and_count_retries,
        a_held_job_takes_no_slot_and_delays_no_other,
        a_job_that_waits_or_is_buried_gives_up_its_slot,
        an_overruled_job_keeps_its_keys_slot_until_it_returns,
        an_overruled_job_keeps_its_functions_slot_until_it_returns,
        calls_that_disagree_each_follow_their_own_quota,
        held_jobs_start_by_priority,
        a_job_that_waits_for_its_functions_rate_leaves_its_key_to_others,
    ],
}

const PERIOD: Duration = Duration::from_millis(200);

#[afterward::func(rate = "2/200ms", backoff = "1ms")]
async fn metered(ctx: JobContext, n: u64) -> anyhow::Result<u64> {
    act(ctx, n).await
}

async fn a_key_limits_the_running_calls_of_every_function(site: Site) {
    let two = Quota::new().max_running(2);
    ACT.on(&site.queue).limit("k", two).call(1).await.unwrap();
    let first = site.puppets.start_of(1).await;
    let tickets = UNDERSTUDY.on(&site.other).limit("k", two).call_many(2..5).await.unwrap();
    let _second = site.puppets.start_of(2).await;
    ACT.on(&site.other).limit("other", two).call(10).await.unwrap();
    site.puppets.run([10]).await;

    until_counts(&site.queue, [2, 0, 2, 0]).await;
    let info = site.queue.job(tickets[1].id()).info().await.unwrap();
    assert_eq!((info.state, info.keys.limit), (JobState::Waiting, Some(("k".into(), two))));
    first.succeed();
    let third = site.puppets.start_of(3).await;
    assert_eq!(third.ctx.attempt(), 1);
    site.puppets.assert_none_starts().await;
    third.succeed();
    site.puppets.run([4]).await;
}

async fn a_function_limits_its_own_running_calls(site: Site) {
    SOLO.on(&site.queue).call(1).await.unwrap();
    let first = site.puppets.start_of(1).await;
    SOLO.on(&site.other).tube("other").call(2).await.unwrap();
    Func::named("solo").on(&site.queue).tube("other").call(r#"{"n": 3}"#).await.unwrap();
    site.puppets.assert_none_starts().await;
    assert_eq!(counts(&site.queue).await, [0, 2, 1, 0]);

    first.succeed();
    let second = site.puppets.start_of(2).await;
    assert_eq!(second.ctx.attempt(), 1);
    second.succeed();
    site.puppets.run([3]).await;
}

async fn rates_space_out_starts_and_count_retries(site: Site) {
    let began = Instant::now();
    for (queue, calls) in [(&site.queue, 0..2), (&site.other, 2..3)] {
        let keyed = ACT.on(queue).limit("k", Quota::new().rate(2, PERIOD));
        keyed.call_many(calls.clone()).await.unwrap();
        METERED.on(queue).call_many(calls.map(|n| n + 10)).await.unwrap();
    }

    let mut starts = [0, 0];
    for _ in 0..12 {
        let attempt = site.puppets.next().await;
        let earlier = &mut starts[usize::from(attempt.n >= 10)];
        // A start is counted before it is seen, so gaps between starts may look shorter.
        let (time, least) = (began.elapsed(), PERIOD * (*earlier / 2));
        assert!(time >= least, "call {} started after {time:?}, not {least:?}", attempt.n);
        *earlier += 1;
        let exit = if attempt.ctx.attempt() == 1 { Exit::Fail } else { Exit::Succeed };
        attempt.exit(exit);
    }
    site.assert_all_ended().await;
}

async fn a_held_job_takes_no_slot_and_delays_no_other(store: Store) {
    let site = Site::new(store, || Queue::builder().concurrency(1)).await;
    let keyed = ACT.on(&site.queue).limit("k", ONE_AN_HOUR).priority(0);
    keyed.call_many(0..100).await.unwrap();
    site.puppets.run([0]).await;
    HOURLY.on(&site.other).priority(0).call_many(100..200).await.unwrap();
    site.puppets.run([100]).await;

    ACT.on(&site.queue).call(1000).await.unwrap();
    site.puppets.run([1000]).await;
    // The key has no running job, and still remembers its start.
    keyed.call(2000).await.unwrap();
    site.puppets.assert_none_starts().await;
    until_counts(&site.queue, [100, 99, 0, 0]).await;
}

async fn a_job_that_waits_or_is_buried_gives_up_its_slot(site: Site) {
    // Both quotas apply, so a leak in either would show.
    let limited = SOLO.on(&site.queue).limit("k", ONE_AT_A_TIME);
    limited.after(HOUR).call(0).await.unwrap();
    let tickets = limited.call_many(1..5).await.unwrap();
    let first = site.puppets.start_of(1).await;
    site.other.job(tickets[1].id()).cancel("no").await.unwrap();
    first.exit(Exit::RetryLater);
    site.puppets.start_of(3).await.exit(Exit::GiveUp);
    let last = site.puppets.start_of(4).await;

    site.other.kick(tickets[2].id()).await.unwrap();
    site.puppets.assert_none_starts().await;
    last.succeed();
    site.puppets.run([3]).await;
}

async fn an_overruled_job_keeps_its_keys_slot_until_it_returns(site: Site) {
    let limited = ACT.on(&site.queue).limit("k", ONE_AT_A_TIME);
    site.assert_overruled_jobs_hold_back(&limited.call_many(0..3).await.unwrap()).await;
}

async fn an_overruled_job_keeps_its_functions_slot_until_it_returns(site: Site) {
    let tickets = SOLO.on(&site.queue).call_many(0..3).await.unwrap();
    site.assert_overruled_jobs_hold_back(&tickets).await;
}

async fn calls_that_disagree_each_follow_their_own_quota(site: Site) {
    let limited = |most| ACT.on(&site.queue).limit("k", Quota::new().max_running(most));
    limited(1).call(1).await.unwrap();
    let first = site.puppets.start_of(1).await;
    limited(2).call(2).await.unwrap();
    let second = site.puppets.start_of(2).await;
    limited(1).call(3).await.unwrap();

    first.succeed();
    site.puppets.assert_none_starts().await;
    second.succeed();
    site.puppets.run([3]).await;
}

async fn held_jobs_start_by_priority(site: Site) {
    let limited = ACT.on(&site.queue).limit("k", ONE_AT_A_TIME);
    limited.call(0).await.unwrap();
    let running = site.puppets.start_of(0).await;
    for (n, priority) in [(1, 9), (2, 1), (3, 5), (4, 1)] {
        limited.priority(priority).call(n).await.unwrap();
    }
    running.succeed();
    site.puppets.run([2, 4, 3, 1]).await;
}

async fn a_job_that_waits_for_its_functions_rate_leaves_its_key_to_others(site: Site) {
    let one = Quota::new().max_running(1);
    let tickets = HOURLY.on(&site.queue).limit("k", one).call_many(1..4).await.unwrap();
    ACT.on(&site.other).limit("k", one).call(10).await.unwrap();
    site.puppets.run([1, 10]).await;
    site.until_state(&tickets[2], JobState::Ready).await;
}
