//! Putting jobs, one at a time or pipelined.

use super::{Client, command::Command, link::Line, reply::Reply, stats::Server};
use crate::{
    error::{Error, ErrorKind},
    job::{JobId, Put},
    tube::connect::Stored,
};

/// How far sending runs ahead of the replies. That bounds the buffer, and how many puts still go
/// through after one is refused or the future is dropped.
const WINDOW_JOBS: usize = 512;
const WINDOW_BYTES: usize = 128 << 10;

impl Client {
    pub async fn put(&mut self, job: Put) -> Result<JobId, Error> {
        let mut line = self.line().await?;
        check(&job, line.server())?;
        line.connection().send(Command::Put(&job));
        line.inserted().await
    }

    pub async fn put_many(&mut self, jobs: Vec<Put>) -> Result<Vec<JobId>, Error> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let mut line = self.line().await?;
        jobs.iter().try_for_each(|job| check(job, line.server()))?;

        let count = jobs.len();
        let mut unsent = jobs.into_iter();
        let mut ids = Vec::with_capacity(count);
        let mut failure = None;
        loop {
            let connection = line.connection();
            // Topped up by halves, so that one write carries many puts.
            if failure.is_none() && connection.owed().len() <= WINDOW_JOBS / 2 {
                while connection.owed().len() < WINDOW_JOBS
                    && (connection.owed().is_empty()
                        || connection.wire.unsent_bytes() < WINDOW_BYTES)
                    && let Some(job) = unsent.next()
                {
                    connection.send(Command::Put(&job));
                }
            }
            if connection.owed().is_empty() {
                break;
            }
            match line.inserted().await {
                Ok(id) => ids.push(Some(id)),
                Err(error) => {
                    ids.push(error.stored().first().copied().flatten());
                    // The loss of the reservations must be told, whatever was refused before.
                    if failure.is_none() || line.connection().is_broken() {
                        failure = Some(error);
                    }
                }
            }
        }
        let Some(error) = failure else { return Ok(ids.into_iter().flatten().collect()) };
        ids.resize(count, None);
        let stored = ids.iter().flatten().count();
        let tally =
            format!("{stored} of the {count} jobs are known to be stored: see `Error::stored`");
        Err(error.followed_by(tally).carrying(Stored(ids)))
    }
}

impl Line<'_> {
    async fn inserted(&mut self) -> Result<JobId, Error> {
        match self.reply().await? {
            Reply::Inserted(job) => Ok(self.id(job)),
            Reply::InsertedBuried(job) => {
                let id = self.id(job);
                Err(buried_instead(id).carrying(Stored(vec![Some(id)])))
            }
            other => Err(self.unexpected(&other)),
        }
    }
}

pub(super) fn buried_instead(id: JobId) -> Error {
    let message = format!("beanstalkd is out of memory, and has buried job {id}; kick it later");
    Error::new(ErrorKind::Full, message)
}

/// The server would refuse a large body too, but only after the jobs before it were stored.
fn check(job: &Put, Server { max_body_bytes, .. }: Server) -> Result<(), Error> {
    if job.function.is_some() {
        return Err(super::no_functions());
    }
    if job.body.len() <= max_body_bytes {
        return Ok(());
    }
    let message = format!(
        "the job's body takes {} bytes and this server's limit is {max_body_bytes}; raise that \
         with beanstalkd's -z, or keep the data elsewhere and put a key to it",
        job.body.len(),
    );
    Err(Error::new(ErrorKind::TooLarge, message))
}
