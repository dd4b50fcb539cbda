//! Plays scenarios at a steady pace, and writes down each call and what became of it.

use std::sync::atomic::Ordering::Relaxed;

use afterward::{Counts, Error, ErrorKind, Func, Ticket};
use fastrand::Rng;
use tokio::time::sleep;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{fresh_number, is_in_memory, member, millis, queue, scenarios, tell, tolerate};
use crate::{
    job::{Feature, Job, Plan},
    ledger::{Answer, Event, Time},
};

const MOST_SCENARIOS: usize = 64;

pub type Work = Func<fn(u64, Plan) -> u64>;

pub async fn run(mut rng: Rng, rest: CancellationToken) {
    let (member, playing, mut deck) = (member(), TaskTracker::new(), Vec::new());
    while rest.run_until_cancelled(sleep(member.setup.pause)).await.is_some() {
        let is_held = member.is_hushed.load(Relaxed) || member.is_crowded.load(Relaxed);
        if is_held || playing.len() >= MOST_SCENARIOS {
            continue;
        }
        if deck.is_empty() {
            deck = scenarios::deck();
            rng.shuffle(&mut deck);
        }
        playing.spawn(scenarios::play(deck.pop().unwrap(), rng.fork()));
    }
    playing.close();
    playing.wait().await;
    // The samples show only the elder's queue, and in memory each member has its own.
    while is_in_memory() && queue().counts().await.unwrap() != Counts::default() {
        sleep(millis(100)).await;
    }
    tell(Event::Resting);
}

pub fn job(feature: Feature, plan: Plan) -> Job {
    Job {
        number: fresh_number(),
        feature,
        plan,
        not_before: Time::now(),
        gate: None,
        follows: None,
    }
}

pub fn acknowledge<T>(job: u64, ticket: &Ticket<T>) {
    tell(Event::Acknowledged { job, id: ticket.id(), has_joined: ticket.joined() });
}

/// Writes the jobs down before `submit` is first polled.
pub async fn offer<T>(jobs: &[Job], submit: impl Future<Output = Result<T, Error>>) -> Option<T> {
    jobs.iter().for_each(|job| tell(Event::Offering(job.clone())));
    let result = submit.await;
    if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed) {
        jobs.iter().for_each(|job| tell(Event::Withdrawn { job: job.number }));
    }
    tolerate("a call", &[], result)
}

pub async fn call(work: &Work, job: &Job) -> Option<Ticket<u64>> {
    let submit = async { work.call(job.number, job.plan).await };
    let ticket = offer(std::slice::from_ref(job), submit).await?;
    acknowledge(job.number, &ticket);
    Some(ticket)
}

pub async fn call_many(work: &Work, jobs: &[Job]) -> Option<Vec<Ticket<u64>>> {
    let arguments: Vec<_> = jobs.iter().map(|job| (job.number, job.plan)).collect();
    let tickets = offer(jobs, async { work.call_many(arguments).await }).await?;
    jobs.iter().zip(&tickets).for_each(|(job, ticket)| acknowledge(job.number, ticket));
    Some(tickets)
}

pub async fn call_and_await(work: &Work, job: &Job) -> Option<()> {
    await_answer(job.number, &call(work, job).await?).await
}

pub async fn await_answer(job: u64, ticket: &Ticket<u64>) -> Option<()> {
    let result = ticket.wait().await;
    let answer = match result.as_ref().map_err(Error::kind) {
        Err(ErrorKind::Failed) => Answer::Failed,
        Err(ErrorKind::Cancelled) => Answer::Cancelled,
        Err(ErrorKind::Expired) => Answer::Expired,
        Err(ErrorKind::NotFound) => Answer::NotFound,
        _ => Answer::Value(tolerate("a ticket", &[ErrorKind::Draining], result)?),
    };
    tell(Event::Answered { job, answer });
    Some(())
}
