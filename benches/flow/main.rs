//! What keys, limits and lines cost. `benches/flow/run` tells how to run it.

#[path = "../common/database.rs"]
mod database;
#[allow(dead_code, reason = "other benchmarks use the rest")]
#[path = "../common/figures.rs"]
mod figures;
mod held;
mod keys;
mod line;
#[path = "../common/store.rs"]
mod store;
#[path = "../common/table.rs"]
mod table;

use std::time::Instant;

use anyhow::Result;

use crate::{database::DATABASES, figures::is_picked, store::Store, table::print_table};

fn size() -> u64 {
    figures::setting("SIZE", 100_000) as u64
}

fn main() -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(measure())
}

async fn measure() -> Result<()> {
    let (mut rates, mut ratios) = (Vec::new(), Vec::new());
    for name in ["Memory"].into_iter().chain(DATABASES) {
        let began = Instant::now();
        if is_picked(&format!("{name}, keys")) {
            rates.push((name, keys::measure(&Store::start(name)?).await?));
        }
        if is_picked(&format!("{name}, held")) {
            ratios.push((name, held::measure(&Store::start(name)?).await?));
        }
        eprintln!("{name} took {:.0?}", began.elapsed());
    }
    print_table("Calls a second, and then jobs run a second:", &rates);
    print_table("Milliseconds for other jobs, with none held back → with many:", &ratios);
    if is_picked("line") {
        print_table("A line:", &[("Time", line::measure().await?)]);
    }
    Ok(())
}
