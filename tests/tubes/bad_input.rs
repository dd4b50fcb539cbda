//! Bad names and ids get a clear error, and change nothing.

use afterward::{ErrorKind::InvalidInput, JobId, Queue, Tube};

use crate::{
    site::{Site, backends},
    steps::{assert_unknown, find_now, job, jobs_in, put, put_one_in_each_state, worker_for},
    stores::Store,
    support::{HOUR, assert_error, counts},
};

backends! {
    everywhere: [
        every_command_refuses_a_bad_tube_name,
        an_id_that_was_never_given_is_unknown,
        an_id_from_elsewhere_is_unknown,
        a_deleted_jobs_id_is_not_given_again,
    ],
    on_queues: [a_bad_function_name_is_refused],
}

pub async fn every_command_refuses_a_bad_tube_name(site: Site) {
    let mut tube = site.tube().await;
    put(&mut tube, "a").await;
    tube.watch("mail").await.unwrap();
    let (long, huge) = ("n".repeat(Tube::MAX_NAME_LEN + 1), "n".repeat(1 << 20));
    for name in ["", "-a", "a b", "a ", "a\0", "é", "a'b", "a\n", "a\r\ndelete 1", &long, &huge] {
        let error = assert_error(tube.use_tube(name).await, InvalidInput, &["tube"]);
        assert!(error.to_string().len() < 1000 && !error.to_string().contains('\n'), "{error}");
        assert_error(tube.watch(name).await, InvalidInput, &[]);
        assert_error(tube.watch_many(["good", name]).await, InvalidInput, &[]);
        assert_error(tube.ignore(name).await, InvalidInput, &[]);
        assert_error(tube.ignore_many(["mail", name]).await, InvalidInput, &[]);
        assert_error(tube.pause_tube(name, HOUR).await, InvalidInput, &[]);
        assert_error(tube.tube_stats(name).await, InvalidInput, &[]);
    }
    assert_eq!((tube.using(), tube.watching()), ("default", vec!["default", "mail"]));
    assert_eq!(tube.tubes().await.unwrap(), ["default", "mail"]);
    assert_eq!(jobs_in(&mut tube).await, [0, 1, 0, 0]);
}

pub async fn an_id_that_was_never_given_is_unknown(site: Site) {
    let mut tube = site.tube().await;
    let known = put_one_in_each_state(&mut tube).await[0].to_string();
    let (origin, _) = known.split_once('-').unwrap();
    for serial in [1 << 40, 1 << 63, u64::MAX] {
        let id: JobId = format!("{origin}-{serial}").parse().unwrap();
        assert_unknown(&mut tube, id).await;
    }
    assert_eq!(jobs_in(&mut tube).await, [1; 4]);
}

pub async fn an_id_from_elsewhere_is_unknown(site: Site) {
    let elsewhere = site.another(Queue::builder()).await;
    let (mut tube, mut foreign) = (site.tube().await, elsewhere.tube().await);
    // The same steps on both, so that only the ids' origins differ.
    let [_, _, held, _] = put_one_in_each_state(&mut tube).await;
    for id in put_one_in_each_state(&mut foreign).await {
        assert_unknown(&mut tube, id).await;
    }
    assert_eq!([jobs_in(&mut tube).await, jobs_in(&mut foreign).await], [[1; 4]; 2]);
    tube.touch(held).await.unwrap();
}

pub async fn a_deleted_jobs_id_is_not_given_again(site: Site) {
    let mut tube = site.tube().await;
    let deleted = put(&mut tube, "a").await;
    tube.delete(deleted).await.unwrap();
    assert_ne!(put(&mut tube, "b").await, deleted);
    assert_unknown(&mut tube, deleted).await;
}

pub async fn a_bad_function_name_is_refused(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut tube = worker_for(&queue, "resize");
    for name in ["", "a\0", "a\r\n", &"n".repeat(201)] {
        assert_error(tube.put(job("a").function(name)).await, InvalidInput, &["function"]);
        assert_error(tube.set_functions(["good", name]), InvalidInput, &["function"]);
    }
    assert_eq!(counts(&queue).await, [0; 4]);
    let id = tube.put(job("a").function("resize")).await.unwrap();
    assert_eq!(find_now(&mut tube).await, Some(id));
}
