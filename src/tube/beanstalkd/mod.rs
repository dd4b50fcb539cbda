//! A tube's back end on a real beanstalkd.
//!
//! From the top: [`Client`] turns a tube's methods into commands. A [`link`] lends it a
//! [`connection`], which pairs commands with replies over a [`wire`]. Between commands the
//! connection rests in a [`dock`].

mod address;
mod command;
mod connection;
mod dock;
mod fault;
#[cfg(test)]
mod fuzz;
mod greeting;
mod link;
mod outbox;
mod put;
mod reply;
mod reserve;
mod stats;
mod wire;

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

use self::{
    address::Address,
    command::Command,
    fault::Fault,
    link::{Line, Link},
    reply::Reply,
};
use super::{
    Peer,
    selection::{Change, Selection},
};
use crate::{
    error::{Error, ErrorKind},
    job::{JobId, JobState, JobStats, TubeJob, TubeStats, hand::Verb},
};

pub(super) struct Client {
    /// What the server has been told, or is about to be.
    pub selection: Selection,
    link: Link,
}

impl Client {
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let (address, selection) = (Address::parse(url)?, Selection::default());
        let session = greeting::dial(address.clone(), selection.clone()).await?;
        Ok(Self { selection, link: Link::new(Some(address), session) })
    }

    pub async fn take_over(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> Result<Self, Error> {
        let (session, selection) = greeting::take_over(stream).await?;
        Ok(Self { selection, link: Link::new(None, session) })
    }

    pub fn peer(&self) -> Peer<'_> {
        match &self.link.address {
            Some(Address { host, port }) => Peer::Beanstalkd { host, port: *port },
            None => Peer::Stream,
        }
    }

    pub fn origin(&self) -> u64 {
        self.link.server.origin
    }

    async fn line(&mut self) -> Result<Line<'_>, Error> {
        self.link.line(&self.selection).await
    }

    pub async fn select(&mut self, change: Change) -> Result<(), Error> {
        let mut line = self.link.line(&self.selection).await?;
        let before = self.selection.clone();
        line.connection().send_change(&change);
        // Noted first, since the commands go ahead even if this future is dropped.
        self.selection.apply(&change);
        // Any failure ends the connection, and with it whatever part had been done.
        line.settle().await.inspect_err(|_| self.selection = before)
    }

    pub async fn apply(&mut self, id: JobId, verb: Verb) -> Result<bool, Error> {
        let mut line = self.line().await?;
        let Some(job) = line.number(id) else { return Ok(false) };
        let command = match verb {
            Verb::Touch => Command::Touch(job),
            Verb::Bury { priority } => Command::Bury { job, priority },
            Verb::Kick => Command::KickJob(job),
            Verb::Delete => Command::Delete(job),
            Verb::Release { priority: Some(priority), delay } => {
                Command::Release { job, priority, delay }
            }
            Verb::Release { priority: None, delay } => {
                let priority = line.read(Command::JobStats(job), stats::priority).await?;
                let Some(priority) = priority else { return Ok(false) };
                Command::Release { job, priority, delay }
            }
            // A delete alone would also take a job whose reservation has lapsed. The touch shows
            // that it has not, and leaves at least a second for the delete.
            Verb::Complete | Verb::Abort => {
                if !line.act(Command::Touch(job)).await? {
                    return Ok(false);
                }
                Command::Delete(job)
            }
            Verb::Reserve | Verb::LetGo => unreachable!("only a store applies {verb:?}"),
        };
        line.act(command).await
    }

    pub async fn kick(&mut self, bound: u64) -> Result<u64, Error> {
        let mut line = self.line().await?;
        match line.ask(Command::Kick(bound)).await? {
            Reply::KickedMany(count) => Ok(count),
            other => Err(line.unexpected(&other)),
        }
    }

    pub async fn pause(&mut self, tube: &str, time: Duration) -> Result<bool, Error> {
        self.line().await?.act(Command::Pause(tube, time)).await
    }

    pub async fn peek(&mut self, id: JobId) -> Result<Option<TubeJob>, Error> {
        let mut line = self.line().await?;
        let Some(job) = line.number(id) else { return Ok(None) };
        line.peek(Command::Peek(job)).await
    }

    pub async fn peek_first(&mut self, state: JobState) -> Result<Option<TubeJob>, Error> {
        let command = match state {
            JobState::Ready => Command::PeekReady,
            JobState::Waiting => Command::PeekDelayed,
            JobState::Buried => Command::PeekBuried,
            _ => return Ok(None),
        };
        self.line().await?.peek(command).await
    }

    pub async fn job_stats(&mut self, id: JobId) -> Result<Option<JobStats>, Error> {
        let mut line = self.line().await?;
        let Some(job) = line.number(id) else { return Ok(None) };
        line.read(Command::JobStats(job), |yaml| stats::job(id, yaml)).await
    }

    pub async fn tube_stats(&mut self, tube: &str) -> Result<Option<TubeStats>, Error> {
        self.line().await?.read(Command::TubeStats(tube), stats::tube).await
    }

    pub async fn tubes(&mut self) -> Result<Vec<String>, Error> {
        let mut line = self.line().await?;
        let tubes = line.read(Command::Tubes, stats::tubes).await?;
        tubes.ok_or_else(|| line.unexpected(&Reply::NotFound))
    }
}

impl Line<'_> {
    /// Gives whether the command found its job or tube.
    async fn act(&mut self, command: Command<'_>) -> Result<bool, Error> {
        match (command, self.ask(command).await?) {
            (Command::Delete(_), Reply::Deleted)
            | (Command::Release { .. }, Reply::Released)
            | (Command::Bury { .. }, Reply::Buried)
            | (Command::Touch(_), Reply::Touched)
            | (Command::KickJob(_), Reply::Kicked)
            | (Command::Pause(..), Reply::Paused) => Ok(true),
            (_, Reply::NotFound) => Ok(false),
            (Command::Release { job, .. }, Reply::Buried) => Err(put::buried_instead(self.id(job))),
            (_, other) => Err(self.unexpected(&other)),
        }
    }

    async fn peek(&mut self, command: Command<'_>) -> Result<Option<TubeJob>, Error> {
        match self.ask(command).await? {
            Reply::Found(job, body) => Ok(Some(TubeJob { id: self.id(job), body })),
            Reply::NotFound => Ok(None),
            other => Err(self.unexpected(&other)),
        }
    }

    async fn read<T>(
        &mut self,
        command: Command<'_>,
        parse: impl FnOnce(&[u8]) -> Result<T, Fault>,
    ) -> Result<Option<T>, Error> {
        match self.ask(command).await? {
            Reply::Yaml(yaml) => parse(&yaml).map(Some).map_err(|fault| self.lose(fault)),
            Reply::NotFound => Ok(None),
            other => Err(self.unexpected(&other)),
        }
    }
}

pub(super) fn no_functions() -> Error {
    let message = "beanstalkd's jobs have no functions; use a tube for each kind of job, or take \
                   the `Tube` from a `Queue`";
    Error::new(ErrorKind::Config, message)
}
