//! Keys inside the application's own transactions.

#![cfg_attr(
    not(any(feature = "postgres", feature = "mysql")),
    allow(dead_code, reason = "some tests need a server")
)]

use std::time::Duration;

use crate::{
    site::*,
    stores::suite,
    tables::{Tables, with_tx},
};

suite! {
    on_databases: [
        two_transactions_with_one_unique_key_make_one_job,
        keys_apply_within_a_transaction,
        a_rollback_undoes_a_debounce_and_holds_back_nobody,
        finishing_in_a_transaction_passes_the_keys_on,
    ],
    on_servers: [
        an_open_transaction_stalls_no_plain_call_and_no_other_key,
        a_joined_job_does_not_start_before_the_commit,
        a_late_commit_never_overlaps_a_running_job,
        a_call_does_not_join_a_job_that_ended_after_its_transaction_began,
    ],
}

/// `call_in`, on a transaction of any kind.
macro_rules! call_in {
    ($tx:expr, $function:expr, $n:expr) => {
        with_tx!(&mut $tx, tx => $function.call_in(tx, $n).await.unwrap())
    };
}

async fn two_transactions_with_one_unique_key_make_one_job(db: Tables) {
    for commits in [false, true] {
        let unique = ACT.on(&db.queue).unique("k");
        let (mut first, mut second) = (db.begin().await, db.begin().await);
        call_in!(first, unique, 1);
        let end_first = async {
            linger().await;
            if commits { first.commit().await } else { first.rollback().await }
        };
        let (ticket, ()) = tokio::join!(async { call_in!(second, unique, 2) }, end_first);
        second.commit().await;

        let winner = if commits { 1 } else { 2 };
        let running = db.puppets.start_of(winner).await;
        assert_eq!((ticket.joined(), counts(&db.queue).await), (commits, [0, 0, 1, 0]));
        running.succeed();
        assert_eq!(result(&ticket).await, winner);
    }
}

async fn keys_apply_within_a_transaction(db: Tables) {
    let (serial, mut tx) = (ACT.on(&db.queue).serial("s"), db.begin().await);
    let tickets = [
        call_in!(tx, serial.unique("u"), 1),
        call_in!(tx, serial.unique("u"), 2),
        call_in!(tx, serial.debounce("d", HOUR), 3),
        call_in!(tx, serial.debounce("d", Duration::ZERO), 4),
    ];
    let limited = serial.limit("l", ONE_AT_A_TIME);
    with_tx!(&mut tx, tx => limited.call_many_in(tx, [5, 6]).await.unwrap());
    tx.commit().await;

    assert_eq!(joins(&tickets), [false, true, false, true]);
    db.puppets.run([1, 4, 5, 6]).await;
    until_counts(&db.queue, [0; 4]).await;
}

async fn a_rollback_undoes_a_debounce_and_holds_back_nobody(db: Tables) {
    let serial = ACT.on(&db.queue).serial("s");
    serial.call(1).await.unwrap();
    let running = db.puppets.start_of(1).await;
    serial.debounce("d", Duration::ZERO).call(2).await.unwrap();

    let mut tx = db.begin().await;
    assert!(call_in!(tx, serial.debounce("d", HOUR), 3).joined());
    call_in!(tx, serial.limit("l", ONE_AN_HOUR), 4);
    tx.rollback().await;

    serial.limit("l", ONE_AN_HOUR).call(5).await.unwrap();
    running.succeed();
    db.puppets.run([2, 5]).await;
}

async fn finishing_in_a_transaction_passes_the_keys_on(db: Tables) {
    let keyed = SOLO.on(&db.queue).serial("s").limit("l", ONE_AT_A_TIME);
    let first = keyed.unique("u").call(1).await.unwrap();
    keyed.call(2).await.unwrap();
    let running = db.puppets.start_of(1).await;

    let mut tx = db.begin().await;
    with_tx!(&mut tx, tx => running.ctx.finish_in(tx, 7_u64).await.unwrap());
    tx.rollback().await;
    db.puppets.assert_none_starts().await;
    assert!(keyed.unique("u").call(3).await.unwrap().joined());

    let mut tx = db.begin().await;
    with_tx!(&mut tx, tx => running.ctx.finish_in(tx, 8_u64).await.unwrap());
    assert!(!call_in!(tx, keyed.unique("u"), 4).joined());
    tx.commit().await;
    running.succeed();
    assert_eq!(result(&first).await, 8);
    db.puppets.run([2, 4]).await;
}

async fn an_open_transaction_stalls_no_plain_call_and_no_other_key(db: Tables) {
    let (double, mut tx) = (DOUBLE.on(&db.queue), db.begin().await);
    let keyed = |key| double.unique(key).serial(key).limit(key, ONE_AT_A_TIME);
    let held = call_in!(tx, keyed("m"), 1);
    // This one has to wait for the commit, and must not make others wait with it.
    let rival = tokio::spawn(keyed("m").call(2));
    linger().await;

    for free in [double.clone(), keyed("a"), keyed("z"), double.debounce("m", MOMENT)] {
        let ticket = soon("a call with another key", free.call(3)).await.unwrap();
        assert_eq!(result(&ticket).await, 6);
    }
    assert!(!rival.is_finished());
    tx.commit().await;
    assert_eq!(result(&held).await, 2);
    result(&rival.await.unwrap().unwrap()).await;
}

async fn a_joined_job_does_not_start_before_the_commit(db: Tables) {
    let serial = ACT.on(&db.queue).serial("s");
    serial.call(1).await.unwrap();
    let running = db.puppets.start_of(1).await;
    serial.unique("u").call(2).await.unwrap();

    let mut tx = db.begin().await;
    assert!(call_in!(tx, serial.unique("u"), 3).joined());
    running.succeed();
    db.puppets.assert_none_starts().await;
    // The job that is locked must not keep other keys from passing on.
    ACT.on(&db.queue).serial("other").call_many([10, 11]).await.unwrap();
    db.puppets.run([10, 11]).await;
    tx.commit().await;
    db.puppets.run([2]).await;
}

async fn a_late_commit_never_overlaps_a_running_job(db: Tables) {
    let (serial, mut tx) = (ACT.on(&db.queue).serial("s"), db.begin().await);
    call_in!(tx, serial, 1);
    soon("a call with the same key", serial.call(2)).await.unwrap();
    let running = db.puppets.start_of(2).await;

    tx.commit().await;
    db.puppets.assert_none_starts().await;
    running.succeed();
    db.puppets.run([1]).await;
}

async fn a_call_does_not_join_a_job_that_ended_after_its_transaction_began(db: Tables) {
    let (unique, mut tx) = (ACT.on(&db.queue).unique("k"), db.begin().await);
    unique.call(1).await.unwrap();
    let running = db.puppets.start_of(1).await;
    // On MySQL, the first read fixes what the transaction sees.
    db.key_rows_in(&mut tx).await;
    // A drain keeps the worker from deleting the key's row.
    let drain = spawn_drain(&db.queue, AMPLE);
    running.ctx.draining().await;
    running.succeed();
    drain.await.unwrap().unwrap();

    assert!(!call_in!(tx, unique, 2).joined());
    tx.commit().await;
    db.queue.resume();
    db.puppets.run([2]).await;
}
