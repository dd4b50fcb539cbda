//! What becomes of a job when an attempt fails. Every store follows these rules.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use super::{JobId, Metadata, metadata::ONCE};
use crate::error::Directive;

const MAX_BACKOFF: Duration = Duration::from_hours(1);
const KEPT_ERRORS: usize = 10;

/// Why a running function is asked to stop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelCause {
    /// Somebody [cancelled](crate::JobHandle::cancel) the job, for this reason. If the function
    /// fails now, the job is aborted and not retried.
    Requested(String),
    /// Somebody [aborted](crate::JobHandle::abort) the job, for this reason. Whatever this attempt
    /// returns is not kept.
    Aborted(String),
    /// The job has expired. Whatever this attempt returns is not kept.
    Expired,
    /// The attempt ran past its function's `timeout`.
    TimedOut,
    /// A [`shutdown`](crate::Queue::shutdown) reached its deadline.
    Shutdown,
    /// This worker failed to renew the job's lease, and another may be running the job. Whatever
    /// this attempt returns is not stored.
    LeaseLost,
}

/// Where a job goes after an attempt that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// A failure: waits this long, with an attempt spent.
    Retry(Duration),
    /// The last failure.
    Bury,
    /// A failure after a request to cancel, which the store knows of.
    Abort,
    /// The failure of a call that has only one attempt.
    Drop,
    /// No failure: waits this long, with no attempt spent.
    Postpone(Duration),
    /// No failure: goes back as it was, for the drain to report.
    HandBack,
}

/// How an attempt ended, as a [`Builder::on_outcome`](crate::Builder::on_outcome) hook hears of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttemptOutcome {
    /// It succeeded.
    Finished,
    /// It failed, and another will follow.
    Retried,
    /// It failed, and none will follow.
    Failed,
    /// It asked to run again, with [`Error::retry_after`](crate::Error::retry_after).
    Postponed,
    /// It does not count: its job was ended or lost its lease meanwhile, or a drain handed it back.
    Interrupted,
}

impl Next {
    pub fn outcome(self) -> AttemptOutcome {
        match self {
            Self::Retry(_) => AttemptOutcome::Retried,
            Self::Bury | Self::Abort | Self::Drop => AttemptOutcome::Failed,
            Self::Postpone(_) => AttemptOutcome::Postponed,
            Self::HandBack => AttemptOutcome::Interrupted,
        }
    }
}

/// All that decides [`Next`].
#[derive(Clone, Debug)]
pub(crate) struct Setback<'a> {
    pub id: JobId,
    /// Counted from 1.
    pub attempt: u32,
    pub retries: u32,
    pub is_once: bool,
    pub backoff: Duration,
    pub directive: Option<Directive>,
    pub cancel: Option<&'a CancelCause>,
    /// Whether a drain was under way at any time during the attempt.
    pub met_drain: bool,
}

impl Setback<'_> {
    pub fn next(&self) -> Next {
        use CancelCause::{LeaseLost, Requested};
        match self.directive {
            _ if self.cancel == Some(&LeaseLost) => Next::HandBack,
            _ if matches!(self.cancel, Some(Requested(_))) => Next::Abort,
            Some(Directive::GiveUp) => Next::Bury,
            _ if self.is_once => Next::Drop,
            Some(Directive::RetryAfter(delay)) => Next::Postpone(delay),
            // Without a drain to blame, a stale error would spin the job for ever.
            Some(Directive::HandBack) if self.met_drain => Next::HandBack,
            _ if self.cancel == Some(&CancelCause::Shutdown) => Next::HandBack,
            _ if self.attempt > self.retries => Next::Bury,
            _ => Next::Retry(backoff(self.backoff, self.attempt, self.id)),
        }
    }
}

/// `first`, doubled for each further attempt up to an hour, plus up to a fifth so that jobs which
/// failed together do not come back together.
pub(crate) fn backoff(first: Duration, attempt: u32, id: JobId) -> Duration {
    let doublings = attempt.saturating_sub(1).min(64);
    let doubled = (0..doublings).fold(first, |delay, _| delay.saturating_mul(2));
    let delay = doubled.min(MAX_BACKOFF.max(first));
    let thousandths = BuildHasherDefault::<DefaultHasher>::new().hash_one((id, attempt)) % 200;
    delay.saturating_add(delay / 1000 * thousandths as u32)
}

/// One worker's hold on one stored job.
#[cfg(feature = "sql")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lease {
    pub job: i64,
    /// Differs from that of every other claim, so it fences off a worker that has lost the job.
    pub token: i64,
}

/// What a stored job's lost leases say about it. They are counted apart from its failures, since a
/// crash takes every job of a worker with it.
#[cfg(feature = "sql")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Risk {
    None,
    RunAlone,
    Bury,
}

#[cfg(feature = "sql")]
pub(crate) fn risk(lost_leases: i64) -> Risk {
    match lost_leases {
        ..2 => Risk::None,
        2..5 => Risk::RunAlone,
        5.. => Risk::Bury,
    }
}

/// How long a job with an argument that this worker does not know should wait next, if at all.
#[cfg(feature = "sql")]
pub(crate) fn wait_for_newer_worker(so_far: Duration) -> Option<Duration> {
    let pause = (so_far / 2).clamp(Duration::from_secs(1), Duration::from_secs(60));
    (so_far < Duration::from_hours(24)).then_some(pause)
}

/// What a job's failures have left on it.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// Attempts spent.
    pub attempts: u32,
    /// The latest errors, oldest first.
    pub errors: Vec<String>,
}

impl History {
    /// Whether the call has only one attempt. One with an error was buried and kicked, and nobody
    /// else will retry it now.
    pub fn is_once(&self, metadata: &Metadata) -> bool {
        self.errors.is_empty() && metadata.get(ONCE).is_some()
    }

    pub fn record_failure(&mut self, error: String) {
        self.attempts = self.attempts.saturating_add(1);
        self.record_error(error);
    }

    /// For a job that could not even be attempted.
    pub fn record_error(&mut self, error: String) {
        self.errors.push(error);
        self.errors.drain(..self.errors.len().saturating_sub(KEPT_ERRORS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: JobId = JobId { origin: 1, serial: 2 };
    const FIVE: Duration = Duration::from_secs(5);

    #[test]
    fn backoff_doubles_to_a_cap_and_is_never_early() {
        for (attempt, seconds) in [(1, 5), (2, 10), (5, 80), (11, 3600), (10_000, 3600)] {
            let least = Duration::from_secs(seconds);
            assert!((least..least * 6 / 5).contains(&backoff(FIVE, attempt, ID)), "{attempt}");
        }
        assert_eq!(backoff(Duration::ZERO, u32::MAX, ID), Duration::ZERO);
        assert_eq!(backoff(Duration::MAX, u32::MAX, ID), Duration::MAX);
    }

    #[test]
    fn jobs_that_fail_together_come_back_apart() {
        let delays: std::collections::HashSet<_> =
            (0..100).map(|serial| backoff(FIVE, 1, JobId { origin: 1, serial })).collect();
        assert!(delays.len() > 50);
    }

    #[test]
    fn only_a_drain_makes_a_hand_back_free() {
        let last = Setback {
            id: ID,
            attempt: 1,
            retries: 0,
            is_once: false,
            backoff: FIVE,
            directive: Some(Directive::HandBack),
            cancel: None,
            met_drain: false,
        };
        assert_eq!(last.next(), Next::Bury);
        assert_eq!(Setback { met_drain: true, ..last }.next(), Next::HandBack);
    }
}
