//! An axum server that, on SIGTERM, stops listening, drains, and then closes its database.
//!
//! ```text
//! cargo run --example axum_server -- 3000 mail.db    # port 0 picks a free one
//! curl -X POST http://127.0.0.1:3000/signup/7
//! ```

use std::{env, fs::File, io::Write, sync::Arc, time::Duration};

use afterward::{JobContext, Queue};
use anyhow::Context;
use axum::{Router, extract::Path, http::StatusCode, routing::post};
use tokio::{net::TcpListener, signal, sync::Mutex};

#[afterward::func]
async fn welcome(ctx: JobContext, user: u64) -> anyhow::Result<()> {
    tokio::time::sleep(Duration::from_secs(2)).await; // A slow mail server.
    ctx.state::<Arc<Database>>()?.insert(&format!("welcomed {user}")).await?;
    REMIND.after(Duration::from_hours(24)).call(user).await?;
    Ok(())
}

#[afterward::func]
async fn remind(ctx: JobContext, user: u64) -> anyhow::Result<()> {
    ctx.state::<Arc<Database>>()?.insert(&format!("reminded {user}")).await
}

async fn signup(Path(user): Path<u64>) -> (StatusCode, String) {
    match WELCOME.call(user).await {
        Ok(ticket) => (StatusCode::ACCEPTED, format!("{}\n", ticket.id())),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let port: u16 = env::args().nth(1).map_or(Ok(3000), |port| port.parse()).context("bad port")?;
    let database = Arc::new(Database::open(env::args().nth(2).as_deref().unwrap_or("mail.db"))?);
    let queue = Queue::builder().state(database.clone()).build()?;
    queue.install()?;

    #[cfg(unix)]
    let mut stop = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut stop = signal::windows::ctrl_c()?;

    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, Router::new().route("/signup/{user}", post(signup)))
        .with_graceful_shutdown(async move {
            stop.recv().await;
        })
        .await?;

    // No handler is left to make calls. If the limit is missed, the error says what still runs.
    println!("draining with {} calls running", queue.counts().await?.running);
    let drained = queue.drain(Duration::from_secs(30)).await?;
    for call in &drained.cancelled {
        println!("cut {} {}", call.function(), call.arguments_json()?);
    }

    // No function is left to use the database.
    database.close().await
}

/// Stands in for a connection pool: rows go to a file, and fail once it is closed.
struct Database(Mutex<Option<File>>);

impl Database {
    fn open(path: &str) -> anyhow::Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        Ok(Self(Mutex::new(Some(file.with_context(|| format!("cannot open {path}"))?))))
    }

    async fn insert(&self, row: &str) -> anyhow::Result<()> {
        let mut file = self.0.lock().await;
        Ok(writeln!(file.as_mut().context("the database is closed")?, "{row}")?)
    }

    async fn close(&self) -> anyhow::Result<()> {
        Ok(self.0.lock().await.take().context("the database is closed")?.sync_all()?)
    }
}
