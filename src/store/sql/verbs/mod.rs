//! What the store asks of a database, each written once for all three. Times are microseconds.

mod activity;
mod breakdown;
pub(super) mod by_hand;
pub(super) mod claim;
mod count;
mod ending;
pub(super) mod follow;
pub(super) mod gate;
pub(super) mod insert;
pub(super) mod inspect;
pub(super) mod keyed;
mod list;
mod nudges;
mod peek;
mod places;
mod prune;
mod rationed;
pub(super) mod record;
pub(super) mod reserve;
pub(super) mod settle;
pub(super) mod sight;
mod standing;
pub(super) mod timetable;
pub(super) mod upkeep;
mod write;

use std::time::{Duration, SystemTime};

use super::{
    database::Database,
    driver::{Answer, Row, explain},
    script::{Column, Script},
};
use crate::{
    error::Error,
    job::{Expiry, JobKind, JobState, Lease},
};

// The `state` column.
pub(super) const WAITING: i64 = JobState::Waiting as i64;
pub(super) const READY: i64 = JobState::Ready as i64;
pub(super) const RUNNING: i64 = JobState::Running as i64;
pub(super) const BURIED: i64 = JobState::Buried as i64;
pub(super) const FINISHED: i64 = JobState::Finished as i64;
pub(super) const ABORTED: i64 = JobState::Aborted as i64;
pub(super) const EXPIRED: i64 = JobState::Expired as i64;

// The `kind` column.
pub(super) const CALL: i64 = JobKind::Call as i64;
pub(super) const PUT: i64 = JobKind::Put as i64;
pub(super) const OUTSIDE: i64 = JobKind::Outside as i64;

fn state_of(column: i64) -> JobState {
    JobState::ALL.into_iter().find(|&state| state as i64 == column).unwrap_or(JobState::Buried)
}

fn kind_of(column: i64) -> JobKind {
    match column {
        PUT => JobKind::Put,
        OUTSIDE => JobKind::Outside,
        _ => JobKind::Call,
    }
}

/// Added to the `due_at` of a job that a key holds back; see [`gate`].
const HELD: i64 = 1 << 62;

/// What a producer stores for an option that it leaves to the worker.
pub(super) const UNSET_TUBE: &str = "";
pub(super) const UNSET_PRIORITY: i64 = -1;

/// Rounded up, and capped so that the time plus it is short of [`HELD`].
pub(super) fn micros(duration: Duration) -> i64 {
    duration.as_nanos().div_ceil(1000).min(HELD as u128 / 2) as i64
}

pub(super) fn duration(micros: i64) -> Duration {
    Duration::from_micros(micros.max(0).cast_unsigned())
}

fn micros_at(time: SystemTime) -> i64 {
    micros(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

fn time(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + duration(micros)
}

/// A time, or if it is negative, a wait. For [`Database::expiry`].
fn expiry_code(expiry: Expiry) -> i64 {
    match expiry {
        Expiry::At(time) => micros_at(time).max(1),
        Expiry::After(wait) => -micros(wait) - 1,
    }
}

/// The `errors` column.
fn encode_errors(errors: &[String]) -> Option<String> {
    (!errors.is_empty()).then(|| serde_json::json!(errors).to_string())
}

fn decode_errors(json: &[u8]) -> Vec<String> {
    if json.is_empty() { Vec::new() } else { serde_json::from_slice(json).unwrap_or_default() }
}

impl Database {
    /// The jobs in `state`, which is not `Ready`, by way of the index that orders them by `due_at`.
    fn timed(&self, kind: i64, state: i64) -> String {
        // SQLite uses a partial index only if the query repeats its condition.
        let jobs = self.dialect.through(&self.jobs, "timed");
        format!("{jobs} WHERE state <> {READY} AND kind = {kind} AND state = {state}")
    }

    /// The ready jobs, by way of the index that orders them by function, tube, priority and id.
    fn ready(&self, kind: i64) -> String {
        let jobs = self.dialect.through(&self.jobs, "ready");
        format!("{jobs} WHERE state = {READY} AND kind = {kind}")
    }

    /// A delay that is sure not to end early.
    fn delay(&self, delay: Duration) -> i64 {
        if delay.is_zero() { 0 } else { micros(delay) + self.dialect.clock_step() }
    }

    /// The `expires_at` for an [`expiry_code`].
    fn expiry(&self, code: &str) -> String {
        let (now, lag) = (self.dialect.now(), self.dialect.clock_step());
        // No wait at all has ended by any clock.
        format!(
            "CASE WHEN {code} = -1 THEN 1 WHEN {code} < 0 THEN {now} + {lag} - {code} ELSE {code} END"
        )
    }

    /// The jobs, as `job`, that are still under these leases.
    fn held_under(&self, script: &mut Script<'_>, leases: &[Lease]) -> String {
        let batch = script.batch(lease_columns(leases.iter().copied()));
        format!("{} AND job.lease = batch.lease", self.dialect.join_by_id(&batch, &self.jobs))
    }

    async fn first_row<T>(
        &self,
        script: &Script<'_>,
        read: impl Fn(&dyn Row) -> sqlx::Result<T>,
    ) -> Result<Option<T>, Error> {
        Ok(self.read(&self.reads.run(script).await?, read)?.pop())
    }

    fn read<T>(
        &self,
        answer: &Answer,
        read: impl Fn(&dyn Row) -> sqlx::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let rows = answer.rows.iter().map(|row| read(&**row));
        rows.collect::<Result<_, _>>().map_err(|error| explain(self.dialect, error))
    }
}

fn lease_columns<'a>(leases: impl Iterator<Item = Lease> + Clone) -> [(&'a str, Column<'a>); 2] {
    [
        ("id", Column::ints(leases.clone().map(|lease| lease.job))),
        ("lease", Column::ints(leases.map(|lease| lease.token))),
    ]
}
