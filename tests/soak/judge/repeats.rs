//! No job runs again, and no gate lets too many through, unless a lease was lost.

use super::{
    Book, CLOCK_TOLERANCE, Findings,
    book::{Account, Crowding, Run},
};
use crate::{
    job::Feature,
    ledger::{Ending, Time},
    settings::TIME_TO_RUN,
};

/// Those that were excused.
#[derive(Default)]
pub struct Repeats {
    pub after_lost_lease: usize,
    pub after_lapse: usize,
    pub overlaps: usize,
}

pub fn check(book: &Book, findings: &mut Findings) -> Repeats {
    let mut repeats = Repeats::default();
    for account in book.accounts.values() {
        for pair in account.runs.windows(2) {
            let (earlier, later) = (&book.runs[&pair[0]], &book.runs[&pair[1]]);
            if is_in_order(book, earlier, later) {
                continue;
            }
            // A frozen process can start what it had claimed after another has run it.
            let is_excused =
                [earlier, later].iter().any(|run| may_be_ousted(book, run, later.started.1));
            let feature = account.job.feature;
            if !is_excused || is_reserved_after_completion(account, later) {
                findings.add(
                    "ran twice without a lost lease",
                    format!("{feature:?}: {earlier:?}, then {later:?}"),
                );
            } else if feature == Feature::Put {
                repeats.after_lapse += 1;
            } else {
                repeats.after_lost_lease += 1;
            }
        }
    }
    for crowding in &book.crowdings {
        repeats.overlaps += usize::from(excuse_crowding(book, crowding, findings));
    }
    repeats
}

/// Whether the way that one run ended calls for the next.
fn is_in_order(book: &Book, earlier: &Run, later: &Run) -> bool {
    let Some((ended, ending)) = earlier.ended.filter(|(ended, _)| *ended < later.started.0) else {
        return false;
    };
    match ending {
        Ending::Finished | Ending::Stopped => false,
        Ending::Postponed => true,
        // A failure at a shutdown's deadline is handed back, with no attempt spent.
        Ending::Failed | Ending::Buried if met_shutdown(book, earlier, later) => true,
        Ending::Failed => later.start.attempt > earlier.start.attempt,
        Ending::Buried => {
            let mut kicks = book.kicks.get(&earlier.start.id).into_iter().flatten();
            kicks.any(|kick| (ended..later.started.0).contains(kick))
        }
    }
}

fn met_shutdown(book: &Book, earlier: &Run, later: &Run) -> bool {
    let closings = book.closings.get(&earlier.process).map_or(&[][..], Vec::as_slice);
    let next = closings.get(closings.partition_point(|closing| closing.end < earlier.started.0));
    earlier.start.asked_at.is_none() && next.is_some_and(|closing| closing.start < later.started.0)
}

fn may_be_ousted(book: &Book, run: &Run, by: Time) -> bool {
    match run.start.asked_at {
        Some(asked_at) => by.since(asked_at) + CLOCK_TOLERANCE >= TIME_TO_RUN,
        None => book.contact.may_have_lost_lease(run.process, run.started.1, by),
    }
}

fn is_reserved_after_completion(account: &Account, run: &Run) -> bool {
    account.completed_at.zip(run.start.asked_at).is_some_and(|(completed, asked)| completed < asked)
}

fn excuse_crowding(book: &Book, crowding: &Crowding, findings: &mut Findings) -> bool {
    let newcomer = &book.runs[&crowding.newcomer];
    let job = &book.accounts[&newcomer.start.job].job;
    let gate = job.gate.as_ref().unwrap();
    let runs = crowding.present.iter().map(|run| &book.runs[run]).chain([newcomer]);
    let leased: Vec<_> = runs.filter(|run| !may_be_ousted(book, run, newcomer.started.1)).collect();
    let is_excused = leased.len() <= gate.room;
    if !is_excused {
        let kind = match job.feature {
            Feature::Serial => "jobs of a serial key overlapped",
            _ => "more jobs ran at once than their key or limit allows",
        };
        findings.add(kind, format!("{:?}: {leased:?}", gate.name));
    }
    is_excused
}
