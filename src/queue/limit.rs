//! How long a drain may take.

use std::time::{Duration, Instant};

use futures::future::Either;
use tokio_util::sync::CancellationToken;

use crate::store::memory::Memory;

/// How long a drain may take: a [`Duration`], an `Instant` (the standard library's or tokio's), or
/// until a [`CancellationToken`] is cancelled.
#[derive(Clone, Debug)]
pub struct Limit(Until);

#[derive(Clone, Debug)]
enum Until {
    Elapsed(Duration),
    Instant(tokio::time::Instant),
    Cancelled(CancellationToken),
}

impl From<Duration> for Limit {
    fn from(duration: Duration) -> Self {
        Self(Until::Elapsed(duration))
    }
}

impl From<Instant> for Limit {
    fn from(instant: Instant) -> Self {
        Self(Until::Instant(instant.into()))
    }
}

impl From<tokio::time::Instant> for Limit {
    fn from(instant: tokio::time::Instant) -> Self {
        Self(Until::Instant(instant))
    }
}

impl From<CancellationToken> for Limit {
    fn from(token: CancellationToken) -> Self {
        Self(Until::Cancelled(token))
    }
}

impl From<&CancellationToken> for Limit {
    fn from(token: &CancellationToken) -> Self {
        token.clone().into()
    }
}

impl Limit {
    pub(super) fn reached(self, memory: &Memory) -> impl Future<Output = ()> {
        let now = tokio::time::Instant::now;
        match self.0 {
            Until::Elapsed(duration) => Either::Left(memory.sleep(duration)),
            // Unlike `sleep_until`, this cannot overflow near the end of time.
            Until::Instant(instant) => Either::Left(memory.sleep(instant - now())),
            Until::Cancelled(token) => Either::Right(token.cancelled_owned()),
        }
    }
}
