//! The dashboard, on a queue in memory that does the background work of an imaginary shop.
//!
//! ```text
//! cargo run --example dashboard --features dashboard    # set PORT to choose one
//! ```

mod shop;
mod traffic;

use std::{env, time::Duration};

use afterward::{Queue, Schedule, dashboard::Dashboard, http::Access};
use anyhow::Context;
use axum::Router;
use tokio::{net::TcpListener, signal};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let port: u16 = env::var("PORT").map_or(Ok(0), |port| port.parse()).context("bad PORT")?;
    let every = |seconds| Schedule::every(Duration::from_secs(seconds));
    let queue = Queue::builder()
        .concurrency(16) // Few enough that a rush has to wait.
        .schedule(every(20), &shop::SYNC_STOCK, "rotterdam".to_owned())
        .schedule(every(45), &shop::EXPORT_ORDERS, 30_000)
        .schedule(every(3600).name("hourly export"), &shop::EXPORT_ORDERS, 200_000)
        .build()?;
    queue.install()?;
    // A queue in memory records its activity only once it has been asked for it.
    queue.activity(Duration::from_secs(1), Duration::from_secs(1)).await?;
    traffic::seed().await?;

    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(anyhow::Error::msg)?;
    let token = format!("{:032x}", u128::from_le_bytes(secret));
    let dashboard = Dashboard::new(&queue, Access::token(&token)?);
    let app = Router::new().nest_service("/jobs", dashboard.router::<()>());

    #[cfg(unix)]
    let mut stop = signal::unix::signal(signal::unix::SignalKind::interrupt())?;
    #[cfg(windows)]
    let mut stop = signal::windows::ctrl_c()?;

    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("Open http://{}/jobs?token={token}", listener.local_addr()?);
    println!("Press Ctrl-C to stop.");
    tokio::select! {
        served = axum::serve(listener, app).into_future() => served?,
        failed = traffic::run() => failed?,
        _ = stop.recv() => {}
    }

    // A paused tube's jobs would hold the drain up.
    for tube in queue.paused_tubes().await? {
        queue.resume_tube(tube).await?;
    }
    println!("draining with {} jobs running", queue.counts().await?.running);
    let drained = queue.shutdown(Duration::from_secs(30)).await?;
    println!("drained; {} jobs that were not yet due are dropped", drained.cancelled.len());
    Ok(())
}
