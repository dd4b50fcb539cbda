//! Reads the ledger, and says which promises were broken. No verdict rests on how fast anything was.

mod accounts;
mod book;
mod contact;
mod levels;
mod repeats;

use std::{collections::BTreeMap, time::Duration};

pub use self::{book::Book, levels::Levels};
use crate::ledger::Fault;

/// Between the soak's clock and a store's, which may count in milliseconds.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(20);
const EXAMPLES: usize = 3;

/// Examples of each kind of broken promise.
#[derive(Default)]
pub struct Findings(BTreeMap<&'static str, Vec<String>>);

impl Findings {
    pub fn add(&mut self, kind: &'static str, example: String) {
        self.0.entry(kind).or_default().push(example);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn describe(&self) -> String {
        let describe = |(kind, examples): (_, &Vec<String>)| {
            let shown = examples[..examples.len().min(EXAMPLES)].join("\n    ");
            format!("{kind} ({}):\n    {shown}\n", examples.len())
        };
        self.0.iter().map(describe).collect()
    }
}

/// Named figures, in the order of the report's rows.
pub type Counts = Vec<(&'static str, String)>;

/// `effects` has the job of each row that was committed together with a job's end.
pub fn judge(book: &mut Book, effects: &[i64]) -> (Findings, Counts) {
    let mut findings = std::mem::take(&mut book.findings);
    let outcomes = accounts::check(book, effects, &mut findings);
    let repeats = repeats::check(book, &mut findings);

    let faults = |fault| book.faults.get(&fault).copied().unwrap_or(0);
    let others = [
        ("Attempts and reservations", book.runs.len()),
        ("Repeats after a lost lease", repeats.after_lost_lease),
        ("Repeats after a lapsed reservation", repeats.after_lapse),
        ("Overlaps after a lost lease", repeats.overlaps),
        ("Kills", faults(Fault::Kill)),
        ("Freezes", faults(Fault::Freeze)),
        ("Restarts or write locks", faults(Fault::Outage)),
        ("Drains", book.drains.len()),
        ("Drains that ended quiet", book.quiet_drains),
        ("Shutdowns", book.shutdowns),
        ("Calls handed back", book.handed_back.len()),
    ];
    let figures = outcomes.into_iter().chain(others);
    let mut counts: Counts = figures.map(|(name, count)| (name, count.to_string())).collect();
    counts.push(("Time out of touch", format!("{:.0}%", book.contact.silent_share() * 100.0)));
    (findings, counts)
}
