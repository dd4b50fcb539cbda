//! Each client's plainest way to put a job, and to reserve and delete one.

use std::{net::SocketAddr, time::Duration};

use afterward::{Put, Tube};
use anyhow::{Result, bail};

use crate::Case;

/// Ahead of the backlog, which therefore stays as it is.
const PRIORITY: u32 = 0;
const TTR_SECONDS: u32 = 60;
const TTR: Duration = Duration::from_secs(TTR_SECONDS as u64);

#[derive(Clone, Copy)]
pub enum Client {
    Ours,
    OursInBulk,
    Beanstalkc,
    Beanstalkd,
    BeanstalkdRs,
    Bsc,
}

pub enum Worker {
    Async(Async),
    Blocking(Blocking),
}

pub enum Async {
    Ours(Tube),
    OursInBulk(Tube),
    BeanstalkdRs(beanstalkd_rs::Connection),
}

pub enum Blocking {
    Beanstalkc(beanstalkc::Beanstalkc),
    Beanstalkd(beanstalkd::Beanstalkd),
    Bsc(bsc::Beanstalk),
}

impl Client {
    pub const PEERS: [Self; 4] =
        [Self::Beanstalkc, Self::Beanstalkd, Self::BeanstalkdRs, Self::Bsc];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ours | Self::OursInBulk => "afterward",
            Self::Beanstalkc => "beanstalkc",
            Self::Beanstalkd => "beanstalkd",
            Self::BeanstalkdRs => "beanstalkd-rs",
            Self::Bsc => "bsc",
        }
    }

    /// The `beanstalkd` crate takes a body from one `read`, and so loses part of a large one.
    pub fn can_do(self, case: Case) -> bool {
        !matches!(self, Self::Beanstalkd) || case.body_bytes < 1000
    }

    pub async fn connect(self, address: SocketAddr) -> Result<Worker> {
        let (host, port) = (address.ip().to_string(), address.port());
        let url = format!("beanstalk://{address}");
        Ok(match self {
            Self::Ours => Worker::Async(Async::Ours(Tube::connect(url).await?)),
            Self::OursInBulk => Worker::Async(Async::OursInBulk(Tube::connect(url).await?)),
            Self::BeanstalkdRs => Worker::Async(Async::BeanstalkdRs(
                beanstalkd_rs::Connection::tcp_connect(&address.to_string()).await?,
            )),
            Self::Beanstalkc => Worker::Blocking(Blocking::Beanstalkc(
                beanstalkc::Beanstalkc::new().host(&host).port(port).connect()?,
            )),
            Self::Beanstalkd => Worker::Blocking(Blocking::Beanstalkd(
                beanstalkd::Beanstalkd::connect(&host, port)?,
            )),
            Self::Bsc => Worker::Blocking(Blocking::Bsc(bsc::Beanstalk::connect(address)?)),
        })
    }
}

impl Async {
    /// Gives how many were put.
    pub async fn put(&mut self, bodies: impl Iterator<Item = Vec<u8>>) -> Result<usize> {
        let job = |body| Put::new(body).priority(PRIORITY).ttr(TTR);
        if let Self::OursInBulk(tube) = self {
            return Ok(tube.put_many(bodies.map(job)).await?.len());
        }
        let mut jobs = 0;
        for body in bodies {
            match self {
                Self::Ours(tube) | Self::OursInBulk(tube) => _ = tube.put(job(body)).await?,
                Self::BeanstalkdRs(client) => {
                    _ = client.put(PRIORITY, 0, TTR_SECONDS, body).await?
                }
            }
            jobs += 1;
        }
        Ok(jobs)
    }

    /// Gives the length of the body.
    pub async fn take(&mut self) -> Result<usize> {
        match self {
            Self::Ours(tube) | Self::OursInBulk(tube) => {
                let job = tube.reserve().await?;
                tube.delete(job.id).await?;
                Ok(job.body.len())
            }
            Self::BeanstalkdRs(client) => {
                let beanstalkd_rs::ReserveResult::Reserved(job) = client.reserve().await? else {
                    bail!("beanstalkd-rs reserved nothing");
                };
                client.delete(job.id).await?;
                Ok(job.body.len())
            }
        }
    }
}

impl Blocking {
    pub fn put(&mut self, body: Vec<u8>) -> Result<()> {
        match self {
            Self::Beanstalkc(client) => _ = client.put(&body, PRIORITY, Duration::ZERO, TTR)?,
            Self::Beanstalkd(client) => {
                client.put(str::from_utf8(&body)?, PRIORITY, 0, TTR_SECONDS)?;
            }
            Self::Bsc(client) => _ = client.put(PRIORITY, Duration::ZERO, TTR, &body)?,
        }
        Ok(())
    }

    /// Gives the length of the body.
    pub fn take(&mut self) -> Result<usize> {
        match self {
            Self::Beanstalkc(client) => {
                let mut job = client.reserve()?;
                job.delete()?;
                Ok(job.body().len())
            }
            Self::Beanstalkd(client) => {
                let (id, body) = client.reserve()?;
                client.delete(id)?;
                Ok(body.len())
            }
            Self::Bsc(client) => {
                let bsc::ReserveResponse::Reserved { id, data } = client.reserve(None)? else {
                    bail!("bsc reserved nothing");
                };
                client.delete(id)?;
                Ok(data.len())
            }
        }
    }
}
