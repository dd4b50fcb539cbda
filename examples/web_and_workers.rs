//! A web process and two workers that share a database. Kill any of them at any moment, and every
//! call that was acknowledged still runs.
//!
//! ```text
//! cargo run --example web_and_workers --features sqlite    # add `web` or `worker` for just one
//! curl -X POST http://127.0.0.1:3000/signup/7
//! ```
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `DATABASE_URL` | `sqlite://jobs.db` | `postgres://` and `mysql://` need their features |
//! | `TABLE_PREFIX` | `afterward_` | |
//! | `PORT` | 3000 | 0 picks a free one |

use std::{env, io, process::Stdio, thread, time::Duration};

use afterward::{CancellationToken, Queue};
use anyhow::{Context, bail, ensure};
use axum::{Router, extract::Path, http::StatusCode, routing::post};
use tokio::{net::TcpListener, process::Command, signal};

/// A crash can make it run twice.
#[afterward::func]
async fn welcome(user: u64) {
    tokio::time::sleep(Duration::from_millis(200)).await; // A slow mail server.
    println!("welcomed {user}");
}

async fn signup(Path(user): Path<u64>) -> (StatusCode, String) {
    // Once `call` has returned, the job is committed.
    match WELCOME.call(user).await {
        Ok(ticket) => (StatusCode::ACCEPTED, format!("{}\n", ticket.id())),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let stop = stop_signal()?;
    match env::args().nth(1).as_deref() {
        Some("web") => web(stop).await,
        Some("worker") => worker(stop).await,
        Some(role) => bail!("the role is `web` or `worker`, not `{role}`"),
        None => start_all(stop).await,
    }
}

async fn web(stop: CancellationToken) -> anyhow::Result<()> {
    let port: u16 = variable("PORT", "3000").parse().context("PORT is no port number")?;
    let queue = connect(0).await?; // It only produces.
    queue.install()?;

    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, Router::new().route("/signup/{user}", post(signup)))
        .with_graceful_shutdown(stop.cancelled_owned())
        .await?;
    queue.drain(Duration::from_secs(30)).await?;
    Ok(())
}

async fn worker(stop: CancellationToken) -> anyhow::Result<()> {
    let queue = connect(32).await?;
    println!("working as process {}", std::process::id());
    stop.cancelled().await;
    // What has started finishes. The rest stays stored, for the next worker.
    queue.drain(Duration::from_secs(30)).await?;
    println!("drained");
    Ok(())
}

async fn connect(concurrency: usize) -> Result<Queue, afterward::Error> {
    Queue::builder()
        .concurrency(concurrency)
        .lease(Duration::from_secs(5)) // How long a killed worker's jobs wait.
        .table_prefix(variable("TABLE_PREFIX", "afterward_"))
        .connect(variable("DATABASE_URL", "sqlite://jobs.db"))
        .await
}

fn variable(name: &str, default: &str) -> String {
    env::var(name).unwrap_or_else(|_| default.to_owned())
}

/// Stands in for a process manager.
async fn start_all(stop: CancellationToken) -> anyhow::Result<()> {
    let (mut children, mut pipes) = (Vec::new(), Vec::new());
    for role in ["web", "worker", "worker"] {
        let mut command = Command::new(env::current_exe()?);
        let mut child = command.arg(role).env("STOP_AT_EOF", "1").stdin(Stdio::piped()).spawn()?;
        pipes.push(child.stdin.take());
        children.push(child);
    }
    tokio::spawn(async move {
        stop.cancelled().await;
        drop(pipes);
    });
    let mut failures = 0;
    for mut child in children {
        failures += usize::from(!child.wait().await?.success());
    }
    ensure!(failures == 0, "{failures} of the processes failed or were killed");
    Ok(())
}

/// Fires on SIGTERM or Ctrl-C, or when `start_all` closes this process's input.
fn stop_signal() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = signal::windows::ctrl_close()?;

    let stop = CancellationToken::new();
    let on_signal = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => on_signal.cancel(),
            _ = signal::ctrl_c() => on_signal.cancel(),
        }
    });
    if env::var_os("STOP_AT_EOF").is_some() {
        let on_eof = stop.clone();
        thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            on_eof.cancel();
        });
    }
    Ok(stop)
}
