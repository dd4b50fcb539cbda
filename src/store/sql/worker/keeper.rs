//! Renews leases, and tells a function when its own is lost or its job is cancelled.
//!
//! It has a thread and a connection to itself. Functions that block the runtime or use up the
//! application's pool would otherwise lose their leases while they are alive.

use std::{collections::HashMap, sync::Arc, thread, time::Duration};

use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Held, Ties, Worker};
use crate::{
    error::{Error, ErrorKind},
    job::{Lease, life::CancelCause},
    store::sql::{
        database::RETRY_PAUSE,
        link::Link,
        verbs::upkeep::{BATCH, Trouble},
    },
};

const DUTY: &str = "renew leases";

/// How often it asks whether a job that has run for this long was cancelled in another process.
const CHECK_PAUSE: Duration = Duration::from_millis(250);
/// A job's row is locked for a moment by each status and message, so a renewal soon tries again.
const LOCKED_PAUSE: Duration = Duration::from_millis(5);

/// It runs until the guard is dropped.
pub(super) fn start(worker: Arc<Worker>) -> Result<DropGuard, Error> {
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    let keep = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => drop(runtime.block_on(stop.run_until_cancelled(run(&worker)))),
        Err(error) => {
            worker.database.note::<()>(DUTY, Err(cannot_start(&error)));
            worker.end();
        }
    };
    let spawned = thread::Builder::new().name("afterward-leases".into()).spawn(keep);
    spawned.map(|_| guard).map_err(|error| cannot_start(&error))
}

fn cannot_start(error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Config, format!("cannot start the thread that renews leases: {error}"))
}

async fn run(worker: &Worker) {
    let link = Link::new(&worker.database.dialer, false);
    // Jobs that end within a tick, as most do, need no renewal. The others get their first before
    // half of the lease has passed.
    let tick = worker.settings.lease / 4;
    let (mut pause, mut due, mut next_renewal) =
        (Duration::ZERO, Vec::new(), Instant::now() + tick);
    loop {
        sleep(pause).await;
        if Instant::now() >= next_renewal {
            (due, next_renewal) = (worker.held_for(tick), Instant::now() + tick);
        }
        let round = async {
            renew(worker, &link, &mut due).await?;
            let lasting = worker.held_for(tick.min(CHECK_PAUSE));
            tell_of_starts(worker, &link, &lasting).await?;
            check(worker, &link, &lasting, &mut due).await
        };
        pause = match worker.database.note(DUTY, round.await) {
            None => tick.min(RETRY_PAUSE),
            Some(()) if due.is_empty() => CHECK_PAUSE.min(next_renewal - Instant::now()),
            Some(()) => {
                (Instant::now() + tick - next_renewal).div_f32(8.0).clamp(LOCKED_PAUSE, CHECK_PAUSE)
            }
        };
    }
}

/// Leaves in `due` those that it could not renew.
async fn renew(worker: &Worker, link: &Link, due: &mut Vec<Lease>) -> Result<(), Error> {
    let mut renewed = Vec::new();
    for leases in due.chunks(BATCH) {
        renewed.append(&mut worker.database.renew(link, leases, worker.settings.lease).await?);
    }
    renewed.sort_unstable();
    let is_missed = |lease: &Lease| renewed.binary_search(&lease.job).is_err();
    let tied = worker.jobs_with(due.iter().copied().filter(is_missed), Ties::any);
    if !tied.is_empty() {
        link.run(&worker.database.prolong_places(&tied, worker.settings.lease)).await?;
    }
    let state = worker.state();
    // One that its function's own transaction has locked may stay so for long, and is safe meanwhile.
    let is_urgent = |lease: &Lease| state.held.get(lease).is_some_and(|held| !held.may_be_gone);
    due.retain(|lease| is_missed(lease) && is_urgent(lease));
    Ok(())
}

/// The gate hears of a quick job at its end, and gives more passes then.
async fn tell_of_starts(worker: &Worker, link: &Link, leases: &[Lease]) -> Result<(), Error> {
    let jobs = worker.jobs_with(leases.iter().copied(), |ties| ties.has_fresh_pass);
    if jobs.is_empty() {
        return Ok(());
    }
    link.run(&worker.database.nudge_jobs(&jobs)).await?;
    worker.gate.notify_one();
    let mut state = worker.state();
    for &lease in leases {
        state.held.entry(lease).and_modify(|held| held.ties.has_fresh_pass = false);
    }
    Ok(())
}

async fn check(
    worker: &Worker,
    link: &Link,
    leases: &[Lease],
    due: &mut Vec<Lease>,
) -> Result<(), Error> {
    let mut causes = HashMap::new();
    for leases in leases.chunks(BATCH) {
        for (lease, trouble) in worker.database.check(link, leases).await? {
            let is_expected =
                || worker.state().held.get(&lease).is_none_or(|held| held.may_be_gone);
            let cause = match trouble {
                Trouble::Gone if is_expected() => continue,
                Trouble::Gone => CancelCause::LeaseLost,
                Trouble::Cause(cause) => cause,
            };
            causes.insert(lease, cause);
        }
    }
    due.retain(|lease| matches!(causes.get(lease), None | Some(CancelCause::Requested(_))));
    worker.interrupt(&causes);
    Ok(())
}

impl Worker {
    fn held_for(&self, time: Duration) -> Vec<Lease> {
        let state = self.state();
        let is_old = |(_, held): &(&Lease, &Held)| held.since.elapsed() >= time;
        state.held.iter().filter(is_old).map(|(lease, _)| *lease).collect()
    }

    /// Asks these calls' functions to cancel, and hands back those that have not started.
    pub fn interrupt(&self, causes: &HashMap<Lease, CancelCause>) {
        let Some(memory) = self.memory.upgrade().filter(|_| !causes.is_empty()) else { return };
        for (&lease, cause) in causes {
            if matches!(cause, CancelCause::Aborted(_) | CancelCause::Expired) {
                self.note_may_be_gone(lease);
            }
        }
        memory.withdraw(|lease, _| causes.contains_key(&lease));
        for ctx in memory.running() {
            let Some(cause) = ctx.lease().and_then(|lease| causes.get(&lease)) else { continue };
            if *cause == CancelCause::LeaseLost && ctx.cancel_cause().is_none() {
                let (function, id) = (ctx.function(), ctx.id());
                tracing::warn!(function, %id, "a running call lost its lease, and is asked to cancel");
            }
            ctx.signals().cancel(cause.clone());
        }
    }
}
