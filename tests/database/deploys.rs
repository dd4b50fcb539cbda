//! Jobs that another version of the program stored, and rows that are damaged.

use std::collections::BTreeMap;

use afterward::{ErrorKind, Func, JobContext, Queue};

use crate::{harness::*, support::*};

on!(all:
    jobs_of_an_unknown_function_are_left_untouched_and_counted,
    a_job_with_an_unknown_argument_is_left_for_a_newer_worker,
    a_job_whose_argument_no_worker_knows_is_buried_after_a_day,
    a_new_parameter_with_a_default_takes_old_calls,
    a_row_that_does_not_decode_is_buried_alone_and_intact,
);
// PostgreSQL does not store such text.
on!([sqlite mariadb mysql]: a_row_that_is_not_utf8_is_buried_alone_and_intact);

const NEWER_CALL: &str = r#"{"label": "newer", "locale": "de"}"#;

/// What [`note`] is in the next version.
#[afterward::func]
async fn newer_note(ctx: JobContext, label: String, #[serde(default)] locale: String) {
    probe(&ctx).note(format!("{label}/{locale}"));
}

async fn jobs_of_an_unknown_function_are_left_untouched_and_counted(db: &Database) {
    let (producer, log) = (db.producer().await, Log::start());
    // One name sorts before the known function's, and one after it.
    let (before, after) = (format!("a_{}", db.prefix), format!("z_{}", db.prefix));
    for (name, tube) in [(&before, "a"), (&before, "z"), (&after, "default")] {
        Func::unlinked(name).on(&producer).tube(tube).priority(0).call("{}").await.unwrap();
    }
    Func::unlinked(&after).on(&producer).after(HOUR).call("{}").await.unwrap();
    let rows = "SELECT due_at + state + priority + attempts + lost_leases FROM {prefix}jobs \
                WHERE lease IS NULL AND errors IS NULL ORDER BY id";
    let stored = db.column(rows).await;

    let worker = db.connect(Queue::builder().concurrency(1)).await;
    for n in 0..3 {
        DOUBLE.on(&producer).call(n).await.unwrap().wait().await.unwrap();
    }
    worker.drain(AMPLE).await.unwrap();

    assert_eq!(db.column(rows).await, stored);
    let warnings = log.lines_with(&before);
    assert_eq!(warnings.iter().filter(|line| line.contains("WARN")).count(), 1, "{warnings:?}");
    assert_eq!(worker.health().await.unknown_functions, BTreeMap::from([(before, 2), (after, 2)]));
}

async fn until_declined(queue: &Queue) {
    let expected = BTreeMap::from([("note".to_owned(), 1)]);
    until(async || queue.health().await, |health| health.unknown_arguments == expected).await;
}

async fn a_job_with_an_unknown_argument_is_left_for_a_newer_worker(db: &Database) {
    let (old, probe) = db.worker(Queue::builder()).await;
    let ticket = Func::unlinked("note").on(&old).call(NEWER_CALL).await.unwrap();
    until_declined(&old).await;
    old.drain(AMPLE).await.unwrap();
    assert!(probe.notes().is_empty());
    let put_back = "SELECT arguments FROM {prefix}jobs WHERE attempts = 0 AND due_at > declined_at";
    assert_eq!(db.column(put_back).await, [NEWER_CALL]);

    db.execute("UPDATE {prefix}jobs SET func = 'newer_note'").await.unwrap();
    let (new, probe) = db.worker(Queue::builder()).await;
    ticket.wait().await.unwrap();
    assert_eq!(probe.notes(), ["newer/de"]);
    assert!(new.health().await.unknown_arguments.is_empty());
}

async fn a_job_whose_argument_no_worker_knows_is_buried_after_a_day(db: &Database) {
    let (queue, probe) = db.worker(Queue::builder()).await;
    let ticket = Func::unlinked("note").on(&queue).call(NEWER_CALL).await.unwrap();
    until_declined(&queue).await;
    let let_hours_pass = async |hours: u32| {
        queue.drain(AMPLE).await.unwrap();
        let micros = (hours * HOUR).as_micros();
        let age =
            format!("UPDATE {{prefix}}jobs SET declined_at = declined_at - {micros}, due_at = 0");
        db.execute(&age).await.unwrap();
        queue.resume();
    };

    let_hours_pass(23).await;
    db.until_column("SELECT state FROM {prefix}jobs WHERE due_at > 0", &["0"]).await;
    let_hours_pass(1).await;

    assert_error(ticket.wait().await, ErrorKind::Failed, &["locale", "a day"]);
    assert_eq!(db.column("SELECT arguments FROM {prefix}jobs WHERE state = 3").await, [NEWER_CALL]);
    assert!(probe.notes().is_empty());
}

async fn a_new_parameter_with_a_default_takes_old_calls(db: &Database) {
    NOTE.on(&db.producer().await).call("older".into()).await.unwrap();
    db.execute("UPDATE {prefix}jobs SET func = 'newer_note'").await.unwrap();
    let (_queue, probe) = db.worker(Queue::builder()).await;
    assert_eq!(probe.until_notes(1).await, ["older/"]);
}

/// Applies each change to one job in a batch, runs the batch, and gives the reasons for burial.
async fn damage_and_run(db: &Database, changes: &[String]) -> Vec<String> {
    let count = changes.len() as u64;
    let tickets = DOUBLE.on(&db.producer().await).call_many(1..=2 * count + 1).await.unwrap();
    for (id, change) in (2..).step_by(2).zip(changes) {
        db.execute(&format!("UPDATE {{prefix}}jobs SET {change} WHERE id = {id}")).await.unwrap();
    }

    let queue = db.connect(Queue::builder()).await;
    let mut reasons = Vec::new();
    for (n, ticket) in (1..).zip(tickets) {
        match n % 2 {
            0 => {
                reasons.push(assert_error(ticket.wait().await, ErrorKind::Failed, &[]).to_string())
            }
            _ => assert_eq!(ticket.wait().await.unwrap(), 2 * n),
        }
    }
    until_counts(&queue, [0, 0, 0, count]).await;
    reasons
}

async fn a_row_that_does_not_decode_is_buried_alone_and_intact(db: &Database) {
    let deep = format!(r#"{{"n": {}"#, "[".repeat(10_000));
    let damaged = [r#"{"n": "seven"}"#, "{}", r#"{"n": 1"#, "", "not json", &deep];
    let mut changes: Vec<_> = damaged.iter().map(|json| format!("arguments = '{json}'")).collect();
    changes.push("metadata = '[broken'".into());

    let reasons = damage_and_run(db, &changes).await;

    for (reason, word) in reasons.iter().zip(["u64", "missing"]) {
        assert!(reason.contains(word), "{reason}");
    }
    assert!(reasons[6].contains("metadata"), "{}", reasons[6]);
    assert_eq!(db.column("SELECT arguments FROM {prefix}jobs ORDER BY id").await[..6], damaged);
}

async fn a_row_that_is_not_utf8_is_buried_alone_and_intact(db: &Database) {
    let reasons = damage_and_run(db, &["arguments = x'7BFF00FE7D'".into()]).await;
    assert!(reasons[0].contains("arguments"), "{reasons:?}");
    assert_eq!(db.column("SELECT hex(arguments) FROM {prefix}jobs").await, ["7BFF00FE7D"]);
}
