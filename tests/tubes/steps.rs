//! Steps that many tests take, each of which must succeed.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use afterward::{
    Builder, Error, ErrorKind, JobId, JobState, JobStats, Put, Queue, Tube, TubeJob, TubeStats,
};
use tokio::time::sleep;

use crate::support::{AMPLE, HOUR, assert_error};

pub const SECOND: Duration = Duration::from_secs(1);

/// A job whose reservation never lapses, so that a stranded one stays stranded.
pub fn job(body: impl Into<Vec<u8>>) -> Put {
    Put::new(body).ttr(HOUR)
}

/// For a queue whose calls are left to tubes.
pub fn no_runners() -> Builder {
    Queue::builder().concurrency(0)
}

pub async fn put(tube: &mut Tube, body: &str) -> JobId {
    tube.put(job(body)).await.unwrap()
}

pub async fn put_delayed(tube: &mut Tube, delay: Duration) -> JobId {
    tube.put(job("delayed").delay(delay)).await.unwrap()
}

pub async fn put_reserved(tube: &mut Tube) -> JobId {
    let id = put(tube, "reserved").await;
    assert_eq!(id_of(tube.reserve_job(id).await), Some(id));
    id
}

pub async fn put_buried(tube: &mut Tube) -> JobId {
    let id = put_reserved(tube).await;
    tube.bury(id, 1024).await.unwrap();
    id
}

/// A waiting, a ready, a reserved and a buried job.
pub async fn put_one_in_each_state(tube: &mut Tube) -> [JobId; 4] {
    let (delayed, ready) = (put_delayed(tube, HOUR).await, put(tube, "ready").await);
    [delayed, ready, put_reserved(tube).await, put_buried(tube).await]
}

#[track_caller]
pub fn id_of(answer: Result<Option<TubeJob>, Error>) -> Option<JobId> {
    answer.unwrap().map(|job| job.id)
}

pub async fn reserve_now(tube: &mut Tube) -> Option<JobId> {
    id_of(tube.reserve_timeout(Duration::ZERO).await)
}

/// Waits for a job that must come.
pub async fn reserve(tube: &mut Tube) -> JobId {
    // Not `reserve_timeout`, whose last look would hide a wake-up that was missed.
    let mut reserving = std::pin::pin!(tube.reserve());
    tokio::select! {
        biased;
        () = sleep(AMPLE) => panic!("no job came"),
        job = &mut reserving => job.unwrap().id,
    }
}

pub async fn reserve_all(tube: &mut Tube) -> Vec<JobId> {
    let mut ids = Vec::new();
    while let Some(id) = reserve_now(tube).await {
        ids.push(id);
    }
    ids
}

pub async fn find_now(tube: &mut Tube) -> Option<JobId> {
    tube.find().await.unwrap().map(|job| job.id)
}

pub fn worker_for(queue: &Queue, function: &str) -> Tube {
    let mut tube = queue.tube();
    tube.set_functions([function]).unwrap();
    tube
}

pub async fn stats(tube: &mut Tube, id: JobId) -> JobStats {
    tube.job_stats(id).await.unwrap().expect("the job is gone")
}

pub async fn state(tube: &mut Tube, id: JobId) -> Option<JobState> {
    tube.job_stats(id).await.unwrap().map(|stats| stats.state)
}

/// Reserves, timeouts, releases, buries and kicks, in that order.
pub async fn tallies(tube: &mut Tube, id: JobId) -> [u64; 5] {
    let stats = stats(tube, id).await;
    [stats.reserves, stats.timeouts, stats.releases, stats.buries, stats.kicks]
}

pub async fn tube_stats(tube: &mut Tube, name: &str) -> TubeStats {
    tube.tube_stats(name).await.unwrap().expect("the tube is gone")
}

/// The used tube's delayed, ready, reserved and buried jobs, in that order.
pub async fn jobs_in(tube: &mut Tube) -> [u64; 4] {
    let name = tube.using().to_owned();
    let stats = tube_stats(tube, &name).await;
    [stats.delayed, stats.ready, stats.reserved, stats.buried]
}

/// For a change that nothing signals.
pub async fn until<T: Debug + PartialEq>(expected: T, mut look: impl AsyncFnMut() -> T) {
    let began = Instant::now();
    loop {
        let found = look().await;
        if found == expected {
            return;
        }
        assert!(began.elapsed() < AMPLE, "it stays at {found:?}, not {expected:?}");
        sleep(Duration::from_millis(2)).await;
    }
}

pub async fn until_state(tube: &mut Tube, id: JobId, expected: JobState) {
    until(Some(expected), async || state(tube, id).await).await;
}

/// Until this many clients wait in a reserve on `default`.
pub async fn until_waiting(tube: &mut Tube, clients: u64) {
    until(clients, async || tube_stats(tube, "default").await.waiting).await;
}

#[track_caller]
pub fn assert_not_found(answer: Result<(), Error>, id: JobId) {
    assert_error(answer, ErrorKind::NotFound, &[&id.to_string()]);
}

#[track_caller]
pub fn assert_not_early(began: Instant, time: Duration) {
    let elapsed = began.elapsed();
    assert!(elapsed >= time, "it took {elapsed:?}, not {time:?}");
}

/// Checks that each command which needs a reservation is refused.
pub async fn assert_not_held(tube: &mut Tube, id: JobId) {
    assert_not_found(tube.touch(id).await, id);
    assert_not_found(tube.release(id, 1, HOUR).await, id);
    assert_not_found(tube.bury(id, 2).await, id);
    assert_not_found(tube.fail(id, HOUR).await, id);
    assert_not_found(tube.complete(id).await, id);
    assert_not_found(tube.abort(id).await, id);
}

/// Checks that no command finds the job.
pub async fn assert_unknown(tube: &mut Tube, id: JobId) {
    assert_eq!(tube.peek(id).await.unwrap(), None);
    assert_eq!(tube.job_stats(id).await.unwrap(), None);
    assert_eq!(tube.reserve_job(id).await.unwrap(), None);
    assert_not_found(tube.kick_job(id).await, id);
    assert_not_found(tube.delete(id).await, id);
    assert_not_held(tube, id).await;
}
