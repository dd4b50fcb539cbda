//! Throwaway servers and queues, with their backlogs.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::{self, Permissions},
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use afterward::{Put, Queue, Tube};
use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::beanstalkd_server::Server;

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

struct DatabaseServer {
    kind: String,
    folder: TempDir,
}

impl DatabaseServer {
    fn new(name: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        // Under root the server runs as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        Ok(Self { kind: name.to_lowercase().replace("postgresql", "postgres"), folder })
    }

    /// Gives its URL, without TLS, which beanstalkd does not have either.
    fn up(&self) -> Result<String> {
        let no_tls = match &*self.kind {
            "sqlite" => return Ok(format!("sqlite://{}/jobs.db", self.folder.path().display())),
            "postgres" => "sslmode=disable",
            _ => "ssl-mode=disabled",
        };
        Ok(format!("{}?{no_tls}", self.script("up")?.trim()))
    }

    fn script(&self, verb: &str) -> Result<String> {
        let mut command = Command::new("scripts/servers");
        command.args([verb, &self.kind]).arg(self.folder.path()).stderr(Stdio::inherit());
        let output = command.output()?;
        ensure!(output.status.success(), "scripts/servers {verb} {} failed", self.kind);
        Ok(String::from_utf8(output.stdout)?)
    }
}

impl Drop for DatabaseServer {
    fn drop(&mut self) {
        if self.kind != "sqlite" {
            _ = self.script("down");
        }
    }
}
