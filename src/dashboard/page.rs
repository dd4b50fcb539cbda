//! The page and its assets, which are part of the binary.

use axum::{
    extract::{OriginalUri, Path},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use serde::Deserialize;

macro_rules! assets {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = assets![
    "actions.js",
    "api.js",
    "app.js",
    "channels.js",
    "chart.js",
    "counts.js",
    "dialog.js",
    "dom.js",
    "format.js",
    "header.js",
    "icon.svg",
    "job.js",
    "jobs.js",
    "keys.js",
    "overview.js",
    "parts.js",
    "route.js",
    "schedules.js",
    "style.css",
    "theme.js"
];

/// Its links are relative, so that they also work behind a proxy that changes the prefix.
pub(super) async fn index(OriginalUri(uri): OriginalUri) -> Html<String> {
    let escape = |byte: u8| match byte {
        b'"' | b'&' | b'\'' | b'<' | b'>' | b'\\' | 128.. => format!("%{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    let base = match uri.path().rsplit('/').next().unwrap_or_default() {
        "" => ".".to_owned(),
        folder => format!("./{}", folder.bytes().map(escape).collect::<String>()),
    };
    Html(include_str!("assets/index.html").replace("{base}", &base))
}

#[derive(Deserialize)]
pub(super) struct Named {
    asset: String,
}

pub(super) async fn asset(Path(Named { asset }): Path<Named>) -> Response {
    let Some((_, text)) = ASSETS.iter().find(|(name, _)| *name == asset) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match asset.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, media_type)], *text).into_response()
}
