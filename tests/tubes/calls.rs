//! A `Tube` that names a function takes its calls too.

use std::time::{Duration, Instant};

use afterward::{ErrorKind, JobContext, JobState, Queue};

use crate::{
    steps::{
        SECOND, assert_not_early, assert_not_found, assert_not_held, assert_unknown, find_now,
        id_of, job, jobs_in, no_runners, reserve_now, state, stats, worker_for,
    },
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, FAIL, FAIL_AND_WAIT, HOLD, HOUR, MOMENT, NOTE, assert_error, counts, linger,
        probe, until_counts,
    },
};

suite! {
    everywhere: [
        a_found_call_shows_its_arguments_as_json,
        calls_and_put_jobs_share_one_order,
        each_ending_reaches_the_ticket,
        a_call_that_nobody_holds_can_be_deleted,
        a_call_buried_by_hand_is_among_the_queues_buried,
        a_call_that_a_runner_buried_can_be_kicked_and_looked_up,
        a_failed_call_is_found_again_however_often,
        runners_and_tubes_count_the_same_attempts,
        a_kick_gives_a_buried_call_its_retries_back,
        a_waiting_find_gets_a_new_or_a_due_call,
        to_any_other_tube_a_call_does_not_exist,
        a_call_that_runs_cannot_be_taken,
        a_priority_from_a_release_holds_for_the_runners,
        runners_leave_a_held_call_and_take_it_once_it_is_given_back,
    ],
    in_memory: [a_call_with_no_json_form_is_buried],
}

#[afterward::func]
async fn weigh(ctx: JobContext, kilos: f64) {
    probe(&ctx).note(kilos.to_string());
}

pub async fn a_found_call_shows_its_arguments_as_json(store: Store) {
    let queue = store.queue(no_runners()).await;
    let id = NOTE.on(&queue).tube("mail").priority(7).call("a".into()).await.unwrap().id();
    let mut tube = worker_for(&queue, "note");
    assert_eq!(tube.peek(id).await.unwrap().unwrap().body, r#"{"label":"a"}"#);

    let job = tube.find().await.unwrap().unwrap();
    assert_eq!((job.id, job.function.as_str(), job.retries, job.priority), (id, "note", 0, 7));
    assert_eq!(job.body, r#"{"label":"a"}"#);
    assert!(job.enqueued_at.elapsed().unwrap_or_default() < AMPLE);
    let stats = stats(&mut tube, id).await;
    assert_eq!((stats.state, &*stats.tube, stats.ttr), (JobState::Running, "mail", 60 * SECOND));
    assert_eq!(counts(&queue).await, [0, 0, 1, 0]);
}

pub async fn calls_and_put_jobs_share_one_order(store: Store) {
    let queue = store.queue(no_runners()).await;
    let mut tube = worker_for(&queue, "note");
    let mut ids = Vec::new();
    for priority in [2, 1, 2] {
        ids.push(NOTE.on(&queue).priority(priority).call("a".into()).await.unwrap().id());
        ids.push(tube.put(job("a").function("note").priority(priority)).await.unwrap());
    }
    DOUBLE.on(&queue).priority(0).call(1).await.unwrap();
    for nth in [2, 3, 0, 1, 4, 5] {
        assert_eq!(find_now(&mut tube).await, Some(ids[nth]));
    }
    assert_eq!(find_now(&mut tube).await, None);
}

pub async fn each_ending_reaches_the_ticket(store: Store) {
    let queue = store.queue(no_runners()).await;
    let tickets = NOTE.on(&queue).call_many(vec![String::new(); 4]).await.unwrap();
    let mut tube = worker_for(&store.beside(&queue, no_runners()).await, "note");
    for ticket in &tickets {
        assert_eq!(find_now(&mut tube).await, Some(ticket.id()));
    }
    tube.complete(tickets[0].id()).await.unwrap();
    tube.bury(tickets[1].id(), 1).await.unwrap();
    tube.abort(tickets[2].id()).await.unwrap();
    tube.delete(tickets[3].id()).await.unwrap();

    tickets[0].wait().await.unwrap();
    assert_error(tickets[1].wait().await, ErrorKind::Failed, &["tube"]);
    assert_error(tickets[2].wait().await, ErrorKind::Cancelled, &[]);
    assert_error(tickets[3].wait().await, ErrorKind::NotFound, &[]);
    assert_eq!(counts(&queue).await, [0, 0, 0, 1]);

    // `null` is no `u64`.
    let ticket = DOUBLE.on(&queue).call(1).await.unwrap();
    tube.set_functions(["double"]).unwrap();
    find_now(&mut tube).await;
    tube.complete(ticket.id()).await.unwrap();
    assert_error(ticket.wait().await, ErrorKind::BadJson, &[]);
}

pub async fn a_call_that_nobody_holds_can_be_deleted(store: Store) {
    let queue = store.queue(no_runners()).await;
    for delay in [Duration::ZERO, HOUR] {
        let ticket = NOTE.on(&queue).after(delay).call("a".into()).await.unwrap();
        worker_for(&queue, "note").delete(ticket.id()).await.unwrap();
        assert_error(ticket.wait().await, ErrorKind::NotFound, &[]);
    }
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn a_call_buried_by_hand_is_among_the_queues_buried(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let id = NOTE.on(&queue).after(HOUR).call("a".into()).await.unwrap().id();
    let mut tube = worker_for(&queue, "note");
    tube.lookup(id).await.unwrap().unwrap();
    tube.bury(id, 1).await.unwrap();
    let [call] = queue.buried(10).await.unwrap().try_into().unwrap();
    assert_eq!((call.id, call.function.as_str()), (id, "note"));

    queue.kick(id).await.unwrap();
    probe.until_note("a").await;
}

pub async fn a_call_that_a_runner_buried_can_be_kicked_and_looked_up(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let id = FAIL.on(&queue).call("no".into()).await.unwrap().id();
    until_counts(&queue, [0, 0, 0, 1]).await;
    let mut tube = worker_for(&queue, "fail");
    tube.kick_job(id).await.unwrap();
    probe.until_failures(2).await;
    until_counts(&queue, [0, 0, 0, 1]).await;

    assert_eq!(tube.lookup(id).await.unwrap().unwrap().body, r#"{"reason":"no"}"#);
    tube.complete(id).await.unwrap();
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn a_failed_call_is_found_again_however_often(store: Store) {
    let queue = store.queue(no_runners()).await;
    // The function has no retries, which bind only runners.
    let ticket = FAIL.on(&queue).call("no".into()).await.unwrap();
    let mut tube = worker_for(&queue, "fail");
    for retries in 0..3 {
        assert_eq!(tube.find().await.unwrap().unwrap().retries, retries);
        tube.fail(ticket.id(), Duration::ZERO).await.unwrap();
    }
    find_now(&mut tube).await;
    tube.complete(ticket.id()).await.unwrap();
    ticket.wait().await.unwrap();
}

pub async fn runners_and_tubes_count_the_same_attempts(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = FAIL_AND_WAIT.on(&queue).call().await.unwrap();
    probe.until_failures(1).await;
    until_counts(&queue, [1, 0, 0, 0]).await;
    let mut tube = worker_for(&queue, "fail_and_wait");
    assert_eq!(tube.lookup(ticket.id()).await.unwrap().unwrap().retries, 1);

    tube.fail(ticket.id(), Duration::ZERO).await.unwrap();
    ticket.wait().await.unwrap();
    assert_eq!(probe.notes(), ["attempt 1", "attempt 3"]);
}

pub async fn a_kick_gives_a_buried_call_its_retries_back(store: Store) {
    let queue = store.queue(no_runners()).await;
    let id = NOTE.on(&queue).call("a".into()).await.unwrap().id();
    let mut tube = worker_for(&queue, "note");
    for is_kicked_by_tube in [true, false] {
        assert_eq!(tube.find().await.unwrap().unwrap().retries, 0);
        tube.fail(id, Duration::ZERO).await.unwrap();
        find_now(&mut tube).await;
        tube.bury(id, 1).await.unwrap();
        if is_kicked_by_tube { tube.kick_job(id).await } else { queue.kick(id).await }.unwrap();
    }
    assert_eq!(tube.find().await.unwrap().unwrap().retries, 0);
}

pub async fn a_waiting_find_gets_a_new_or_a_due_call(store: Store) {
    let queue = store.queue(no_runners()).await;
    for delay in [Duration::ZERO, 2 * MOMENT] {
        let mut tube = worker_for(&queue, "note");
        let waiting = tokio::spawn(async move {
            let id = tube.find_timeout(HOUR).await.unwrap().unwrap().id;
            tube.complete(id).await.unwrap();
            id
        });
        linger().await;
        let began = Instant::now();
        let id = NOTE.on(&queue).after(delay).call("a".into()).await.unwrap().id();
        assert_eq!(waiting.await.unwrap(), id);
        assert_not_early(began, delay);
    }
}

pub async fn to_any_other_tube_a_call_does_not_exist(store: Store) {
    let queue = store.queue(no_runners()).await;
    let ready = NOTE.on(&queue).call("a".into()).await.unwrap().id();
    let delayed = NOTE.on(&queue).tube("mail").after(HOUR).call("b".into()).await.unwrap().id();
    let mut stranger = worker_for(&queue, "double");
    assert_eq!(find_now(&mut stranger).await, None);
    assert_eq!(stranger.lookup(ready).await.unwrap(), None);
    for mut tube in [queue.tube(), stranger] {
        assert_unknown(&mut tube, ready).await;
        assert_unknown(&mut tube, delayed).await;
        assert_eq!((reserve_now(&mut tube).await, id_of(tube.peek_ready().await)), (None, None));
        assert_eq!(jobs_in(&mut tube).await, [0; 4]);
        assert_eq!(tube.tubes().await.unwrap(), ["default"]);
        tube.use_tube("mail").await.unwrap();
        assert_eq!(tube.kick(10).await.unwrap(), 0);
    }
    assert_eq!(counts(&queue).await, [1, 1, 0, 0]);
}

pub async fn a_call_that_runs_cannot_be_taken(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    let ticket = HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let (mut tube, id) = (worker_for(&queue, "hold"), ticket.id());
    assert_eq!((tube.find().await.unwrap(), tube.lookup(id).await.unwrap()), (None, None));
    assert_not_held(&mut tube, id).await;
    assert_not_found(tube.delete(id).await, id);
    probe.release();
    ticket.wait().await.unwrap();
}

pub async fn a_priority_from_a_release_holds_for_the_runners(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    let tickets = NOTE.on(&queue).call_many(["a", "b", "c"].map(Into::into)).await.unwrap();
    let mut tube = worker_for(&queue, "note");
    for (nth, priority) in [(0, 2000), (2, 1)] {
        tube.lookup(tickets[nth].id()).await.unwrap().unwrap();
        tube.release(tickets[nth].id(), priority, Duration::ZERO).await.unwrap();
    }
    probe.release();
    probe.until_notes(4).await;
    assert_eq!(probe.notes(), ["held", "c", "b", "a"]);
}

pub async fn runners_leave_a_held_call_and_take_it_once_it_is_given_back(store: Store) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    for (nth, way) in ["fail", "fail later", "drop"].into_iter().enumerate() {
        let ticket = NOTE.on(&queue).after(HOUR).call(way.into()).await.unwrap();
        let mut tube = worker_for(&queue, "note");
        tube.lookup(ticket.id()).await.unwrap().unwrap();
        linger().await;
        assert_eq!(probe.notes().len(), nth);
        match way {
            "fail" => tube.fail(ticket.id(), Duration::ZERO).await.unwrap(),
            "fail later" => tube.fail(ticket.id(), MOMENT).await.unwrap(),
            _ => drop(tube),
        }
        ticket.wait().await.unwrap();
    }
    assert_eq!(probe.notes(), ["fail", "fail later", "drop"]);
}

pub async fn a_call_with_no_json_form_is_buried(store: Store) {
    let queue = store.queue(no_runners()).await;
    let tickets = WEIGH.on(&queue).call_many([f64::NAN, 1.5]).await.unwrap();
    let mut tube = worker_for(&queue, "weigh");
    assert_error(tube.find().await, ErrorKind::BadJson, &[]);
    assert_eq!(counts(&queue).await, [0, 1, 0, 1]);
    assert!(tickets[0].wait().await.is_err());
    assert_eq!(find_now(&mut tube).await, Some(tickets[1].id()));
    assert_eq!(state(&mut tube, tickets[1].id()).await, Some(JobState::Running));
}
