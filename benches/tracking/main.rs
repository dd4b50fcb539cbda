//! What it costs to follow jobs. `benches/tracking/run` tells how to run it.

#[path = "../common/database.rs"]
mod database;
#[path = "../common/figures.rs"]
mod figures;
mod listing;
mod reporting;
#[path = "../common/store.rs"]
mod store;
#[path = "../common/table.rs"]
mod table;

use std::{process::ExitCode, time::Instant};

use anyhow::Result;

use crate::{
    database::DATABASES,
    figures::is_picked,
    store::Store,
    table::{Column, print_table},
};

fn main() -> Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(measure())
}

async fn measure() -> Result<ExitCode> {
    let (mut rates, mut times) = (Vec::new(), Vec::new());
    for name in ["Memory"].into_iter().chain(DATABASES) {
        let [reports, lists] =
            ["reporting", "listing"].map(|part| is_picked(&format!("{name}, {part}")));
        if !reports && !lists {
            continue;
        }
        let (began, store) = (Instant::now(), Store::start(name)?);
        if reports {
            rates.push((name, reporting::measure(&store).await?));
        }
        if lists {
            times.push((name, listing::measure(&store).await?));
        }
        eprintln!("{name} took {:.0?}", began.elapsed());
    }
    if rates.is_empty() && times.is_empty() {
        eprintln!("No case has all of those words.");
        return Ok(ExitCode::FAILURE);
    }
    print_table("Reporting and reading:", &rates);
    print_table(&listing::title(), &times);
    Ok(ExitCode::SUCCESS)
}
