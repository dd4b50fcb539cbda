//! Waiting for a job.
//!
//! A server that waits hears nothing until it has answered. So it is asked to wait a second at a
//! time, and a reserve takes over the wait of one that was dropped before it.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{
    Client,
    command::Command,
    link::{Line, SLICE},
    reply::Reply,
    wire::PATIENCE,
};
use crate::{
    error::Error,
    job::{JobId, TubeJob},
};

/// Each slice runs a little over, which must not turn the last of a whole number into a fraction.
const NEARLY_A_SLICE: Duration = SLICE.saturating_sub(Duration::from_millis(20));

/// How often to look during a last fraction of a second, where a wait could not be cut short.
const GLANCE: Duration = Duration::from_millis(25);

impl Client {
    pub async fn reserve(&mut self, limit: Duration) -> Result<Option<TubeJob>, Error> {
        let began = Instant::now();
        let left = || limit.saturating_sub(began.elapsed());
        let mut line = self.link.line_as_left(&self.selection).await?;
        let inherited = match line.abandoned_reserve() {
            Some(true) if !limit.is_zero() => {
                let Ok(job) = timeout(limit.min(PATIENCE * 2), line.reserved()).await else {
                    return Ok(None);
                };
                job?
            }
            Some(true) if line.is_replaceable() => None,
            Some(_) => line.reserved().await?,
            None => None,
        };
        if inherited.is_some() {
            return Ok(inherited);
        }
        line.clear(&self.selection).await?;

        // However short the limit, the first answer is waited for, so that a ready job is found.
        let mut job = line.reserve(left() >= NEARLY_A_SLICE).await?;
        while job.is_none() {
            job = match left() {
                Duration::ZERO => break,
                left if left >= NEARLY_A_SLICE => line.reserve(true).await?,
                left if line.is_replaceable() => {
                    let Ok(job) = timeout(left, line.reserve(true)).await else { break };
                    job?
                }
                // A wait that outlived this call would hold up the next command.
                left => {
                    sleep(left.min(GLANCE)).await;
                    line.reserve(false).await?
                }
            };
        }
        Ok(job)
    }

    pub async fn reserve_job(&mut self, id: JobId) -> Result<Option<TubeJob>, Error> {
        let mut line = self.line().await?;
        let Some(job) = line.number(id) else { return Ok(None) };
        match line.ask(Command::ReserveJob(job)).await? {
            Reply::Reserved(number, body) if number == job => Ok(Some(TubeJob { id, body })),
            Reply::NotFound => Ok(None),
            other => Err(line.unexpected(&other)),
        }
    }
}

impl Line<'_> {
    async fn reserve(&mut self, waits: bool) -> Result<Option<TubeJob>, Error> {
        self.connection().send(Command::Reserve { waits });
        self.reserved().await
    }

    async fn reserved(&mut self) -> Result<Option<TubeJob>, Error> {
        match self.reply().await? {
            Reply::Reserved(job, body) => Ok(Some(TubeJob { id: self.id(job), body })),
            Reply::TimedOut => Ok(None),
            other => Err(self.unexpected(&other)),
        }
    }
}
