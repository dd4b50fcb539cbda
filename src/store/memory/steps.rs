//! Carries out a [`Step`] on a job in the catalog.

use super::{afterwards::Later, card::Card, describe::Spot, schedule::Locked};
use crate::{
    engine::clock::nanos,
    error::Error,
    job::{
        JobState,
        hand::{BURIED_BY_HAND, Counter, Step},
        track::Ending,
    },
    registry::{Job, Outcome},
};

impl Locked<'_> {
    /// The step is allowed.
    pub(super) fn take_step(&mut self, serial: u64, step: Step, now: u64) -> Result<(), Error> {
        let Some((card, _)) = self.catalog.get(serial) else { return Ok(()) };
        let (was_pending, receipt) = (card.is_pending(), card.call().map(Job::receipt));
        let started = (card.state == JobState::Running).then_some(card.started);
        let is_never_dropped = card.is_never_dropped();
        let to = match step.to {
            Some(to) if !to.is_final() => to,
            Some(to) => {
                self.end_job(serial, Spot::Catalog, Ending::bare(to), None);
                self.dispatch_if_keyed();
                return Ok(());
            }
            None => {
                self.discard_card(serial, Outcome::Gone);
                self.forget(serial);
                self.dispatch_if_keyed();
                return Ok(());
            }
        };
        let is_pending = is_never_dropped || to != JobState::Buried;
        if is_pending && !was_pending {
            self.make_room(1)?;
        }
        self.pending = self.pending + usize::from(is_pending) - usize::from(was_pending);
        if !self.flow.is_empty() {
            self.leave_turnstiles(serial);
        }
        let number = self.catalog.next_number();
        self.catalog.change(serial, |card| follow(card, step, to, now, number));
        self.review(serial, started);

        let Some(receipt) = receipt else { return Ok(()) };
        match to {
            JobState::Waiting => self.later(Later::SetWaiting(receipt)),
            JobState::Buried => {
                self.later(Later::Resolve(receipt, Outcome::Buried(BURIED_BY_HAND.to_owned())));
                self.evict_buried();
            }
            _ => {}
        }
        self.reopen();
        Ok(())
    }

    /// Keeps the buried calls within their bound.
    pub(super) fn evict_buried(&mut self) {
        let calls = &self.catalog.droppable;
        if let Some(&(_, serial)) = calls.first().filter(|_| calls.len() > self.store().max_buried)
            && let Some(card) = self.catalog.remove(serial)
        {
            self.later(Later::Evict(serial, card));
            self.forget(serial);
            self.free_keys(serial);
        }
    }

    /// A call that has gone may have let another go.
    fn dispatch_if_keyed(&mut self) {
        if self.catalog.has_unburied_calls() {
            self.dispatch();
        }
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
        (card.token, card.started) = (number.cast_signed(), now);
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
