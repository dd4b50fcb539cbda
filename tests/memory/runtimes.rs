//! A queue lives on one runtime, whoever calls it, and says so when that runtime is gone.

use std::time::{Duration, Instant};

use afterward::{Error, ErrorKind, Func, Queue, testing::fresh_from};
use tokio::runtime::{self, Handle};

use crate::support::{
    DAY, HOLD, NOTE, PATIENCE, Probe, assert_mentions, block_on, cut_notes, one_thread, probed,
    soon, two_threads,
};

#[afterward::func]
async fn runtime_id() -> Result<String, Error> {
    Ok(Handle::current().id().to_string())
}

#[test]
fn a_function_works_on_a_second_runtime_after_the_first_is_gone() {
    for (number, runtime) in (0..).zip([two_threads, one_thread, two_threads]) {
        let probe = Probe::new();
        runtime().block_on(async {
            let _queue = fresh_from(probe.builder());
            let ticket = NOTE.after(Duration::from_millis(1)).call(number).await.unwrap();
            soon(ticket.wait()).await.unwrap();
        });
        assert_eq!(probe.seen(), [number]);
    }
}

#[test]
fn functions_run_on_the_queues_runtime_after_the_callers_has_ended() {
    // A current-thread runtime runs nothing between `block_on`s, so the caller's ends first.
    let home = one_thread();
    let built_there = home.block_on(async { Queue::builder().build() }).unwrap();
    let given_it = Queue::builder().runtime(home.handle().clone()).build().unwrap();
    for queue in [built_there, given_it] {
        for delay in [Duration::ZERO, Duration::from_millis(1)] {
            let ticket = two_threads().block_on(RUNTIME_ID.on(&queue).after(delay).call()).unwrap();
            let ran_on = home.block_on(soon(ticket.wait())).unwrap();
            assert_eq!(ran_on, home.handle().id().to_string());
        }
    }
}

#[test]
fn every_kind_of_call_to_a_dead_queue_is_an_error() {
    for (runtime, was_used) in
        [(one_thread(), false), (one_thread(), true), (two_threads(), false), (two_threads(), true)]
    {
        let (queue, _) = probed(|builder| builder.runtime(runtime.handle().clone()));
        if was_used {
            let ticket = NOTE.on(&queue).call_sync(0).unwrap();
            runtime.block_on(soon(ticket.wait())).unwrap();
        }
        drop(runtime);

        let errors = one_thread().block_on(async {
            [
                NOTE.on(&queue).call(1).await.unwrap_err(),
                NOTE.on(&queue).after(DAY).call(1).await.unwrap_err(),
                NOTE.on(&queue).call_many([1, 2]).await.unwrap_err(),
                NOTE.on(&queue).call_sync(1).unwrap_err(),
                Func::named("note").on(&queue).call(r#"{"number": 1}"#).await.unwrap_err(),
                queue.spawn(async {}).unwrap_err(),
            ]
        });
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::Closed);
            assert_mentions(&error, "Builder::runtime");
        }
    }
}

#[test]
fn a_queue_built_on_a_dead_runtime_accepts_nothing() {
    let dead = two_threads().handle().clone();
    let called = Queue::builder().runtime(dead).build().and_then(|queue| queue.spawn(async {}));
    assert_eq!(called.unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn tickets_resolve_when_the_runtime_ends() {
    for runtime in [one_thread(), two_threads()] {
        let (queue, probe) =
            probed(|builder| builder.runtime(runtime.handle().clone()).concurrency(1));
        let running = HOLD.on(&queue).call_sync(1).unwrap();
        let ready = NOTE.on(&queue).call_sync(2).unwrap();
        let waiting = NOTE.on(&queue).after(DAY).call_sync(3).unwrap();
        runtime.block_on(probe.until_seen(1));
        drop(runtime);

        for ticket in [running, ready, waiting] {
            let error = one_thread().block_on(soon(ticket.wait())).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Closed);
        }
    }
}

#[test]
fn a_runtime_that_the_programs_panic_drops_leaves_its_running_calls_to_be_handed_back() {
    let runtime = one_thread();
    let (queue, probe) = probed(|builder| builder.runtime(runtime.handle().clone()));
    let running = HOLD.on(&queue).call_sync(1).unwrap();
    let program = std::thread::spawn(move || {
        runtime.block_on(probe.until_seen(1));
        panic!("a bug in the program");
    });
    program.join().unwrap_err();

    assert_eq!(one_thread().block_on(soon(running.wait())).unwrap_err().kind(), ErrorKind::Closed);
    let drained = one_thread().block_on(queue.drain(PATIENCE)).unwrap();
    assert_eq!(drained.cancelled[0].id(), running.id());
}

#[test]
fn a_drain_from_another_runtime_recovers_what_a_dead_one_left() {
    let runtime = one_thread();
    let (queue, _) = probed(|builder| builder.runtime(runtime.handle().clone()));
    NOTE.on(&queue).call_sync(1).unwrap();
    NOTE.on(&queue).after(DAY).call_sync(2).unwrap();
    drop(runtime);
    assert_eq!(cut_notes(&one_thread().block_on(queue.drain(PATIENCE)).unwrap()), [1, 2]);
}

#[test]
fn a_drain_and_a_shutdown_keep_their_limits_outside_any_runtime() {
    let runtime = two_threads();
    let (queue, probe) = probed(|builder| builder.runtime(runtime.handle().clone()));
    NOTE.on(&queue).call_sync(1).unwrap();
    block_on(queue.drain(PATIENCE)).unwrap();
    assert_eq!(probe.seen(), [1]);

    let held = HOLD.on(&queue).call_sync(2).unwrap();
    let limit = Duration::from_millis(10);
    let missed = block_on(queue.drain(Instant::now() + limit)).unwrap_err();
    assert_eq!(missed.kind(), ErrorKind::DeadlineMissed);
    assert_eq!(block_on(queue.shutdown(limit)).unwrap_err().into_cancelled()[0].id(), held.id());

    drop(runtime);
    block_on(queue.drain(PATIENCE)).unwrap();
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_handle_loses_no_call() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).call(1).await.unwrap();
    NOTE.on(&queue).after(DAY).call(2).await.unwrap();
    drop(queue);
    tokio::time::sleep(2 * DAY).await;
    assert_eq!(probe.seen(), [1, 2]);
}

#[test]
fn building_without_a_usable_runtime_names_the_fix() {
    let error = Queue::builder().build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_mentions(&error, "Builder::runtime");

    let timerless = runtime::Builder::new_current_thread().build().unwrap();
    let error = Queue::builder().runtime(timerless.handle().clone()).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_mentions(&error, "enable_time");
}
