//! Loads that nothing was tuned to. `benches/wide/run` tells how to run it.
//!
//! Each part of a measurement is a process of its own, which prints one figure.

#[path = "../common/allocator.rs"]
mod allocator;
mod burst;
#[path = "../common/database.rs"]
mod database;
#[allow(dead_code, reason = "other benchmarks use the rest")]
#[path = "../common/figures.rs"]
mod figures;
mod functions;
mod in_memory;
mod loads;
mod part;
#[path = "../common/relay.rs"]
mod relay;
mod stored;
#[path = "../common/table.rs"]
mod table;

use std::time::Instant;

use anyhow::Result;

use crate::{
    database::{DATABASES, DatabaseServer},
    figures::{is_picked, median, setting, short, with_commas},
    loads::{LOADS, Load, Twist},
    part::Part,
    table::{Column, print_table},
};

const WORKING_SECONDS: u64 = 2;

fn main() -> Result<()> {
    if let Some(figure) = part::play()? {
        println!("{figure}");
        return Ok(());
    }
    let (mut loads, mut backlogs) = (Vec::new(), Vec::new());
    for store in ["Memory"].into_iter().chain(DATABASES) {
        let began = Instant::now();
        let picked = LOADS.iter().filter(|load| is_picked(&format!("{store}, {}", load.name)));
        let cells = picked.map(|&load| Ok((load.name.to_owned(), cell(store, load)?)));
        let column: Column = cells.collect::<Result<_>>()?;
        loads.extend((!column.is_empty()).then_some((store, column)));
        if is_picked(&format!("{store}, backlog")) {
            backlogs.push((store, backlog(store)?));
        }
        eprintln!("{store} took {:.0?}", began.elapsed());
    }
    print_table(
        "In memory, jobs a second and their ratio; else calls, then jobs, a second:",
        &loads,
    );
    print_table("With the usual backlog → with ten times that:", &backlogs);
    Ok(())
}

fn cell(store: &str, load: Load) -> Result<String> {
    if !load.applies_to(store) {
        return Ok(String::new());
    }
    if store == "Memory" {
        let [by_hand, ours] = in_memory(load)?;
        return Ok(format!("{}; {:.1}x", with_commas(ours), ours / by_hand));
    }
    let (calls, work) = on_database(store, load, WORKING_SECONDS)?;
    Ok(work.iter().fold(with_commas(calls), |calls, [jobs, _]| calls + ", " + &with_commas(*jobs)))
}

fn in_memory(load: Load) -> Result<[f64; 2]> {
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..setting("ROUNDS", 3) {
        rates[0].push(Part::ByHand.start(load, "")?.figure()?);
        rates[1].push(Part::InMemory.start(load, "")?.figure()?);
    }
    Ok(rates.map(median))
}

/// Calls a second, and unless the callers ran them, jobs a second and a worker's most bytes.
fn on_database(store: &str, load: Load, seconds: u64) -> Result<(f64, Option<[f64; 2]>)> {
    let server = DatabaseServer::new(store)?;
    let url = server.up()?;
    let calls = Part::Producer.start(load, &url)?.figure()?;
    let processes = match load.twist {
        Twist::Awaited => return Ok((calls, None)),
        Twist::Processes(count) => count,
        _ => 1,
    };
    let workers = (0..processes).map(|_| Part::Worker { seconds }.start(load, &url));
    let mut bytes = 0.0;
    for worker in workers.collect::<Result<Vec<_>>>()? {
        bytes = worker.figure()?.max(bytes);
    }
    Ok((calls, Some([Part::Auditor.start(load, &url)?.figure()?, bytes])))
}

fn backlog(store: &str) -> Result<Column> {
    let mut figures = Vec::new();
    for jobs in [setting("SIZE", 50_000) as u64].into_iter().flat_map(|size| [size, 10 * size]) {
        let load = Load { jobs, ..LOADS[0] };
        let (rate, peak, kept) = if store == "Memory" {
            let rate = Part::InMemory.start(load, "")?.figure()?;
            (rate, None, Part::Burst.start(load, "")?.figure()?)
        } else {
            let [rate, peak] = on_database(store, load, 2 * WORKING_SECONDS)?.1.unwrap_or_default();
            let server = DatabaseServer::new(store)?;
            let load = Load { jobs: jobs / 10, ..load };
            (rate, Some(peak), Part::Burst.start(load, &server.up()?)?.figure()?)
        };
        let megabytes = |bytes: f64| short(bytes / 1e6);
        figures.push([with_commas(rate), peak.map_or_default(megabytes), megabytes(kept)]);
    }
    let names = ["Jobs a second", "A worker's peak, MB", "Kept after a burst, MB"];
    let cell = |row: usize| match &*figures[0][row] {
        "" => String::new(),
        usual => format!("{usual} → {}", figures[1][row]),
    };
    Ok(names.iter().enumerate().map(|(row, name)| (name.to_string(), cell(row))).collect())
}
