//! Stores outcomes, in batches, for as long as it takes.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::sync::DropGuard;

use super::{Ties, Worker};
use crate::{
    context::wait_for,
    engine::attempt::Verdict,
    error::{Error, ErrorKind},
    job::Lease,
    registry::{Job, Outcome, Output},
    store::sql::{database::RETRY_PAUSE, script::runs_of, tickets::Awaited, verbs::settle::Return},
};

const DUTY: &str = "store the outcomes of jobs";

pub(super) enum Fate {
    /// With the result.
    Finished(String),
    Returned(Return),
}

impl Fate {
    fn size(&self) -> usize {
        match self {
            Self::Finished(result) => result.len(),
            Self::Returned(returned) => returned.size(),
        }
    }

    fn into_outcome(self) -> Option<Outcome> {
        match self {
            Self::Finished(result) => Some(Outcome::Finished(Output::Json(result))),
            Self::Returned(returned) if returned.is_aborted => Some(Outcome::Aborted),
            Self::Returned(returned) => returned.burial.map(Outcome::Buried),
        }
    }
}

impl Worker {
    /// Gives whether it woke the reporter.
    pub fn settle(&self, lease: Lease, job: &Job, verdict: Verdict) -> bool {
        let fate = match verdict {
            Verdict::Finish(output) => self.result_of(job, output).map_or_else(
                |error| self.refusal(lease, job.spec(), job.history(), Duration::ZERO, &error),
                Fate::Finished,
            ),
            Verdict::Wait(delay) => Fate::Returned(Return::after_attempt(delay, &job.history())),
            Verdict::Bury(error) => Fate::Returned(Return::buried(error, &job.history())),
            Verdict::Abort => Fate::Returned(Return::aborted(&job.history())),
            Verdict::HandBack => Fate::Returned(Return::AS_IT_WAS),
        };
        self.report(lease, fate)
    }

    fn result_of(&self, job: &Job, output: Output) -> Result<String, Error> {
        let json = match output {
            Output::Json(json) => json,
            Output::Value(value) => job.spec().encode_result(&value)?,
        };
        self.database.check_bytes("result", job.spec().name, json.len())?;
        Ok(json)
    }

    /// Gives whether it woke the reporter.
    pub(super) fn report(&self, lease: Lease, fate: Fate) -> bool {
        let mut state = self.state();
        state.outbox.push_back((lease, fate));
        state.unstored += 1;
        let is_first = state.outbox.len() == 1;
        drop(state);
        if is_first {
            self.outcomes.notify_one();
        }
        is_first
    }

    /// `None` when no outcome will ever come again.
    async fn next_batch(&self, size: (usize, usize)) -> Option<Vec<(Lease, Fate)>> {
        wait_for(&self.outcomes, || {
            let mut state = self.state();
            let first =
                runs_of(state.outbox.make_contiguous(), size, |(_, fate)| fate.size()).next();
            match first.map(<[_]>::len) {
                Some(count) => Some(Some(state.outbox.drain(..count).collect())),
                None => (state.is_settled() && self.ended.is_cancelled()).then_some(None),
            }
        })
        .await
    }
}

/// Leases are renewed for as long as this holds `_keeper`.
pub(super) async fn run(worker: Arc<Worker>, awaited: Arc<Awaited>, _keeper: DropGuard) {
    let full_size = worker.database.statement_size();
    let mut size = full_size;
    while let Some(batch) = worker.next_batch(size).await {
        let parts = batch.into_iter().partition(|(_, fate)| matches!(fate, Fate::Finished(_)));
        for part in <[Vec<_>; 2]>::from(parts).into_iter().filter(|part| !part.is_empty()) {
            let stored = write(&worker, &part).await;
            match stored.as_ref().map_err(Error::kind) {
                Ok(_) => size.0 = full_size.0.min(size.0 * 2),
                // Smaller batches get the others past one that the database will not take.
                Err(ErrorKind::Database) => size.0 = part.len().div_ceil(2),
                Err(ErrorKind::Closed) => {
                    worker.database.note(DUTY, stored);
                    return worker.end();
                }
                Err(_) => {}
            }
            match worker.database.note(DUTY, stored) {
                Some(count) => conclude(&worker, &awaited, part, count),
                None => {
                    worker.state().outbox.extend(part);
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }
}

/// The fates are all of one kind. Gives how many were stored as they are, and how many more jobs
/// ended instead, as cancelled or expired.
async fn write(worker: &Worker, fates: &[(Lease, Fate)]) -> Result<(usize, usize), Error> {
    let (mut results, mut returns) = (Vec::new(), Vec::new());
    for (lease, fate) in fates {
        match fate {
            Fate::Finished(result) => results.push((*lease, result.as_str())),
            Fate::Returned(returned) => returns.push((*lease, returned)),
        }
    }
    let database = &worker.database;
    let script = if returns.is_empty() {
        database.finish(&results)
    } else {
        database.give_back(&returns, false)
    };
    let script =
        database.after_attempts(&worker.with_keys(fates.iter().map(|(lease, _)| *lease)), script);
    let stored = database.outcomes.run(&script).await?.changed();
    let mut doomed = 0;
    if stored < returns.len() {
        doomed = database.outcomes.run(&database.give_back(&returns, true)).await?.changed();
    }
    if stored < returns.len() || returns.iter().any(|(_, returned)| returned.is_aborted) {
        // If this fails, a later chore ends them.
        let ids: Vec<_> = returns.iter().map(|(lease, _)| lease.job).collect();
        let _ = database.end_some_overdue(Some(&ids)).await;
    }
    if stored < fates.len() {
        // They may have been ended as they ran. If this fails, they count until their leases end.
        let tied = worker.jobs_with(fates.iter().map(|(lease, _)| *lease), Ties::any);
        if !tied.is_empty() {
            let _ = database.outcomes.run(&database.after_attempts(&tied, database.script())).await;
            worker.gate.notify_one();
        }
    }
    if returns.iter().any(|(_, returned)| !returned.is_buried()) {
        worker.tell_news();
    }
    Ok((stored, doomed))
}

fn conclude(
    worker: &Worker,
    awaited: &Awaited,
    fates: Vec<(Lease, Fate)>,
    (stored, doomed): (usize, usize),
) {
    let mut state = worker.state();
    let (mut expected, keyed_count) = (0, state.keyed_count);
    for (lease, _) in &fates {
        let Some(held) = state.held.remove(lease) else { continue };
        expected += usize::from(!held.may_be_gone);
        state.keyed_count -= usize::from(held.ties.has_keys);
        state.rationed_ends += u64::from(held.ties.is_rationed);
    }
    let had_keys = state.keyed_count < keyed_count;
    state.unstored -= fates.len();
    drop(state);
    worker.changed.notify_waiters();
    worker.tell_room();
    if had_keys {
        worker.gate.notify_one();
    }

    if stored == fates.len() {
        let outcome = |(lease, fate): (Lease, Fate)| Some((lease.job, fate.into_outcome()?));
        awaited.resolve(fates.into_iter().filter_map(outcome));
    } else if stored + doomed < expected {
        // It is not known which, so the tickets learn from the database.
        let count = expected - stored - doomed;
        tracing::warn!(count, "outcomes were not stored, since their jobs' leases were lost");
    }
}
