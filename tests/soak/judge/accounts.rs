//! Every acknowledged job came to an end that the ledger explains, and its ticket told the truth.

use std::collections::{HashMap, HashSet};

use afterward::JobId;

use super::{
    Book, CLOCK_TOLERANCE, Findings,
    book::{Account, Position},
};
use crate::{
    job::Feature,
    ledger::{Answer, Ending},
    settings::{RETENTION, TICK},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Outcome {
    Finished,
    Merged,
    Buried,
    Cancelled,
    Expired,
}

struct Evidence<'a> {
    book: &'a Book,
    effects: HashMap<u64, usize>,
    finished_ids: HashSet<JobId>,
    /// For each gate, the latest start of a run that finished.
    last_served: HashMap<&'a str, Position>,
}

pub fn check(book: &Book, effects: &[i64], findings: &mut Findings) -> [(&'static str, usize); 7] {
    let evidence = Evidence::gather(book, effects);
    let (mut acknowledged, mut outcomes) = (0, HashMap::new());
    for account in book.accounts.values() {
        let job = &account.job;
        if let Some(reason) = reason_not_to_run(account).filter(|_| !account.runs.is_empty()) {
            findings.add("ran when it should not have", format!("it {reason}: {job:?}"));
        }
        if evidence.effects.get(&job.number) > Some(&1) {
            findings.add("a transaction that finishes a job committed twice", format!("{job:?}"));
        }
        let Some(id) = account.id else { continue };
        acknowledged += 1;
        match evidence.outcome(account, id) {
            Some(outcome) => *outcomes.entry(outcome).or_insert(0) += 1,
            None => findings.add(
                "acknowledged and lost",
                format!("{id}, after {} runs: {job:?}", account.runs.len()),
            ),
        }
        if !evidence.bears_out_answer(account, id) {
            findings.add(
                "a ticket gave the wrong answer",
                format!("{:?} for {id}: {job:?}", account.answer),
            );
        }
    }
    check_ticks(book, findings);

    let count = |outcome| outcomes.get(&outcome).copied().unwrap_or(0);
    [
        ("Acknowledged", acknowledged),
        ("Finished", count(Outcome::Finished)),
        ("Merged into another job", count(Outcome::Merged)),
        ("Buried for good", count(Outcome::Buried)),
        ("Cancelled", count(Outcome::Cancelled)),
        ("Expired", count(Outcome::Expired)),
        ("Refused, rolled back or unanswered", book.accounts.len() - acknowledged),
    ]
}

fn reason_not_to_run(account: &Account) -> Option<&'static str> {
    let is_before_due = |time| account.job.not_before.since(time) > CLOCK_TOLERANCE;
    if account.is_withdrawn {
        Some("was refused or rolled back")
    } else if account.has_joined && account.job.feature == Feature::Unique {
        Some("had joined another job")
    } else {
        account.cancelled_at.is_some_and(is_before_due).then_some("was cancelled before it was due")
    }
}

impl<'a> Evidence<'a> {
    fn gather(book: &'a Book, rows: &[i64]) -> Self {
        let (effects, finished_ids, last_served) = Default::default();
        let mut evidence = Self { book, effects, finished_ids, last_served };
        rows.iter().for_each(|&job| *evidence.effects.entry(job as u64).or_default() += 1);
        for run in book.runs.values().filter(|run| matches!(run.ended, Some((_, Ending::Finished))))
        {
            evidence.finished_ids.insert(run.start.id);
            if let Some(gate) = &book.accounts[&run.start.job].job.gate {
                let last = evidence.last_served.entry(&gate.name).or_default();
                *last = run.started.0.max(*last);
            }
        }
        evidence
    }

    fn outcome(&self, account: &Account, id: JobId) -> Option<Outcome> {
        let (book, job) = (self.book, &account.job);
        let last_served = || self.last_served.get(&*job.gate.as_ref()?.name);
        let (outcome, is_shown) = match job.feature {
            // A kill can come between the commit and the ledger, so the row is the witness.
            Feature::FinishedIn => (Outcome::Finished, self.effects.contains_key(&job.number)),
            _ if account.is_finished || account.completed_at.is_some() => (Outcome::Finished, true),
            Feature::Unique => {
                let is_restored = book.handed_back.contains(&id) && last_served().is_some();
                (Outcome::Merged, self.finished_ids.contains(&id) || is_restored)
            }
            Feature::Debounced => (Outcome::Merged, last_served() > Some(&account.offered.0)),
            Feature::Doomed => (Outcome::Buried, self.was_buried(account)),
            Feature::Cancelled => (Outcome::Cancelled, account.is_cancelling),
            // That they did expire shows in their tickets, and in the tables being empty at rest.
            Feature::Expiring | Feature::Outside => (Outcome::Expired, true),
            _ => (Outcome::Buried, self.was_left_behind(account)),
        };
        is_shown.then_some(outcome)
    }

    fn was_buried(&self, account: &Account) -> bool {
        account
            .runs
            .iter()
            .any(|run| matches!(self.book.runs[run].ended, Some((_, Ending::Buried))))
    }

    fn was_left_behind(&self, account: &Account) -> bool {
        account
            .runs
            .last()
            .is_some_and(|run| self.book.left_behind.contains(&self.book.runs[run].start.id))
    }

    fn bears_out_answer(&self, account: &Account, id: JobId) -> bool {
        let Some((answer, time)) = account.answer else { return true };
        let feature = account.job.feature;
        match answer {
            Answer::Value(value) => {
                value == account.job.number && self.outcome(account, id) == Some(Outcome::Finished)
            }
            // The janitor kicks a job that was buried for losing lease after lease.
            Answer::Failed => self.was_buried(account) || self.book.kicks.contains_key(&id),
            Answer::Cancelled => account.is_cancelling || self.book.handed_back.contains(&id),
            Answer::Expired => feature == Feature::Expiring,
            Answer::NotFound => {
                feature == Feature::Doomed
                    || time.since(account.offered.1) + CLOCK_TOLERANCE >= RETENTION
            }
        }
    }
}

/// However many processes serve the schedule, a queue has no more jobs than ticks.
fn check_ticks(book: &Book, findings: &mut Findings) {
    let mut queues = HashMap::<_, Vec<_>>::new();
    for account in
        book.accounts.values().filter(|account| account.job.feature == Feature::Scheduled)
    {
        let Some(run) = account.runs.first().map(|run| &book.runs[run]) else { continue };
        queues.entry(run.start.queue).or_default().push(run.started.1);
    }
    for starts in queues.values() {
        let length = starts.iter().max().unwrap().since(book.began);
        if starts.len() as f64 > length.div_duration_f64(TICK) + 1.0 {
            findings.add(
                "a schedule made more jobs than it had ticks",
                format!("{} in {length:?}", starts.len()),
            );
        }
    }
}
