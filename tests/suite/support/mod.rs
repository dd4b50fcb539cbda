//! What the topics share: probes, a few functions, and assertions.

mod functions;
mod log;
mod probe;

use std::{fmt::Debug, time::Duration};

use afterward::{CancelledCall, Drained, Error, ErrorKind, JobId, Limit, Queue};
use tokio::{task::JoinHandle, time::sleep};

pub use self::{
    functions::{DOUBLE, FAIL, FAIL_AND_WAIT, HOLD, HOLD_THREAD, NOTE},
    log::Log,
    probe::{Probe, probe},
};
use crate::stores::Store;

/// A delay that is meant to pass.
pub const MOMENT: Duration = Duration::from_millis(50);
/// A limit that is never meant to be reached.
pub const AMPLE: Duration = Duration::from_secs(30);
/// A delay that is never meant to pass.
pub const HOUR: Duration = Duration::from_hours(1);

/// Gives what must not happen the time to happen.
pub async fn linger() {
    sleep(3 * MOMENT).await;
}

/// Waiting, ready, running and buried, in that order.
pub async fn counts(queue: &Queue) -> [u64; 4] {
    let counts = queue.counts().await.unwrap();
    [counts.waiting, counts.ready, counts.running, counts.buried]
}

/// For a change of state that no ticket or probe tells of.
pub async fn until_counts(queue: &Queue, expected: [u64; 4]) {
    let began = std::time::Instant::now();
    loop {
        let found = counts(queue).await;
        if found == expected {
            return;
        }
        assert!(began.elapsed() < AMPLE, "the counts stay at {found:?}, not {expected:?}");
        sleep(Duration::from_millis(5)).await;
    }
}

pub fn spawn_drain(queue: &Queue, limit: impl Into<Limit>) -> JoinHandle<Result<Drained, Error>> {
    let (queue, limit) = (queue.clone(), limit.into());
    tokio::spawn(async move { queue.drain(limit).await })
}

pub fn ids(calls: &[CancelledCall]) -> Vec<JobId> {
    calls.iter().map(CancelledCall::id).collect()
}

/// Checks that just these calls were left undone: handed back in memory, and otherwise stored.
pub async fn assert_left(store: &Store, queue: &Queue, drained: &Drained, left: &[JobId]) {
    let [waiting, ready, ..] = counts(queue).await;
    let (handed_back, stored) = if store.is_durable() { (&[][..], left.len()) } else { (left, 0) };
    assert_eq!(ids(&drained.cancelled), handed_back);
    assert_eq!(waiting + ready, stored as u64);
}

/// Checks for an error of this kind whose text has each of `words`.
#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error:?}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in: {error}");
    }
    error
}
