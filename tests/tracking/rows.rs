//! What tracking leaves in a database's tables.

use std::time::SystemTime;

use afterward::{ErrorKind, JobResult, JobState::*, Put, Queue, Status};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{site::*, stores::suite, tables::*};

suite! {
    on_databases: [
        no_table_has_an_owners_key_and_an_untracked_call_adds_no_row,
        any_number_of_statuses_take_one_row,
        a_jobs_rows_go_with_it_however_it_goes,
        outside_work_expires_after_a_week_without_any_change,
        the_limits_on_a_jobs_messages_hold,
    ],
}

pub async fn no_table_has_an_owners_key_and_an_untracked_call_adds_no_row(tables: Tables) {
    let queue = tables.connect(Queue::builder()).await;
    DOUBLE.on(&queue).owner(KEY).call(1).await.unwrap().wait().await.unwrap();
    DOUBLE.on(&queue).owner(KEY).after(HOUR).call(1).await.unwrap();
    assert_eq!(tables.rows("tracks").await, [""; 0]);
    let job = queue.create(export().status(Status::new(""))).await.unwrap().owned_by(KEY);
    job.post("log", 1).await.unwrap();
    queue.create(export()).await.unwrap().cancel("").await.unwrap();
    queue.drain(AMPLE).await.unwrap();

    let hex: String = KEY.bytes().map(|byte| format!("{byte:02x}")).collect();
    for table in ["jobs", "history", "tracks", "messages", "meta"] {
        let rows = tables.rows(table).await.concat();
        assert!(!rows.is_empty() && !rows.contains(KEY) && !rows.contains(&hex), "{table}: {rows}");
    }
    assert!(tables.rows("jobs").await.concat().contains("March orders"));
}

pub async fn any_number_of_statuses_take_one_row(tables: Tables) {
    let job = tables.connect(Queue::builder()).await.create(export()).await.unwrap();
    let report =
        async |n| job.set_status(Status::new("").progress(f64::from(n), "")).await.map(drop);
    stream::iter(0..10_000).map(Ok).try_for_each_concurrent(500, report).await.unwrap();
    let rows = tables.rows("tracks").await;
    assert!(rows.len() == 1 && rows[0].len() < 200, "{rows:?}");
    assert_eq!(tables.rows("messages").await, [""; 0]);
}

pub async fn a_jobs_rows_go_with_it_however_it_goes(tables: Tables) {
    let queue = tables.connect(Queue::builder().retention(4 * MOMENT)).await;
    let mut tube = queue.tube();
    let stays = queue.create(export()).await.unwrap();
    let finished = queue.create(export()).await.unwrap();
    let buried = queue.job(FAIL.on(&queue).call("no".into()).await.unwrap().id());
    let put = queue.job(tube.put(Put::new("")).await.unwrap());
    assert_eq!(ended(&buried).await, Buried);
    for job in [&stays, &finished, &buried, &put] {
        job.set_status(Status::new("")).await.unwrap();
        post_many(job, "log", 5).await;
    }
    finished.finish(JobResult::new("result")).await.unwrap();
    queue.delete(buried.id()).await.unwrap();
    tube.delete(put.id()).await.unwrap();
    assert_not_found(&buried).await;
    assert_not_found(&put).await;

    for (table, rows) in [("history", 0), ("tracks", 1), ("messages", 5)] {
        until(table, async || tables.rows(table).await.len() == rows).await;
    }
    assert_eq!(read_all(&stays, "log").await.len(), 5);
}

pub async fn outside_work_expires_after_a_week_without_any_change(tables: Tables) {
    let queue = tables.connect(Queue::builder()).await;
    let pass = async |time: std::time::Duration| {
        let sql =
            format!("UPDATE {{prefix}}jobs SET expires_at = expires_at - {}", time.as_micros());
        tables.scratch.execute(&sql).await.unwrap();
    };
    let fixed = queue.create(export().expires_after(8 * DAY)).await.unwrap();
    let job = queue.create(export()).await.unwrap();
    let expiry = info(&job).await.expires_at.unwrap() - 7 * DAY;
    assert!((SystemTime::now() - HOUR..SystemTime::now() + HOUR).contains(&expiry));

    pass(7 * DAY - HOUR).await;
    job.start().await.unwrap();
    fixed.start().await.unwrap();
    pass(7 * DAY - HOUR).await;
    job.set_status(Status::new("")).await.unwrap();
    assert_eq!(state(&fixed).await, Expired);
    pass(7 * DAY - HOUR).await;
    job.post("log", 1).await.unwrap();
    // Neither a look nor a refused change counts.
    pass(7 * DAY - HOUR).await;
    assert_eq!(state(&job).await, Running);
    job.start().await.unwrap_err();
    pass(2 * HOUR).await;
    // A worker ends it though nobody asks.
    until("the row to move", async || tables.rows("jobs").await.is_empty()).await;
    assert_eq!(state(&job).await, Expired);
}

/// The totals are edited, since to post so much would take minutes.
pub async fn the_limits_on_a_jobs_messages_hold(tables: Tables) {
    let queue = tables.connect(Queue::builder()).await;
    for (total, word) in [("messages = 99998", "100000"), ("bytes = 1073741822", "1 GiB")] {
        let job = queue.create(export().status(Status::new(""))).await.unwrap();
        tables.scratch.execute(&format!("UPDATE {{prefix}}tracks SET {total}")).await.unwrap();
        let posts = futures::future::join_all((0..5).map(|n| job.post("log", n))).await;
        for refused in posts.into_iter().filter(Result::is_err) {
            assert_error(refused, ErrorKind::TooLarge, &[word]);
        }
        assert_eq!(read_all(&job, "log").await.len(), 2);
        job.finish(JobResult::new("")).await.unwrap();
    }
}
