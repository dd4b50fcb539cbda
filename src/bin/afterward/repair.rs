//! `kick`, `cancel` and `delete`, by id or for a whole filter.

use std::collections::HashSet;

use afterward::{Action, Error, ErrorKind, JobId, JobState, Queue};
use clap::Args;
use indicatif::ProgressBar;
use serde::Serialize;

use crate::{
    database::Database,
    failure::{Failure, Outcome, describe},
    filter::Filter,
    list::LARGEST_PAGE,
    output::{self, Output},
    progress, stats, words,
};

#[derive(Args)]
pub struct Selection {
    /// The jobs, unless filters or --all choose them
    #[arg(value_name = "ID", conflicts_with_all = ["Filter", "all"])]
    ids: Vec<JobId>,
    #[command(flatten)]
    filter: Filter,
    /// Every job that this applies to
    #[arg(long, conflicts_with = "Filter")]
    all: bool,
}

#[derive(Default, Serialize)]
struct Tally {
    changed: u64,
    skipped: u64,
}

/// What the command is doing, and what it has done.
fn verbs(action: &Action) -> (&'static str, &'static str) {
    match action {
        Action::Cancel(_) => ("cancelling", "Cancelled"),
        Action::Delete => ("deleting", "Deleted"),
        _ => ("kicking", "Kicked"),
    }
}

impl Selection {
    pub async fn apply(self, action: Action, database: &Database, out: Output) -> Outcome {
        let action = self.checked(action)?;
        let queue = database.connect().await?;
        let ((doing, done), mut tally) = (verbs(&action), Tally::default());
        let bar = progress::counter(doing);
        let outcome = match self.ids.is_empty() {
            true => self.by_filter(&queue, &action, &mut tally, &bar).await,
            false => self.by_id(&queue, &action, &mut tally, &bar).await.map_err(Into::into),
        };
        drop(bar);

        // Also after a failure, since what was changed stays so.
        let mut summary = format!("{done} {}", words::jobs(tally.changed));
        if self.ids.is_empty() && tally.skipped > 0 {
            summary += &format!("; skipped {} in the wrong state", words::jobs(tally.skipped));
        }
        let printed = out.either(&tally, summary);
        outcome?;
        if tally.changed + tally.skipped == 0 && !out.is_json {
            let hint = if action == Action::Kick { " and is buried" } else { "" };
            output::note(format!("warning: no job has that filter{hint}"));
        }
        if !self.ids.is_empty() && tally.skipped > 0 {
            return Err(Failure::Reported);
        }
        printed
    }

    fn checked(&self, action: Action) -> Outcome<Action> {
        if self.ids.is_empty() && self.filter.is_empty() && !self.all {
            return Err(Failure::usage(
                "say which jobs: by id, with --state, --function, --tube or --owner, or with --all",
            ));
        }
        match (action, self.filter.state) {
            (Action::Kick, Some(JobState::Waiting)) => Ok(Action::RunNow),
            (Action::Kick, Some(state)) if state != JobState::Buried => Err(Failure::usage(
                format!("only buried and waiting jobs can be kicked, and not {state} ones"),
            )),
            (Action::Cancel(_), Some(state)) if state.is_final() => {
                Err(Failure::usage(format!("{state} jobs have ended, and cannot be cancelled")))
            }
            (action, _) => Ok(action),
        }
    }

    /// A job that refuses does not keep the others from their turn.
    async fn by_id(
        &self,
        queue: &Queue,
        action: &Action,
        tally: &mut Tally,
        bar: &ProgressBar,
    ) -> Result<(), Error> {
        let mut seen = HashSet::new();
        let ids: Vec<_> = self.ids.iter().filter(|&id| seen.insert(id)).collect();
        progress::set_total(bar, ids.len() as u64);
        for &id in ids {
            let job = queue.job(id);
            let change = async {
                let is_early = *action == Action::Kick && job.state().await? == JobState::Waiting;
                job.apply(if is_early { &Action::RunNow } else { action }).await
            };
            match change.await {
                Ok(()) => tally.changed += 1,
                Err(error)
                    if matches!(error.kind(), ErrorKind::WrongState | ErrorKind::NotFound) =>
                {
                    tally.skipped += 1;
                    bar.suspend(|| output::note(format!("error: {}", describe(&error))));
                }
                Err(error) => return Err(error),
            }
            bar.inc(1);
        }
        Ok(())
    }

    async fn by_filter(
        &self,
        queue: &Queue,
        action: &Action,
        tally: &mut Tally,
        bar: &ProgressBar,
    ) -> Outcome {
        let interrupted = tokio::spawn(tokio::signal::ctrl_c());
        let mut jobs = self.filter.jobs(queue).limit(LARGEST_PAGE);
        loop {
            let applied = jobs.apply(action).await?;
            tally.changed += applied.changed;
            tally.skipped += applied.skipped;
            bar.inc(applied.changed + applied.skipped);
            let Some(next) = applied.next else { return Ok(()) };
            if interrupted.is_finished() {
                return Err(Failure::Failed(
                    "interrupted; the remaining jobs are as they were".into(),
                ));
            }
            jobs = jobs.after(next);
            // Counting is worth its time only for long work that somebody watches.
            if !bar.is_hidden() && bar.length().is_none() && self.filter.owner.is_none() {
                progress::set_total(bar, bar.position() + self.count(queue, action).await?);
            }
        }
    }

    async fn count(&self, queue: &Queue, action: &Action) -> Result<u64, Error> {
        let applies_to = |state: JobState| match action {
            Action::Kick => state == JobState::Buried,
            Action::Delete => true,
            _ => !state.is_final(),
        };
        let chosen = async |cap| {
            let mut groups = queue.breakdown(cap).await?;
            groups.retain(|group| self.filter.has(group) && applies_to(group.state));
            Ok::<_, Error>(groups)
        };
        let mut groups = chosen(stats::CAP).await?;
        if groups.iter().any(|group| group.is_capped) {
            groups = chosen(u64::MAX).await?;
        }
        Ok(groups.iter().map(|group| group.count).sum())
    }
}
