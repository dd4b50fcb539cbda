//! Renews leases, and tells a function when its own is lost.
//!
//! It has a thread and a connection to itself. Functions that block the runtime or use up the
//! application's pool would otherwise lose their leases while they are alive.

use std::{collections::HashSet, sync::Arc, thread};

use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Held, Worker};
use crate::{
    error::{Error, ErrorKind},
    job::{Lease, life::CancelCause},
    store::sql::{
        database::RETRY_PAUSE,
        link::Link,
        verbs::upkeep::{BATCH, Loss},
    },
};

const DUTY: &str = "renew leases";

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
    let mut pause = tick;
    loop {
        sleep(pause).await;
        let leases: Vec<_> = {
            let state = worker.state();
            let old = state.held.iter().filter(|(_, held)| held.since.elapsed() >= tick);
            old.map(|(lease, _)| *lease).collect()
        };
        let renewed = worker.database.note(DUTY, renew(worker, &link, &leases).await);
        pause = renewed.map_or(tick.min(RETRY_PAUSE), |()| tick);
    }
}

async fn renew(worker: &Worker, link: &Link, leases: &[Lease]) -> Result<(), Error> {
    let mut lost = HashSet::new();
    for leases in leases.chunks(BATCH) {
        for (lease, loss) in worker.database.renew(link, leases, worker.settings.lease).await? {
            let is_news = |held: &Held| loss == Loss::Recovered || !held.finishes_itself;
            lost.extend(worker.state().held.get(&lease).is_some_and(is_news).then_some(lease));
        }
    }
    let Some(memory) = worker.memory.upgrade().filter(|_| !lost.is_empty()) else { return Ok(()) };
    memory.withdraw(|lease| lost.contains(&lease));
    for ctx in memory.running() {
        if ctx.lease().is_some_and(|lease| lost.contains(&lease)) && ctx.cancel_cause().is_none() {
            let (function, id) = (ctx.function(), ctx.id());
            tracing::warn!(function, %id, "a running call lost its lease, and is asked to cancel");
            ctx.signals().cancel(CancelCause::LeaseLost);
        }
    }
    Ok(())
}
