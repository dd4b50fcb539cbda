//! Calls that take turns.

use afterward::{ErrorKind, JobState, Queue};

use crate::{site::*, stores::suite};

suite! {
    everywhere: [
        calls_of_any_function_run_in_order_while_other_keys_proceed,
        a_job_that_is_delayed_or_retries_holds_back_the_rest,
        a_buried_job_holds_back_the_rest_until_it_is_dealt_with,
        a_job_that_ends_in_the_middle_lets_nobody_past,
        an_overruled_job_keeps_its_turn_until_its_function_returns,
        a_tube_cannot_take_a_job_out_of_turn,
    ],
    in_memory: [a_buried_job_is_never_dropped_and_counts_as_pending],
}

async fn calls_of_any_function_run_in_order_while_other_keys_proceed(site: Site) {
    let first = ACT.on(&site.queue).serial("k").priority(9).call_many([1, 2]).await.unwrap();
    UNDERSTUDY.on(&site.other).serial("k").priority(0).call(3).await.unwrap();
    ACT.on(&site.queue).serial("k").tube("other").call(4).await.unwrap();
    let running = site.puppets.start_of(1).await;

    ACT.on(&site.other).serial("K").call_many([10, 11]).await.unwrap();
    site.puppets.run([10, 11]).await;
    until_counts(&site.queue, [3, 0, 1, 0]).await;
    let info = site.other.job(first[1].id()).info().await.unwrap();
    assert_eq!((info.state, info.keys.serial.as_deref()), (JobState::Waiting, Some("k")));

    running.succeed();
    site.puppets.run([2, 3, 4]).await;
    site.assert_all_ended().await;
}

async fn a_job_that_is_delayed_or_retries_holds_back_the_rest(site: Site) {
    let serial = ACT.on(&site.queue).serial("k");
    let first = serial.after(2 * MOMENT).call(1).await.unwrap();
    serial.call(2).await.unwrap();
    serial.after(HOUR).call(3).await.unwrap();
    site.puppets.start_of(1).await.exit(Exit::Fail);
    site.puppets.start_of(1).await.exit(Exit::RetryLater);
    site.until_state(&first, JobState::Waiting).await;
    site.puppets.assert_none_starts().await;

    site.other.job(first.id()).cancel("no").await.unwrap();
    site.puppets.run([2]).await;
    // Its turn has come, and its time has not.
    site.puppets.assert_none_starts().await;
    until_counts(&site.queue, [1, 0, 0, 0]).await;
}

async fn a_buried_job_holds_back_the_rest_until_it_is_dealt_with(site: Site) {
    let tickets = ACT.on(&site.queue).serial("k").call_many(0..4).await.unwrap();
    for (n, ticket) in (0..3).zip(&tickets) {
        site.puppets.start_of(n).await.exit(Exit::GiveUp);
        site.until_state(ticket, JobState::Buried).await;
        site.puppets.assert_none_starts().await;
        match n {
            0 => {
                site.other.kick(ticket.id()).await.unwrap();
                site.puppets.run([0]).await;
            }
            1 => site.other.delete(ticket.id()).await.unwrap(),
            _ => site.other.job(ticket.id()).cancel("no").await.unwrap(),
        }
    }
    site.puppets.run([3]).await;
    site.assert_all_ended().await;
}

async fn a_job_that_ends_in_the_middle_lets_nobody_past(site: Site) {
    let serial = ACT.on(&site.queue).serial("k");
    let tickets = serial.call_many([1, 2]).await.unwrap();
    let expiring = serial.expires_after(MOMENT).call(3).await.unwrap();
    serial.call(4).await.unwrap();
    let running = site.puppets.start_of(1).await;

    site.other.job(tickets[1].id()).cancel("no").await.unwrap();
    assert_error(soon("the expiry", expiring.wait()).await, ErrorKind::Expired, &[]);
    site.puppets.assert_none_starts().await;
    running.succeed();
    site.puppets.run([4]).await;
}

async fn an_overruled_job_keeps_its_turn_until_its_function_returns(site: Site) {
    let tickets = ACT.on(&site.queue).serial("k").call_many(0..3).await.unwrap();
    site.assert_overruled_jobs_hold_back(&tickets).await;
}

async fn a_tube_cannot_take_a_job_out_of_turn(site: Site) {
    let act = ACT.on(&site.queue);
    act.serial("k").limit("l", ONE_AT_A_TIME).call(1).await.unwrap();
    let running = site.puppets.start_of(1).await;
    let behind = act.serial("k").call(2).await.unwrap();
    let limited = act.limit("l", ONE_AT_A_TIME).call(3).await.unwrap();

    let mut tube = site.other.tube();
    tube.set_functions(["act"]).unwrap();
    for id in [behind.id(), limited.id()] {
        assert!(tube.lookup(id).await.unwrap().is_none());
        assert_error(tube.kick_job(id).await, ErrorKind::NotFound, &[]);
    }
    assert!(tube.find().await.unwrap().is_none());
    site.puppets.assert_none_starts().await;

    // It may delete one, which then holds back nobody.
    tube.delete(behind.id()).await.unwrap();
    act.serial("k").limit("l", ONE_AT_A_TIME).call(4).await.unwrap();
    tube.delete(limited.id()).await.unwrap();
    running.succeed();
    site.puppets.run([4]).await;
}

async fn a_buried_job_is_never_dropped_and_counts_as_pending(store: Store) {
    let queue = store.queue(Queue::builder().capacity(2).max_buried(1)).await;
    let head = FAIL.on(&queue).serial("k").call("no".into()).await.unwrap();
    head.wait().await.unwrap_err();
    for _ in 0..3 {
        FAIL.on(&queue).call("no".into()).await.unwrap().wait().await.unwrap_err();
    }
    assert_eq!(queue.job(head.id()).state().await.unwrap(), JobState::Buried);

    let behind = DOUBLE.on(&queue).serial("k").call(1).await.unwrap();
    assert_error(DOUBLE.on(&queue).call(2).await, ErrorKind::Full, &[]);
    queue.delete(head.id()).await.unwrap();
    assert_eq!(result(&behind).await, 2);
}
