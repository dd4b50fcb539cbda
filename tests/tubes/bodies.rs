//! Bodies are bytes, and private.

use afterward::{ErrorKind, Put, Queue};

use crate::{
    site::{Site, backends},
    steps::{job, jobs_in, worker_for},
    stores::Store,
    support::{AMPLE, assert_error},
};

backends! {
    everywhere: [any_bytes_come_back_unchanged, an_oversized_body_is_refused],
    on_queues: [
        a_functions_argument_is_any_bytes,
        the_largest_bodies_fit_many_to_a_put,
        a_bulk_put_takes_all_or_none,
        no_body_reaches_debug_output_or_the_log,
    ],
}

const MIB: usize = 1 << 20;

fn awkward_bodies() -> Vec<Vec<u8>> {
    let short: [&[u8]; 8] = [
        b"",
        b"\0",
        b"\r\n",
        b"a\r\ndelete 1\r\n",
        b"RESERVED 1 1\r\nx\r\n",
        b"\xff\xfe\xc3(",
        b"trailing  ",
        "'\\\"🦀".as_bytes(),
    ];
    let every_byte = (0..=255).cycle().take(60_000).collect();
    short.into_iter().map(Vec::from).chain([every_byte]).collect()
}

pub async fn any_bytes_come_back_unchanged(site: Site) {
    let mut tube = site.tube().await;
    let bodies = awkward_bodies();
    let mut ids = tube.put_many(bodies.iter().cloned().map(job)).await.unwrap();
    for body in &bodies {
        ids.push(tube.put(job(body.clone())).await.unwrap());
    }
    for (id, body) in ids.into_iter().zip(bodies.iter().cycle()) {
        assert_eq!(tube.peek(id).await.unwrap().unwrap().body, body);
        assert_eq!(tube.peek_ready().await.unwrap().unwrap().body, body);
        assert_eq!(tube.reserve().await.unwrap().body, body);
        tube.bury(id, 1).await.unwrap();
        assert_eq!(tube.reserve_job(id).await.unwrap().unwrap().body, body);
    }
}

pub async fn an_oversized_body_is_refused(site: Site) {
    let mut tube = site.tube().await;
    assert_error(tube.put(job(vec![b'x'; MIB + 1])).await, ErrorKind::TooLarge, &["1048577"]);
    assert_eq!(jobs_in(&mut tube).await, [0; 4]);
}

pub async fn a_functions_argument_is_any_bytes(store: Store) {
    let mut tube = worker_for(&store.queue(Queue::builder()).await, "resize");
    for body in awkward_bodies() {
        tube.put(job(body.clone()).function("resize")).await.unwrap();
        assert_eq!(tube.find().await.unwrap().unwrap().body, body);
    }
}

pub async fn the_largest_bodies_fit_many_to_a_put(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    // Together they are past MariaDB's default packet of 16 MiB.
    let ids = tube.put_many((0..20).map(|n| job(vec![n; MIB]))).await.unwrap();
    assert_eq!(ids.len(), 20);
    for (n, id) in (0..).zip(ids) {
        let job = tube.reserve().await.unwrap();
        assert!(job.id == id && job.body == vec![n; MIB], "job {n} differs");
    }
}

pub async fn a_bulk_put_takes_all_or_none(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    let answer = tube.put_many([job("a"), job(vec![0; MIB + 1]), job("c")]).await;
    assert_error(answer, ErrorKind::TooLarge, &["1048576"]);
    let answer = tube.put_many([job("a"), job("b").function("")]).await;
    assert_error(answer, ErrorKind::InvalidInput, &[]);
    assert_eq!(jobs_in(&mut tube).await, [0; 4]);
}

pub async fn no_body_reaches_debug_output_or_the_log(store: Store) {
    let log = store.record_log();
    let queue = store.queue(Queue::builder()).await;
    let mut tube = worker_for(&queue, "resize");
    let secret = Put::new("hunter2");
    tube.put_many([secret.clone(), secret.clone().function("resize")]).await.unwrap();
    let (plain, named) = (tube.reserve().await.unwrap(), tube.find().await.unwrap().unwrap());
    tube.bury(plain.id, 1).await.unwrap();
    let stats = tube.job_stats(plain.id).await;
    let error = tube.put(Put::new("hunter2".repeat(MIB))).await.unwrap_err();
    let drained = queue.drain(AMPLE).await;

    let shown = format!("{:?}", (secret, plain, named, stats, error, drained, &tube, &queue));
    assert!(shown.contains("resize"), "{shown}");
    // As text, and as a list of bytes.
    for form in ["hunter2", "104, 117, 110"] {
        assert!(!shown.contains(form), "{shown}");
        assert_eq!(log.lines_with(&[form]), [""; 0]);
    }
}
