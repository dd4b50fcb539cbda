//! Fetches pages from an API as fast as each account's rate limit allows. The API is a small server
//! in this process, which refuses an account's fourth request within a second.
//!
//! ```text
//! cargo run --example api_client
//! ```

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use afterward::{JobContext, Queue, Quota};
use anyhow::{Context, ensure};
use axum::{Router, extract::Path, http::StatusCode, routing::get};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

/// A little under the API's limit, since requests may bunch up on the way.
const PER_ACCOUNT: Quota = Quota::new().rate(3, Duration::from_millis(1200));

#[afterward::func(max_running = 4, backoff = "1s", timeout = "10s")]
async fn fetch(ctx: JobContext, account: String, page: u32) -> anyhow::Result<String> {
    let mut stream = TcpStream::connect(ctx.state::<SocketAddr>()?).await?;
    stream.write_all(format!("GET /{account}/{page} HTTP/1.0\r\n\r\n").as_bytes()).await?;
    let mut response = String::new();
    stream.read_to_string(&mut response).await?;
    let (head, body) = response.split_once("\r\n\r\n").context("the response is cut short")?;
    ensure!(head.split(' ').nth(1) == Some("200"), "{body}");
    Ok(body.to_owned())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let queue = Queue::builder()
        .state(start_api().await?)
        .on_failure(|failure| println!("failed: {}", failure.error))
        .build()?;
    queue.install()?;

    // Ada's later pages wait for her quota, and Bob's go past them.
    let (began, mut tickets) = (Instant::now(), Vec::new());
    for (account, pages) in [("ada", 7), ("bob", 2)] {
        let limited = FETCH.limit(account, PER_ACCOUNT);
        for page in 1..=pages {
            tickets.push(limited.call(account.to_owned(), page).await?);
        }
    }
    for ticket in tickets {
        println!("{}", ticket.wait().await?);
    }
    println!("took {} ms", began.elapsed().as_millis());
    queue.shutdown(Duration::from_secs(10)).await?;
    Ok(())
}

async fn start_api() -> anyhow::Result<SocketAddr> {
    let served = Arc::new(Mutex::new(HashMap::<String, Vec<Instant>>::new()));
    let page = move |Path((account, page)): Path<(String, u32)>| async move {
        let mut served = served.lock().unwrap();
        let recent = served.entry(account.clone()).or_default();
        recent.retain(|time| time.elapsed() < Duration::from_secs(1));
        if recent.len() >= 3 {
            return (StatusCode::TOO_MANY_REQUESTS, "too many requests".to_owned());
        }
        recent.push(Instant::now());
        (StatusCode::OK, format!("page {page} of {account}"))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let api = Router::new().route("/{account}/{page}", get(page));
    tokio::spawn(axum::serve(listener, api).into_future());
    Ok(address)
}
