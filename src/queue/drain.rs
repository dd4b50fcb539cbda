//! Drain and shutdown, and what they report.

use std::{
    collections::BTreeMap,
    fmt::Write,
    pin::pin,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use futures::future::{Either, select};
use tokio_util::sync::CancellationToken;

use super::{CancelledCall, Queue};
use crate::{
    context::JobContext,
    error::{Error, ErrorKind},
    job::JobId,
    registry::Outcome,
    store::memory::{Cut, Memory},
};

/// How long a drain may take: a [`Duration`], an `Instant` (the standard library's or tokio's), or
/// until a [`CancellationToken`] is cancelled.
#[derive(Clone, Debug)]
pub struct Limit(Until);

#[derive(Clone, Debug)]
enum Until {
    Elapsed(Duration),
    Instant(tokio::time::Instant),
    Cancelled(CancellationToken),
}

impl From<Duration> for Limit {
    fn from(duration: Duration) -> Self {
        Self(Until::Elapsed(duration))
    }
}

impl From<Instant> for Limit {
    fn from(instant: Instant) -> Self {
        Self(Until::Instant(instant.into()))
    }
}

impl From<tokio::time::Instant> for Limit {
    fn from(instant: tokio::time::Instant) -> Self {
        Self(Until::Instant(instant))
    }
}

impl From<CancellationToken> for Limit {
    fn from(token: CancellationToken) -> Self {
        Self(Until::Cancelled(token))
    }
}

impl From<&CancellationToken> for Limit {
    fn from(token: &CancellationToken) -> Self {
        token.clone().into()
    }
}

impl Limit {
    fn reached(self, memory: &Memory) -> impl Future<Output = ()> {
        let now = tokio::time::Instant::now;
        match self.0 {
            Until::Elapsed(duration) => Either::Left(memory.sleep(duration)),
            // Unlike `sleep_until`, this cannot overflow near the end of time.
            Until::Instant(instant) => Either::Left(memory.sleep(instant - now())),
            Until::Cancelled(token) => Either::Right(token.cancelled_owned()),
        }
    }
}

/// What a drain left undone.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Drained {
    /// The calls that it cut, in the order in which they were made. They are no longer in the
    /// queue: [`restore`](Queue::restore) them, save them, or let them go.
    pub cancelled: Vec<CancelledCall>,
    /// How many futures from [`spawn`](Queue::spawn) or [`spawn_after`](Queue::spawn_after) it
    /// dropped.
    pub cancelled_futures: usize,
    /// What still ran at the deadline. Empty when the drain is `Ok`.
    pub running: Vec<RunningCall>,
    /// How many calls were due but had yet to start at the deadline. They stay in the queue.
    pub unstarted: usize,
    /// How many jobs it left to [`Tube`](crate::Tube)s: all that were put, and the calls that they
    /// have reserved. In memory these end with the process. `None` if the database did not tell
    /// within the limit, or within a second.
    pub tube_jobs: Option<u64>,
    /// The same for unfinished [outside work](Queue::create).
    pub outside_jobs: Option<u64>,
    /// How many entries it left in [`Line`](crate::Line)s. They end with the process.
    pub line_entries: u64,
}

/// A call that was still running at a drain's deadline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningCall {
    /// The job's id.
    pub id: JobId,
    /// The function's name.
    pub function: String,
    /// Which attempt it is on, counted from 1.
    pub attempt: u32,
}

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
    memory: &Memory,
    stored: &crate::store::sql::Drain<'_>,
    draining: crate::store::memory::Draining<'_>,
    deadline: impl Future<Output = ()> + Unpin,
) -> Result<Drained, Error> {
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

pub(crate) fn is_inside(memory: &Memory) -> bool {
    JobContext::current().is_some_and(|ctx| ctx.host().is_some_and(|own| std::ptr::eq(own, memory)))
}

/// Tells the cut calls' tickets, and warns once for each function.
fn report(memory: &Memory, cut: Cut) -> Drained {
    let mut counts = BTreeMap::<&str, usize>::new();
    for calls in cut.calls.chunk_by(|a, b| a.job.spec().key() == b.job.spec().key()) {
        *counts.entry(calls[0].job.spec().name).or_default() += calls.len();
    }
    for (function, count) in counts {
        tracing::warn!(function, count, "a drain cut calls that had yet to run");
    }

    let (reading, all) = (memory.clock.reading(), cut.calls.len());
    let mut cancelled = Vec::with_capacity(all);
    for entry in cut.calls {
        entry.job.resolve(Outcome::Cut);
        if !entry.job.spec().is_one_off() {
            let id = JobId { origin: memory.origin, serial: entry.serial };
            cancelled.push(CancelledCall::new(id, reading.wall_time_of(entry.rank), entry.job));
        }
    }
    let running = cut.running.iter().map(|ctx| RunningCall {
        id: ctx.id(),
        function: ctx.function().to_owned(),
        attempt: ctx.attempt(),
    });
    Drained {
        cancelled_futures: all - cancelled.len(),
        cancelled,
        running: running.collect(),
        unstarted: cut.unstarted,
        tube_jobs: Some(cut.tube_jobs),
        outside_jobs: Some(cut.outside_jobs),
        line_entries: memory.line_entries.load(Relaxed),
    }
}

fn deadline_missed(drained: Drained) -> Error {
    const NAMED: usize = 10;
    let mut message = format!("the drain's limit came first: {} running", drained.running.len());
    for (index, call) in drained.running.iter().take(NAMED).enumerate() {
        let _ = write!(
            message,
            "{}`{}` {}",
            if index == 0 { " (" } else { ", " },
            call.function,
            call.id
        );
    }
    message += match drained.running.len() {
        0 => "",
        1..=NAMED => ")",
        _ => ", …)",
    };
    let _ = write!(
        message,
        ", {} yet to start, {} handed back in this error; allow more time, or take the calls with \
         `Error::into_cancelled`",
        drained.unstarted,
        drained.cancelled.len(),
    );
    Error::new(ErrorKind::DeadlineMissed, message).carrying(drained)
}

impl Error {
    /// What a drain or a shutdown that missed its deadline left undone.
    pub fn drained(&self) -> Option<&Drained> {
        self.carried()
    }

    /// [`drained`](Self::drained) by value, so that both ends of a drain can be treated alike.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
    /// # let (queue, limit) = (afterward::Queue::builder().build()?, std::time::Duration::ZERO);
    /// let drained = queue.drain(limit).await.or_else(afterward::Error::into_drained)?;
    /// println!("{} cut, {} still running", drained.cancelled.len(), drained.running.len());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Itself, if it is any other error.
    pub fn into_drained(self) -> Result<Drained, Self> {
        match self.drained() {
            Some(_) => Ok(self.into_carried().unwrap_or_default()),
            None => Err(self),
        }
    }

    /// The calls that this error carries: those cut by a drain that missed its deadline, or those
    /// that [`Queue::restore`] did not place. Empty for any other error.
    pub fn into_cancelled(self) -> Vec<CancelledCall> {
        match self.into_drained() {
            Ok(drained) => drained.cancelled,
            Err(error) => error.into_carried().unwrap_or_default(),
        }
    }
}
