//! What must wait until the schedule's lock is released, since it wakes a task or runs users' code.

use tokio::sync::watch;

use super::{Memory, catalog::Card, ended::Ended, tracks::Track};
use crate::{
    context::JobContext,
    job::{JobId, life::CancelCause},
    registry::{Job, Outcome, Receipt},
};

pub(super) enum Later {
    Resolve(Receipt, Outcome),
    SetWaiting(Receipt),
    Signal(watch::Sender<()>),
    RingFinders(&'static str),
    Cancel(JobContext, CancelCause),
    /// A buried call that there is no room for.
    Evict(u64, Box<Card>),
    StartSweeper,
    DropJob(Job),
    DropBody(bytes::Bytes),
    DropEnded(Ended),
    DropTrack(Box<Track>),
}

impl Later {
    pub fn wakes_a_task(&self) -> bool {
        !matches!(self, Self::DropEnded(_))
    }

    #[inline(never)]
    pub fn run_all(tasks: &mut Vec<Self>, store: &Memory) {
        tasks.drain(..).for_each(|task| task.run(store));
    }

    fn run(self, store: &Memory) {
        match self {
            Self::Resolve(receipt, outcome) => _ = receipt.resolve(outcome),
            Self::SetWaiting(receipt) => _ = receipt.set_waiting(),
            Self::Signal(signal) => signal.send_replace(()),
            Self::RingFinders(function) => store.lobby.ring(function, ""),
            Self::Cancel(ctx, cause) => ctx.signals().cancel(cause),
            Self::Evict(serial, card) => {
                let Some(job) = card.call() else { return };
                // Its own runner may not have told its ticket yet.
                job.resolve(Outcome::Buried(job.history().errors.pop().unwrap_or_default()));
                let (function, id) = (job.spec().name, JobId { origin: store.origin, serial });
                let limit = store.max_buried;
                tracing::error!(function, %id, limit, "dropped the oldest buried call");
            }
            Self::StartSweeper => super::sweeper::spawn(store),
            Self::DropJob(job) => drop(job),
            Self::DropBody(body) => drop(body),
            Self::DropEnded(ended) => drop(ended),
            Self::DropTrack(track) => drop(track),
        }
    }
}
