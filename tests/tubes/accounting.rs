//! Tubes and runners compete for the same calls. Each call ends in just one way.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use afterward::{CancellationToken, ErrorKind, JobContext, JobId, Queue, Ticket};
use futures::future::join_all;
use tokio::{task::yield_now, time::sleep};

use crate::{
    steps::worker_for,
    stores::{Store, suite},
    support::{AMPLE, HOLD, HOUR, counts, ids, probe},
};

suite! {
    everywhere: [
        each_call_is_run_or_worked_by_hand_once,
        a_tube_takes_a_call_that_waits_for_its_functions_slot,
    ],
    in_memory: [with_drains_each_call_is_run_worked_or_handed_back_once],
}

/// How a call ended: `None` for success, and otherwise what its ticket must say.
type Ending = (JobId, Option<ErrorKind>);

#[derive(Default)]
struct Running(AtomicUsize);

#[afterward::func]
async fn quick(ctx: JobContext) {
    probe(&ctx).note(ctx.id().to_string());
}

#[afterward::func(concurrency = 2, retries = 0)]
async fn narrow(ctx: JobContext) {
    let Running(running) = ctx.state().unwrap();
    assert!(running.fetch_add(1, SeqCst) < 2);
    sleep(Duration::from_millis(1)).await;
    running.fetch_sub(1, SeqCst);
    probe(&ctx).note(ctx.id().to_string());
}

#[afterward::func(concurrency = 1)]
async fn single(ctx: JobContext) {
    probe(&ctx).note("single");
    probe(&ctx).hold(&ctx).await;
}

/// Ends or gives back calls at random, until it is stopped.
async fn work(queue: Queue, stop: CancellationToken) -> Vec<Ending> {
    let new_tube = || {
        let mut tube = queue.tube();
        tube.set_functions(["quick", "narrow"]).unwrap();
        tube
    };
    let (mut tube, mut endings) = (new_tube(), Vec::new());
    while let Some(found) = stop.run_until_cancelled(tube.find_timeout(HOUR)).await {
        let id = found.unwrap().unwrap().id;
        yield_now().await;
        let (answer, ending) = match fastrand::u8(..8) {
            0 => (tube.fail(id, Duration::from_millis(fastrand::u64(..3))).await, None),
            1 => {
                tube = new_tube();
                continue;
            }
            2 => (tube.abort(id).await, Some(Some(ErrorKind::Cancelled))),
            3 => (tube.delete(id).await, Some(Some(ErrorKind::NotFound))),
            4 => (tube.bury(id, 1).await, Some(Some(ErrorKind::Failed))),
            _ => (tube.complete(id).await, Some(None)),
        };
        match answer {
            Ok(()) => endings.extend(ending.map(|ending| (id, ending))),
            // A drain has cut it.
            Err(error) => assert_eq!(error.kind(), ErrorKind::NotFound, "{error}"),
        }
    }
    endings
}

async fn make_calls(queue: Queue, rounds: usize) -> Vec<Ticket<()>> {
    let mut tickets = Vec::new();
    for _ in 0..rounds {
        let (delay, priority) = (Duration::from_millis(fastrand::u64(..4)), fastrand::u32(..3));
        let quick = QUICK.on(&queue).after(delay).priority(priority);
        tickets.extend(quick.call_many([(); 4]).await.unwrap());
        tickets.extend(NARROW.on(&queue).priority(priority).call_many([(); 5]).await.unwrap());
        tickets.push(NARROW.on(&queue).after(delay).call().await.unwrap());
        sleep(Duration::from_millis(fastrand::u64(..2))).await;
    }
    tickets
}

async fn compete(store: Store, rounds: usize, drains: bool) {
    let builder = Queue::builder().concurrency(4).state(Running::default());
    let (queue, probe) = store.probed(builder).await;
    let stop = CancellationToken::new();
    let workers = [(); 3].map(|()| tokio::spawn(work(queue.clone(), stop.clone())));
    let callers = [(); 2].map(|()| tokio::spawn(make_calls(queue.clone(), rounds)));

    let mut endings = Vec::new();
    while drains && !callers.iter().all(|caller| caller.is_finished()) {
        // Some of them miss their deadline.
        let limit = Duration::from_millis(fastrand::u64(..10));
        let drained = queue.drain(limit).await.or_else(afterward::Error::into_drained).unwrap();
        let cut = ids(&drained.cancelled).into_iter();
        endings.extend(cut.map(|id| (id, Some(ErrorKind::Cancelled))));
        sleep(Duration::from_millis(3)).await;
    }
    let mut told = BTreeMap::new();
    for ticket in join_all(callers).await.into_iter().flat_map(Result::unwrap) {
        told.insert(ticket.id(), ticket.wait().await.err().map(|error| error.kind()));
    }
    stop.cancel();
    let by_hand = Vec::from_iter(join_all(workers).await.into_iter().flat_map(Result::unwrap));
    assert!(!by_hand.is_empty() && !probe.notes().is_empty(), "one side got every call");
    assert!(queue.drain(AMPLE).await.unwrap().cancelled.is_empty());

    let buried = by_hand.iter().filter(|(_, ending)| *ending == Some(ErrorKind::Failed)).count();
    assert_eq!(counts(&queue).await, [0, 0, 0, buried as u64]);
    endings.extend(by_hand);
    endings.extend(probe.notes().iter().map(|id| (id.parse().unwrap(), None)));
    for (id, ending) in endings {
        assert_eq!(told.remove(&id), Some(ending), "{id} ended twice, or told its ticket wrong");
    }
    assert!(told.is_empty(), "nobody ended these: {told:?}");
}

pub async fn each_call_is_run_or_worked_by_hand_once(store: Store) {
    let rounds = if store.is_durable() { 20 } else { 300 };
    compete(store, rounds, false).await;
}

pub async fn with_drains_each_call_is_run_worked_or_handed_back_once(store: Store) {
    compete(store, 300, true).await;
}

pub async fn a_tube_takes_a_call_that_waits_for_its_functions_slot(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let tickets = SINGLE.on(&queue).call_many([(); 3]).await.unwrap();
    // Once this has started, the runners have passed over the two that wait.
    HOLD.on(&queue).call().await.unwrap();
    probe.until_notes(2).await;

    let mut tube = worker_for(&queue, "single");
    let job = tube.find_timeout(AMPLE).await.unwrap().unwrap();
    assert_eq!(job.id, tickets[1].id());
    tube.complete(job.id).await.unwrap();
    probe.release();
    for ticket in tickets {
        ticket.wait().await.unwrap();
    }
    assert_eq!(probe.notes().iter().filter(|note| *note == "single").count(), 2);
}
