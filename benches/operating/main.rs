//! What it costs to operate a queue. `benches/operating/run` tells how to run it.

mod client;
#[path = "../common/database.rs"]
mod database;
#[allow(dead_code, reason = "other benchmarks use the rest")]
#[path = "../common/figures.rs"]
mod figures;
mod invocation;
#[allow(dead_code, reason = "other benchmarks use the rest")]
#[path = "../common/store.rs"]
mod store;
#[path = "../common/table.rs"]
mod table;
mod views;

use std::time::Instant;

use anyhow::Result;

use crate::{database::DATABASES, figures::is_picked, store::Store, table::print_table};

#[afterward::func]
async fn noop(_n: usize) {}

fn main() -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(measure())
}

async fn measure() -> Result<()> {
    let (mut times, mut rates) = (Vec::new(), Vec::new());
    for name in ["Memory"].into_iter().chain(DATABASES) {
        let began = Instant::now();
        if name != "Memory" && is_picked(&format!("{name}, views")) {
            times.push((name, views::measure(&Store::start(name)?).await?));
        }
        if is_picked(&format!("{name}, invocation")) {
            rates.push((name, invocation::measure(&Store::start(name)?).await?));
        }
        eprintln!("{name} took {:.0?}", began.elapsed());
    }
    print_table("Milliseconds, beside few jobs → beside many:", &times);
    print_table("Requests a second:", &rates);
    Ok(())
}
