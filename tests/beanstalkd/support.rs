//! A server's own view of things, a scripted server, and a slow network.

use std::{fmt::Debug, net::SocketAddr, time::Duration};

use afterward::{Error, ErrorKind, JobId, JobState, Put, Tube};
use futures::FutureExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex},
    net::{TcpListener, TcpStream, tcp},
    time::{Instant, sleep},
};

use crate::beanstalkd::Server;

pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_hours(1);

pub async fn connect(server: &Server) -> Tube {
    Tube::connect(server.url()).await.unwrap()
}

/// Puts a job and reserves it.
pub async fn hold(tube: &mut Tube) -> JobId {
    let id = tube.put(Put::new("held").ttr(HOUR)).await.unwrap();
    assert_eq!(tube.reserve_job(id).await.unwrap().unwrap().id, id);
    id
}

pub async fn state(tube: &mut Tube, id: JobId) -> JobState {
    tube.job_stats(id).await.unwrap().unwrap().state
}

/// Gives the error's text.
#[track_caller]
pub fn fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

/// Polls a command once, which sends it, and drops it.
#[track_caller]
pub fn abandon<T: Debug>(command: impl Future<Output = T>) {
    let answer = tokio::task::unconstrained(command).now_or_never();
    assert!(answer.is_none(), "it was answered at once: {answer:?}");
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < 30 * SECOND, "never happened: {what}");
        sleep(Duration::from_millis(5)).await;
    }
}

/// A connection of its own, for the server's counters.
pub struct Counters(beanstalkc::Beanstalkc);

impl Counters {
    pub fn of(server: &Server) -> Self {
        Self(other_client(server))
    }

    pub fn get(&mut self, name: &str) -> u64 {
        self.0.stats().unwrap()[name].parse().unwrap()
    }
}

pub fn other_client(server: &Server) -> beanstalkc::Beanstalkc {
    beanstalkc::Beanstalkc::new().host("127.0.0.1").port(server.address().port()).connect().unwrap()
}

/// The server's end of a stream, which says only what the test tells it to.
pub struct Script(BufReader<DuplexStream>);

impl Script {
    /// With room for `buffer` bytes in each direction.
    pub async fn with_buffer(buffer: usize) -> (Tube, Self) {
        let (ours, theirs) = duplex(buffer);
        let mut script = Self(BufReader::new(theirs));
        let (tube, ()) = tokio::join!(Tube::from_stream(ours), async {
            script.answer("stats", &yaml("id: 1f\n")).await;
            script.answer("list-tubes-watched", &yaml("- default\n")).await;
            script.answer("list-tube-used", "USING default\r\n").await;
        });
        (tube.unwrap(), script)
    }

    pub async fn start() -> (Tube, Self) {
        Self::with_buffer(1 << 16).await
    }

    /// The next line, or nothing once the client has hung up.
    pub async fn hear(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        line.trim_end().to_owned()
    }

    pub async fn hear_put(&mut self) -> String {
        assert!(self.hear().await.starts_with("put "));
        self.hear().await
    }

    pub async fn say(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    pub async fn answer(&mut self, command: &str, reply: &str) {
        assert_eq!(self.hear().await, command);
        self.say(reply).await;
    }
}

pub fn yaml(text: &str) -> String {
    format!("OK {}\r\n---\n{text}\r\n", text.len() + 4)
}

/// The URL of a way to `server` on which everything takes `lag` longer.
pub async fn lagging(server: SocketAddr, lag: Duration) -> String {
    async fn relay(mut from: tcp::OwnedReadHalf, mut to: tcp::OwnedWriteHalf, lag: Duration) {
        let mut buffer = [0; 4096];
        while let Ok(len @ 1..) = from.read(&mut buffer).await {
            sleep(lag).await;
            _ = to.write_all(&buffer[..len]).await;
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("beanstalk://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let Ok(far) = TcpStream::connect(server).await else { continue };
            let (near, far) = (near.into_split(), far.into_split());
            tokio::spawn(relay(near.0, far.1, lag));
            tokio::spawn(relay(far.0, near.1, lag));
        }
    });
    url
}
