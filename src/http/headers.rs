use std::time::{Duration, SystemTime};

use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::JobContext;

/// The entry of a call's metadata that has them.
pub(super) const METADATA_KEY: &str = "afterward.request";

/// That of a task's name, the longest.
const MAX_TEXT_BYTES: usize = 500;

/// What App Engine's push queues and Cloud Tasks say about a task, in headers that start with
/// `X-AppEngine-` or `X-CloudTasks-`. One that is missing or malformed is `None`.
///
/// Any caller can send these, so they prove nothing about who is calling.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RequestHeaders {
    /// From `QueueName`.
    pub queue_name: Option<String>,
    /// From `TaskName`.
    pub task_name: Option<String>,
    /// From `TaskRetryCount`: the earlier tries, 0 on the first.
    pub retry_count: Option<u32>,
    /// From `TaskExecutionCount`: those of them that the sender counts as having reached a handler.
    pub execution_count: Option<u32>,
    /// From `TaskETA`: when the task was to run.
    pub eta: Option<SystemTime>,
    /// From `TaskPreviousResponse`: the status of the last try.
    pub previous_response: Option<u16>,
    /// From `TaskRetryReason`.
    pub retry_reason: Option<String>,
    /// From `FailFast`, which only App Engine has: the task fails if no instance is free.
    pub fail_fast: bool,
}

impl RequestHeaders {
    /// Reads either spelling. Text is cut at 500 bytes.
    pub fn parse(headers: &HeaderMap) -> Self {
        let get = |wanted: &str| {
            headers.iter().find_map(|(name, value)| {
                let name = name.as_str();
                let rest = name.strip_prefix("x-cloudtasks-").or(name.strip_prefix("x-appengine-"));
                (rest? == wanted).then(|| str::from_utf8(value.as_bytes()).ok().map(str::trim))?
            })
        };
        let text = |name| {
            let text = get(name).filter(|text| !text.is_empty())?;
            Some(text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned())
        };
        let is_on = |value: &str| value != "0" && !value.eq_ignore_ascii_case("false");
        Self {
            queue_name: text("queuename"),
            task_name: text("taskname"),
            retry_count: get("taskretrycount").and_then(|count| count.parse().ok()),
            execution_count: get("taskexecutioncount").and_then(|count| count.parse().ok()),
            eta: get("tasketa").and_then(time),
            previous_response: get("taskpreviousresponse").and_then(|status| status.parse().ok()),
            retry_reason: text("taskretryreason"),
            fail_fast: get("failfast").is_some_and(is_on),
        }
    }

    /// Those of the request that made this job, if it had any. The calls that it makes have none.
    pub fn of(ctx: &JobContext) -> Option<Self> {
        serde_json::from_str(ctx.metadata().get(METADATA_KEY)?).ok()
    }
}

/// Seconds since 1970, which may have a fraction. A double is good for their microseconds.
fn time(seconds: &str) -> Option<SystemTime> {
    let micros = seconds.parse::<f64>().ok()? * 1e6;
    let micros = (0.0..1e18).contains(&micros).then_some(micros.round() as u64)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(micros))
}
