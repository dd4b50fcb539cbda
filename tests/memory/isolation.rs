//! A fresh queue gets every call made on its runtime, and no other.

use std::{
    sync::{Arc, Barrier},
    thread,
};

use afterward::testing::{fresh, fresh_from};
use axum::{Router, extract::Path, routing::post};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task,
};

use crate::support::{DAY, NOTE, Probe, on_every_runtime, one_thread, two_threads};

on_every_runtime!(
    it_gets_calls_from_spawned_tasks_and_blocking_threads,
    it_gets_calls_from_an_axum_server,
    the_newest_one_gets_the_calls_until_it_is_dropped,
);

async fn it_gets_calls_from_spawned_tasks_and_blocking_threads() {
    let probe = Probe::new();
    let queue = fresh_from(probe.builder());
    let nested = async { tokio::spawn(async { NOTE.call(1).await }).await.unwrap() };
    tokio::spawn(nested).await.unwrap().unwrap();
    task::spawn_blocking(|| NOTE.call_sync(2)).await.unwrap().unwrap();
    queue.idle().await;
    assert_eq!(probe.seen_sorted(), [1, 2]);
}

async fn it_gets_calls_from_an_axum_server() {
    async fn sign_up(Path(user): Path<u32>) {
        NOTE.after(DAY).call(user).await.unwrap();
    }
    // Paused time leaps ahead while sockets are awaited, so nothing is allowed to start.
    let queue = fresh_from(afterward::Queue::builder().concurrency(0));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let app = Router::new().route("/users/{user}", post(sign_up));
    tokio::spawn(axum::serve(listener, app).into_future());

    let mut stream = TcpStream::connect(address).await.unwrap();
    let request = "POST /users/7 HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n";
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    assert_eq!(queue.pending(&NOTE)[0].arguments, 7);
}

async fn the_newest_one_gets_the_calls_until_it_is_dropped() {
    let (older, newer) = (fresh(), fresh());
    NOTE.after(DAY).call(1).await.unwrap();
    assert_eq!((older.pending(&NOTE).len(), newer.pending(&NOTE).len()), (0, 1));
    drop(newer);
    NOTE.after(DAY).call(2).await.unwrap();
    assert_eq!(older.pending(&NOTE)[0].arguments, 2);
}

#[test]
fn a_hundred_parallel_tests_each_see_only_their_own_calls() {
    let barrier = Arc::new(Barrier::new(100));
    let start = |number: u32| {
        let barrier = barrier.clone();
        let test = async move {
            let probe = Probe::new();
            let queue = fresh_from(probe.builder());
            // Every queue is bound before the first call, and until after the last. A failure in
            // between would strand the others, so results are only checked afterwards.
            barrier.wait();
            let direct = NOTE.call(number).await.is_ok();
            let spawned = tokio::spawn(async move { NOTE.call(number).await.is_ok() }).await;
            barrier.wait();
            assert!(direct && spawned.unwrap());
            queue.idle().await;
            probe.seen()
        };
        let runtime = if number.is_multiple_of(4) { two_threads() } else { one_thread() };
        thread::spawn(move || runtime.block_on(test))
    };
    let tests: Vec<_> = (0..100).map(start).collect();
    for (number, test) in (0..).zip(tests) {
        assert_eq!(test.join().unwrap(), [number, number]);
    }
}
