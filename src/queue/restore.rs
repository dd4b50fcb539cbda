//! Puts calls that a drain handed back on a queue again.

#[cfg(feature = "sql")]
use super::stored::Outgoing;
use super::{CancelledCall, Queue, cancelled::Body};
use crate::{engine::clock::nanos, error::Error, job::keys::Caller, store::memory::Memory};
#[cfg(feature = "sql")]
use crate::{
    registry::Job,
    store::sql::{Due, NewJob},
};

impl Queue {
    /// Puts cut calls on this queue, each with its due time, options and attempt. They may come
    /// from any queue, or from a file.
    ///
    /// Their keys apply as for new calls, in the order given. But a debounced one never replaces
    /// the arguments of a call that was made since.
    ///
    /// # Errors
    /// It places every call that it can. The error is that of the first one refused, and
    /// [`Error::into_cancelled`] gives back all that were.
    pub async fn restore(
        &self,
        calls: impl IntoIterator<Item = CancelledCall>,
    ) -> Result<(), Error> {
        if !super::is_inside(self.memory()) {
            self.resume();
        }
        let mut unplaced = Unplaced::default();
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            let (mut encoded, mut jobs) = (Vec::new(), Vec::new());
            for call in calls {
                match call.encode().and_then(|job| sql.check_size(&job).map(|()| job)) {
                    Ok(job) => {
                        jobs.push(job);
                        encoded.push(call);
                    }
                    Err(error) => unplaced.add(error, [call]),
                }
            }
            let store = async { Outgoing::new(self.memory(), jobs)?.store_untracked().await };
            store.await.unwrap_or_else(|error| unplaced.add(error, encoded));
            return unplaced.into_result();
        }
        for call in calls {
            if let Err((error, call)) = call.restore(self.memory()) {
                unplaced.add(error, [call]);
            }
        }
        unplaced.into_result()
    }
}

impl CancelledCall {
    /// Puts the call on `memory`, or gives it back as it was.
    fn restore(self, memory: &Memory) -> Result<(), (Error, Self)> {
        let Self { id, due, body } = self;
        let refused = |error, body| (error, Self { id, due, body });
        let job = match body {
            Body::Live(job) => job.renew(),
            Body::Saved(saved) => {
                saved.decode().map_err(|error| refused(error, Body::Saved(saved)))?
            }
        };
        if memory.settings.encodes
            && let Err(error) = job.encode()
        {
            return Err(refused(error, Body::Live(job)));
        }
        let delay = nanos(memory.clock.reading().until(due));
        let accepted = match job.options().keys.clone() {
            Some(keys) => (memory.accept_keyed(vec![job], &keys, delay, Caller::RESTORE).map(drop))
                .map_err(|(error, mut jobs)| (error, jobs.remove(0))),
            None => memory.accept(job, delay).map(drop),
        };
        accepted.map_err(|(error, job)| refused(error, Body::Live(job)))
    }
}

#[cfg(feature = "sql")]
impl CancelledCall {
    fn encode(&self) -> Result<NewJob, Error> {
        // The due time is by this host's clock, which may not be the database's.
        let due =
            Due::After(self.due.duration_since(std::time::SystemTime::now()).unwrap_or_default());
        let encode = |job: &Job| {
            let mut new = NewJob::of(job, job.options(), due)?;
            new.caller = Caller::RESTORE;
            Ok(new)
        };
        match &self.body {
            Body::Live(job) => encode(job),
            Body::Saved(saved) => encode(&saved.decode()?),
        }
    }
}

/// The calls that a restore did not place, and why not the first.
#[derive(Default)]
struct Unplaced {
    calls: Vec<CancelledCall>,
    error: Option<Error>,
}

impl Unplaced {
    fn add(&mut self, error: Error, calls: impl IntoIterator<Item = CancelledCall>) {
        self.error.get_or_insert(error);
        self.calls.extend(calls);
    }

    fn into_result(self) -> Result<(), Error> {
        let Some(error) = self.error else { return Ok(()) };
        let message = format!(
            "{} calls were not restored, and `Error::into_cancelled` gives them back: {error}",
            self.calls.len(),
        );
        Err(Error::new(error.kind(), message).carrying(self.calls))
    }
}
