use std::{fmt, sync::Arc};

use axum::http::{HeaderMap, StatusCode, header, request::Parts};
use futures::future::BoxFuture;
use hmac_sha256::HMAC;
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use crate::{Error, ErrorKind};

const SHORTEST_TOKEN: usize = 16;

/// Who may use a router. None can be made without one.
#[derive(Clone)]
pub struct Access(Rule);

#[derive(Clone)]
enum Rule {
    /// Its digest, so that comparing takes as long whatever the lengths.
    Token([u8; 32]),
    Check(Arc<dyn Fn(Parts) -> BoxFuture<'static, bool> + Send + Sync>),
}

fn digest(token: &[u8]) -> [u8; 32] {
    HMAC::mac(token.trim_ascii(), "afterward token")
}

impl Access {
    /// Those who send `Authorization: Bearer <token>`. It is compared in constant time, without any
    /// spaces or line end around it.
    ///
    /// # Errors
    /// `Config` unless it is at least 16 visible ASCII characters, so that an unset variable lets
    /// nobody in.
    pub fn token(token: impl AsRef<str>) -> Result<Self, Error> {
        let token = token.as_ref().trim();
        if token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Self(Rule::Token(digest(token.as_bytes()))));
        }
        let message = format!(
            "an access token needs at least {SHORTEST_TOKEN} visible ASCII characters and no others, \
             and this one has {} characters",
            token.chars().count(),
        );
        Err(Error::new(ErrorKind::Config, message))
    }

    /// Those for whose request the application's own `check` is true. It gets the headers, and the
    /// extensions that the application's middleware has set.
    ///
    /// ```
    /// #[derive(Clone)]
    /// struct Admin;
    ///
    /// let access = afterward::http::Access::check(|request| async move {
    ///     request.extensions.get::<Admin>().is_some()
    /// });
    /// ```
    pub fn check<F>(check: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self(Rule::Check(Arc::new(move |request| Box::pin(check(request)))))
    }

    pub(crate) async fn admit(&self, request: &Parts) -> Result<(), Refusal> {
        let (is_admitted, advice) = match &self.0 {
            Rule::Token(_) => (
                bearer(&request.headers).is_some_and(|token| self.is_token(token)),
                "the token is missing or wrong; send `Authorization: Bearer <token>`, or for a dashboard \
                 open its link with `?token=`",
            ),
            Rule::Check(check) => (check(request.clone()).await, "the application denies access"),
        };
        is_admitted.ok_or_else(|| Refusal(StatusCode::UNAUTHORIZED, advice.into()))
    }

    pub(crate) fn is_token(&self, token: &[u8]) -> bool {
        matches!(&self.0, Rule::Token(own) if own.ct_eq(&digest(token)).into())
    }

    /// A secret that stands for the token in a browser, and is good for nothing else.
    #[cfg(feature = "dashboard")]
    pub(crate) fn derived(&self, purpose: &str) -> Option<String> {
        let Rule::Token(own) = &self.0 else { return None };
        Some(HMAC::mac(purpose, own).iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"bearer ").then_some(token)
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").finish_non_exhaustive()
    }
}
