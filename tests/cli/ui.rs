//! `ui`.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::Child,
};

use crate::support::*;

on_each_database!(only_the_link_opens_the_dashboard);

struct Served {
    _child: Child,
    port: u16,
    token: String,
}

impl Served {
    async fn start(site: &Site, line: &str) -> Self {
        let (child, mut lines) = start(&mut site.command(line));
        let link = lines.next_line().await.unwrap().unwrap();
        let rest = link.strip_prefix("http://127.0.0.1:").unwrap();
        let (port, token) = rest.split_once("/?token=").unwrap();
        Self { _child: child, port: port.parse().unwrap(), token: token.into() }
    }

    async fn status(&self, request: &str, bearer: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
        let request = format!(
            "{request} HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nAuthorization: Bearer {bearer}\r\n\
             Content-Type: application/json\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
            self.port,
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut line = [0; "HTTP/1.1 200".len()];
        stream.read_exact(&mut line).await.unwrap();
        String::from_utf8_lossy(&line["HTTP/1.1 ".len()..]).into()
    }
}

async fn only_the_link_opens_the_dashboard(site: &Site) {
    let id = site.ready().await;
    let ui = Served::start(site, "ui --port 0").await;
    assert_eq!(ui.status(&format!("GET /?token={}", ui.token), "").await, "200");
    assert_eq!(ui.status(&format!("GET /api/jobs/{id}"), &ui.token).await, "200");
    assert_eq!(ui.status("GET /", "").await, "401");
    assert_eq!(ui.status("GET /api/jobs", "").await, "401");
    site.run(&format!("ui --port {}", ui.port)).await.fails(1, "cannot serve port");

    let read_only = Served::start(site, "ui --read-only").await;
    assert_eq!(read_only.status(&format!("GET /?token={}", ui.token), "").await, "401");
    let delete = format!("POST /api/jobs/{id}/delete");
    assert_eq!(read_only.status(&delete, &read_only.token).await, "403");
    assert_eq!(site.state(id).await, Some(afterward::JobState::Ready));
}
