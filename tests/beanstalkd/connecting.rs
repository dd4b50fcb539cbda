//! Opening a connection, and taking one over.

use std::process::{Child, Command};

use afterward::{ErrorKind, Peer, Put, Tube};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufStream},
    net::{TcpListener, TcpStream, UnixStream},
    time::Instant,
};

use crate::{
    beanstalkd::{self, Server},
    support::*,
};

#[tokio::test]
async fn a_tube_tells_which_server_it_is_connected_to() {
    let server = Server::start();
    let wanted = server.address().port();
    let tube = Tube::connect(format!("  BEANSTALK://localhost:{wanted}/\n")).await.unwrap();
    std::assert_matches!(tube.peer(), Peer::Beanstalkd { host: "localhost", port } if port == wanted);
    assert_eq!((tube.using(), tube.watching()), ("default", vec!["default"]));
}

#[tokio::test]
async fn a_tube_and_its_futures_can_go_to_other_threads() {
    let server = Server::start();
    let url = server.url();
    let tube = tokio::spawn(async move {
        let mut tube = Tube::connect(url).await.unwrap();
        tube.put_many([Put::new("a")]).await.unwrap();
        tube.reserve().await.unwrap();
        tube
    });
    let tube = tube.await.unwrap();
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| tube.using()).join().unwrap()), "default");
}

#[tokio::test]
async fn a_bad_url_and_a_server_that_is_down_are_told_apart() {
    fails(Tube::connect("127.0.0.1").await, ErrorKind::Config);
    let mut server = Server::start();
    server.stop();
    let text = fails(Tube::connect(server.url()).await, ErrorKind::Unavailable);
    assert!(text.contains(&server.address().to_string()), "{text}");
}

#[tokio::test(start_paused = true)]
async fn connecting_to_a_server_that_says_nothing_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let began = Instant::now();
    let url = format!("beanstalk://{}", listener.local_addr().unwrap());
    fails(Tube::connect(url).await, ErrorKind::Unavailable);
    assert_eq!(began.elapsed().as_secs(), 10);
}

#[tokio::test]
async fn another_kind_of_server_is_refused_with_its_words_escaped() {
    let (ours, mut theirs) = tokio::io::duplex(1024);
    theirs.write_all(b"HTTP/1.1 400 \x1b[31mBad\r\n").await.unwrap();
    let text = fails(Tube::from_stream(ours).await, ErrorKind::Protocol);
    assert!(text.contains(r"HTTP/1.1 400 \u{1b}[31mBad"), "{text}");
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[tokio::test]
async fn a_unix_socket_works_and_cannot_reconnect() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listen = format!("unix:{}", path.display());
    let server = Killed(Command::new(beanstalkd::program()).args(["-l", &listen]).spawn().unwrap());
    eventually("it listens", async || UnixStream::connect(&path).await.is_ok()).await;

    let mut tube = Tube::from_stream(UnixStream::connect(&path).await.unwrap()).await.unwrap();
    std::assert_matches!(tube.peer(), Peer::Stream);
    let id = tube.put(Put::new("hello")).await.unwrap();
    assert_eq!(tube.reserve().await.unwrap().body, "hello");

    drop(server);
    for _ in 0..2 {
        let text = fails(tube.delete(id).await, ErrorKind::ConnectionLost);
        assert!(text.contains("cannot reconnect"), "{text}");
    }
}

#[tokio::test]
async fn a_used_stream_keeps_its_tubes_and_its_reservation() {
    let server = Server::start();
    let mut stream = TcpStream::connect(server.address()).await.unwrap();
    let said = "use a\r\nwatch a\r\nwatch 12\r\nignore default\r\nput 0 0 99 1\r\nx\r\nreserve\r\n";
    let heard = "USING a\r\nWATCHING 2\r\nWATCHING 3\r\nWATCHING 2\r\nINSERTED 1\r\n\
                 RESERVED 1 1\r\nx\r\n";
    stream.write_all(said.as_bytes()).await.unwrap();
    stream.read_exact(&mut vec![0; heard.len()]).await.unwrap();

    // A buffered stream sends nothing unless it is flushed.
    let mut tube = Tube::from_stream(BufStream::new(stream)).await.unwrap();
    assert_eq!((tube.using(), tube.watching()), ("a", vec!["12", "a"]));
    tube.complete(tube.job_id(1)).await.unwrap();
}
