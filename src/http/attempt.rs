//! Waits for the one attempt that a request has asked for.
//!
//! A request that is not told of an outcome will be sent again, so its job is cancelled. The wait is a
//! spawned future, so a drain tells it of a job that will not run, and waits for the cancellation.

use std::{pin::pin, time::Duration};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures::future::{Either, select};
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::refusal::Refusal;
use crate::{Error, ErrorKind, JobHandle, JobState, Queue, Ticket};

/// An outage must not hold up the answer.
const CANCEL_LIMIT: Duration = Duration::from_secs(2);

/// `None` if the time ran out.
type Outcome = Option<Result<Value, Error>>;

pub(super) async fn answer(
    queue: &Queue,
    ticket: Ticket<Value>,
    limit: Duration,
) -> Result<Response, Refusal> {
    let (job, (sender, outcome)) = (queue.job(ticket.id()), oneshot::channel());
    if let Err(error) = queue.spawn(watch(job.clone(), ticket.clone(), limit, sender)) {
        give_up(&job, &ticket).await;
        return Err(error.into());
    }
    let stopped = |_| Refusal(StatusCode::SERVICE_UNAVAILABLE, "the queue was shut down".into());
    let (id, error) = match outcome.await.map_err(stopped)? {
        Some(Ok(result)) => {
            let finished = json!({ "id": job.id(), "state": JobState::Finished, "result": result });
            return Ok(Json(finished).into_response());
        }
        Some(Err(error)) => (job.id(), error),
        None => {
            let late =
                json!({ "id": job.id(), "error": format!("it did not end within {limit:?}") });
            return Ok((StatusCode::GATEWAY_TIMEOUT, Json(late)).into_response());
        }
    };
    let (status, state, text) = match error.kind() {
        ErrorKind::Failed => (StatusCode::OK, JobState::Buried, error.to_string()),
        // The work is done, so a retry would only do it again.
        ErrorKind::BadJson | ErrorKind::TooLarge => {
            (StatusCode::OK, JobState::Finished, error.to_string())
        }
        ErrorKind::Expired => (StatusCode::GATEWAY_TIMEOUT, JobState::Expired, error.to_string()),
        ErrorKind::Cancelled if !queue.is_closed() => {
            let mut info = job.info().await.map_err(|_| unavailable(&error))?;
            let text = info.errors.pop().or(info.abort_reason).unwrap_or_else(|| error.to_string());
            (StatusCode::INTERNAL_SERVER_ERROR, JobState::Aborted, text)
        }
        _ => return Err(unavailable(&error)),
    };
    Ok((status, Json(json!({ "id": id, "state": state, "error": text }))).into_response())
}

fn unavailable(error: &Error) -> Refusal {
    let cause = std::error::Error::source(error).map(|cause| format!(": {cause}"));
    Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("{error}{}", cause.unwrap_or_default()))
}

async fn watch(
    job: JobHandle,
    ticket: Ticket<Value>,
    limit: Duration,
    mut request: oneshot::Sender<Outcome>,
) {
    let outcome = match select(pin!(timeout(limit, ticket.wait())), pin!(request.closed())).await {
        Either::Left((outcome, _)) => outcome.ok(),
        Either::Right(_) => None,
    };
    let is_left = |outcome: &Result<_, Error>| {
        outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Draining)
    };
    if outcome.as_ref().is_none_or(is_left) {
        give_up(&job, &ticket).await;
    }
    let _ = request.send(outcome);
}

/// A job that was joined is another caller's.
async fn give_up(job: &JobHandle, ticket: &Ticket<Value>) {
    if !ticket.joined() {
        let _ = timeout(CANCEL_LIMIT, job.cancel("its HTTP request has ended")).await;
    }
}
