//! What every request passes, and what every answer gets.

use std::sync::Arc;

use axum::{
    extract::{OriginalUri, Query, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::Dashboard;
use crate::http::{
    Access,
    refusal::{Refusal, check_origin},
};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // Unlike `no-referrer`, this leaves our own requests their `Origin`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn guard(
    State(dashboard): State<Arc<Dashboard>>,
    request: Request,
    next: Next,
) -> Response {
    let (request, body) = request.into_parts();
    let mut response = match admit(&dashboard, &request).await {
        Ok(cookie) => {
            let mut response = next.run(Request::from_parts(request, body)).await;
            cookie.map(|cookie| response.headers_mut().append(header::SET_COOKIE, cookie));
            response
        }
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[derive(Deserialize)]
struct Link {
    token: String,
}

/// Gives the cookie to set, if the request is for the page and came by a link with the token.
async fn admit(dashboard: &Dashboard, request: &Parts) -> Result<Option<HeaderValue>, Refusal> {
    let (access, is_read) =
        (&dashboard.access, matches!(request.method, Method::GET | Method::HEAD));
    // A form's encoding would have turned a token's `+` into a space.
    let link = Query::<Link>::try_from_uri(&request.uri).ok().filter(|_| is_read);
    if link.is_some_and(|link| access.is_token(link.token.replace(' ', "+").as_bytes())) {
        return Ok(new_cookie(access, request).filter(|_| request.uri.path() == "/"));
    }
    if !has_cookie(access, &request.headers) {
        access.admit(request).await?;
    }
    if !is_read {
        check_change(dashboard, &request.headers)?;
    }
    Ok(None)
}

fn check_change(dashboard: &Dashboard, headers: &HeaderMap) -> Result<(), Refusal> {
    if dashboard.is_read_only {
        return Err(Refusal(StatusCode::FORBIDDEN, "this dashboard is read-only".into()));
    }
    check_origin(headers)?;
    // No form can send this type, and no script of another site without asking first.
    let media_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = media_type.and_then(|value| value.split(';').next()).unwrap_or_default();
    if media_type.trim().eq_ignore_ascii_case("application/json") {
        return Ok(());
    }
    let message = "a change needs the header `Content-Type: application/json`";
    Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, message.into()))
}

/// Its name depends on the token too, since dashboards on one host share cookies across ports.
fn cookie(access: &Access) -> Option<String> {
    let (name, value) = (access.derived("cookie name")?, access.derived("cookie value")?);
    Some(format!("afterward-{}={value}", &name[..8]))
}

fn new_cookie(access: &Access, request: &Parts) -> Option<HeaderValue> {
    let is_https = request.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let secure = if is_https { "; Secure" } else { "" };
    let path = cookie_path(request).map_or_default(|path| format!("; Path={path}"));
    format!("{}; HttpOnly; SameSite=Lax{secure}{path}", cookie(access)?).try_into().ok()
}

/// Keeps the cookie from the application's other routes. A browser's default is the page's folder, which
/// after a trailing slash is the dashboard itself, whatever a proxy did to the prefix.
fn cookie_path(request: &Parts) -> Option<String> {
    let own = request.extensions.get::<OriginalUri>()?.path();
    let removed = request.headers.get("x-forwarded-prefix").and_then(|value| value.to_str().ok());
    let path = format!("{}{own}", removed.unwrap_or_default().trim_end_matches('/'));
    // A semicolon would begin another attribute.
    (path.starts_with('/') && !path.ends_with('/') && !path.contains(';')).then_some(path)
}

fn has_cookie(access: &Access, headers: &HeaderMap) -> bool {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let mut sent = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookie(access).is_some_and(|own| sent.any(|one| one.trim_ascii().ct_eq(own.as_bytes()).into()))
}
