//! Repairs, on one job or on a page of them.

use futures::future::join_all;
use serde::Serialize;

use super::{JobHandle, Jobs};
use crate::{
    error::{Error, ErrorKind},
    job::{
        Action, Cursor, JobId, JobState,
        hand::{Reach, Verb},
    },
    queue::{Queue, on_store},
    store::Target,
};

/// What came of [`Jobs::apply`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Applied {
    /// The jobs that the action changed.
    pub changed: u64,
    /// Those whose states did not allow it.
    pub skipped: u64,
    /// Where to go on, if there may be more.
    pub next: Option<Cursor>,
}

impl Queue {
    /// Makes a buried call ready again, with all of its retries. Like a new call, and unlike
    /// [`Action::Kick`], it [resumes](Self::resume) a queue that was drained.
    ///
    /// # Errors
    /// `NotFound` if it is not buried, and otherwise as for a call.
    pub async fn kick(&self, id: JobId) -> Result<(), Error> {
        self.move_buried(id, Verb::Kick).await.inspect(|()| self.resume())
    }

    /// Deletes a buried call.
    ///
    /// # Errors
    /// `NotFound` if it is not buried, and those of the database.
    pub async fn delete(&self, id: JobId) -> Result<(), Error> {
        self.move_buried(id, Verb::Delete).await
    }

    async fn move_buried(&self, id: JobId, verb: Verb) -> Result<(), Error> {
        if on_store!(self.memory(), desk.apply(id, None, verb, &Reach::BuriedCalls))? {
            return Ok(());
        }
        let message = format!("this queue has no buried call with the id {id}");
        Err(Error::new(ErrorKind::NotFound, message))
    }
}

impl JobHandle {
    /// Kicks, hastens, cancels or deletes the job.
    ///
    /// # Errors
    /// `WrongState` if its state does not allow that, and `NotFound`. `Full` if a queue in memory has
    /// no room for a kicked call. Those of the database.
    pub async fn apply(&self, action: &Action) -> Result<(), Error> {
        let info = self.snapshot().await?.info;
        action.check(&info)?;
        if info.state.is_final() {
            return on_store!(self.memory, tracker.purge(&[info.id])).map(drop);
        }
        self.carry_out(action, action.state()).await
    }

    /// For an unfinished job. It may have moved on since it was read, so the store checks at the
    /// write that it is still in `state`.
    async fn carry_out(&self, action: &Action, state: Option<JobState>) -> Result<(), Error> {
        let verb = match action {
            Action::Cancel(reason) => return self.cancel_in(state, reason.clone()).await,
            Action::Kick | Action::RunNow => Verb::Kick,
            Action::Delete => Verb::Delete,
        };
        if !on_store!(self.memory, desk.apply(self.id(), None, verb, &Reach::Any(state)))? {
            let message = format!("job {} is held back by a key, or has just changed", self.id());
            return Err(Error::new(ErrorKind::WrongState, message));
        }
        Ok(())
    }
}

impl Jobs {
    /// Applies `action` to those jobs of one page whose states allow it. For a whole filter, go on
    /// [`after`](Self::after) its `next` until there is none. A job that is made meanwhile is met
    /// only if it also ends meanwhile. One that leaves the listing's [`state`](Self::state) before
    /// its turn is skipped.
    ///
    /// # Errors
    /// As for [`page`](Self::page), and as for [`JobHandle::apply`] but for `WrongState` and
    /// `NotFound`. Some of the page may have been changed.
    pub async fn apply(&self, action: &Action) -> Result<Applied, Error> {
        let mut listing = self.clone();
        listing.filter.state = listing.filter.state.or(action.state());
        let (mut page, mut applied) = (listing.page().await?, Applied::default());
        // Those that have ended come last, and may be millions.
        if *action != Action::Delete && page.jobs.iter().any(|job| job.state.is_final()) {
            page.jobs.retain(|job| !job.state.is_final());
            page.next = None;
        }

        let allowed = page.jobs.iter().filter(|job| action.check(job).is_ok());
        let (ended, unfinished): (Vec<_>, Vec<_>) = allowed.partition(|job| job.state.is_final());
        let change = async |id: JobId| {
            let target = Target { id, owner: None, attempt: None };
            JobHandle { memory: self.memory.clone(), target }
                .carry_out(action, listing.filter.state)
                .await
        };
        // Oldest first, which is the order that they had. Together they share commits.
        let changes: Vec<_> = unfinished.iter().rev().map(|job| change(job.id)).collect();
        for outcome in join_all(changes).await {
            match outcome {
                Ok(()) => applied.changed += 1,
                Err(error)
                    if matches!(error.kind(), ErrorKind::WrongState | ErrorKind::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        if !ended.is_empty() {
            let ids: Vec<_> = ended.iter().map(|job| job.id).collect();
            applied.changed += on_store!(self.memory, tracker.purge(&ids))?;
        }
        Ok(Applied {
            skipped: page.jobs.len() as u64 - applied.changed,
            next: page.next,
            ..applied
        })
    }
}
