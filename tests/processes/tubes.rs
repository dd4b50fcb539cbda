//! Tubes whose database goes out of reach.

use std::time::Duration;

use afterward::{ErrorKind, Put, Queue};

use crate::support::*;

on_databases! {
    a_reserve_waits_through_an_outage_in_which_its_neighbour_gives_up: [servers],
}

async fn a_reserve_waits_through_an_outage_in_which_its_neighbour_gives_up(kind: Kind) {
    let stage = Stage::new(kind);
    let mut producer = stage.queue().await.tube();
    let relay = Relay::to(&stage.scratch.url).await;
    let builder = Queue::builder().concurrency(0).table_prefix(&stage.scratch.prefix);
    let queue = builder.connect(&relay.url).await.unwrap();
    let (mut patient, mut hasty) = (queue.tube(), queue.tube());
    let waiting = tokio::spawn(async move { patient.reserve().await });
    let waiters = async || hasty.tube_stats("default").await.unwrap().unwrap().waiting == 1;
    until("the reserve to wait", waiters).await;

    relay.set(Flow::Cut);
    let given_up = hasty.reserve_timeout(Duration::from_millis(300)).await;
    assert_eq!(given_up.unwrap_err().kind(), ErrorKind::Unavailable);
    let id = producer.put(Put::new("a")).await.unwrap();
    until("an outage", async || queue.health().await.outage.is_some()).await;
    relay.set(Flow::Open);
    assert_eq!(within("the job", waiting).await.unwrap().unwrap().id, id);
}
