//! Tubes during and after a drain or a shutdown.

use std::time::Duration;

use afterward::{ErrorKind, JobState, Queue};

use crate::{
    steps::{
        find_now, job, jobs_in, no_runners, put, put_delayed, put_one_in_each_state, put_reserved,
        reserve, reserve_all, reserve_now, state, tallies, until_waiting, worker_for,
    },
    stores::{Store, suite},
    support::{AMPLE, HOLD, HOUR, MOMENT, NOTE, assert_error, ids, linger, spawn_drain},
};

suite! {
    everywhere: [
        a_drain_leaves_jobs_that_were_put_and_counts_them,
        a_missed_deadline_counts_them_too,
        tubes_work_during_and_after_a_drain,
        a_put_does_not_set_a_drained_queue_running,
        a_drain_waits_until_a_dropped_tube_has_let_go,
        a_held_call_does_not_hold_up_a_drain,
        a_drain_that_is_dropped_leaves_a_held_call_with_its_holder,
        jobs_can_be_taken_out_after_a_shutdown,
    ],
    in_memory: [a_shutdown_ends_the_waits_for_jobs],
}

pub async fn a_drain_leaves_jobs_that_were_put_and_counts_them(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    assert_eq!(queue.drain(AMPLE).await.unwrap().tube_jobs, Some(0));
    let mut tube = queue.tube();
    let [_, _, reserved, _] = put_one_in_each_state(&mut tube).await;
    tube.put(job("a").function("note").delay(HOUR)).await.unwrap();
    NOTE.on(&queue).after(HOUR).call("a".into()).await.unwrap();

    let drained = queue.drain(AMPLE).await.unwrap();
    assert_eq!(drained.tube_jobs, Some(5));
    assert_eq!(drained.cancelled.len(), usize::from(!store.is_durable()));
    assert_eq!(jobs_in(&mut tube).await, [1; 4]);
    tube.complete(reserved).await.unwrap();
}

pub async fn a_missed_deadline_counts_them_too(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let mut tube = queue.tube();
    put_one_in_each_state(&mut tube).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;

    let drained = queue.drain(MOMENT).await.unwrap_err().into_drained().unwrap();
    assert_eq!((drained.running.len(), drained.unstarted), (1, 0));
    let is_untold = store.is_durable() && drained.tube_jobs.is_none();
    assert!(drained.tube_jobs == Some(4) || is_untold, "{drained:?}");
}

pub async fn tubes_work_during_and_after_a_drain(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let mut tube = queue.tube();
    let mut work = async || {
        let id = put_delayed(&mut tube, MOMENT).await;
        assert_eq!(reserve(&mut tube).await, id);
        tube.delete(id).await.unwrap();
    };
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    work().await;

    probe.release();
    drain.await.unwrap().unwrap();
    work().await;
}

pub async fn a_put_does_not_set_a_drained_queue_running(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    queue.drain(AMPLE).await.unwrap();
    if store.is_durable() {
        NOTE.on(&store.beside(&queue, no_runners()).await).call("a".into()).await.unwrap();
    }
    let mut tube = queue.tube();
    let id = put_reserved(&mut tube).await;
    tube.delete(id).await.unwrap();
    linger().await;
    assert_eq!(probe.notes(), [""; 0]);
}

pub async fn a_drain_waits_until_a_dropped_tube_has_let_go(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut observer = store.beside(&queue, Queue::builder()).await.tube();
    let mut tube = queue.tube();
    tube.put_many(vec![job("a"); 10]).await.unwrap();
    reserve_all(&mut tube).await;
    drop(tube);
    queue.drain(AMPLE).await.unwrap();
    assert_eq!(jobs_in(&mut observer).await, [0, 10, 0, 0]);
}

pub async fn a_held_call_does_not_hold_up_a_drain(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = NOTE.on(&queue).after(HOUR).call("a".into()).await.unwrap();
    let (mut tube, id) = (worker_for(&queue, "note"), ticket.id());
    tube.lookup(id).await.unwrap().unwrap();

    let drained = queue.drain(AMPLE).await.unwrap();
    assert_eq!((drained.tube_jobs, ids(&drained.cancelled)), (Some(1), vec![]));
    tube.fail(id, Duration::ZERO).await.unwrap();
    linger().await;
    assert_eq!(probe.notes(), [""; 0], "a call that came back started after the drain");
    tube.lookup(id).await.unwrap().unwrap();
    drop(tube);
    queue.resume();
    ticket.wait().await.unwrap();
    assert_eq!(probe.notes(), ["a"]);
}

pub async fn a_drain_that_is_dropped_leaves_a_held_call_with_its_holder(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = NOTE.on(&queue).after(HOUR).call("a".into()).await.unwrap();
    let mut tube = worker_for(&queue, "note");
    tube.lookup(ticket.id()).await.unwrap().unwrap();
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    tokio::select! {
        drained = queue.drain(AMPLE) => panic!("{drained:?}"),
        () = probe.until_draining() => {}
    }
    tube.complete(ticket.id()).await.unwrap();
    ticket.wait().await.unwrap();
}

pub async fn jobs_can_be_taken_out_after_a_shutdown(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut tube = worker_for(&queue, "resize");
    let [delayed, ready, reserved, buried] = put_one_in_each_state(&mut tube).await;
    let named = tube.put(job("a").function("resize")).await.unwrap();
    assert_eq!(queue.shutdown(AMPLE).await.unwrap().tube_jobs, Some(5));

    assert_eq!(tallies(&mut tube, reserved).await, [1, 0, 0, 0, 0]);
    tube.delete(reserved).await.unwrap();
    assert_eq!([tube.kick(9).await.unwrap(), tube.kick(9).await.unwrap()], [1, 1]);
    assert_eq!(reserve_all(&mut tube).await, [delayed, ready, buried]);
    assert_eq!(find_now(&mut tube).await, Some(named));
    if store.is_durable() {
        let id = put(&mut tube, "a").await;
        assert_eq!(state(&mut tube, id).await, Some(JobState::Ready));
    } else {
        assert_error(tube.put(job("a")).await, ErrorKind::Closed, &[]);
    }
}

pub async fn a_shutdown_ends_the_waits_for_jobs(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let waits = [queue.tube(), queue.tube(), queue.tube()]
        .map(|mut tube| tokio::spawn(async move { tube.reserve().await }));
    let mut finder = worker_for(&queue, "resize");
    let finding = tokio::spawn(async move { finder.find_timeout(HOUR).await });
    let mut tube = queue.tube();
    until_waiting(&mut tube, 3).await;
    queue.shutdown(AMPLE).await.unwrap();

    for wait in waits {
        assert_error(wait.await.unwrap(), ErrorKind::Closed, &[]);
    }
    assert_error(finding.await.unwrap(), ErrorKind::Closed, &[]);
    assert_error(tube.reserve_timeout(HOUR).await, ErrorKind::Closed, &[]);
    assert_eq!(reserve_now(&mut tube).await, None);
}
