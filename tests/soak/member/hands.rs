//! Puts jobs into a tube, and takes them out by hand.

use afterward::{ErrorKind, Put, Queue, Tube, TubeJob};
use fastrand::Rng;
use tokio::time::sleep;

use super::{
    fresh_number, is_elder, is_in_memory, millis,
    producer::{job, offer},
    queue, tell, tolerate,
};
use crate::{
    job::{Feature, Plan},
    ledger::{Ending, Event, Start, Time},
    settings::TIME_TO_RUN,
};

/// In memory a shutdown hands back no job that was put, and no outside work.
pub fn are_here() -> bool {
    !is_in_memory() || is_elder()
}

pub async fn put(queue: &Queue, rng: &mut Rng) -> Option<()> {
    let delay = millis(rng.u64(..2) * 200);
    let mut jobs = [job(Feature::Put, Plan::Return), job(Feature::Put, Plan::Return)];
    jobs.iter_mut().for_each(|job| job.not_before = job.not_before.plus(delay));
    let puts = jobs.each_ref().map(|job| {
        Put::new(job.number.to_string()).priority(rng.u32(..2000)).delay(delay).ttr(TIME_TO_RUN)
    });
    let ids = offer(&jobs, queue.tube().put_many(puts)).await?;
    for (job, id) in jobs.iter().zip(ids) {
        tell(Event::Acknowledged { job: job.number, id, has_joined: false });
    }
    Some(())
}

pub async fn run(mut rng: Rng) {
    let mut tube = queue().tube();
    loop {
        let asked_at = Time::now();
        let reserved = tube.reserve_timeout(millis(500)).await;
        match tolerate("reserving", &[ErrorKind::DeadlineSoon], reserved) {
            Some(Some(job)) => handle(&mut tube, job, asked_at, &mut rng).await,
            Some(None) => {}
            None => sleep(millis(200)).await,
        }
    }
}

async fn handle(tube: &mut Tube, TubeJob { id, body, .. }: TubeJob, asked_at: Time, rng: &mut Rng) {
    let (run, job) = (fresh_number(), str::from_utf8(&body).unwrap().parse().unwrap());
    tell(Event::Started(Start { run, job, id, attempt: 0, queue: 0, asked_at: Some(asked_at) }));
    // Long enough for a kill to find it reserved.
    if rng.u8(..4) == 0 {
        sleep(millis(600)).await;
    }
    let ending = match rng.u8(..8) {
        0 => Ending::Postponed,
        1 => Ending::Buried,
        _ => Ending::Finished,
    };
    tell(Event::Ended { run, ending });
    let ended = match ending {
        Ending::Postponed => tube.release(id, 1000, millis(rng.u64(..2) * 100)).await,
        Ending::Buried => tube.bury(id, 1000).await,
        _ => tube.complete(id).await.inspect(|()| tell(Event::Completed { job })),
    };
    let may_have_lapsed = Time::now().since(asked_at) >= TIME_TO_RUN - millis(50);
    tolerate(
        "ending a reservation",
        if may_have_lapsed { &[ErrorKind::NotFound] } else { &[] },
        ended,
    );
}
