//! A web page starts a long export, shows its progress and log as they come, can cancel it, and
//! downloads the result. A second process does the work.
//!
//! ```text
//! cargo run --example export --features sqlite    # add `web` or `worker` for just one
//! ```
//!
//! Then open <http://127.0.0.1:3000>.
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `DATABASE_URL` | `sqlite://exports.db` | `postgres://` and `mysql://` need their features |
//! | `TABLE_PREFIX` | `afterward_` | |
//! | `PORT` | 3000 | 0 picks a free one |

mod orders;
mod processes;
mod routes;
mod visitor;

use std::{env, io, time::Duration};

use afterward::{CancellationToken, Queue};
use anyhow::{Context, bail};
use tokio::net::TcpListener;

const DRAIN_LIMIT: Duration = Duration::from_secs(30);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let stop = processes::stop_signal()?;
    match env::args().nth(1).as_deref() {
        Some("web") => web(stop).await,
        Some("worker") => worker(stop).await,
        Some(role) => bail!("the role is `web` or `worker`, not `{role}`"),
        None => processes::beside_a_worker(web(stop)).await,
    }
}

async fn web(stop: CancellationToken) -> anyhow::Result<()> {
    let port: u16 = variable("PORT", "3000").parse().context("PORT is no port number")?;
    let queue = connect(0).await?; // It runs nothing itself.
    let listener = TcpListener::bind(("127.0.0.1", port))
        .await
        .with_context(|| format!("cannot listen on port {port}; set PORT to another"))?;
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, routes::router(queue.clone(), stop.clone()))
        .with_graceful_shutdown(stop.cancelled_owned())
        .await?;
    queue.drain(DRAIN_LIMIT).await?;
    Ok(())
}

async fn worker(stop: CancellationToken) -> anyhow::Result<()> {
    let queue = connect(4).await?;
    println!("working as process {}", std::process::id());
    stop.cancelled().await;
    queue.drain(DRAIN_LIMIT).await?;
    println!("drained");
    Ok(())
}

async fn connect(concurrency: usize) -> Result<Queue, afterward::Error> {
    Queue::builder()
        .concurrency(concurrency)
        .lease(Duration::from_secs(5)) // How long a killed worker's exports wait.
        .table_prefix(variable("TABLE_PREFIX", "afterward_"))
        .connect(variable("DATABASE_URL", "sqlite://exports.db"))
        .await
}

fn variable(name: &str, default: &str) -> String {
    env::var(name).unwrap_or_else(|_| default.to_owned())
}
