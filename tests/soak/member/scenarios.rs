//! One short use of each feature. A scenario gives up, with `None`, where a fault gets in its way.

use std::{slice, time::Duration};

use afterward::{ErrorKind, Func, JobResult, JobState, OutsideJob, Queue, Quota, Status};
use fastrand::Rng;
use futures::StreamExt;
use serde_json::json;
use tokio::time::sleep;

use super::{
    fresh_number,
    functions::{ALONE, DOOMED, IMPATIENT, IN_PAIRS, WORK},
    hands, is_elder, is_in_memory, member, millis,
    producer::{Work, acknowledge, await_answer, call, call_and_await, call_many, job, offer},
    queue, tell, tolerate,
};
use crate::{
    job::{Feature, Gate, Job, Plan},
    ledger::{Event, Time},
    settings::{LEASE, PAST_A_LEASE, RATE_PERIOD, RATE_STARTS},
};

const HOUR: Duration = Duration::from_hours(1);
/// What a change to a job gets once that has ended, or was pruned or handed back.
const TOO_LATE: [ErrorKind; 2] = [ErrorKind::WrongState, ErrorKind::NotFound];

pub fn deck() -> Vec<Feature> {
    let is_played_here = |feature: &Feature| match feature {
        Feature::Scheduled => false,
        // Nobody would resume the tube of a member that was killed.
        Feature::Paused => is_elder(),
        Feature::Put | Feature::Outside => hands::are_here(),
        _ => !(feature.needs_database() && is_in_memory()),
    };
    // More of those that a fault should catch in the act.
    let extras = [Feature::Serial, Feature::Put, Feature::Put, Feature::Long];
    Feature::ALL.iter().copied().chain(extras).filter(is_played_here).collect()
}

pub async fn play(feature: Feature, mut rng: Rng) -> Option<()> {
    let queue = queue();
    let (priority, tube) = (rng.u32(..4) * 700, ["default", "mail"][rng.usize(..2)]);
    let work = WORK.on(&queue).priority(priority).tube(tube);
    let nap = Plan::Sleep { millis: rng.u64(5..40) };
    let planned = |plan| job(feature, plan);
    let gated = |name: &str, room, plan| Job {
        gate: Some(Gate { name: name.to_owned(), room }),
        ..planned(plan)
    };
    let burst = |name: &str, room| [(); 4].map(|()| gated(name, room, nap));

    match feature {
        Feature::Immediate => call_and_await(&work, &planned(Plan::Return)).await,
        Feature::Long => {
            let millis = rng.u64(1000..PAST_A_LEASE.as_millis() as u64);
            call(&work, &planned(Plan::Sleep { millis })).await.map(drop)
        }
        Feature::Delayed => {
            let delay = millis(rng.u64(50..1500));
            let job = Job { not_before: Time::now().plus(delay), ..planned(Plan::Return) };
            call(&work.after(delay), &job).await.map(drop)
        }
        Feature::Bulk => {
            let jobs: Vec<_> = (0..rng.usize(2..120)).map(|_| planned(Plan::Return)).collect();
            call_many(&work, &jobs).await.map(drop)
        }
        Feature::ByName => by_name(&queue, planned(Plan::Return), rng.bool()).await,
        Feature::Retried => {
            call_and_await(&work, &planned(Plan::Fail { times: rng.u32(1..4) })).await
        }
        Feature::Panicking => call_and_await(&work, &planned(Plan::PanicOnce)).await,
        Feature::TimingOut => call_and_await(&IMPATIENT.on(&queue), &planned(Plan::HangOnce)).await,
        Feature::Kicked => call_and_await(&work, &planned(Plan::BuryUntilPardoned)).await,
        Feature::Doomed => call_and_await(&DOOMED.on(&queue), &planned(Plan::UseUpRetries)).await,
        Feature::Parent => call_and_await(&work, &planned(Plan::AwaitChild)).await,
        Feature::Committed | Feature::RolledBack => {
            in_transaction(&queue, planned(Plan::Return)).await
        }
        Feature::FinishedIn => call_and_await(&work, &planned(Plan::FinishInTransaction)).await,
        Feature::Unique | Feature::Debounced => {
            let key = key_of_the_moment(feature);
            let work = match feature {
                Feature::Unique => work.unique(&key),
                _ => work.debounce(&key, millis(40)).max_wait(millis(200)),
            };
            for _ in 0..3 {
                call(&work, &gated(&key, 1, nap)).await?;
                sleep(millis(rng.u64(..60))).await;
            }
            Some(())
        }
        Feature::Serial => {
            let key = format!("serial {}", rng.u8(..4));
            let slow = Plan::Sleep { millis: rng.u64(20..400) };
            let mut jobs = [nap, Plan::Fail { times: 1 }, slow].map(|plan| gated(&key, 1, plan));
            (jobs[1].follows, jobs[2].follows) = (Some(jobs[0].number), Some(jobs[1].number));
            let tickets = call_many(&work.serial(key), &jobs).await?;
            // This bounds the line, which a slow machine works off slowly.
            await_answer(jobs[2].number, &tickets[2]).await
        }
        Feature::Rated => {
            let key = format!("rate {}", fresh_number());
            let jobs = burst(&key, usize::MAX);
            call_many(&work.limit(key, Quota::new().rate(RATE_STARTS, RATE_PERIOD)), &jobs)
                .await
                .map(drop)
        }
        Feature::KeyLimited => {
            call_many(&work.limit("pair", Quota::new().max_running(2)), &burst("pair", 2))
                .await
                .map(drop)
        }
        Feature::FunctionLimited => {
            call_many(&IN_PAIRS.on(&queue), &burst("in_pairs", 2)).await.map(drop)
        }
        Feature::ProcessLimited => call_many(&ALONE.on(&queue), &burst("alone", 1)).await.map(drop),
        Feature::Paused => paused(&queue, &work, rng.bool()).await,
        Feature::Put => hands::put(&queue, &mut rng).await,
        Feature::Reporting => follow_reports(&queue, &work, planned(Plan::Report)).await,
        Feature::Cancelled => cancel(&queue, &work, &mut rng).await,
        Feature::Outside => outside(&queue, planned(Plan::Return), rng.u8(..4) == 0).await,
        Feature::Expiring => {
            let delay = if rng.bool() { HOUR } else { Duration::ZERO };
            let job =
                Job { not_before: Time::now().plus(delay), ..planned(Plan::AwaitCancellation) };
            call_and_await(&work.after(delay).expires_after(millis(300)), &job).await
        }
        Feature::Scheduled => unreachable!("the schedule makes these"),
    }
}

/// Members that share a store contend for it, and no key lasts, so that one left behind shows.
fn key_of_the_moment(feature: Feature) -> String {
    let store = if is_in_memory() { member().setup.process } else { 0 };
    format!("{feature:?} {store} {}", Time::now().since(Time::default()).as_secs() / 2)
}

async fn by_name(queue: &Queue, job: Job, is_linked: bool) -> Option<()> {
    let function =
        if is_linked || is_in_memory() { Func::named("work") } else { Func::unlinked("work") };
    let arguments = json!({ "job": job.number, "plan": job.plan });
    let ticket =
        offer(slice::from_ref(&job), async { function.on(queue).call(arguments).await }).await?;
    acknowledge(job.number, &ticket);
    Some(())
}

async fn in_transaction(queue: &Queue, job: Job) -> Option<()> {
    let commits = job.feature == Feature::Committed;
    tell(Event::Offering(job.clone()));
    let pool = member().pool.as_ref().unwrap();
    let Some(ticket) = pool.call_in_transaction(queue, &job, commits).await.ok()? else {
        tell(Event::Withdrawn { job: job.number });
        return Some(());
    };
    acknowledge(job.number, &ticket);
    await_answer(job.number, &ticket).await
}

async fn paused(queue: &Queue, work: &Work, ends_by_itself: bool) -> Option<()> {
    let (name, length) = (format!("paused-{}", fresh_number()), millis(800));
    let job = Job { not_before: Time::now().plus(length), ..job(Feature::Paused, Plan::Return) };
    let mut tube = queue.tube();
    tolerate("using a tube", &[], tube.use_tube(&name).await)?;
    let paused = match ends_by_itself {
        true => tube.pause_tube(&name, length).await,
        false => queue.pause_tube(&name).await,
    };
    if tolerate("pausing", &[], paused).is_some()
        && let Some(ticket) = call(&work.tube(&name), &job).await
        && ends_by_itself
    {
        await_answer(job.number, &ticket).await;
    }
    sleep(job.not_before.since(Time::now())).await;
    // Also after a pause that has ended, whose row would stay until the next.
    while tolerate("resuming", &[], queue.resume_tube(&name).await).is_none() {
        sleep(millis(200)).await;
    }
    Some(())
}

async fn follow_reports(queue: &Queue, work: &Work, job: Job) -> Option<()> {
    let id = call(work, &job).await?.id();
    let (mut events, mut last_message, mut last_state) = (queue.job(id).events(None), None, None);
    while let Some(event) = events.next().await {
        match tolerate("a stream", &[ErrorKind::NotFound], event)? {
            afterward::Event::Message(message) if last_message >= Some(message.id) => {
                tell(Event::Wrong(format!("the stream of {id} repeated or reordered a message")));
            }
            afterward::Event::Message(message) => last_message = Some(message.id),
            afterward::Event::State(state) => last_state = Some(state),
            _ => {}
        }
    }
    if last_state != Some(JobState::Finished) {
        tell(Event::Wrong(format!("the stream of {id} ended in the state {last_state:?}")));
    }
    Some(())
}

async fn cancel(queue: &Queue, work: &Work, rng: &mut Rng) -> Option<()> {
    let delay = if rng.bool() { millis(1500) } else { Duration::ZERO };
    let job = Job {
        not_before: Time::now().plus(delay),
        ..job(Feature::Cancelled, Plan::AwaitCancellation)
    };
    let ticket = call(&work.after(delay), &job).await?;
    sleep(millis(rng.u64(..200))).await;
    tell(Event::Cancelling { job: job.number });
    let handle = queue.job(ticket.id());
    let cancelled =
        if rng.bool() { handle.cancel("soak").await } else { handle.abort("soak").await };
    tolerate("cancelling", &TOO_LATE, cancelled)?;
    tell(Event::Cancelled { job: job.number });
    await_answer(job.number, &ticket).await
}

async fn outside(queue: &Queue, job: Job, is_abandoned: bool) -> Option<()> {
    let work = OutsideJob::new("an owner", "a name", "outside").expires_after(LEASE);
    let handle = offer(slice::from_ref(&job), queue.create(work)).await?;
    tell(Event::Acknowledged { job: job.number, id: handle.id(), has_joined: false });
    let steps = async {
        handle.start().await?;
        handle.set_status(Status::new("under way")).await?;
        if !is_abandoned {
            handle.finish(JobResult::new("done")).await?;
            tell(Event::Completed { job: job.number });
        }
        Ok(())
    };
    let done = steps.await;
    let may_have_expired = Time::now().since(job.not_before) >= LEASE - millis(50);
    tolerate("outside work", if may_have_expired { &TOO_LATE } else { &[] }, done)
}
