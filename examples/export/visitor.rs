//! Tells visitors apart by a random cookie. A real program would use its accounts or API keys.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header::COOKIE, request::Parts},
};

const PREFIX: &str = "export_visitor=";

/// The secret that owns a visitor's jobs.
pub struct Visitor(pub String);

impl Visitor {
    /// A value for `Set-Cookie`. `SameSite` keeps other sites from posting in the visitor's name.
    pub fn new_cookie() -> String {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).expect("the system has random numbers");
        format!("{PREFIX}{:032x}; Path=/; HttpOnly; SameSite=Lax", u128::from_le_bytes(secret))
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = (StatusCode, &'static str);

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        let lines = request.headers.get_all(COOKIE).iter();
        let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        cookies
            .filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(PREFIX))
            .find(|secret| secret.len() == 32)
            .map(|secret| Self(secret.to_owned()))
            .ok_or((StatusCode::UNAUTHORIZED, "Open the page first, with cookies allowed."))
    }
}
