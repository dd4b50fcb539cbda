//! The web side. It keeps nothing itself, so any number of these processes can serve one visitor.

use std::time::Duration;

use afterward::{CancellationToken, Error, ErrorKind, Event, JobHandle, Queue};
use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, Html, IntoResponse, Response, Sse, sse},
    routing::{get, post},
};
use futures::{StreamExt, TryStreamExt, future::ready};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    orders::{EXPORT_ORDERS, MOST_ROWS},
    visitor::Visitor,
};

const LONGEST_TITLE: usize = 80;

#[derive(Clone)]
struct App {
    queue: Queue,
    stop: CancellationToken,
}

impl App {
    /// Ids can be guessed. With an owner, another visitor's job is not found.
    fn job(&self, visitor: Visitor, id: &str) -> Result<JobHandle, Error> {
        Ok(self.queue.job(id.parse()?).owned_by(visitor.0))
    }
}

pub fn router(queue: Queue, stop: CancellationToken) -> Router {
    Router::new()
        .route("/", get(page))
        .route("/exports", get(list).post(start))
        .route("/exports/{id}/events", get(events))
        .route("/exports/{id}/cancel", post(cancel))
        .route("/exports/{id}/download", get(download))
        .with_state(App { queue, stop })
}

type Reply = Result<Response, Refusal>;

async fn page(visitor: Result<Visitor, (StatusCode, &'static str)>) -> impl IntoResponse {
    let cookie = visitor.is_err().then(|| (header::SET_COOKIE, Visitor::new_cookie()));
    (AppendHeaders(cookie), Html(include_str!("page.html")))
}

#[derive(Deserialize)]
struct Order {
    title: String,
    rows: u32,
}

async fn start(State(app): State<App>, visitor: Visitor, Json(order): Json<Order>) -> Reply {
    let Order { title, rows } = order;
    if !(1..=LONGEST_TITLE).contains(&title.chars().count()) || !(1..=MOST_ROWS).contains(&rows) {
        let rule =
            format!("Give a title of 1 to {LONGEST_TITLE} characters, and 1 to {MOST_ROWS} rows.");
        return Err(Refusal(StatusCode::BAD_REQUEST, rule));
    }
    let ticket = EXPORT_ORDERS
        .on(&app.queue)
        .owner(visitor.0)
        .expires_after(Duration::from_hours(1))
        .metadata("title", &title) // A listing shows metadata, but no arguments.
        .call(title, rows)
        .await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "id": ticket.id().to_string() }))).into_response())
}

async fn list(State(app): State<App>, visitor: Visitor) -> Reply {
    let page = app.queue.jobs().owner(visitor.0).limit(20).page().await?;
    let exports = page.jobs.iter().map(|job| {
        json!({ "id": job.id.to_string(), "title": job.metadata.get("title"), "state": job.state })
    });
    Ok(Json(exports.collect::<Value>()).into_response())
}

/// A browser that reconnects names the last event that it got. One that has reloaded names none,
/// and so gets the whole log again.
async fn events(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Reply {
    let job = app.job(visitor, &id)?;
    let last = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()));
    let after = last.map(|id| id.parse()).transpose()?;
    // While a 404 can still be sent. The stream itself waits through an outage, whereas a browser
    // that gets an error's status never tries again.
    if let Err(error) = job.state().await
        && error.kind() == ErrorKind::NotFound
    {
        return Err(error.into());
    }
    let events = job.events(after).try_filter_map(|event| ready(Ok(to_sse(event))));
    // Or an open page would hold up the server's shutdown.
    let events = events.take_until(app.stop.cancelled_owned());
    Ok(Sse::new(events).keep_alive(sse::KeepAlive::default()).into_response())
}

fn to_sse(event: Event) -> Option<sse::Event> {
    let id = event.id();
    let (name, data) = match event {
        Event::State(state) => ("state", json!(state)),
        Event::Status(update) => ("status", json!(update.status)),
        Event::Message(message) => ("log", message.value),
        Event::CancelRequested(request) => ("cancelling", json!(request.reason)),
        _ => return None,
    };
    let event = sse::Event::default().event(name).data(data.to_string());
    Some(match id {
        Some(id) => event.id(id.to_string()),
        None => event,
    })
}

async fn cancel(State(app): State<App>, visitor: Visitor, Path(id): Path<String>) -> Reply {
    app.job(visitor, &id)?.cancel("cancelled by the visitor").await?;
    Ok(StatusCode::ACCEPTED.into_response())
}

async fn download(State(app): State<App>, visitor: Visitor, Path(id): Path<String>) -> Reply {
    let job = app.job(visitor, &id)?;
    let Some(result) = job.result().await? else {
        return Err(Refusal(StatusCode::CONFLICT, "The export has not finished.".into()));
    };
    let name = percent_encoded(job.info().await?.metadata.get("title").unwrap_or("export"));
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}.csv")),
    ];
    Ok((headers, result.json::<String>()?).into_response())
}

/// So that no title can end its header or add to it.
fn percent_encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

struct Refusal(StatusCode, String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self(StatusCode::NOT_FOUND, "You have no such export.".into()),
            ErrorKind::InvalidInput => Self(StatusCode::BAD_REQUEST, error.to_string()),
            ErrorKind::WrongState => Self(StatusCode::CONFLICT, error.to_string()),
            _ => {
                tracing::error!(%error, "cannot serve a request");
                Self(StatusCode::SERVICE_UNAVAILABLE, "Something went wrong. Try again.".into())
            }
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
