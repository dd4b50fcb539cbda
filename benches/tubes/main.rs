//! Tubes beside a real beanstalkd and other clients of it. `benches/tubes/run` tells how to run it.

#[path = "../../tests/common/beanstalkd.rs"]
mod beanstalkd_server;
mod clients;
#[path = "../common/database.rs"]
mod database;
#[path = "../common/figures.rs"]
mod figures;
mod stores;
mod timing;

use std::{fmt, process::ExitCode};

use anyhow::Result;

use crate::{
    clients::Client,
    database::DATABASES,
    figures::{is_picked, per_second, setting},
    stores::{Beanstalkd, Store},
    timing::{Contender, Rates, race},
};

#[derive(Clone, Copy)]
struct Case {
    workers: usize,
    body_bytes: usize,
    is_deep: bool,
}

impl Case {
    /// Those of `group` that the arguments pick. Small backlogs come first, so that one can grow.
    fn picked(group: &str) -> Vec<Self> {
        let mut cases = Vec::new();
        for is_deep in [false, true] {
            for body_bytes in [100, 60_000] {
                cases.extend([1, 16].map(|workers| Self { workers, body_bytes, is_deep }));
            }
        }
        cases.retain(|case| is_picked(&format!("{group}, {case}")));
        cases
    }

    fn backlog(self) -> usize {
        if self.is_deep { setting("BACKLOG", 1_000_000) } else { 1_000 }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let workers = if self.workers == 1 { "1 worker" } else { "16 workers" };
        let body = if self.body_bytes == 100 { "100 B" } else { "60 KB" };
        match self.backlog() {
            1_000 => write!(f, "{workers}, {body}, behind a thousand"),
            1_000_000 => write!(f, "{workers}, {body}, behind a million"),
            other => write!(f, "{workers}, {body}, behind {other}"),
        }
    }
}

fn main() -> Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(compare())
}

async fn compare() -> Result<ExitCode> {
    let mut groups = ["memory", "client"].iter().chain(&DATABASES);
    if groups.all(|group| Case::picked(group).is_empty()) {
        eprintln!("No case has all of those words.");
        return Ok(ExitCode::FAILURE);
    }
    let mut plain = Beanstalkd::without_log();
    compare_store("memory", "beanstalkd without a log", &mut plain).await?;
    compare_clients(&mut plain).await?;
    drop(plain);
    let mut synced = Beanstalkd::with_synced_log();
    for database in DATABASES {
        compare_store(database, "beanstalkd with a synced log", &mut synced).await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn compare_store(group: &str, rival: &str, server: &mut Beanstalkd) -> Result<()> {
    let cases = Case::picked(group);
    if cases.is_empty() {
        return Ok(());
    }
    let mut store = Store::open(group).await?;
    println!("\nOur store ({group}), beside {rival}:\n");
    println!("| Case | Its puts | Ours | Times as fast | Its takes | Ours | Times as fast |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for case in cases {
        let address = server.with_backlog(case.backlog()).await?;
        let mut contenders = vec![
            Contender::on_queue(store.with_backlog(case.backlog()).await?, case),
            Contender::connect(Client::Ours, address, case).await?,
            Contender::connect(Client::Beanstalkc, address, case).await?,
        ];
        let rates = race(&mut contenders, case, 3).await?;
        let (ours, theirs) = (rates[0], Rates::best(&rates[1..]));
        println!(
            "| {case} | {} | {} |",
            beside(theirs.put, ours.put),
            beside(theirs.take, ours.take)
        );
    }
    Ok(())
}

async fn compare_clients(server: &mut Beanstalkd) -> Result<()> {
    let cases = Case::picked("client");
    if cases.is_empty() {
        return Ok(());
    }
    println!("\nOur client, beside the fastest other for each figure:\n");
    println!(
        "| Case | Peer | Its puts | Ours | Times as fast | `put_many` | Times as fast \
         | Peer | Its takes | Ours | Times as fast |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|---|--:|--:|--:|");
    for case in cases {
        let address = server.with_backlog(case.backlog()).await?;
        let peers: Vec<_> = Client::PEERS.into_iter().filter(|peer| peer.can_do(case)).collect();
        let mut contenders = Vec::new();
        for &client in [Client::Ours, Client::OursInBulk].iter().chain(&peers) {
            contenders.push(Contender::connect(client, address, case).await?);
        }
        let rates = race(&mut contenders, case, 3).await?;
        let fastest = |rate: fn(&Rates) -> f64| {
            let rated = peers.iter().map(|peer| peer.name()).zip(rates[2..].iter().map(rate));
            rated.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are peers")
        };
        let ((putter, put), (taker, take)) = (fastest(|it| it.put), fastest(|it| it.take));
        println!(
            "| {case} | {putter} | {} | {} | {} | {taker} | {} |",
            beside(put, rates[0].put),
            per_second(rates[1].put),
            times(rates[1].put / put),
            beside(take, rates[0].take),
        );
    }
    Ok(())
}

fn beside(theirs: f64, ours: f64) -> String {
    format!("{} | {} | {}", per_second(theirs), per_second(ours), times(ours / theirs))
}

fn times(ratio: f64) -> String {
    format!("{ratio:.*}x", if ratio < 2.0 { 2 } else { 1 })
}
