//! Jobs that are put with a function's name, and found by it.

use std::time::{Duration, Instant, SystemTime};

use afterward::{ErrorKind, JobState, Queue};

use crate::{
    steps::{
        SECOND, assert_not_early, assert_not_held, assert_unknown, find_now, id_of, job, jobs_in,
        put, reserve_all, state, stats, worker_for,
    },
    stores::{Store, suite},
    support::{AMPLE, HOUR, MOMENT, NOTE, assert_error, counts, linger},
};

suite! {
    everywhere: [
        a_found_job_shows_what_was_put,
        a_find_takes_the_best_job_of_the_named_functions_in_any_tube,
        function_names_are_exact,
        a_find_needs_a_function,
        plain_jobs_and_functions_jobs_are_taken_apart,
        a_lookup_takes_a_named_functions_job_in_any_other_state,
        a_failed_job_comes_again_after_its_delay_with_one_more_retry,
        a_completed_or_aborted_job_is_gone,
        a_find_gives_up_after_its_timeout,
        only_a_find_that_waits_warns_of_a_deadline,
        runners_never_take_a_job_that_was_put,
    ],
}

pub async fn a_found_job_shows_what_was_put(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let before = SystemTime::now() - MOMENT;
    let id = queue.tube().put(job("arg").function("My::Worker").priority(7)).await.unwrap();
    let after = SystemTime::now() + MOMENT;
    linger().await;

    let mut tube = worker_for(&store.beside(&queue, Queue::builder()).await, "My::Worker");
    let job = tube.find().await.unwrap().unwrap();
    assert_eq!((job.id, job.function.as_str(), &job.body[..]), (id, "My::Worker", &b"arg"[..]));
    assert_eq!((job.retries, job.priority), (0, 7));
    assert!((before..after).contains(&job.enqueued_at), "{:?}", job.enqueued_at);
    assert_eq!(stats(&mut tube, id).await.function.as_deref(), Some("My::Worker"));
}

pub async fn a_find_takes_the_best_job_of_the_named_functions_in_any_tube(store: Store) {
    let mut tube = worker_for(&store.queue(Queue::builder()).await, "other");
    // More than any window that a search might look through.
    tube.put_many(vec![job("a").function("other").priority(0); 2000]).await.unwrap();
    tube.put(job("a").function("a").priority(0).delay(HOUR)).await.unwrap();
    let mut ids = Vec::new();
    for (name, function, priority) in [("x", "b", 2), ("y", "a", 2), ("y", "b", 1), ("x", "a", 1)] {
        tube.use_tube(name).await.unwrap();
        ids.push(tube.put(job("a").function(function).priority(priority)).await.unwrap());
    }
    tube.set_functions(["a", "b"]).unwrap();
    for nth in [2, 3, 0, 1] {
        assert_eq!(find_now(&mut tube).await, Some(ids[nth]));
    }
    assert_eq!(find_now(&mut tube).await, None);
}

pub async fn function_names_are_exact(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    let names = ["resize", "Resize", "resize ", "résize", "it's \\ \"🦀\", %", &"n".repeat(200)];
    let ids = tube.put_many(names.map(|name| job("a").function(name))).await.unwrap();
    for (name, id) in names.into_iter().zip(ids).rev() {
        tube.set_functions([name]).unwrap();
        let job = tube.find().await.unwrap().unwrap();
        assert_eq!((job.id, job.function.as_str()), (id, name));
        assert_eq!(find_now(&mut tube).await, None);
    }
}

pub async fn a_find_needs_a_function(store: Store) {
    let mut tube = store.queue(Queue::builder()).await.tube();
    let id = tube.put(job("a").function("resize")).await.unwrap();
    assert_error(tube.find().await, ErrorKind::Config, &["set_functions"]);
    assert_error(tube.find_timeout(HOUR).await, ErrorKind::Config, &["set_functions"]);
    assert_error(tube.lookup(id).await, ErrorKind::Config, &["set_functions"]);
}

pub async fn plain_jobs_and_functions_jobs_are_taken_apart(store: Store) {
    let mut tube = worker_for(&store.queue(Queue::builder()).await, "resize");
    let named = tube.put(job("a").function("resize")).await.unwrap();
    tube.put(job("b").function("resize").delay(HOUR)).await.unwrap();
    assert_eq!(reserve_all(&mut tube).await, []);
    assert_eq!(tube.reserve_job(named).await.unwrap(), None);
    assert_eq!([tube.peek_ready().await, tube.peek_delayed().await].map(id_of), [None; 2]);
    assert_eq!(tube.kick(10).await.unwrap(), 0);
    assert_eq!(jobs_in(&mut tube).await, [0; 4]);

    let plain = put(&mut tube, "c").await;
    assert_eq!(tube.lookup(plain).await.unwrap(), None);
    assert_eq!([find_now(&mut tube).await, find_now(&mut tube).await], [Some(named), None]);
}

pub async fn a_lookup_takes_a_named_functions_job_in_any_other_state(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (mut tube, mut stranger) = (worker_for(&queue, "resize"), worker_for(&queue, "other"));
    let resize = job("a").function("resize");
    let ids = tube.put_many([resize.clone(), resize.clone(), resize.delay(HOUR)]).await.unwrap();
    find_now(&mut tube).await;
    tube.bury(ids[0], 1).await.unwrap();
    for id in ids {
        assert_eq!(stranger.lookup(id).await.unwrap(), None);
        // It was put, so any `Tube` sees it.
        assert_eq!(id_of(stranger.peek(id).await), Some(id));
        assert_eq!(tube.lookup(id).await.unwrap().unwrap().id, id);
        assert_eq!(tube.lookup(id).await.unwrap(), None);
        assert_not_held(&mut worker_for(&queue, "resize"), id).await;
        tube.complete(id).await.unwrap();
    }
}

pub async fn a_failed_job_comes_again_after_its_delay_with_one_more_retry(store: Store) {
    let mut tube = worker_for(&store.queue(Queue::builder()).await, "resize");
    let id = tube.put(job("a").function("resize").priority(7)).await.unwrap();
    let first = tube.find().await.unwrap().unwrap();
    for (retries, delay) in [(1, Duration::ZERO), (2, 2 * MOMENT)] {
        let began = Instant::now();
        tube.fail(id, delay).await.unwrap();
        let job = tube.find_timeout(AMPLE).await.unwrap().unwrap();
        assert_not_early(began, delay);
        assert_eq!((job.id, job.retries, job.priority), (id, retries, 7));
        let drift = job.enqueued_at.duration_since(first.enqueued_at);
        assert!(drift.unwrap_or_else(|early| early.duration()) < 2 * MOMENT);
    }
    tube.fail(id, HOUR).await.unwrap();
    assert_eq!(state(&mut tube, id).await, Some(JobState::Waiting));
}

pub async fn a_completed_or_aborted_job_is_gone(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut tube = worker_for(&queue, "resize");
    let ids = tube.put_many(vec![job("a").function("resize"); 2]).await.unwrap();
    find_now(&mut tube).await;
    find_now(&mut tube).await;
    tube.complete(ids[0]).await.unwrap();
    tube.abort(ids[1]).await.unwrap();
    for id in ids {
        assert_unknown(&mut tube, id).await;
        assert_eq!(tube.lookup(id).await.unwrap(), None);
    }
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn a_find_gives_up_after_its_timeout(store: Store) {
    let mut tube = worker_for(&store.queue(Queue::builder()).await, "resize");
    let began = Instant::now();
    assert_eq!(tube.find_timeout(MOMENT).await.unwrap(), None);
    assert_not_early(began, MOMENT);
}

pub async fn only_a_find_that_waits_warns_of_a_deadline(store: Store) {
    let mut tube = worker_for(&store.queue(Queue::builder()).await, "resize");
    tube.put(job("a").function("resize").ttr(SECOND)).await.unwrap();
    let began = Instant::now();
    find_now(&mut tube).await;
    let answers = (find_now(&mut tube).await, tube.find_timeout(HOUR).await.map_err(|e| e.kind()));
    if answers != (None, Err(ErrorKind::DeadlineSoon)) {
        // Only a stall for that whole second excuses it.
        assert_not_early(began, SECOND);
    }
}

pub async fn runners_never_take_a_job_that_was_put(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let mut tube = worker_for(&queue, "note");
    let plain = job(r#"{"label":"put"}"#).priority(0);
    let named = plain.clone().function("note");
    let jobs = [plain, named.clone(), named.clone().ttr(MOMENT), named.delay(MOMENT)];
    let ids = tube.put_many(jobs).await.unwrap();
    // Nor once a delay or a reservation has run out.
    tube.lookup(ids[2]).await.unwrap().unwrap();
    linger().await;
    NOTE.on(&queue).call("called".into()).await.unwrap().wait().await.unwrap();
    linger().await;

    assert_eq!(probe.notes(), ["called"]);
    for id in ids {
        assert_eq!(state(&mut tube, id).await, Some(JobState::Ready));
    }
    assert!(queue.health().await.unknown_functions.is_empty());
}
