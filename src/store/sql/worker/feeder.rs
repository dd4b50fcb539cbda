//! Keeps the runners fed: surveys the lines, does the chores that make jobs ready, and claims.

use std::{future::pending, pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{
    Worker,
    admit::is_suspect,
    plan::plan,
    reporter::Fate,
    room::Room,
    survey::{Head, Survey, Surveyor},
};
use crate::{
    context::wait_for,
    error::{Error, ErrorKind},
    job::Lease,
    store::{
        memory::Memory,
        sql::{
            database::RETRY_PAUSE,
            verbs::{UNSET_PRIORITY, UNSET_TUBE, claim::Claimed, settle::Return},
        },
    },
};

/// Jobs come in bursts, so polling starts at this pace after news and then slows down.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
/// On PostgreSQL a survey steps over every claimed job that has yet to be vacuumed. So while claims
/// are this large, each goes on from the last, and surveys take a tenth of the time at most.
const LARGE_CLAIM: usize = 64;
const SURVEYS_APART: u32 = 10;
const LONGEST_VIEW: Duration = Duration::from_secs(1);

const DUTY: &str = "claim jobs";

struct Feeder {
    worker: Arc<Worker>,
    memory: Arc<Memory>,
    surveyor: Surveyor,
    view: Option<View>,
    /// Falls to one at a job that must run alone, since it tends to have many like it behind it.
    most_a_claim: usize,
    suspect: Option<Lease>,
    /// After an outage, other workers get time to renew leases that ran out meanwhile.
    recovers_from: Instant,
}

/// What there is to claim.
struct View {
    heads: Vec<Head>,
    next_chore: Option<Duration>,
    /// There may be more of them.
    has_done_chores: bool,
    is_second_hand: bool,
    good_until: Instant,
}

impl View {
    /// `claimed` are in order.
    fn move_past(&mut self, claimed: &[Claimed]) {
        for job in claimed {
            if let Ok(index) = self.heads.binary_search_by(|head| head.line.cmp(&job.line)) {
                self.heads[index].place = (job.priority, job.lease.job + 1);
            }
        }
    }
}

/// What to wait for before the next round, besides the time to poll.
enum Next {
    Nothing,
    Room,
    News { or_room: bool, or_after: Option<Duration> },
}

pub(super) async fn run(worker: Arc<Worker>, memory: Arc<Memory>) {
    let mut feeder = Feeder {
        worker: worker.clone(),
        memory,
        surveyor: Surveyor::default(),
        view: None,
        most_a_claim: usize::MAX,
        suspect: None,
        recovers_from: Instant::now(),
    };
    let (mut pause, longest) = (FIRST_PAUSE, worker.settings.poll_interval);
    while feeder.until_awake().await {
        let round = feeder.round().await;
        if round.as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed) {
            worker.end();
        }
        let (news, room, limit) = match worker.database.note(DUTY, round) {
            Some(Next::Nothing) => {
                pause = FIRST_PAUSE;
                continue;
            }
            Some(Next::Room) => (None, Some(&worker.room), longest),
            Some(Next::News { or_room, or_after }) => {
                let limit = pause.min(longest).min(or_after.unwrap_or(longest));
                (Some(&worker.news), or_room.then_some(&worker.room), limit)
            }
            None => {
                feeder.recovers_from = Instant::now() + worker.settings.lease / 2;
                sleep(RETRY_PAUSE).await;
                continue;
            }
        };
        worker.state().wants_room = room.is_some();
        let (news, room) = (pin!(notified(news)), pin!(notified(room)));
        pause = match worker.ended.run_until_cancelled(timeout(limit, select(news, room))).await {
            Some(Ok(Either::Left(_))) => FIRST_PAUSE,
            _ => (pause * 3).min(longest),
        };
    }
}

async fn notified(signal: Option<&Notify>) {
    match signal {
        Some(signal) => signal.notified().await,
        None => pending().await,
    }
}

impl Feeder {
    /// Waits out drains and the sleep after them. Gives false if the worker has ended.
    async fn until_awake(&self) -> bool {
        let worker = &self.worker;
        wait_for(&worker.changed, || {
            let is_awake = worker.may_claim(&self.memory);
            if !is_awake {
                worker.database.forget(DUTY);
            }
            (is_awake || worker.ended.is_cancelled()).then_some(is_awake)
        })
        .await
    }

    async fn round(&mut self) -> Result<Next, Error> {
        let (worker, memory) = (self.worker.clone(), self.memory.clone());
        let mut view = match self.view.take().filter(|view| view.good_until > Instant::now()) {
            Some(view) => View { has_done_chores: false, is_second_hand: true, ..view },
            None => self.look().await?,
        };
        let or_after = view.next_chore;
        if view.heads.is_empty() && !view.has_done_chores {
            return Ok(Next::News { or_room: false, or_after });
        }

        let _turn = worker.turn.lock().await;
        let mut room = Room::new(&worker, &memory);
        room.free = room.free.min(self.most_a_claim);
        let mut open = view.heads.clone();
        open.retain(|head| room.for_function(head.spec) > 0);
        let (free, or_room) = (room.free, open.len() < view.heads.len());
        let jobs = self.claim(&mut open, room).await?;

        let is_stale = view.has_done_chores || view.is_second_hand || !jobs.is_empty();
        let goes_on = jobs.len() >= LARGE_CLAIM || (view.is_second_hand && jobs.len() == free);
        if goes_on && !jobs.iter().any(is_suspect) {
            view.move_past(&jobs);
            self.view = Some(view);
        }
        self.start(jobs).await;
        Ok(if free == 0 || Room::new(&worker, &memory).free == 0 {
            Next::Room
        } else if is_stale {
            Next::Nothing
        } else {
            Next::News { or_room, or_after }
        })
    }

    async fn look(&mut self) -> Result<View, Error> {
        let worker = self.worker.clone();
        let (news_count, began) = (worker.state().news_count, Instant::now());
        let mut survey = self.surveyor.survey(&worker).await?;
        let good_for = (began.elapsed() * SURVEYS_APART).min(LONGEST_VIEW);
        let has_done_chores = self.do_chores(&survey).await?;
        if has_done_chores {
            survey = self.surveyor.survey(&worker).await?;
        }
        let now = Instant::now();
        let next_expiry = survey.next_expiry.map(|left| left.max(self.recovers_from - now));
        // A chore that is due and was not done is in another worker's hands.
        let next_chore = survey.next_due.into_iter().chain(next_expiry).min();
        let next_chore = next_chore.filter(|left| !left.is_zero());

        let mut heads = survey.heads;
        heads.retain(|head| head.line.tube != UNSET_TUBE && worker.serves_tube(&head.line.tube));
        heads.iter_mut().for_each(|head| head.place = head.place.max((0, 0)));
        worker.state().caught_up_with =
            (heads.is_empty() && !has_done_chores).then_some(news_count);
        Ok(View {
            heads,
            next_chore,
            has_done_chores,
            is_second_hand: false,
            good_until: now + good_for,
        })
    }

    /// Gives whether any job was changed.
    async fn do_chores(&self, survey: &Survey) -> Result<bool, Error> {
        let (worker, database) = (&self.worker, &self.worker.database);
        let mut changed = 0;
        if survey.next_due == Some(Duration::ZERO)
            && let Some(_permit) = worker.permit()
        {
            changed += database.stage().await?;
        }
        if survey.next_expiry == Some(Duration::ZERO)
            && Instant::now() >= self.recovers_from
            && let Some(_permit) = worker.permit()
        {
            let count = database.recover().await?;
            if count > 0 {
                tracing::warn!(count, "the leases of running jobs ran out; they will run again");
            }
            changed += count;
        }
        for Head { line, spec, place } in &survey.heads {
            if (line.tube == UNSET_TUBE || place.0 == UNSET_PRIORITY)
                && let Some(_permit) = worker.permit()
            {
                changed += database.adopt(line, spec).await?;
            }
        }
        Ok(changed > 0)
    }

    async fn claim(&self, heads: &mut [Head], mut room: Room<'_>) -> Result<Vec<Claimed>, Error> {
        let worker = &self.worker;
        let stretches = plan(worker, heads, &mut room).await?;
        let Some(_permit) = worker.permit().filter(|_| !stretches.is_empty()) else {
            return Ok(Vec::new());
        };
        let lease = worker.settings.lease;
        let jobs = worker.database.claim(&stretches, worker.new_token(), lease).await?;
        worker.hold(jobs.iter().map(|job| job.lease));
        Ok(jobs)
    }

    async fn start(&mut self, mut jobs: Vec<Claimed>) {
        let worker = self.worker.clone();
        let first_suspect = jobs.iter().position(is_suspect);
        self.most_a_claim = first_suspect.map_or(self.most_a_claim.saturating_mul(2), |_| 1);
        // Held through a crash, these would count as its cause.
        for job in jobs.split_off(first_suspect.map_or(jobs.len(), |index| index.max(1))) {
            worker.report(job.lease, Fate::Returned(Return::AS_IT_WAS));
        }
        match first_suspect {
            Some(0) => self.run_alone(jobs).await,
            _ => worker.admit(&self.memory, jobs),
        }
    }

    /// Runs a job that may be what kills its process, so that no other is blamed for that.
    ///
    /// Other work is held up for a lease at most, before and again after the start. That is safe
    /// because two such jobs never overlap: one that is harmed becomes one of them.
    async fn run_alone(&mut self, job: Vec<Claimed>) {
        let (worker, lease) = (&self.worker, job[0].lease);
        if self.suspect.is_some_and(|other| worker.state().held.contains_key(&other)) {
            worker.report(lease, Fate::Returned(Return::postponed(worker.settings.lease)));
            return;
        }
        self.suspect = Some(lease);
        self.until_holding(1).await;
        worker.admit(&self.memory, job);
        self.until_holding(0).await;
    }

    async fn until_holding(&self, most: usize) {
        let worker = &self.worker;
        let is_over =
            || (worker.state().held.len() <= most || !worker.may_claim(&self.memory)).then_some(());
        let _ = timeout(worker.settings.lease, wait_for(&worker.changed, is_over)).await;
    }
}
