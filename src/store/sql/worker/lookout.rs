//! Knows what there is to claim, and does the chores that make jobs ready.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Worker,
    quarantine::is_suspect,
    shortcut::Lull,
    survey::{Head, Survey, Surveyor},
};
use crate::{
    error::Error,
    store::sql::verbs::{
        UNSET_PRIORITY, UNSET_TUBE, claim::Claimed, sight::Outlook, upkeep::BATCH,
    },
};

/// On PostgreSQL a survey steps over every claimed job that has yet to be vacuumed. So while claims
/// are this large, each goes on from the last, and surveys take a tenth of the time at most.
pub(super) const LARGE_CLAIM: usize = 64;
const SURVEYS_APART: u32 = 10;
const LONGEST_VIEW: Duration = Duration::from_secs(1);

const LONGEST_GRACE: Duration = Duration::from_millis(500);

/// Until when to rely on what took from `began` until now to learn.
pub(super) fn good_until(began: Instant) -> Instant {
    Instant::now() + (began.elapsed() * SURVEYS_APART).min(LONGEST_VIEW)
}

pub(super) struct View {
    /// Of the lines that this worker serves, in their order.
    pub heads: Vec<Head>,
    pub next_chore: Option<Duration>,
    /// False if another look may show more.
    pub is_complete: bool,
    is_reused: bool,
    good_until: Instant,
}

pub(super) struct Lookout {
    surveyor: Surveyor,
    kept: Option<View>,
    /// For leases that have run out.
    next_sweep: Instant,
    /// The database's time before the last sweep.
    last_sweep: i64,
}

impl Lookout {
    pub fn new() -> Self {
        Self {
            surveyor: Surveyor::default(),
            kept: None,
            next_sweep: Instant::now(),
            last_sweep: 0,
        }
    }

    pub fn put_off_sweep(&mut self, by: Duration) {
        self.next_sweep = Instant::now() + by;
    }

    pub async fn look(&mut self, worker: &Worker) -> Result<View, Error> {
        let began = Instant::now();
        if let Some(view) = self.kept.take().filter(|view| view.good_until > began) {
            return Ok(View { is_complete: false, is_reused: true, ..view });
        }
        let news_count = worker.state().news_count;
        let mut survey = self.surveyor.survey(worker).await?;
        let good_until = good_until(began);
        let is_complete = self.do_chores(worker, &survey).await? == 0;
        if !is_complete {
            survey = self.surveyor.survey(worker).await?;
        }
        let now = Instant::now();
        let next_sweep = survey.outlook.next_expiry.map(|left| left.max(self.next_sweep - now));
        // A chore that is due and was not done is in another worker's hands.
        let Outlook { next_due, next_overdue, next_nudge, pauses, .. } = survey.outlook;
        if next_nudge == Some(Duration::ZERO) {
            worker.gate.notify_one();
        }
        let next_chore = [next_due, next_overdue, next_nudge, next_sweep]
            .into_iter()
            .flatten()
            .chain(pauses.iter().map(|&(_, left)| left))
            .filter(|left| !left.is_zero());
        let next_chore = next_chore.min();

        let mut heads = survey.heads;
        heads.retain(|head| {
            head.line.tube != UNSET_TUBE && worker.settings.serves_tube(&head.line.tube)
        });
        let paused: HashSet<_> = pauses.into_iter().map(|(tube, _)| tube).collect();
        // Only a worker that claims ahead holds any for long.
        if !paused.is_empty() && worker.settings.claim_batch.is_some() {
            worker
                .memory
                .upgrade()
                .inspect(|memory| memory.withdraw(|_, tube| paused.contains(tube)));
        }
        heads.retain(|head| !paused.contains(&head.line.tube));
        heads.iter_mut().for_each(|head| head.place = head.place.max((0, 0)));
        let is_caught_up = is_complete && heads.iter().all(|head| head.spec.quota.is_some());
        let lull = Lull { news_count, since: began.into_std(), paused };
        worker.state().lull = is_caught_up.then(|| Arc::new(lull));
        Ok(View { heads, next_chore, is_complete, is_reused: false, good_until })
    }

    /// `claimed` are in order, and there was room for `wanted`.
    pub fn note_claim(&mut self, mut view: View, claimed: &[Claimed], wanted: usize) {
        let goes_on = claimed.len() >= LARGE_CLAIM || (view.is_reused && claimed.len() == wanted);
        if !goes_on || claimed.iter().any(is_suspect) {
            return;
        }
        for job in claimed {
            if let Ok(index) = view.heads.binary_search_by(|head| head.line.cmp(&job.line)) {
                view.heads[index].place = (job.priority, job.lease.job + 1);
            }
        }
        self.kept = Some(view);
    }

    /// Gives how many jobs it changed.
    async fn do_chores(&mut self, worker: &Worker, survey: &Survey) -> Result<usize, Error> {
        let database = &worker.database;
        let mut changed = 0;
        if survey.outlook.next_overdue == Some(Duration::ZERO)
            && let Some(_permit) = worker.permit()
        {
            changed += database.end_some_overdue(None).await?;
        }
        if survey.outlook.next_due == Some(Duration::ZERO)
            && let Some(_permit) = worker.permit()
        {
            changed += database.stage().await?;
        }
        if survey.outlook.next_expiry == Some(Duration::ZERO)
            && Instant::now() >= self.next_sweep
            && let Some(_permit) = worker.permit()
        {
            changed += self.sweep(worker, survey.outlook.now).await?;
        }
        for Head { line, spec, place } in &survey.heads {
            if (line.tube == UNSET_TUBE || place.0 == UNSET_PRIORITY)
                && let Some(_permit) = worker.permit()
            {
                changed += database.adopt(line, (spec.tube, spec.priority)).await?;
            }
        }
        Ok(changed)
    }

    /// Recovers only the leases that had already run out at the last sweep. That one showed that the
    /// database took writes, so a live worker whom a lock held up has since had its chance to renew.
    async fn sweep(&mut self, worker: &Worker, now: i64) -> Result<usize, Error> {
        let Some(count) = worker.database.recover(self.last_sweep).await? else { return Ok(0) };
        if count > 0 {
            tracing::warn!(count, "the leases of running jobs ran out; they will run again");
        }
        if count < BATCH {
            self.last_sweep = now;
            self.put_off_sweep(LONGEST_GRACE.min(worker.settings.lease / 4));
        }
        Ok(count)
    }
}
