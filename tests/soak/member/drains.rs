//! Drains and shutdowns, while calls keep coming.

use std::{process, sync::atomic::Ordering::Relaxed, time::Duration};

use afterward::{CancelledCall, Error};
use fastrand::Rng;
use tokio::time::{sleep, timeout};

use super::{fresh_number, is_in_memory, member, millis, open_queue, queue, tell, tolerate};
use crate::{
    ledger::Event,
    settings::{PAST_A_LEASE, RETENTION},
};

/// One drain is likely to miss its deadline, one to end well, and one is dropped.
pub async fn overlap(rng: &mut Rng) {
    let mut offset = || millis(rng.u64(..100));
    let dropped = timeout(offset() + millis(100), drain(offset(), PAST_A_LEASE));
    let hush = async {
        sleep(millis(300)).await;
        member().is_hushed.store(true, Relaxed);
    };
    let (hasty, patient, dropped, ()) =
        tokio::join!(drain(offset(), offset()), drain(offset(), PAST_A_LEASE), dropped, hush);

    let mut cut: Vec<_> =
        [hasty, patient, dropped.unwrap_or_default()].into_iter().flatten().collect();
    cut.sort_by_key(CancelledCall::id);
    restore(cut).await;
    queue().resume();
    member().is_hushed.store(false, Relaxed);
}

async fn drain(delay: Duration, limit: Duration) -> Vec<CancelledCall> {
    sleep(delay).await;
    let drain = fresh_number();
    tell(Event::Draining { drain });
    let drained = queue().drain(limit).await;
    tell(Event::Drained { drain, is_quiet: drained.is_ok() });
    drained.or_else(Error::into_drained).unwrap().cancelled
}

pub async fn shut_down(rng: &mut Rng) {
    let old = queue();
    tolerate("pruning", &[], old.prune(RETENTION, |_| {}).await);
    tell(Event::ShuttingDown);
    let drained = old.shutdown(millis(rng.u64(..500))).await.or_else(Error::into_drained).unwrap();
    if !is_in_memory() {
        tell(Event::ShutDown);
        process::exit(0);
    }
    let buried = old.buried(10_000).await.unwrap().into_iter().map(|call| call.id);
    for id in buried.chain(drained.running.iter().map(|call| call.id)) {
        tell(Event::LeftBehind(id));
    }
    open_queue().await;
    // Through JSON, as from a file.
    let saved = serde_json::to_string(&drained.cancelled).unwrap();
    restore(serde_json::from_str(&saved).unwrap()).await;
    tell(Event::ShutDown);
}

async fn restore(calls: Vec<CancelledCall>) {
    calls.iter().for_each(|call| tell(Event::HandedBack(call.id())));
    tolerate("restoring", &[], queue().restore(calls).await);
}
