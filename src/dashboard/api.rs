//! The JSON API, which the page uses too.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State, rejection::QueryRejection},
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Dashboard, census::Report};
use crate::{
    Action, Health, JobHandle, Jobs, Queue,
    http::refusal::{Refusal, read_body},
};

/// Of arguments and results.
const SHOWN_BYTES: usize = 64 * 1024;
const MAX_BODY_BYTES: usize = 16 * 1024;
const CHART_STEPS: u32 = 60;

type Own = State<Arc<Dashboard>>;
type Answer = Result<Json<Value>, Refusal>;
type Asked<T> = Result<Query<T>, QueryRejection>;

fn asked<T>(query: Asked<T>) -> Result<T, Refusal> {
    query.map(|query| query.0).map_err(|error| Refusal(StatusCode::BAD_REQUEST, error.body_text()))
}

async fn posted<T: DeserializeOwned>(body: Body) -> Result<T, Refusal> {
    let bad = |error| Refusal(StatusCode::BAD_REQUEST, format!("the body does not fit: {error}"));
    serde_json::from_slice(&read_body(body, MAX_BODY_BYTES).await?).map_err(bad)
}

pub(super) async fn overview(State(own): Own) -> Answer {
    let Report { counts, health, failure } = own.census.read(&own.queue).await;
    let time = |time| humantime::format_rfc3339_millis(time).to_string();
    let (mut health, mut paused) = (json!(health), Vec::new());
    match failure {
        Some((since, cause)) => {
            health = json!(Health::default());
            health["outage"] = json!({ "since": time(since), "cause": cause });
        }
        None => paused = own.queue.paused_tubes().await?,
    }
    Ok(Json(json!({
        "now": time(SystemTime::now()),
        "read_only": own.is_read_only,
        "counts": counts,
        "health": health,
        "paused_tubes": paused,
    })))
}

#[derive(Deserialize)]
pub(super) struct Span {
    minutes: Option<u32>,
}

pub(super) async fn activity(State(own): Own, span: Asked<Span>) -> Answer {
    let minutes = Some(asked(span)?.minutes.unwrap_or(5)).filter(|count| (1..=60).contains(count));
    let bad = || Refusal(StatusCode::BAD_REQUEST, "`minutes` must be from 1 to 60".into());
    let step = Duration::from_secs(minutes.ok_or_else(bad)?.into());
    let steps = own.queue.activity(step * CHART_STEPS, step).await?;
    Ok(Json(json!({ "step": step.as_secs(), "steps": steps })))
}

pub(super) async fn schedules(State(own): Own) -> Answer {
    Ok(Json(json!({ "schedules": own.queue.schedules().await? })))
}

/// A misspelt field must not widen a change to all jobs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    state: Option<String>,
    function: Option<String>,
    tube: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
    #[serde(rename = "token")]
    _token: Option<String>,
}

impl Filter {
    fn jobs(self, queue: &Queue, usual_limit: usize) -> Result<Jobs, Refusal> {
        let mut jobs = queue.jobs().limit(self.limit.unwrap_or(usual_limit));
        if let Some(state) = self.state {
            jobs = jobs.state(state.parse()?);
        }
        if let Some(function) = self.function {
            jobs = jobs.function(function);
        }
        if let Some(tube) = self.tube {
            jobs = jobs.tube(tube.trim());
        }
        Ok(jobs.after(self.after.map(|cursor| cursor.parse()).transpose()?))
    }
}

pub(super) async fn jobs(State(own): Own, filter: Asked<Filter>) -> Answer {
    let page = asked(filter)?.jobs(&own.queue, 50)?.page().await?;
    Ok(Json(json!({ "jobs": page.jobs, "next": page.next })))
}

/// By name, since the application's prefix may have parameters of its own.
#[derive(Deserialize)]
pub(super) struct Place {
    #[serde(default)]
    job: String,
    #[serde(default)]
    action: String,
}

impl Place {
    fn job(&self, queue: &Queue) -> Result<JobHandle, Refusal> {
        Ok(queue.job(self.job.parse()?))
    }

    fn action(&self) -> Result<Action, Refusal> {
        Ok(match self.action.as_str() {
            "kick" => Action::Kick,
            "run-now" => Action::RunNow,
            "cancel" => Action::Cancel("cancelled from the dashboard".into()),
            "delete" => Action::Delete,
            _ => return Err(unknown_action("kick, run-now, cancel or delete")),
        })
    }
}

fn unknown_action(known: &str) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, format!("there is no such action; use {known}"))
}

/// As text, since a browser's numbers would round those of JSON. Other bytes have no text.
fn shown(bytes: &[u8]) -> Value {
    let text =
        str::from_utf8(bytes).ok().map(|text| &text[..text.floor_char_boundary(SHOWN_BYTES)]);
    json!({ "text": text, "bytes": bytes.len(), "is_cut": bytes.len() > SHOWN_BYTES })
}

pub(super) async fn job(State(own): Own, Path(place): Path<Place>) -> Answer {
    let job = place.job(&own.queue)?;
    let info = job.info().await?;
    // A value that has no JSON form must not hide the rest.
    let show = |read: Result<Option<Value>, crate::Error>| {
        read.unwrap_or_else(|error| Some(json!({ "error": error.to_string() })))
    };
    let arguments = show(job.arguments().await.map(|bytes| bytes.map(|bytes| shown(&bytes))));
    let result = show(job.result().await.map(|result| {
        result.map(|result| {
            let mut shown = shown(&result.bytes);
            shown["media_types"] = json!(result.media_types);
            shown
        })
    }));
    let channels = job.channels().await?;
    Ok(Json(json!({ "job": info, "arguments": arguments, "result": result, "channels": channels })))
}

#[derive(Deserialize)]
pub(super) struct Channel {
    channel: String,
    after: Option<String>,
}

pub(super) async fn messages(
    State(own): Own,
    Path(place): Path<Place>,
    query: Asked<Channel>,
) -> Answer {
    let Channel { channel, after } = asked(query)?;
    let after = after.map(|id| id.parse()).transpose()?;
    let messages = place.job(&own.queue)?.messages(channel, after).await?;
    let shown = messages.iter().map(|message| {
        let mut shown = json!(message);
        shown["text"] =
            message.value.as_str().map_or_else(|| message.value.to_string(), Into::into).into();
        shown
    });
    Ok(Json(json!({ "messages": Vec::from_iter(shown) })))
}

/// Always as a download, since a result may be a page with scripts of its own.
pub(super) async fn result(State(own): Own, Path(place): Path<Place>) -> Result<Response, Refusal> {
    let job = place.job(&own.queue)?;
    let missing = || Refusal(StatusCode::NOT_FOUND, format!("job {} has no result", job.id()));
    let bytes = job.result().await?.ok_or_else(missing)?.bytes;
    let name = format!("attachment; filename=\"{}\"", job.id());
    Ok(([(header::CONTENT_DISPOSITION, name)], bytes).into_response())
}

pub(super) async fn act_on_job(State(own): Own, Path(place): Path<Place>) -> Answer {
    place.job(&own.queue)?.apply(&place.action()?).await?;
    own.census.forget().await;
    Ok(Json(json!({ "changed": 1 })))
}

pub(super) async fn act_on_filter(
    State(own): Own,
    Path(place): Path<Place>,
    uri: Uri,
    body: Body,
) -> Answer {
    if uri.query().is_some() {
        let message = "an action takes its filter in the body, and not in the query";
        return Err(Refusal(StatusCode::BAD_REQUEST, message.into()));
    }
    let (action, filter) = (place.action()?, posted::<Filter>(body).await?);
    let applied = filter.jobs(&own.queue, 1000)?.apply(&action).await?;
    if applied.next.is_none() {
        own.census.forget().await;
    }
    Ok(Json(json!(applied)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    tube: String,
}

pub(super) async fn act_on_tube(State(own): Own, Path(place): Path<Place>, body: Body) -> Answer {
    let Named { tube } = posted(body).await?;
    match place.action.as_str() {
        "pause" => own.queue.pause_tube(tube.trim()).await?,
        "resume" => own.queue.resume_tube(tube.trim()).await?,
        _ => return Err(unknown_action("pause or resume")),
    }
    Ok(Json(json!({ "paused_tubes": own.queue.paused_tubes().await? })))
}
