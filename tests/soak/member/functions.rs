//! The queued functions. Each follows its job's plan, and writes its own start and end.

use std::{
    future::pending,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    panic::resume_unwind,
};

use afterward::{CancelCause, Error, ErrorKind, JobContext, Queue, Status};
use anyhow::anyhow;
use tokio::time::{sleep, timeout};

use super::{QueueNumber, fresh_number, janitor::PARDON, member, millis, producer, tell, tolerate};
use crate::{
    job::{Feature, Job, Plan},
    ledger::{Ending, Event, Start, Time},
};

const MESSAGES: usize = 3;

#[afterward::func(retries = 5, backoff = "30ms")]
pub async fn work(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<u64> {
    let mut attempt = Attempt::begin(&ctx, job);
    // An outage must not use up a job's retries.
    let ending = follow(&ctx, job, plan).await.unwrap_or(Ending::Postponed);
    attempt.ending = Some(ending);
    match ending {
        Ending::Finished => Ok(job),
        Ending::Failed if plan == Plan::PanicOnce => resume_unwind(Box::new("as planned")),
        Ending::Buried if plan == Plan::BuryUntilPardoned => {
            Err(Error::permanent("as planned").into())
        }
        Ending::Postponed => Err(Error::retry_after(millis(200)).into()),
        Ending::Failed | Ending::Buried | Ending::Stopped => Err(anyhow!("as planned")),
    }
}

#[afterward::func(backoff = "30ms", timeout = "100ms")]
pub async fn impatient(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<u64> {
    work(ctx, job, plan).await
}

#[afterward::func(retries = 1, backoff = "30ms")]
pub async fn doomed(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<u64> {
    work(ctx, job, plan).await
}

#[afterward::func(max_running = 2, rate = "50/s")]
pub async fn in_pairs(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<u64> {
    work(ctx, job, plan).await
}

#[afterward::func(concurrency = 1)]
pub async fn alone(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<u64> {
    work(ctx, job, plan).await
}

/// No producer numbers a tick's job, so its number comes from its id.
#[afterward::func]
pub async fn tick(ctx: JobContext) -> anyhow::Result<u64> {
    let number = BuildHasherDefault::<DefaultHasher>::default().hash_one(ctx.id());
    let job = Job {
        number,
        not_before: Time::default(),
        ..producer::job(Feature::Scheduled, Plan::Return)
    };
    tell(Event::Offering(job));
    tell(Event::Acknowledged { job: number, id: ctx.id(), has_joined: false });
    work(ctx, number, Plan::Return).await
}

/// Writes the end when it is dropped, so also at a panic, a timeout or a shutdown.
struct Attempt<'a> {
    ctx: &'a JobContext,
    run: u64,
    ending: Option<Ending>,
}

impl<'a> Attempt<'a> {
    fn begin(ctx: &'a JobContext, job: u64) -> Self {
        let (run, queue) = (fresh_number(), ctx.state::<QueueNumber>().unwrap().0);
        let (id, attempt) = (ctx.id(), ctx.attempt());
        tell(Event::Started(Start { run, job, id, attempt, queue, asked_at: None }));
        Self { ctx, run, ending: None }
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let ending = self.ending.unwrap_or_else(|| interrupted(self.ctx));
        tell(Event::Ended { run: self.run, ending });
    }
}

fn interrupted(ctx: &JobContext) -> Ending {
    match ctx.cancel_cause() {
        Some(CancelCause::TimedOut) => Ending::Failed,
        Some(CancelCause::Shutdown) => Ending::Postponed,
        _ => Ending::Stopped,
    }
}

/// `None` if a fault got in its way.
async fn follow(ctx: &JobContext, job: u64, plan: Plan) -> Option<Ending> {
    match plan {
        Plan::Fail { times } if ctx.attempt() <= times => return Some(Ending::Failed),
        Plan::PanicOnce | Plan::UseUpRetries if ctx.attempt() == 1 => return Some(Ending::Failed),
        Plan::HangOnce if ctx.attempt() == 1 => pending().await,
        Plan::Return | Plan::Fail { .. } | Plan::PanicOnce | Plan::HangOnce => {}
        Plan::UseUpRetries => return Some(Ending::Buried),
        Plan::Sleep { millis: count } => sleep(millis(count)).await,
        Plan::BuryUntilPardoned => {
            let update = tolerate("reading a status", &OUSTED, ctx.job().status().await)?;
            if update.is_none_or(|update| update.status.message != PARDON) {
                return Some(Ending::Buried);
            }
        }
        Plan::AwaitChild => {
            let child = producer::job(Feature::Immediate, Plan::Return);
            let ticket = producer::call(&WORK.on(&Queue::current().unwrap()), &child).await?;
            producer::await_answer(child.number, &ticket).await?;
        }
        Plan::FinishInTransaction => {
            member().pool.as_ref().unwrap().finish_with_effect(ctx, job).await.ok()?;
        }
        Plan::Report => report(ctx).await?,
        Plan::AwaitCancellation => {
            if timeout(millis(1500), ctx.cancelled()).await.is_ok() {
                return Some(interrupted(ctx));
            }
        }
    }
    Some(Ending::Finished)
}

/// What an attempt hears once another has its job, has finished it, or has seen it pruned.
const OUSTED: [ErrorKind; 3] = [ErrorKind::LeaseLost, ErrorKind::WrongState, ErrorKind::NotFound];

async fn report(ctx: &JobContext) -> Option<()> {
    let (job, channel) = (ctx.job(), fresh_number().to_string());
    for step in 0..MESSAGES {
        tolerate("posting", &OUSTED, job.post(&channel, step).await)?;
    }
    let messages = tolerate("reading messages", &OUSTED, job.messages(&channel, None).await)?;
    // Last, since its success shows that the job was still this attempt's, and so not pruned.
    tolerate("setting a status", &OUSTED, job.set_status(Status::new("reported")).await)?;
    let values: Vec<_> = messages.iter().map(|message| message.value.as_u64()).collect();
    if !values.iter().copied().eq((0..MESSAGES as u64).map(Some)) {
        tell(Event::Wrong(format!("{} posted {MESSAGES} messages, and read {values:?}", ctx.id())));
    }
    Some(())
}
