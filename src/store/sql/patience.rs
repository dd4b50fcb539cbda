//! How long to wait for a database, and for other transactions.

use std::{io, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{Dialect, driver::Trouble};

/// How long a connection may take to open, a statement to answer, and conflicts to pass.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
pub(super) const BRIEF_PATIENCE: Duration = Duration::from_millis(50);

pub(super) async fn within<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, work).await.unwrap_or_else(|_| {
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {PATIENCE:?}")).into())
    })
}

/// Tries `work` until no other transaction is in its way.
pub(super) async fn retrying<T, F: Future<Output = sqlx::Result<T>>>(
    dialect: Dialect,
    work: impl Fn() -> F,
) -> sqlx::Result<T> {
    let mut conflicts = Conflicts::new(PATIENCE);
    loop {
        match within(work()).await {
            Err(error) if conflicts.wait_after(dialect, &error).await => {}
            outcome => return outcome,
        }
    }
}

pub(super) struct Conflicts {
    until: Instant,
}

impl Conflicts {
    pub fn new(patience: Duration) -> Self {
        Self { until: Instant::now() + patience }
    }

    /// Gives whether to try again.
    pub async fn wait_after(&mut self, dialect: Dialect, error: &sqlx::Error) -> bool {
        let goes_on =
            Trouble::of(dialect, error) == Trouble::Conflict && Instant::now() < self.until;
        if goes_on {
            sleep(Duration::from_millis(1)).await;
        }
        goes_on
    }
}
