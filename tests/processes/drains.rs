//! How a worker stops.

use std::time::Duration;

use tokio::time::sleep;

use crate::support::*;

on_databases! {
    a_drain_keeps_its_deadline_and_is_not_ok_while_connections_are_cut: [servers],
    a_drain_keeps_its_deadline_and_is_not_ok_while_the_server_is_silent: [servers],
    a_drain_keeps_its_deadline_and_is_not_ok_while_the_file_is_locked: [sqlite],
    a_worker_stops_claiming_when_its_last_handle_is_dropped: [all],
}

async fn a_drain_keeps_its_deadline_and_is_not_ok_while_connections_are_cut(kind: Kind) {
    drain_behind_a_relay(kind, Flow::Cut).await;
}

async fn a_drain_keeps_its_deadline_and_is_not_ok_while_the_server_is_silent(kind: Kind) {
    drain_behind_a_relay(kind, Flow::Silent).await;
}

async fn a_drain_keeps_its_deadline_and_is_not_ok_while_the_file_is_locked(kind: Kind) {
    let stage = Stage::new(kind);
    drain_in_an_outage(&stage, Role::default(), async || stage.lock_jobs().await, drop).await;
}

async fn drain_behind_a_relay(kind: Kind, flow: Flow) {
    let stage = Stage::new(kind);
    let relay = Relay::to(&stage.scratch.url).await;
    let role = Role { url: Some(relay.url.clone()), ..Role::default() };
    drain_in_an_outage(&stage, role, async || relay.set(flow), |()| relay.set(Flow::Open)).await;
}

async fn drain_in_an_outage<T>(
    stage: &Stage,
    role: Role,
    begin: impl AsyncFnOnce() -> T,
    end: impl FnOnce(T),
) {
    const LIMIT: Duration = Duration::from_millis(300);
    /// For a loaded machine, but well short of the 30 seconds after which a statement is given up.
    const MARGIN: Duration = Duration::from_secs(10);
    let worker = stage.start(role).await;
    let ticket = stage.call(0, Plan::Hold).await;
    let run = stage.ledger.start(0, 1).await.run;
    let outage = begin().await;
    worker.end(run, Ending::Finish).await;

    for order in [Order::Drain(LIMIT), Order::Shutdown(LIMIT)] {
        let (outcome, took) = worker.drain(order).await;
        let error = outcome.unwrap_err();
        assert!(error.starts_with("DeadlineMissed") && error.contains("not stored"), "{error}");
        assert!((LIMIT..LIMIT + MARGIN).contains(&took), "{took:?}");
    }

    end(outage);
    worker.drain_fully().await;
    worker.kill();
    assert_eq!(stage.counts().await.running, 0);
    assert_eq!(stage.result(&ticket).await, run);
}

async fn a_worker_stops_claiming_when_its_last_handle_is_dropped(kind: Kind) {
    let stage = Stage::new(kind);
    let worker = stage.start(Role::default()).await;
    let started = stage.call(0, Plan::Hold).await;
    let run = stage.ledger.start(0, 1).await.run;
    worker.order(Order::DropQueue);
    worker.until_told(Event::DroppedQueue).await;

    let later = stage.call(1, Plan::QUICK).await;
    // Several polls, both while it has a job and afterwards.
    let polls = Duration::from_millis(600);
    sleep(polls).await;
    worker.end(run, Ending::Finish).await;
    assert_eq!(stage.result(&started).await, run);
    sleep(polls).await;
    assert_eq!(stage.counts().await.ready, 1);

    let heir = stage.start(Role::default()).await;
    assert_eq!(stage.result(&later).await.process, heir.number);
    worker.kill();
}
