//! The dashboard's endpoints and the commands, and what an open dashboard costs a worker.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use afterward::{JobContext, JobId, Queue, dashboard::Dashboard, http::Access};
use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::{
    client::{Server, TOKEN},
    figures::{median, setting, short},
    store::{Store, close},
    table::Column,
};

const FEW: usize = 1000;
const READS: usize = 5;
const HOUR: Duration = Duration::from_hours(1);

/// Open and closed in turn. The page polls half as often.
const TURN: Duration = Duration::from_secs(1);
const TURNS: usize = 6;

#[afterward::func]
async fn count(ctx: JobContext, _n: usize) -> Result<()> {
    ctx.state::<Arc<AtomicU64>>()?.fetch_add(1, Relaxed);
    Ok(())
}

type Times = Vec<(String, f64)>;

pub async fn measure(store: &Store) -> Result<Column> {
    let (few, queue) = beside(store, FEW).await?;
    close(queue).await?;
    let (many, queue) = beside(store, setting("BACKLOG", 1_000_000)).await?;
    let row = |((case, few), (_, many))| (case, format!("{} → {}", short(few), short(many)));
    let mut column: Column = few.into_iter().zip(many).map(row).collect();
    let share = format!("{:.0}%", 100.0 * throughput_when_open(store, &queue).await?);
    column.push(("Work-off with the dashboard open, of that without".to_owned(), share));
    close(queue).await.map(|()| column)
}

async fn serve(queue: &Queue) -> Result<Server> {
    Server::start(Dashboard::new(queue, Access::token(TOKEN)?).router()).await
}

async fn time(mut work: impl AsyncFnMut(usize) -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for turn in 0..READS {
        let began = Instant::now();
        work(turn).await?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
    }
    Ok(median(times))
}

async fn beside(store: &Store, jobs: usize) -> Result<(Times, Queue)> {
    let queue = store.new_queue(Queue::builder().concurrency(0)).await?;
    let waiting = COUNT.on(&queue).tube("later").after(HOUR).call_many(0..100).await?;
    let mut ids = waiting.iter().map(|ticket| ticket.id());
    for batch in (0..jobs).step_by(10_000) {
        COUNT.on(&queue).call_many(batch..jobs.min(batch + 10_000)).await?;
    }
    let mut times = time_commands(store, &mut ids).await?;
    times.splice(..0, time_endpoints(&queue, &mut ids).await?);
    Ok((times, queue))
}

async fn time_endpoints(queue: &Queue, ids: &mut impl Iterator<Item = JobId>) -> Result<Times> {
    let (server, mut times) = (serve(queue).await?, Times::new());
    let mut client = server.connect().await?;
    let cases = [
        ("/", ""),
        ("/api/activity", ""),
        ("/api/schedules", ""),
        ("/api/jobs", ""),
        ("/api/jobs?state=waiting&tube=later", ""),
        ("/api/jobs/ID", ""),
        ("/api/jobs/ID/messages?channel=log", ""),
        ("/api/jobs/ID/run-now", "{}"),
        ("/api/jobs/ID/cancel", "{}"),
        ("/api/jobs/ID/delete", "{}"),
        ("/api/actions/delete", r#"{"tube":"default","limit":100}"#),
    ];
    for (path, body) in cases {
        let ask = async |_| client.ask(&with_id(path, ids), body).await.map(drop);
        times.push((format!("`{path}`"), time(ask).await?));
    }
    // A new dashboard has nothing kept. Its count in the background is left time to end.
    let began = Instant::now();
    client.ask("/api/overview", "").await?;
    times.push(("`/api/overview`, the first".to_owned(), began.elapsed().as_secs_f64() * 1e3));
    while !String::from_utf8(client.ask("/api/overview", "").await?)?.contains("oldest_ready") {
        sleep(TURN / 10).await;
    }
    let ask = async |_| client.ask("/api/overview", "").await.map(drop);
    times.push(("`/api/overview`, again".to_owned(), time(ask).await?));
    Ok(times)
}

fn with_id(text: &str, ids: &mut impl Iterator<Item = JobId>) -> String {
    let id = text.contains("ID").then(|| ids.next()).flatten();
    id.map_or(text.to_owned(), |id| text.replace("ID", &id.to_string()))
}

async fn time_commands(store: &Store, ids: &mut impl Iterator<Item = JobId>) -> Result<Times> {
    let program = std::env::current_exe()?.with_file_name("afterward");
    let ((url, prefix), mut times) = (store.place().expect("a database"), Times::new());
    let cases = [
        "stats",
        "stats --exact",
        "list",
        "list --state waiting",
        "show ID",
        "call count {\"_n\":1}",
        "kick ID",
        "cancel ID",
        "delete ID",
        "pause other",
        "resume other",
        "prune --older-than 1h",
    ];
    for case in cases {
        let run = async |_| {
            let mut command = Command::new(&program);
            command.args(["--url", url, "--prefix", &prefix]).args(with_id(case, ids).split(' '));
            let output = command.output()?;
            ensure!(output.status.success(), "{case}: {}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        };
        times.push((format!("`afterward {case}`"), time(run).await?));
    }
    Ok(times)
}

async fn throughput_when_open(store: &Store, queue: &Queue) -> Result<f64> {
    let (runs, server) = (Arc::<AtomicU64>::default(), serve(queue).await?);
    let mut client = server.connect().await?;
    while !String::from_utf8(client.ask("/api/overview", "").await?)?.contains("oldest_ready") {
        sleep(TURN / 10).await;
    }
    // Few enough slots that the backlog outlasts the turns.
    let worker = store.join(Queue::builder().concurrency(64).state(runs.clone())).await?;
    sleep(TURN).await;
    let mut totals = [0, 0];
    for is_open in [false, true, true, false].into_iter().cycle().take(2 * TURNS) {
        let (before, end) = (runs.load(Relaxed), tokio::time::Instant::now() + TURN);
        for path in ["/api/overview", "/api/activity", "/api/jobs"].iter().filter(|_| is_open) {
            client.ask(path, "").await?;
        }
        tokio::time::sleep_until(end).await;
        totals[usize::from(is_open)] += runs.load(Relaxed) - before;
    }
    ensure!(
        queue.breakdown(1).await?.iter().any(|group| group.state == afterward::JobState::Ready)
    );
    close(worker).await?;
    Ok(totals[1] as f64 / totals[0] as f64)
}
