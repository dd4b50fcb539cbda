//! Takes a database away from one process.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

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
