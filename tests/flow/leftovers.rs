//! Idle keys leave no rows behind.

use std::time::{Duration, Instant};

use afterward::{JobState, Quota};

use crate::{site::*, stores::suite, tables::Tables};

suite! {
    on_databases: [keys_leave_nothing_however_their_jobs_end],
}

#[afterward::func(max_running = 3, rate = "50/100ms")]
async fn rationed(_n: u64) {}

async fn keys_leave_nothing_however_their_jobs_end(db: Tables) {
    let quota = Quota::new().max_running(1).rate(5, 2 * MOMENT);
    let keyed = |key: &str| ACT.on(&db.queue).unique(key).serial(key).limit(key, quota);
    let cancelled = keyed("cancelled").after(HOUR).call(0).await.unwrap();
    assert_ne!(db.key_rows().await[..2], [0; 2]);
    db.queue.job(cancelled.id()).cancel("no").await.unwrap();
    keyed("expired").after(HOUR).expires_after(MOMENT).call(0).await.unwrap();

    keyed("retried").call(1).await.unwrap();
    db.puppets.start_of(1).await.exit(Exit::Fail);
    db.puppets.run([1]).await;

    let deleted = keyed("deleted").call(2).await.unwrap();
    db.puppets.start_of(2).await.exit(Exit::GiveUp);
    assert_eq!(db.queue.job(deleted.id()).ended().await.unwrap(), JobState::Buried);
    db.queue.delete(deleted.id()).await.unwrap();

    let aborted = keyed("aborted").call(3).await.unwrap();
    let running = db.puppets.start_of(3).await;
    db.queue.job(aborted.id()).abort("no").await.unwrap();
    running.succeed();

    // A buried job stays, and has given up these keys.
    let buried = FAIL.on(&db.queue).debounce("buried", Duration::ZERO).limit("buried", quota);
    buried.call("no".into()).await.unwrap();
    for n in 0..20 {
        let debounced = RATIONED.on(&db.queue).debounce(format!("k{}", n % 10), MOMENT);
        debounced.limit(format!("l{}", n % 2), quota).call(n).await.unwrap();
    }

    until_counts(&db.queue, [0, 0, 0, 1]).await;
    let began = Instant::now();
    loop {
        let rows = db.key_rows().await;
        if rows == [0; 3] {
            return;
        }
        assert!(began.elapsed() < AMPLE, "keys, places and nudges keep {rows:?} rows");
        linger().await;
    }
}
