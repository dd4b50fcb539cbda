//! Does what an operator would: kicks or deletes what is buried, and watches the backlog.

use std::sync::atomic::Ordering::Relaxed;

use afterward::{Queue, Status};
use tokio::time::sleep;

use super::{functions::DOOMED, is_elder, is_in_memory, member, millis, queue, tell, tolerate};
use crate::ledger::Event;

/// The status that lets a buried job succeed.
pub const PARDON: &str = "pardoned";

const CROWD: u64 = 300;

pub async fn run() {
    loop {
        sleep(millis(500)).await;
        let queue = queue();
        if let Some(counts) = tolerate("counting", &[], queue.counts().await) {
            member().is_crowded.store(counts.waiting + counts.ready > CROWD, Relaxed);
        }
        // One janitor to a store, so that what it has listed stays buried until it acts.
        if is_elder() || is_in_memory() {
            clear_calls(&queue).await;
        }
        if is_elder() {
            clear_tube(&queue).await;
            // It has a connection of its own, which should count.
            queue.health().await;
        }
    }
}

async fn clear_calls(queue: &Queue) -> Option<()> {
    for call in tolerate("listing burials", &[], queue.buried(100).await)? {
        if call.function == DOOMED.name() {
            tolerate("deleting", &[], queue.delete(call.id).await)?;
        } else {
            tolerate("pardoning", &[], queue.job(call.id).set_status(Status::new(PARDON)).await)?;
            tell(Event::Kicking(call.id));
            tolerate("kicking", &[], queue.kick(call.id).await)?;
        }
    }
    Some(())
}

async fn clear_tube(queue: &Queue) -> Option<()> {
    let mut tube = queue.tube();
    loop {
        let job = tolerate("peeking", &[], tube.peek_buried().await)??;
        tell(Event::Kicking(job.id));
        tolerate("kicking in a tube", &[], tube.kick_job(job.id).await)?;
    }
}
