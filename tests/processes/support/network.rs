//! The ways in which a test takes a database away.

use std::{
    io,
    process::{Command, Output},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use tempfile::TempDir;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

use super::Kind;
use crate::databases::Scratch;

/// A server of one test's own, which is stopped and deleted with this.
pub struct Server {
    kind: Kind,
    url: String,
    folder: TempDir,
}

impl Server {
    pub fn new(kind: Kind) -> Self {
        let mut server = Self { kind, url: String::new(), folder: TempDir::new().unwrap() };
        server.url = server.must("up");
        server
    }

    pub fn scratch(&self) -> Scratch {
        let mut scratch = Scratch::new(self.kind);
        scratch.url = self.url.clone();
        scratch
    }

    pub fn crash(&self) {
        self.must("down");
    }

    pub fn restart(&self) {
        assert_eq!(self.must("up"), self.url);
    }

    fn must(&self, verb: &str) -> String {
        let output = self.script(verb).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn script(&self, verb: &str) -> io::Result<Output> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/servers");
        let kind = format!("{:?}", self.kind).to_lowercase();
        Command::new(script).args([verb, &kind]).arg(self.folder.path()).output()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.script("down");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// Connections are closed, and new ones too.
    Cut,
    /// Connections stay open, and nothing passes.
    Silent,
}

/// Stands between a process and a server, and counts its attempts to connect.
pub struct Relay {
    pub url: String,
    flow: watch::Sender<Flow>,
    attempts: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(url: &str) -> Self {
        let (user, rest) = url.rsplit_once('@').expect("a server's URL names a user");
        let (address, database) = rest.split_once('/').expect("a server's URL names a database");
        let default_port = if url.starts_with("postgres") { 5432 } else { 3306 };
        let has_port = address.rsplit_once(':').is_some_and(|(_, end)| end.parse::<u16>().is_ok());
        let server =
            if has_port { address.to_owned() } else { format!("{address}:{default_port}") };

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{user}@{}/{database}", listener.local_addr().unwrap());
        let ((flow, watched), attempts) =
            (watch::channel(Flow::Open), Arc::<AtomicUsize>::default());
        let count = attempts.clone();
        let task = tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                count.fetch_add(1, SeqCst);
                tokio::spawn(pass(client, server.clone(), watched.clone()));
            }
        });
        Self { url, flow, attempts, _task: AbortOnDropHandle::new(task) }
    }

    pub fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }

    pub fn attempts(&self) -> usize {
        self.attempts.load(SeqCst)
    }
}

async fn pass(mut client: TcpStream, server: String, mut flow: watch::Receiver<Flow>) {
    let mut copy = std::pin::pin!(async {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        copy_bidirectional(&mut client, &mut server).await
    });
    loop {
        let now = *flow.borrow_and_update();
        if now == Flow::Cut {
            return;
        }
        tokio::select! {
            biased;
            changed = flow.changed() => if changed.is_err() { return },
            _ = &mut copy, if now == Flow::Open => return,
        }
    }
}
