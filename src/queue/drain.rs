//! Drain and shutdown.

use std::pin::pin;

use futures::future::{Either, select};

use super::{
    Drained, Limit, Queue,
    drained::{deadline_missed, report},
    is_inside,
};
use crate::error::{Error, ErrorKind};

impl Queue {
    /// Finishes what is due or running, and hands back what is only scheduled.
    ///
    /// - Calls made meanwhile are treated alike, so one drain covers a chain.
    /// - `Ok` means that no function is running, and none starts until the program asks again. It
    ///   is safe to close the database.
    /// - The queue works again afterwards, however the drain ends.
    /// - With a database, it finishes only what has started. Other calls stay stored, and every
    ///   write is done before it returns `Ok`.
    ///
    /// Cancel safe: a drain that is dropped cuts nothing. Drains may overlap; each keeps its own
    /// limit, and each cut call comes back from exactly one of them.
    ///
    /// # Errors
    /// - `DeadlineMissed` if the limit came first. Nothing is killed. [`Error::drained`] tells what
    ///   still runs, and the error carries the cut calls.
    /// - `DrainInsideFunction` when called by one of this queue's functions.
    pub async fn drain(&self, limit: impl Into<Limit>) -> Result<Drained, Error> {
        self.drain_or_shut_down(limit.into(), false).await
    }

    /// A [`drain`](Self::drain) with no way back: afterwards, calls fail with `Closed`, or with a
    /// database are only stored.
    ///
    /// # Errors
    /// As for `drain`, but at the deadline it stops what still runs and hands that back too, with
    /// what never started. A plain `fn` that does not return within 100 ms, or an async function
    /// that blocks its thread for a second, is reported as running and is not handed back.
    pub async fn shutdown(&self, limit: impl Into<Limit>) -> Result<Drained, Error> {
        self.drain_or_shut_down(limit.into(), true).await
    }

    /// Lets stored work, schedules and lines start again after a drain.
    pub fn resume(&self) {
        self.memory().resume();
        #[cfg(feature = "sql")]
        self.sql().inspect(|sql| sql.resume());
    }

    async fn drain_or_shut_down(&self, limit: Limit, closes: bool) -> Result<Drained, Error> {
        let memory = self.memory();
        if is_inside(memory) {
            let message = "a function cannot drain its own queue, since the drain would wait for \
                           it; drain from the program's shutdown path";
            return Err(Error::new(ErrorKind::DrainInsideFunction, message));
        }
        let deadline = pin!(limit.reached(memory));
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            let stored = sql.follow_drain(closes);
            return drain_stored(memory, &stored, memory.begin_drain(closes), deadline).await;
        }
        let draining = memory.begin_drain(closes);
        if let Either::Left((cut, _)) = select(pin!(draining.cut_when_quiet()), deadline).await {
            return Ok(report(memory, cut));
        }
        if closes {
            draining.stop_running().await;
        }
        Err(deadline_missed(report(memory, draining.cut_now())))
    }
}

#[cfg(feature = "sql")]
async fn drain_stored(
    memory: &crate::store::memory::Memory,
    stored: &crate::store::sql::Drain<'_>,
    draining: crate::store::memory::Draining<'_>,
    deadline: impl Future<Output = ()> + Unpin,
) -> Result<Drained, Error> {
    use std::time::Duration;

    /// How long a shutdown waits, past its deadline, to store what it has stopped.
    const WRITE_GRACE: Duration = Duration::from_secs(1);

    /// How long a drain waits to learn how many jobs it leaves to others.
    const COUNT_LIMIT: Duration = Duration::from_secs(1);

    let mut deadline = futures::future::maybe_done(deadline);
    let settled = async {
        // Spawned futures may still be storing calls after the last leased job has ended.
        stored.stored().await;
        draining.quiet().await;
        stored.stored().await;
    };
    if let Either::Left(_) = select(pin!(settled), &mut deadline).await {
        let (count, count_limit) = (pin!(stored.count_left()), pin!(memory.sleep(COUNT_LIMIT)));
        let counts = match select(count, select(count_limit, &mut deadline)).await {
            Either::Left((count, _)) => count,
            Either::Right(_) => None,
        };
        if let Either::Left((cut, _)) = select(pin!(draining.cut_when_quiet()), deadline).await {
            stored.put_to_sleep();
            let (tube_jobs, outside_jobs) = counts.unzip();
            return Ok(Drained { tube_jobs, outside_jobs, ..report(memory, cut) });
        }
    }
    if draining.closes {
        draining.stop_running().await;
        select(pin!(stored.outcomes_stored()), pin!(memory.sleep(WRITE_GRACE))).await;
    }
    let error = deadline_missed(Drained {
        tube_jobs: None,
        outside_jobs: None,
        ..report(memory, draining.cut_now())
    });
    Err(match stored.unstored() {
        0 if stored.is_writing() => error.followed_by("the database has yet to answer a write"),
        0 => error,
        count => error.followed_by(format_args!(
            "the outcomes of {count} more are not stored yet, and if the process ends now they run \
             again"
        )),
    })
}
