//! Errors as HTTP answers.

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use serde_json::json;

use crate::{Error, ErrorKind};

/// It is sent as `{"error": text}`.
pub(crate) struct Refusal(pub StatusCode, pub String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let status = match error.kind() {
            BadJson | InvalidInput => StatusCode::BAD_REQUEST,
            NotFound | UnknownFunction => StatusCode::NOT_FOUND,
            WrongState => StatusCode::CONFLICT,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Full | Closed | Unavailable | Conflict => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(json!({ "error": self.1 }))).into_response();
        if self.0 == StatusCode::UNAUTHORIZED {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
        }
        response
    }
}

/// Refuses what a browser says that a page of another origin has sent, since that may come with the
/// user's cookies.
pub(crate) fn check_origin(headers: &HeaderMap) -> Result<(), Refusal> {
    let host = |origin: &HeaderValue| Some(origin.to_str().ok()?.split_once("://")?.1.to_owned());
    // Browsers send the first only to HTTPS and loopback.
    let is_own = match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => host(origin).is_some_and(|host| {
            let is_it = |name| headers.get(name).is_some_and(|own| *own == host);
            is_it("host") || is_it("x-forwarded-host")
        }),
        (None, None) => true,
    };
    let forged = || Refusal(StatusCode::FORBIDDEN, "the request comes from another site".into());
    is_own.ok_or_else(forged)
}

/// It stops reading at the limit.
pub(crate) async fn read_body(body: Body, most: usize) -> Result<Bytes, Refusal> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let broken =
            |error| Refusal(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"));
        let chunk = chunk.map_err(broken)?;
        if bytes.len() + chunk.len() > most {
            let message = format!("the body is larger than {most} bytes, the limit");
            return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}
