//! Keeps the runners fed: looks at what is ready, claims what there is room for, and waits.

use std::{
    future::pending,
    pin::pin,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures::future::{Either, select};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{
    Ties, Worker,
    appetite::Appetite,
    lookout::Lookout,
    plan::plan,
    quarantine::{Quarantine, is_suspect},
    rations::Rations,
    reporter::Fate,
    room::Room,
    shortlist::Shortlist,
    survey::Head,
};
use crate::{
    context::wait_for,
    error::{Error, ErrorKind},
    job::Lease,
    store::{
        memory::Memory,
        sql::{
            database::RETRY_PAUSE,
            verbs::{
                claim::{Claimed, Line},
                settle::Return,
            },
        },
    },
};

/// Jobs come in bursts, so polling starts at this pace after news and then slows down.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const DUTY: &str = "claim jobs";

struct Feeder<'a> {
    worker: &'a Worker,
    memory: &'a Memory,
    lookout: Lookout,
    appetite: Appetite,
    quarantine: Quarantine,
    rations: Rations,
    shortlist: Shortlist,
}

/// What to wait for before the next round, besides the time to poll.
enum Next {
    Nothing,
    /// Nothing either, but no job was claimed, so polling goes on slowing down.
    Again,
    Room,
    News {
        or_room: bool,
        or_after: Option<Duration>,
    },
}

pub(super) async fn run(worker: Arc<Worker>, memory: Arc<Memory>) {
    let (lookout, quarantine) = (Lookout::new(), Quarantine::new());
    let mut feeder = Feeder {
        worker: &worker,
        memory: &memory,
        lookout,
        appetite: Appetite::new(),
        quarantine,
        rations: Rations::default(),
        shortlist: Shortlist::new(),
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
            Some(Next::Again) => continue,
            Some(Next::Room) => (None, Some(&worker.room), longest),
            Some(Next::News { or_room, or_after }) => {
                let limit = pause.min(longest).min(or_after.unwrap_or(longest));
                (Some(&worker.news), or_room.then_some(&worker.room), limit)
            }
            None => {
                // Other workers get time to renew the leases that ran out in the outage.
                feeder.lookout.put_off_sweep(worker.settings.lease / 2);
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

impl<'a> Feeder<'a> {
    /// Waits out drains and the sleep after them. Gives false if the worker has ended.
    async fn until_awake(&self) -> bool {
        let worker = self.worker;
        wait_for(&worker.changed, || {
            let is_awake = worker.may_claim(self.memory);
            if !is_awake {
                worker.database.forget(DUTY);
            }
            (is_awake || worker.ended.is_cancelled()).then_some(is_awake)
        })
        .await
    }

    async fn round(&mut self) -> Result<Next, Error> {
        let worker = self.worker;
        if self.shortlist.is_usable() {
            return self.round_by_id().await;
        }
        let began = Instant::now();
        let view = self.lookout.look(worker).await?;
        let or_after = view.next_chore;
        if view.heads.is_empty() && view.is_complete {
            return Ok(Next::News { or_room: false, or_after });
        }

        if view.heads.iter().any(|head| head.spec.quota.is_some()) {
            worker.has_met_quota.store(true, SeqCst);
        }
        let _turn = worker.turn.lock().await;
        let mut room = self.room();
        let mut open = view.heads.clone();
        open.retain(|head| {
            room.for_function(head.spec) > 0 && self.rations.closed_for(worker, head.spec).is_none()
        });
        let (free, or_room) = (room.free, open.len() < view.heads.len());
        if !or_room && self.shortlist.draw(worker, &mut open, (free, began)).await? {
            return Ok(Next::Again);
        }
        let jobs = self.claim(&mut open, room).await?;

        let closed_for = |head: &Head| self.rations.closed_for(worker, head.spec);
        let closed = open.iter().filter_map(closed_for).count();
        // A quota that allowed nothing may have been given the room of other functions.
        let may_be_more =
            !view.is_complete || !jobs.is_empty() || (0 < closed && closed < open.len());
        let or_after = view.heads.iter().filter_map(closed_for).chain(or_after).min();
        let or_room = or_room || closed > 0;
        self.lookout.note_claim(view, &jobs, free);
        self.start(jobs).await;
        Ok(if free == 0 || self.room().free == 0 {
            Next::Room
        } else if may_be_more {
            Next::Nothing
        } else {
            Next::News { or_room, or_after }
        })
    }

    async fn round_by_id(&mut self) -> Result<Next, Error> {
        let worker = self.worker;
        let _turn = worker.turn.lock().await;
        let ids = self.shortlist.take(self.room().free);
        let Some(permit) = worker.permit().filter(|_| !ids.is_empty()) else {
            self.shortlist.note_claim(0, !ids.is_empty());
            return Ok(if ids.is_empty() { Next::Room } else { Next::Again });
        };
        let claimed = worker.database.claim_by_id(&ids, worker.new_token(), worker.settings.lease);
        let mut jobs = claimed.await.inspect_err(|_| self.shortlist.note_claim(0, true))?;
        worker.hold(jobs.iter().map(|job| tied(job, false)));
        self.shortlist.note_claim(jobs.len(), jobs.iter().any(is_suspect));
        self.heed_passes(&mut jobs);
        drop(permit);
        let next = if jobs.is_empty() { Next::Again } else { Next::Nothing };
        self.start(jobs).await;
        Ok(if self.room().free == 0 { Next::Room } else { next })
    }

    fn room(&self) -> Room<'a> {
        let mut room = Room::new(self.worker, self.memory);
        room.free = room.free.min(self.quarantine.most_a_claim).min(self.appetite.most_a_claim);
        room
    }

    async fn start(&mut self, jobs: Vec<Claimed>) {
        self.appetite.note_claim(&jobs);
        self.quarantine.start(self.worker, self.memory, jobs).await;
    }

    async fn claim(
        &mut self,
        heads: &mut [Head],
        mut room: Room<'_>,
    ) -> Result<Vec<Claimed>, Error> {
        let worker = self.worker;
        let stretches = plan(worker, heads, &mut room).await?;
        let Some(_permit) = worker.permit().filter(|_| !stretches.is_empty()) else {
            return Ok(Vec::new());
        };
        let spec_of = |line: &Line| worker.functions[line.function.as_str()];
        let (rationed, plain): (Vec<_>, Vec<_>) =
            stretches.into_iter().partition(|stretch| spec_of(stretch.line).quota.is_some());

        let mut jobs = Vec::new();
        if !plain.is_empty() {
            jobs = worker.database.claim(&plain, worker.new_token(), worker.settings.lease).await?;
            worker.hold(jobs.iter().map(|job| tied(job, false)));
        }
        if !rationed.is_empty() {
            let stretches: Vec<_> =
                rationed.into_iter().map(|one| (spec_of(one.line), one)).collect();
            match self.rations.claim(worker, &stretches).await {
                Ok(mut more) => {
                    worker.hold(more.iter().map(|job| tied(job, true)));
                    jobs.append(&mut more);
                    jobs.sort_unstable_by_key(|job| (job.priority, job.lease.job));
                }
                // Those that are leased must start. The next round meets the error again.
                Err(_) if !jobs.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        self.heed_passes(&mut jobs);
        Ok(jobs)
    }

    /// A worker that has claimed ahead gives back the first jobs that it finds to have a quota.
    fn heed_passes(&self, jobs: &mut Vec<Claimed>) {
        let worker = self.worker;
        let claims_ahead = worker.settings.claim_batch > Some(self.memory.concurrency);
        let has_passes = jobs.iter().any(|job| job.has_used_pass);
        if has_passes && !worker.has_met_quota.swap(true, SeqCst) && claims_ahead {
            for job in jobs.extract_if(.., |job| job.has_used_pass) {
                worker.report(job.lease, Fate::Returned(Return::AS_IT_WAS));
            }
        }
    }
}

fn tied(job: &Claimed, is_rationed: bool) -> (Lease, Ties) {
    (job.lease, Ties { has_keys: job.has_keys, is_rationed, has_fresh_pass: job.has_used_pass })
}
