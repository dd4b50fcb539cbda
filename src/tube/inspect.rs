//! Looking at jobs and tubes, which changes nothing.

use super::{Tube, on_backend};
use crate::{
    error::Error,
    job::{JobId, JobState, JobStats, TubeJob, TubeStats, names},
};

/// These fail only as the database or server does, or with `InvalidInput` for a bad name.
impl Tube {
    /// This job, in any tube and any unfinished state.
    pub async fn peek(&mut self, id: JobId) -> Result<Option<TubeJob>, Error> {
        on_backend!(&mut self.backend, |backend| backend.peek(id).await)
    }

    /// The used tube's plain job that would be reserved next.
    pub async fn peek_ready(&mut self) -> Result<Option<TubeJob>, Error> {
        self.peek_first(JobState::Ready).await
    }

    /// The used tube's plain job with the shortest delay left.
    pub async fn peek_delayed(&mut self) -> Result<Option<TubeJob>, Error> {
        self.peek_first(JobState::Waiting).await
    }

    /// The used tube's plain job that has been buried for the longest.
    pub async fn peek_buried(&mut self) -> Result<Option<TubeJob>, Error> {
        self.peek_first(JobState::Buried).await
    }

    async fn peek_first(&mut self, state: JobState) -> Result<Option<TubeJob>, Error> {
        on_backend!(&mut self.backend, |backend| backend.peek_first(state).await)
    }

    /// This job's state, times and counts.
    pub async fn job_stats(&mut self, id: JobId) -> Result<Option<JobStats>, Error> {
        on_backend!(&mut self.backend, |backend| backend.job_stats(id).await)
    }

    /// A tube's counts, if it is among the [`tubes`](Self::tubes). A database counts the tube's
    /// jobs one by one.
    pub async fn tube_stats(&mut self, name: impl AsRef<str>) -> Result<Option<TubeStats>, Error> {
        let name = name.as_ref();
        names::check_tube(name)?;
        on_backend!(&mut self.backend, |backend| backend.tube_stats(name).await)
    }

    /// The tubes that have plain jobs or are used or watched, and `default`, ordered by name.
    pub async fn tubes(&mut self) -> Result<Vec<String>, Error> {
        let mut names = on_backend!(&mut self.backend, |backend| backend.tubes().await)?;
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }
}
