//! What a drain does with the calls that keys, quotas and pauses hold back.

use std::time::Duration;

use afterward::{CancelledCall, ErrorKind, JobContext, JobState, Queue, Ticket};

use crate::{site::*, stores::suite};

suite! {
    everywhere: [
        held_calls_are_left_in_order_and_do_not_delay_a_drain,
        cut_calls_are_restored_with_their_keys,
        a_restored_call_never_replaces_newer_arguments,
        a_function_that_awaits_a_held_call_hears_of_the_drain,
    ],
    in_memory: [
        calls_that_only_wait_for_running_ones_run,
        a_failure_in_a_drain_cuts_the_calls_behind_it,
        a_dropped_drain_puts_held_calls_back_in_order,
        a_cut_call_frees_its_keys,
    ],
}

fn arguments(calls: &[CancelledCall]) -> Vec<u64> {
    calls.iter().map(|call| ACT.arguments_of(call).unwrap()).collect()
}

async fn held_calls_are_left_in_order_and_do_not_delay_a_drain(site: Site) {
    let act = ACT.on(&site.queue);
    let buried = act.serial("buried").call(0).await.unwrap();
    site.puppets.start_of(0).await.exit(Exit::GiveUp);
    site.until_state(&buried, JobState::Buried).await;
    let (keyed, hourly) = (act.limit("l", ONE_AN_HOUR), HOURLY.on(&site.queue));
    for rated in [&keyed, &hourly] {
        let ticket = rated.call(0).await.unwrap();
        site.puppets.run([0]).await;
        result(&ticket).await;
    }
    site.queue.pause_tube("t").await.unwrap();

    let mut held = vec![act.serial("late").after(HOUR).call(1).await.unwrap()];
    for way in [act.serial("late"), act.serial("buried"), keyed, hourly, act.tube("t")] {
        held.extend(way.call_many([1, 2]).await.unwrap());
    }
    held.push(act.debounce("d", HOUR).call(1).await.unwrap());
    let held = Vec::from_iter(held.iter().map(Ticket::id));

    let mut drained = site.queue.drain(AMPLE).await.unwrap();
    // Only the calls that share a key have an order among them.
    let place = |id| drained.cancelled.iter().position(|call| call.id() == id);
    if !site.store.is_durable() {
        assert!(held[..3].is_sorted_by_key(|&id| place(id)));
        assert!(held[3..].chunks(2).all(|pair| pair.is_sorted_by_key(|&id| place(id))));
    }
    drained.cancelled.sort_by_key(|call| call.id().number());
    assert_left(&site.store, &site.queue, &drained, &held).await;
    site.puppets.assert_none_starts().await;
}

async fn cut_calls_are_restored_with_their_keys(site: Site) {
    for is_saved in [false, true] {
        let source = site.store.in_memory().queue(Queue::builder()).await;
        source.pause_tube("t").await.unwrap();
        let paused = ACT.on(&source).tube("t");
        paused.serial("s").unique("u").priority(9).call(1).await.unwrap();
        paused.serial("s").limit("l", ONE_AT_A_TIME).priority(0).call(2).await.unwrap();
        ACT.on(&source).serial("s").call(3).await.unwrap();
        let mut cut = source.drain(AMPLE).await.unwrap().cancelled;
        if is_saved {
            cut = serde_json::from_str(&serde_json::to_string(&cut).unwrap()).unwrap();
        }
        assert_eq!(arguments(&cut), [1, 2, 3]);
        assert_eq!(cut[1].keys().unwrap().limit, Some(("l".into(), ONE_AT_A_TIME)));

        site.queue.restore(cut).await.unwrap();
        let first = site.puppets.start_of(1).await;
        assert_eq!(ACT.on(&site.other).unique("u").call(4).await.unwrap().id(), first.ctx.id());
        first.succeed();
        let second = site.puppets.start_of(2).await;
        let rival = ACT.on(&site.other).limit("l", ONE_AT_A_TIME).call(5).await.unwrap();
        site.puppets.assert_none_starts().await;
        site.other.job(rival.id()).cancel("no").await.unwrap();
        second.succeed();
        site.puppets.run([3]).await;
        site.assert_all_ended().await;
    }
}

async fn a_restored_call_never_replaces_newer_arguments(site: Site) {
    let source = site.store.in_memory().queue(Queue::builder()).await;
    ACT.on(&source).debounce("taken", HOUR).call(1).await.unwrap();
    ACT.on(&source).debounce("free", HOUR).call(2).await.unwrap();
    let mut cut = source.drain(AMPLE).await.unwrap().cancelled;
    cut.iter_mut().for_each(CancelledCall::make_due_now);

    // The turn of a running job keeps the newer call from starting before the restore.
    let serial = ACT.on(&site.other).serial("s");
    serial.call(0).await.unwrap();
    let running = site.puppets.start_of(0).await;
    serial.debounce("taken", Duration::ZERO).call(3).await.unwrap();
    site.queue.restore(cut).await.unwrap();
    site.puppets.run([2]).await;
    running.succeed();
    site.puppets.run([3]).await;
    site.assert_all_ended().await;
}

/// Calls in one of the ways that hold a job back, and notes how the wait for it ends.
#[afterward::func(retries = 0)]
async fn await_held(ctx: JobContext, way: u64) -> anyhow::Result<()> {
    let held = match way {
        0 => DOUBLE.serial("late"),
        1 => DOUBLE.limit("l", ONE_AN_HOUR),
        _ => DOUBLE.tube("t"),
    };
    let ticket = held.call(way).await?;
    probe(&ctx).note("called");
    let kind = ticket.wait().await.map_err(|error| error.kind());
    probe(&ctx).note(format!("{kind:?}"));
    Ok(())
}

async fn a_function_that_awaits_a_held_call_hears_of_the_drain(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    DOUBLE.on(&queue).serial("late").after(HOUR).call(0).await.unwrap();
    result(&DOUBLE.on(&queue).limit("l", ONE_AN_HOUR).call(0).await.unwrap()).await;
    queue.pause_tube("t").await.unwrap();
    AWAIT_HELD.on(&queue).call_many(0..3).await.unwrap();
    probe.until_notes(3).await;

    queue.drain(AMPLE).await.unwrap();
    assert_eq!(probe.notes()[3..], ["Err(Draining)"; 3]);
}

/// Starts a drain, and waits until `running` sees it.
async fn drain_during(
    site: &Site,
    running: &Attempt,
) -> tokio::task::JoinHandle<Result<afterward::Drained, afterward::Error>> {
    let drain = spawn_drain(&site.queue, AMPLE);
    soon("the drain to begin", running.ctx.draining()).await;
    drain
}

async fn calls_that_only_wait_for_running_ones_run(site: Site) {
    for way in [ACT.serial("k"), ACT.limit("k", ONE_AT_A_TIME), SOLO.clone()] {
        way.on(&site.queue).call_many(1..4).await.unwrap();
        let running = site.puppets.start_of(1).await;
        let drain = drain_during(&site, &running).await;
        running.succeed();
        site.puppets.run([2, 3]).await;
        assert_eq!(ids(&drain.await.unwrap().unwrap().cancelled), []);
    }
}

async fn a_failure_in_a_drain_cuts_the_calls_behind_it(site: Site) {
    for (key, exit, cut) in [("a", Exit::RetryLater, &[1, 2, 3][..]), ("b", Exit::GiveUp, &[2, 3])]
    {
        let tickets = ACT.on(&site.queue).serial(key).call_many(1..4).await.unwrap();
        let running = site.puppets.start_of(1).await;
        let drain = drain_during(&site, &running).await;
        running.exit(exit);
        assert_eq!(arguments(&drain.await.unwrap().unwrap().cancelled), cut);
        assert_error(tickets[2].wait().await, ErrorKind::Cancelled, &[]);
    }
}

async fn a_dropped_drain_puts_held_calls_back_in_order(site: Site) {
    let act = ACT.on(&site.queue);
    act.call(0).await.unwrap();
    let running = site.puppets.start_of(0).await;
    let head = act.serial("k").unique("u").after(HOUR).call(1).await.unwrap();
    let behind = act.serial("k").call_many([2, 3]).await.unwrap();
    let drain = drain_during(&site, &running).await;
    drain.abort();
    assert!(drain.await.unwrap_err().is_cancelled());

    site.puppets.assert_none_starts().await;
    assert_eq!(act.unique("u").call(4).await.unwrap().id(), head.id());
    site.queue.job(head.id()).cancel("no").await.unwrap();
    site.puppets.run([2, 3]).await;
    assert_eq!(result(&behind[1]).await, 3);
}

async fn a_cut_call_frees_its_keys(site: Site) {
    let keyed = ACT.on(&site.queue).unique("u").serial("s").limit("l", ONE_AT_A_TIME);
    keyed.after(HOUR).call(1).await.unwrap();
    assert_eq!(arguments(&site.queue.drain(AMPLE).await.unwrap().cancelled), [1]);

    assert!(!keyed.call(2).await.unwrap().joined());
    site.puppets.run([2]).await;
}
