//! Calls that put a job off, and replace its arguments.

use std::time::{Duration, Instant};

use afterward::JobState;
use tokio::time::sleep;

use crate::{site::*, stores::suite};

suite! {
    everywhere: [
        a_call_replaces_the_arguments_and_the_due_time,
        calls_during_a_run_make_one_more_run_with_the_newest_arguments,
        a_newer_job_never_blocks_a_retry,
        a_call_that_joins_a_failed_job_resets_its_attempts,
        a_steady_stream_cannot_outlast_the_longest_wait,
        burial_frees_the_key_for_good,
        a_job_that_a_limit_holds_back_can_be_put_off,
    ],
}

async fn a_call_replaces_the_arguments_and_the_due_time(site: Site) {
    let (here, there) = (ACT.on(&site.queue), ACT.on(&site.other));
    let mut tickets = here.debounce("k", HOUR).call_many([1, 2]).await.unwrap();
    let job = site.queue.job(tickets[0].id());
    let due = job.info().await.unwrap().due_at.unwrap();
    tickets.push(there.debounce("k", 3 * HOUR).call(3).await.unwrap());
    assert!(job.info().await.unwrap().due_at.unwrap() > due + HOUR);

    let began = Instant::now();
    tickets.push(there.debounce("k", 2 * MOMENT).call(4).await.unwrap());
    site.puppets.run([4]).await;
    assert!(began.elapsed() >= 2 * MOMENT);
    assert_eq!(joins(&tickets), [false, true, true, true]);
    for ticket in &tickets {
        assert_eq!(result(ticket).await, 4);
    }
    site.assert_all_ended().await;
}

async fn calls_during_a_run_make_one_more_run_with_the_newest_arguments(site: Site) {
    let [here, there] = [&site.queue, &site.other].map(|q| ACT.on(q).debounce("k", Duration::ZERO));
    let first = here.call(1).await.unwrap();
    let running = site.puppets.start_of(1).await;
    let mut later = vec![there.call(2).await.unwrap()];
    site.puppets.assert_none_starts().await;
    later.extend(here.call_many([3, 4]).await.unwrap());
    assert_eq!(joins(&later), [false, true, true]);

    running.succeed();
    site.puppets.run([4]).await;
    assert_eq!((result(&first).await, result(&later[0]).await), (1, 4));
    site.assert_all_ended().await;
}

async fn a_newer_job_never_blocks_a_retry(site: Site) {
    let save = ACT.on(&site.queue).debounce("k", Duration::ZERO);
    let first = save.call(1).await.unwrap();
    let running = site.puppets.start_of(1).await;
    let second = save.call(2).await.unwrap();
    running.exit(Exit::Fail);

    let retry = site.puppets.start_of(1).await;
    assert_eq!(retry.ctx.attempt(), 2);
    assert_eq!(save.call(3).await.unwrap().id(), second.id());
    retry.succeed();
    site.puppets.run([3]).await;
    assert_eq!((result(&first).await, result(&second).await), (1, 3));
}

async fn a_call_that_joins_a_failed_job_resets_its_attempts(site: Site) {
    let first = ACT.on(&site.queue).debounce("k", Duration::ZERO).call(1).await.unwrap();
    site.puppets.start_of(1).await.exit(Exit::Fail);
    site.puppets.start_of(1).await.exit(Exit::RetryLater);
    site.until_state(&first, JobState::Waiting).await;

    assert!(ACT.on(&site.other).debounce("k", MOMENT).call(2).await.unwrap().joined());
    let fresh = site.puppets.start_of(2).await;
    assert_eq!((fresh.ctx.id(), fresh.ctx.attempt()), (first.id(), 1));
    fresh.succeed();
    assert_eq!(result(&first).await, 2);
}

async fn a_steady_stream_cannot_outlast_the_longest_wait(site: Site) {
    for (key, function) in [("a", ACT.clone()), ("b", ACT.limit("l", ONE_AT_A_TIME))] {
        let save = function.on(&site.queue).debounce(key, HOUR).max_wait(6 * MOMENT);
        let began = Instant::now();
        let stream = async {
            for n in 0..u64::MAX {
                save.call(n).await.unwrap();
                sleep(Duration::from_millis(2)).await;
            }
        };
        // The attempt is left running, so the key makes no other.
        tokio::select! {
            () = stream => unreachable!(),
            _ = site.puppets.next() => assert!(began.elapsed() >= 6 * MOMENT),
        }
    }
}

async fn burial_frees_the_key_for_good(site: Site) {
    let save = ACT.on(&site.queue).debounce("k", Duration::ZERO);
    let buried = save.call(1).await.unwrap();
    let running = site.puppets.start_of(1).await;
    let second = save.call(2).await.unwrap();
    running.exit(Exit::GiveUp);
    site.puppets.start_of(2).await.exit(Exit::GiveUp);
    site.until_state(&second, JobState::Buried).await;

    site.other.kick(second.id()).await.unwrap();
    site.puppets.start_of(2).await.exit(Exit::RetryLater);
    site.until_state(&second, JobState::Waiting).await;
    assert!(!save.call(3).await.unwrap().joined());
    site.puppets.run([3]).await;
    site.until_state(&buried, JobState::Buried).await;
}

async fn a_job_that_a_limit_holds_back_can_be_put_off(site: Site) {
    let limited = ACT.on(&site.queue).limit("l", ONE_AT_A_TIME);
    limited.call(1).await.unwrap();
    let running = site.puppets.start_of(1).await;
    limited.debounce("k", Duration::ZERO).call(2).await.unwrap();
    limited.call(3).await.unwrap();
    site.puppets.assert_none_starts().await;

    assert!(limited.debounce("k", HOUR).call(4).await.unwrap().joined());
    running.succeed();
    let running = site.puppets.start_of(3).await;
    assert!(limited.debounce("k", Duration::ZERO).call(5).await.unwrap().joined());
    site.puppets.assert_none_starts().await;
    running.succeed();
    site.puppets.run([5]).await;
}
