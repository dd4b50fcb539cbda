//! What a push queue says about a task.

use std::time::{Duration, SystemTime};

use afterward::{
    JobContext,
    http::{Invoker, PATH, RequestHeaders},
};
use axum::http::{HeaderMap, HeaderName, HeaderValue};

use crate::{client::*, site::*, stores::suite};

suite!(everywhere: [the_function_reads_them_in_both_modes_and_its_own_calls_have_none]);

#[afterward::func]
async fn relay(ctx: JobContext) -> anyhow::Result<u64> {
    act(ctx, 1).await?;
    Ok(ACT.call(2).await?.wait().await?)
}

fn parse<V: AsRef<[u8]>>(prefix: &str, fields: &[(&str, V)]) -> RequestHeaders {
    let header = |(name, value): &(&str, V)| {
        let name = HeaderName::try_from(format!("{prefix}{name}")).unwrap();
        (name, HeaderValue::from_bytes(value.as_ref()).unwrap())
    };
    RequestHeaders::parse(&HeaderMap::from_iter(fields.iter().map(header)))
}

#[test]
fn both_spellings_are_read() {
    let fields = [
        ("QueueName", "mail"),
        ("TaskName", "task-7"),
        ("TaskRetryCount", "3"),
        ("TaskExecutionCount", "2"),
        ("TaskETA", "1700000000.123456"),
        ("TaskPreviousResponse", "503"),
        ("TaskRetryReason", "Instance Unavailable"),
    ];
    let mut expected = RequestHeaders::default();
    assert_eq!(parse("X-Other-", &fields), expected);
    (expected.queue_name, expected.task_name) = (Some("mail".into()), Some("task-7".into()));
    (expected.retry_count, expected.execution_count) = (Some(3), Some(2));
    expected.eta = Some(SystemTime::UNIX_EPOCH + Duration::from_micros(1_700_000_000_123_456));
    expected.previous_response = Some(503);
    expected.retry_reason = Some("Instance Unavailable".into());
    for prefix in ["X-AppEngine-", "X-CloudTasks-"] {
        assert_eq!(parse(prefix, &fields), expected);
    }
    for (value, is_on) in [("true", true), ("1", true), ("False", false), ("0", false)] {
        assert_eq!(parse("X-AppEngine-", &[("FailFast", value)]).fail_fast, is_on, "{value}");
    }
}

#[test]
fn a_malformed_header_is_none_and_long_text_is_cut_between_characters() {
    for value in ["", "-1", "many", "NaN", "inf", "1e300", "99999999999999999999"] {
        let names = ["TaskRetryCount", "TaskExecutionCount", "TaskETA", "TaskPreviousResponse"];
        let parsed = parse("X-CloudTasks-", &names.map(|name| (name, value)));
        assert_eq!(parsed, RequestHeaders::default(), "{value}");
    }
    assert_eq!(parse("X-CloudTasks-", &[("TaskName", [0xff])]), RequestHeaders::default());
    let long = parse("X-CloudTasks-", &[("TaskName", "€".repeat(1000))]);
    assert_eq!(long.task_name, Some("€".repeat(166)));
}

pub async fn the_function_reads_them_in_both_modes_and_its_own_calls_have_none(site: Site) {
    // Quotes grow when they are stored, and must still fit.
    let quotes = "\"".repeat(2000);
    let sent = [
        BEARER,
        ("x-appengine-queuename", &quotes),
        ("x-cloudtasks-taskname", &quotes),
        ("x-cloudtasks-taskretryreason", &quotes),
        ("x-cloudtasks-tasketa", "1700000000.5"),
    ];
    let pushed = Some(parse("", &sent));
    let invoker = || Invoker::new(&site.queue, access());
    let (enqueues, runs) = (invoker().enqueue(&RELAY).router(), invoker().run(&RELAY).router());
    let cases = [
        (&enqueues, &sent[..], &pushed, 202),
        (&runs, &sent[..], &pushed, 200),
        (&runs, &sent[..1], &None, 200),
    ];
    for (router, headers, expected, status) in cases {
        let request = send(router, &format!("POST {PATH}"), headers, r#"{"function":"relay"}"#);
        let answer = tokio::spawn(request);
        for (n, expected) in [(1, expected), (2, &None)] {
            let attempt = site.puppets.start_of(n).await;
            assert_eq!(RequestHeaders::of(&attempt.ctx), *expected);
            attempt.succeed();
        }
        answer.await.unwrap().id(status);
    }
}
