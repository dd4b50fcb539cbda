//! What a drain reports, as its value or in its error.

use std::{collections::BTreeMap, fmt::Write, sync::atomic::Ordering::Relaxed};

use super::CancelledCall;
use crate::{
    error::{Error, ErrorKind},
    job::JobId,
    registry::Outcome,
    store::memory::{Cut, Memory},
};

/// What a drain left undone.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Drained {
    /// The calls that it cut, in the order in which they were made. They are no longer in the
    /// queue: [`restore`](crate::Queue::restore) them, save them, or let them go.
    pub cancelled: Vec<CancelledCall>,
    /// How many futures from [`spawn`](crate::Queue::spawn) or [`spawn_after`](crate::Queue::spawn_after) it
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
    /// The same for unfinished [outside work](crate::Queue::create).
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

/// Tells the cut calls' tickets, and warns once for each function.
pub(super) fn report(memory: &Memory, cut: Cut) -> Drained {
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

pub(super) fn deadline_missed(drained: Drained) -> Error {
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
    /// that [`Queue::restore`](crate::Queue::restore) did not place. Empty for any other error.
    pub fn into_cancelled(self) -> Vec<CancelledCall> {
        match self.into_drained() {
            Ok(drained) => drained.cancelled,
            Err(error) => error.into_carried().unwrap_or_default(),
        }
    }
}
