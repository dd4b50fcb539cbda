//! As little of HTTP as a benchmark needs, so that the client takes little from the server.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use axum::Router;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};

pub const TOKEN: &str = "0123456789abcdef";

pub struct Server(SocketAddr, JoinHandle<std::io::Result<()>>);

impl Server {
    pub async fn start(router: Router) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self(listener.local_addr()?, tokio::spawn(axum::serve(listener, router).into_future())))
    }

    pub async fn connect(&self) -> Result<Client> {
        Ok(Client(BufReader::new(TcpStream::connect(self.0).await?)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.1.abort();
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    /// A POST if it has a body. Fails unless the status is 2xx.
    pub async fn ask(&mut self, path: &str, body: &str) -> Result<Vec<u8>> {
        let (method, length) = (if body.is_empty() { "GET" } else { "POST" }, body.len());
        let request = format!(
            "{method} {path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {TOKEN}\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.0.write_all(request.as_bytes()).await?;
        let mut head = String::new();
        while self.0.read_line(&mut head).await? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut answer = vec![0; length.map_or(Ok(0), str::parse)?];
        self.0.read_exact(&mut answer).await?;
        ensure!(
            head.starts_with("HTTP/1.1 2"),
            "{path}: {head}{}",
            String::from_utf8_lossy(&answer)
        );
        Ok(answer)
    }
}
