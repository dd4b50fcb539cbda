//! Awkward values and names come back from the database as they went in.

use std::collections::BTreeMap;

use afterward::{Dialect, ErrorKind, Func, JobContext, Queue, Quota, Schedule};

use crate::{harness::*, support::*};

on!(all:
    awkward_text_survives_in_arguments_results_errors_and_metadata,
    extreme_numbers_survive,
    a_value_that_would_not_read_back_is_refused,
    a_huge_error_is_cut,
    a_long_history_of_errors_survives,
    a_batch_of_the_largest_arguments_survives,
    a_huge_result_survives_or_is_refused_and_strands_no_neighbour,
    names_that_differ_in_case_or_trailing_spaces_stay_different,
    tubes_that_differ_in_case_stay_different,
    keys_pauses_and_schedules_that_are_nearly_alike_stay_different,
);
on!([postgres]: large_values_are_not_compressed);

const AWKWARD: &str =
    "nul \0, emoji 🦀👩‍👩‍👧, quotes '\"`, \\u0000 \\, ? $1 %s {prefix}; --\r\n\u{ffff} ";

type Numbers = (u64, i64, u128, f64);

#[afterward::func]
async fn numbers(numbers: Numbers) -> anyhow::Result<Numbers> {
    Ok(numbers)
}

#[afterward::func]
async fn divide(a: f64, b: f64) -> anyhow::Result<f64> {
    Ok(a / b)
}

#[afterward::func]
async fn repeat(ctx: JobContext, text: String, times: usize) -> anyhow::Result<String> {
    hold(ctx).await;
    Ok(text.repeat(times))
}

#[afterward::func(retries = 4, backoff = "1ms")]
async fn keep_failing(reason: String) -> anyhow::Result<()> {
    fail(reason).await
}

#[afterward::func(name = "Echo")]
async fn capital_echo(text: String) -> anyhow::Result<String> {
    Ok(format!("capital {text}"))
}

#[afterward::func(name = "echo ")]
async fn spaced_echo(text: String) -> anyhow::Result<String> {
    Ok(format!("spaced {text}"))
}

/// A producer and a worker, so that every value goes through the database.
async fn apart(db: &Database) -> (Queue, Queue, Probe) {
    let (worker, probe) = db.worker(Queue::builder()).await;
    (db.producer().await, worker, probe)
}

async fn awkward_text_survives_in_arguments_results_errors_and_metadata(db: &Database) {
    let (queue, _worker, probe) = apart(db).await;
    let mut tickets = ECHO.on(&queue).call_many(vec![AWKWARD.to_owned(); 3]).await.unwrap();
    tickets.push(ECHO.on(&queue).call(AWKWARD.into()).await.unwrap());
    for ticket in tickets {
        assert_eq!(ticket.wait().await.unwrap(), AWKWARD);
    }

    let failing = FAIL.on(&queue).call(AWKWARD.into()).await.unwrap();
    assert_error(failing.wait().await, ErrorKind::Failed, &[AWKWARD]);
    assert_eq!(queue.buried(1).await.unwrap()[0].errors, [AWKWARD]);

    PUPPET.on(&queue).metadata(AWKWARD, AWKWARD).call().await.unwrap();
    assert_eq!(probe.puppet().await.ctx.metadata().get(AWKWARD), Some(AWKWARD));
}

async fn extreme_numbers_survive(db: &Database) {
    let (queue, _worker, _) = apart(db).await;
    for float in [f64::MAX, f64::MIN_POSITIVE, 0.1 + 0.2] {
        let sent = (u64::MAX, i64::MIN, u128::MAX, float);
        assert_eq!(NUMBERS.on(&queue).call(sent).await.unwrap().wait().await.unwrap(), sent);
    }
}

async fn a_value_that_would_not_read_back_is_refused(db: &Database) {
    let (queue, _worker, _) = apart(db).await;
    assert_error(DIVIDE.on(&queue).call(f64::NAN, 1.0).await, ErrorKind::BadJson, &["divide"]);

    let tickets = DIVIDE.on(&queue).call_many([(0.0, 0.0), (1.0, 2.0)]).await.unwrap();
    assert_error(tickets[0].wait().await, ErrorKind::Failed, &["result"]);
    assert_eq!(tickets[1].wait().await.unwrap(), 0.5);
}

async fn a_huge_error_is_cut(db: &Database) {
    let (queue, _worker, _) = apart(db).await;
    let ticket = FAIL.on(&queue).call("🦀".repeat(200_000)).await.unwrap();
    let error = assert_error(ticket.wait().await, ErrorKind::Failed, &["🦀🦀…"]);
    assert!(error.to_string().len() < 5000);
}

async fn a_long_history_of_errors_survives(db: &Database) {
    let (queue, _worker, _) = apart(db).await;
    // Each of these characters takes six bytes as JSON.
    let reasons = ["\u{1}", "\u{2}", "\u{3}"].map(|text| text.repeat(4000));
    KEEP_FAILING.on(&queue).call_many(reasons.clone()).await.unwrap();
    until_counts(&queue, [0, 0, 0, 3]).await;

    let mut buried = queue.buried(3).await.unwrap();
    buried.sort_by_key(|call| call.id);
    for (call, reason) in buried.into_iter().zip(reasons) {
        assert!(call.errors == vec![reason; 5], "{} errors came back", call.errors.len());
    }
}

async fn a_batch_of_the_largest_arguments_survives(db: &Database) {
    let (queue, _worker, _) = apart(db).await;
    // Together they are more than MariaDB takes in one packet.
    let text = |letter: char| letter.to_string().repeat((1 << 20) - r#"{"text":""}"#.len());
    let tickets = ECHO.on(&queue).call_many(('a'..='r').map(text)).await.unwrap();
    for (letter, ticket) in ('a'..).zip(tickets) {
        assert!(ticket.wait().await.unwrap() == text(letter), "{letter} came back changed");
    }
}

async fn a_huge_result_survives_or_is_refused_and_strands_no_neighbour(db: &Database) {
    const LIMIT: usize = 16 << 20;
    let (queue, _worker, probe) = apart(db).await;
    let packet = match db.dialect() {
        Dialect::MySql => db.column("SELECT @@max_allowed_packet").await[0].parse().unwrap(),
        _ => u32::MAX as usize,
    };
    // Two quotes go around each. An apostrophe would double if it were written into SQL.
    let sizes = [1, 14 << 20, 2, LIMIT - 2, 3, LIMIT - 1, 4];
    let tickets = REPEAT.on(&queue).call_many(sizes.map(|size| ("'".into(), size))).await.unwrap();
    probe.until_notes(sizes.len()).await;
    probe.release();

    for (size, ticket) in sizes.into_iter().zip(tickets) {
        let result = ticket.wait().await;
        if size + 2 > LIMIT {
            assert_error(result, ErrorKind::Failed, &["result", "16 MiB"]);
        } else if size > packet / 10 * 9 {
            assert_error(result, ErrorKind::Failed, &["result", "max_allowed_packet"]);
        } else {
            assert!(result.unwrap() == "'".repeat(size), "{size} bytes came back changed");
        }
    }
    assert_eq!(counts(&queue).await[..3], [0; 3]);
}

async fn names_that_differ_in_case_or_trailing_spaces_stay_different(db: &Database) {
    let producer = db.producer().await;
    let unknown = ["ECHO", "echo  ", " echo", "écho", "e🦀", "e🐙", "e'; --\\"];
    for name in unknown {
        Func::unlinked(name).on(&producer).call(r#"{"text": "x"}"#).await.unwrap();
    }
    let mut tickets = Vec::new();
    for function in [&ECHO, &CAPITAL_ECHO, &SPACED_ECHO] {
        tickets.push(function.on(&producer).call("x".into()).await.unwrap());
    }

    let _narrow = db.connect(Queue::builder().only_functions(["echo"])).await;
    assert_eq!(tickets[0].wait().await.unwrap(), "x");
    until_counts(&producer, [0, 9, 0, 0]).await;
    let worker = db.connect(Queue::builder()).await;
    assert_eq!(tickets[1].wait().await.unwrap(), "capital x");
    assert_eq!(tickets[2].wait().await.unwrap(), "spaced x");
    let expected = BTreeMap::from(unknown.map(|name| (name.to_owned(), 1)));
    assert_eq!(worker.health().await.unknown_functions, expected);
}

async fn tubes_that_differ_in_case_stay_different(db: &Database) {
    let producer = db.producer().await;
    for tube in ["MAIL", "mail", "Mail"] {
        NOTE.on(&producer).tube(tube).call(tube.into()).await.unwrap();
    }
    let (queue, probe) = db.worker(Queue::builder().only_tubes(["Mail"])).await;
    until_counts(&queue, [0, 2, 0, 0]).await;
    assert_eq!(probe.notes(), ["Mail"]);
}

async fn keys_pauses_and_schedules_that_are_nearly_alike_stay_different(db: &Database) {
    const NAMES: [&str; 3] = ["Mail", "mail", "mail "];
    let with_schedule = |builder: afterward::Builder, name| {
        builder.schedule(Schedule::every(HOUR).name(name), &DOUBLE, 1)
    };
    let (queue, probe) = db.worker(NAMES.into_iter().fold(Queue::builder(), with_schedule)).await;
    let schedules = queue.schedules().await.unwrap();
    assert_eq!(Vec::from_iter(schedules.iter().map(|schedule| &schedule.name)), NAMES);

    queue.pause_tube("MAIL").await.unwrap();
    queue.resume_tube("Mail").await.unwrap();
    assert_eq!(queue.paused_tubes().await.unwrap(), ["MAIL"]);

    let hold = HOLD.on(&queue).tube("mail");
    for name in NAMES {
        hold.serial(name).call().await.unwrap();
        hold.limit(name, Quota::new().max_running(1)).call().await.unwrap();
    }
    probe.until_notes(2 * NAMES.len()).await;
    assert_eq!(counts(&queue).await, [0, 0, 6, 0]);
}

/// PostgreSQL's compression takes several times as long as writing the value does.
async fn large_values_are_not_compressed(db: &Database) {
    let queue = db.producer().await;
    let ticket = ECHO.on(&queue).call("a".repeat(100_000)).await.unwrap();
    let sizes = "SELECT pg_column_size(arguments)::int8 / 1000 FROM {prefix}jobs";
    assert_eq!(db.column(sizes).await, ["100"]);

    let _worker = db.worker(Queue::builder()).await;
    ticket.wait().await.unwrap();
    let sizes = "SELECT (pg_column_size(arguments) + pg_column_size(result))::int8 / 1000 \
                 FROM {prefix}history";
    assert_eq!(db.column(sizes).await, ["200"]);
}
