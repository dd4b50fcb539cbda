//! Which queue a call goes to. The installed queue's turn is tested in `tests/installed.rs`.

use std::thread;

use afterward::{
    Error, ErrorKind, Func, JobContext, Queue, Ticket,
    testing::{Fresh, fresh_from},
};

use crate::support::{NOTE, PATIENCE, assert_mentions, probed, soon};

#[afterward::func(retries = 0)]
async fn queue_name(ctx: JobContext) -> Result<String, Error> {
    Ok(ctx.state::<&str>()?.to_string())
}

#[afterward::func(retries = 0)]
async fn ask() -> Result<String, Error> {
    QUEUE_NAME.call().await?.wait().await
}

#[afterward::func(retries = 0)]
fn ask_from_a_plain_fn() -> Result<String, Error> {
    tokio::runtime::Handle::current().block_on(QUEUE_NAME.call_sync()?.wait())
}

#[afterward::func(retries = 0)]
async fn ask_the_neighbour(ctx: JobContext) -> Result<String, Error> {
    QUEUE_NAME.on(ctx.state::<Queue>()?).call().await?.wait().await
}

fn named(name: &'static str) -> Queue {
    Queue::builder().state(name).build().unwrap()
}

fn bound() -> Fresh {
    fresh_from(Queue::builder().state("fresh"))
}

async fn answer(call: impl Future<Output = Result<Ticket<String>, Error>>) -> String {
    soon(call.await.unwrap().wait()).await.unwrap()
}

#[tokio::test]
async fn a_named_queue_comes_before_the_tests() {
    let _fresh = bound();
    assert_eq!(answer(QUEUE_NAME.on(&named("named")).call()).await, "named");
    assert_eq!(answer(QUEUE_NAME.call()).await, "fresh");
}

#[tokio::test]
async fn a_named_queue_comes_before_the_running_functions() {
    let own = Queue::builder().state("own").state(named("neighbour")).build().unwrap();
    assert_eq!(answer(ASK_THE_NEIGHBOUR.on(&own).call()).await, "neighbour");
}

#[tokio::test]
async fn the_running_functions_queue_comes_before_the_tests() {
    let (_fresh, own) = (bound(), named("own"));
    assert_eq!(answer(ASK.on(&own).call()).await, "own");
    assert_eq!(answer(ASK_FROM_A_PLAIN_FN.on(&own).call()).await, "own");
}

#[tokio::test]
async fn a_spawned_future_calls_the_queue_that_tracks_it() {
    let (_fresh, own) = (bound(), named("own"));
    let ticket = own.spawn(async { answer(QUEUE_NAME.call()).await }).unwrap();
    assert_eq!(soon(ticket.wait()).await.unwrap(), "own");
}

#[tokio::test]
async fn current_is_the_queue_that_a_call_would_go_to() {
    let current = || answer(QUEUE_NAME.on(&Queue::current().unwrap()).call());
    assert_eq!(Queue::current().unwrap_err().kind(), ErrorKind::NoQueue);
    let _fresh = bound();
    assert_eq!(current().await, "fresh");
    let inside = named("own").spawn(async move { current().await }).unwrap();
    assert_eq!(soon(inside.wait()).await.unwrap(), "own");
}

#[tokio::test]
async fn with_no_queue_every_kind_of_call_names_the_fixes() {
    let _built_but_not_installed = named("unused");
    let errors = [
        NOTE.call(1).await.unwrap_err(),
        NOTE.call_many([1, 2]).await.unwrap_err(),
        Func::named("note").call(r#"{"number": 1}"#).await.unwrap_err(),
        thread::spawn(|| NOTE.call_sync(1)).join().unwrap().unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::NoQueue);
        for fix in ["install()", ".on(&queue)", "testing::fresh()"] {
            assert_mentions(&error, fix);
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_from_plain_threads_each_run_once() {
    let (queue, probe) = probed(|builder| builder);
    // More threads than the queue has inboxes, so some share one.
    thread::scope(|scope| {
        for first in (0..2000).step_by(100) {
            let note = NOTE.on(&queue);
            scope
                .spawn(move || (first..first + 100).for_each(|n| drop(note.call_sync(n).unwrap())));
        }
    });
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!(probe.seen_sorted(), Vec::from_iter(0..2000));
}

#[tokio::test]
async fn a_call_from_a_plain_thread_wakes_a_sleeping_runtime() {
    let (queue, probe) = probed(|builder| builder);
    let caller = thread::spawn(move || NOTE.on(&queue).call_sync(1).map(drop));
    probe.until_seen(1).await;
    caller.join().unwrap().unwrap();
    assert_eq!(probe.seen(), [1]);
}
