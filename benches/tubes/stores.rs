//! Throwaway servers and queues, with their backlogs.

use std::{
    collections::{HashMap, hash_map::Entry},
    net::SocketAddr,
    process::Command,
};

use afterward::{Put, Queue, Tube};
use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{beanstalkd_server::Server, database::DatabaseServer};

/// Small jobs of the default priority, from a few tubes at once, since that fills a database sooner.
async fn fill(tubes: Vec<Tube>, jobs: usize) -> Result<()> {
    const CHUNK: usize = 5_000;
    let count = tubes.len();
    let fillers = tubes.into_iter().enumerate().map(async |(index, mut tube)| {
        for start in (0..jobs).step_by(CHUNK).skip(index).step_by(count) {
            tube.put_many(vec![Put::new([b'x'; 100]); CHUNK.min(jobs - start)]).await?;
        }
        anyhow::Ok(())
    });
    futures::future::try_join_all(fillers).await?;
    // Or the backlog would be written out during the measurement.
    ensure!(Command::new("sync").status()?.success());
    Ok(())
}

/// A server for each size of backlog, started when it is first asked for.
pub struct Beanstalkd {
    has_log: bool,
    servers: HashMap<usize, (Server, TempDir)>,
}

impl Beanstalkd {
    pub fn without_log() -> Self {
        Self { has_log: false, servers: HashMap::new() }
    }

    pub fn with_synced_log() -> Self {
        Self { has_log: true, servers: HashMap::new() }
    }

    pub async fn with_backlog(&mut self, jobs: usize) -> Result<SocketAddr> {
        let vacant = match self.servers.entry(jobs) {
            Entry::Occupied(known) => return Ok(known.get().0.address()),
            Entry::Vacant(vacant) => vacant,
        };
        let folder = TempDir::new()?;
        let log = folder.path().display().to_string();
        // The log is filled without syncing, which would take minutes, and then read by a restart.
        let mut server =
            if self.has_log { Server::start_with(&["-b", &log, "-F"]) } else { Server::start() };
        fill(vec![Tube::connect(server.url()).await?], jobs).await?;
        if self.has_log {
            server.stop();
            server = Server::start_with(&["-b", &log, "-f", "0"]);
        }
        let stats = Tube::connect(server.url()).await?.tube_stats("default").await?;
        ensure!(stats.is_some_and(|stats| stats.ready == jobs as u64), "the backlog is incomplete");
        Ok(vacant.insert((server, folder)).0.address())
    }
}

/// One of our stores, with its defaults but for the capacity in memory.
pub struct Store {
    queue: Queue,
    backlog: usize,
    _server: Option<DatabaseServer>,
}

impl Store {
    pub async fn open(name: &str) -> Result<Self> {
        if name == "memory" {
            let queue = Queue::builder().capacity(usize::MAX).build()?;
            return Ok(Self { queue, backlog: 0, _server: None });
        }
        let server = DatabaseServer::new(name)?;
        let queue = Queue::builder().connect(server.up()?).await?;
        Ok(Self { queue, backlog: 0, _server: Some(server) })
    }

    /// The backlog can only grow.
    pub async fn with_backlog(&mut self, jobs: usize) -> Result<&Queue> {
        if jobs > self.backlog {
            fill(vec![self.queue.tube(), self.queue.tube()], jobs - self.backlog).await?;
            self.backlog = jobs;
        }
        Ok(&self.queue)
    }
}
