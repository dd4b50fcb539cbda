//! Carries out a [`Step`] on a job in the catalog.

use super::{
    Memory,
    catalog::{Body, Card},
    schedule::Locked,
};
use crate::{
    engine::clock::nanos,
    error::Error,
    job::{
        JobId, JobState,
        hand::{BURIED_BY_HAND, Counter, Step},
    },
    registry::{Outcome, Output, Receipt},
};

/// What is left to do once the lock is released, since it wakes tasks or runs users' code.
#[derive(Default)]
#[must_use]
pub(super) struct Aftermath {
    removed: Option<Box<Card>>,
    told: Option<(Receipt, Option<JobState>)>,
    evicted: Option<(u64, Box<Card>)>,
}

impl Locked<'_> {
    /// The step is allowed. Follow with [`dispatch`](Self::dispatch) if the job may be a call.
    pub(super) fn take_step(
        &mut self,
        serial: u64,
        step: Step,
        now: u64,
    ) -> Result<Aftermath, Error> {
        let mut aftermath = Aftermath::default();
        let Some((card, _)) = self.catalog.get(serial) else { return Ok(aftermath) };
        let (was_pending, receipt) = (card.is_pending(), card.call().map(|job| job.receipt()));
        let is_pending = step.keeps() && (receipt.is_none() || step.to != Some(JobState::Buried));
        if is_pending && !was_pending {
            self.make_room(1)?;
        }
        self.pending = self.pending + usize::from(is_pending) - usize::from(was_pending);

        match step.to.filter(|_| step.keeps()) {
            None => aftermath.removed = self.catalog.remove(serial),
            Some(to) => {
                let number = self.catalog.next_number();
                self.catalog.change(serial, |card| follow(card, step, to, now, number));
            }
        }
        if let Some(receipt) = receipt {
            aftermath.told = Some((receipt, step.to));
            aftermath.evicted = self.evict_buried().evicted;
            self.reopen();
        }
        Ok(aftermath)
    }

    /// Keeps the buried calls within their bound.
    pub(super) fn evict_buried(&mut self) -> Aftermath {
        let calls = &self.catalog.buried_calls;
        let oldest = calls.first().copied().filter(|_| calls.len() > self.store().max_buried);
        let evicted = oldest.and_then(|(_, serial)| Some((serial, self.catalog.remove(serial)?)));
        Aftermath { evicted, ..Aftermath::default() }
    }
}

fn follow(card: &mut Card, step: Step, to: JobState, now: u64, number: u64) {
    if let Some(job) = card.call() {
        match (card.state, to) {
            (JobState::Buried, JobState::Ready) => job.change_history(|own| own.attempts = 0),
            (_, JobState::Buried) => {
                job.change_history(|own| own.record_error(BURIED_BY_HAND.to_owned()));
            }
            _ => job.set_ready(),
        }
    }
    step.counts.into_iter().for_each(|counter| card.add_one(counter));
    if step.counts == Some(Counter::Reserves) {
        card.token = number.cast_signed();
    }
    card.priority = step.priority.unwrap_or(card.priority);
    card.delay = step.delay.map_or(card.delay, nanos);
    card.state = to;
    card.time = match to {
        JobState::Running => now.saturating_add(card.ttr),
        JobState::Buried => number,
        _ => now.saturating_add(card.delay),
    };
}

impl Aftermath {
    pub fn finish(self, store: &Memory) {
        match self.told {
            Some((receipt, None)) => _ = receipt.resolve(Outcome::Gone),
            Some((receipt, Some(JobState::Waiting))) => _ = receipt.set_waiting(),
            Some((receipt, Some(JobState::Buried))) => {
                receipt.resolve(Outcome::Buried(BURIED_BY_HAND.to_owned()));
            }
            Some((receipt, Some(JobState::Finished))) => {
                receipt.resolve(Outcome::Finished(Output::Json("null".to_owned())));
            }
            Some((receipt, Some(JobState::Aborted))) => _ = receipt.resolve(Outcome::Aborted),
            Some(_) | None => {}
        }
        drop(self.removed);
        if let Some((serial, card)) = self.evicted
            && let Body::Call(job) = card.body
        {
            // Its own runner may not have told its ticket yet.
            job.resolve(Outcome::Buried(job.history().errors.pop().unwrap_or_default()));
            let (function, id) = (job.spec().name, JobId { origin: store.origin, serial });
            tracing::error!(function, %id, limit = store.max_buried, "dropped the oldest buried call");
        }
    }
}
