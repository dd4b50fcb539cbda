//! Which jobs a worker takes, and in what order.

use std::time::Duration;

use afterward::{ErrorKind, Func, JobContext, Queue};

use crate::{harness::*, support::*};

on!(all:
    a_queue_with_no_concurrency_only_produces,
    a_worker_takes_only_its_functions,
    a_worker_takes_only_its_tubes,
    by_default_a_worker_claims_only_what_it_can_start,
    a_drain_hands_back_what_was_claimed_but_not_started,
    no_stored_job_is_claimed_once_a_drain_has_begun,
    calls_stored_under_a_former_name_run,
    jobs_start_by_priority_and_then_age_across_functions_and_tubes,
    a_claim_of_many_takes_the_best_across_functions_and_tubes,
    polling_alone_finds_a_job,
    workers_share_the_jobs_and_run_each_once,
    an_outcome_is_stored_while_the_next_call_blocks_its_thread,
);

#[afterward::func(aliases = ["old_name"])]
async fn renamed(ctx: JobContext, label: String) {
    probe(&ctx).note(label);
}

#[afterward::func]
async fn note_and_hold(ctx: JobContext, label: String) {
    probe(&ctx).note(label);
    ctx.draining().await;
}

#[afterward::func]
async fn also_note_and_hold(ctx: JobContext, label: String) {
    note_and_hold(ctx, label).await;
}

#[tokio::test]
async fn a_queue_in_memory_cannot_be_limited_to_functions_or_tubes() {
    for builder in [Queue::builder().only_functions(["note"]), Queue::builder().only_tubes(["a"])] {
        assert_error(builder.build(), ErrorKind::Config, &["only_tubes", "need a database"]);
    }
}

async fn a_queue_with_no_concurrency_only_produces(db: &Database) {
    let (producer, probe) = db.worker(Queue::builder().concurrency(0)).await;
    let ticket = NOTE.on(&producer).call("ran".into()).await.unwrap();
    linger().await;
    assert!(producer.drain(AMPLE).await.unwrap().cancelled.is_empty());
    assert_eq!(counts(&producer).await, [0, 1, 0, 0]);

    let (_worker, elsewhere) = db.worker(Queue::builder()).await;
    ticket.wait().await.unwrap();
    assert_eq!((probe.notes().len(), elsewhere.notes().len()), (0, 1));
}

async fn a_worker_takes_only_its_functions(db: &Database) {
    let (queue, probe) = db.worker(Queue::builder().only_functions(["double", "echo"])).await;
    let left = NOTE.on(&queue).priority(0).call("left".into()).await.unwrap();
    DOUBLE.on(&queue).call(1).await.unwrap().wait().await.unwrap();
    ECHO.on(&db.producer().await).call("a".into()).await.unwrap().wait().await.unwrap();
    until_counts(&queue, [0, 1, 0, 0]).await;
    assert!(queue.health().await.unknown_functions.is_empty());

    let _other = db.worker(Queue::builder().only_functions(["note"])).await;
    left.wait().await.unwrap();
    assert!(probe.notes().is_empty());
}

async fn a_worker_takes_only_its_tubes(db: &Database) {
    let (queue, probe) = db.worker(Queue::builder().only_tubes(["mail", "z"])).await;
    for caller in [&queue, &db.producer().await] {
        for tube in ["default", "mai", "mail", "mail-2", "mail$", "z"] {
            NOTE.on(caller).tube(tube).call(tube.into()).await.unwrap();
        }
    }
    until_counts(&queue, [0, 8, 0, 0]).await;

    let _other = db.worker(Queue::builder()).await;
    until_counts(&queue, [0; 4]).await;
    assert_eq!(sorted(probe.notes()), ["mail", "mail", "z", "z"]);
}

async fn by_default_a_worker_claims_only_what_it_can_start(db: &Database) {
    HOLD.on(&db.producer().await).call_many([(); 10]).await.unwrap();
    let (queue, probe) = db.worker(Queue::builder().concurrency(3)).await;
    probe.until_notes(3).await;
    linger().await;
    assert_eq!(counts(&queue).await, [0, 7, 3, 0]);
}

async fn a_drain_hands_back_what_was_claimed_but_not_started(db: &Database) {
    let producer = db.producer().await;
    NOTE_AND_HOLD.on(&producer).call_many(labels(20)).await.unwrap();
    let (queue, probe) = db.worker(Queue::builder().concurrency(2).claim_batch(8)).await;
    probe.until_notes(2).await;
    assert_eq!(counts(&queue).await, [0, 12, 8, 0]);

    let drained = queue.drain(AMPLE).await.unwrap();

    assert!(drained.cancelled.is_empty());
    assert_eq!(sorted(probe.notes()), labels(2));
    assert_eq!(counts(&queue).await, [0, 18, 0, 0]);
    let spent = "SELECT id FROM {prefix}jobs WHERE attempts + lost_leases > 0 OR lease IS NOT NULL";
    assert_eq!(db.column(spent).await, [""; 0]);
    let (_next, probe) = db.worker(Queue::builder().concurrency(1)).await;
    assert_eq!(probe.until_notes(1).await, labels(3)[2..], "they keep their places");
}

async fn no_stored_job_is_claimed_once_a_drain_has_begun(db: &Database) {
    let (queue, probe) = db.worker(Queue::builder().poll_interval(Duration::from_millis(5))).await;
    let producer = db.producer().await;
    PUPPET.on(&producer).call().await.unwrap();
    let running = probe.puppet().await;

    let meanwhile = async {
        running.ctx.draining().await;
        for tube in labels(40) {
            NOTE.on(&producer).tube(&tube).call(tube).await.unwrap();
        }
        linger().await;
        assert_eq!(counts(&producer).await, [0, 40, 1, 0]);
        running.returns(Ok(0));
    };
    tokio::join!(queue.drain(AMPLE), meanwhile).0.unwrap();
    linger().await;
    assert_eq!((counts(&queue).await, probe.notes().len()), ([0, 40, 0, 0], 0));

    queue.resume();
    assert_eq!(sorted(probe.until_notes(40).await), labels(40));
}

async fn calls_stored_under_a_former_name_run(db: &Database) {
    let producer = db.producer().await;
    RENAMED.on(&producer).call("old".into()).await.unwrap();
    db.execute("UPDATE {prefix}jobs SET func = 'old_name'").await.unwrap();
    Func::unlinked("old_name").on(&producer).call(r#"{"label": "unlinked"}"#).await.unwrap();
    RENAMED.on(&producer).call("new".into()).await.unwrap();
    assert!(producer.health().await.unknown_functions.is_empty());

    let (_queue, probe) =
        db.worker(Queue::builder().concurrency(1).only_functions(["renamed"])).await;
    assert_eq!(probe.until_notes(3).await, ["old", "unlinked", "new"]);
}

type Labelled = Func<fn(String) -> ()>;

/// Stores 150 calls at random in 40 tubes, and gives their labels in the order that is due.
async fn scatter(db: &Database, functions: [&Labelled; 2]) -> Vec<String> {
    let (producer, mut random) = (db.producer().await, fastrand::Rng::with_seed(7));
    let mut calls = Vec::new();
    for (index, label) in labels(150).into_iter().enumerate() {
        let priority = random.choice([0, 1, 1024, 1 << 31, u32::MAX]).unwrap();
        let function = random.choice(functions).unwrap().on(&producer).priority(priority);
        let tube = format!("tube{}", if index < 40 { index } else { random.usize(..40) });
        function.tube(tube).call(label.clone()).await.unwrap();
        calls.push((priority, label));
    }
    sorted(calls).into_iter().map(|(_, label)| label).collect()
}

async fn jobs_start_by_priority_and_then_age_across_functions_and_tubes(db: &Database) {
    let order = scatter(db, [&NOTE, &RENAMED]).await;
    let (_queue, probe) = db.worker(Queue::builder().concurrency(1)).await;
    for count in 1..=order.len() {
        assert_eq!(probe.until_notes(count).await[..count], order[..count]);
    }
}

async fn a_claim_of_many_takes_the_best_across_functions_and_tubes(db: &Database) {
    let order = scatter(db, [&NOTE_AND_HOLD, &ALSO_NOTE_AND_HOLD]).await;
    let (queue, probe) = db.worker(Queue::builder().concurrency(50)).await;
    for best in [50, 100, 150] {
        assert_eq!(sorted(probe.until_notes(best).await), sorted(order[..best].to_vec()));
        queue.drain(AMPLE).await.unwrap();
        queue.resume();
    }
}

async fn polling_alone_finds_a_job(db: &Database) {
    let (_queue, probe) = db.worker(Queue::builder()).await;
    // Plain SQL notifies nobody. The first is ready, and the second waits but is due.
    for (count, state) in [(1, 1), (2, 0)] {
        linger().await;
        let insert = format!(
            "INSERT INTO {{prefix}}jobs (func, tube, priority, arguments, state, due_at, created_at) \
             VALUES ('note', 'default', 5, '{{\"label\": \"found\"}}', {state}, 0, 0)"
        );
        db.execute(&insert).await.unwrap();
        assert_eq!(probe.until_notes(count).await, vec!["found"; count]);
    }
}

async fn workers_share_the_jobs_and_run_each_once(db: &Database) {
    let probe = Probe::default();
    let worker = || db.connect(Queue::builder().concurrency(8).state(probe.clone()));
    let workers = [worker().await, worker().await, worker().await];
    NOTE.on(&db.producer().await).call_many(labels(600)).await.unwrap();
    until_counts(&workers[0], [0; 4]).await;
    assert_eq!(sorted(probe.notes()), labels(600));
}

/// In order, also as text.
fn labels(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{index:03}")).collect()
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[afterward::func]
async fn block_thread(ctx: JobContext) {
    let began = std::time::Instant::now();
    while probe(&ctx).notes().is_empty() && began.elapsed() < AMPLE {
        std::thread::sleep(Duration::from_millis(5));
    }
    probe(&ctx).note("unblocked");
}

async fn an_outcome_is_stored_while_the_next_call_blocks_its_thread(db: &Database) {
    let producer = db.producer().await;
    let quick = DOUBLE.on(&producer).call(1).await.unwrap();
    BLOCK_THREAD.on(&producer).call().await.unwrap();
    let (_worker, probe) = db.worker(Queue::builder()).await;
    quick.wait().await.unwrap();
    probe.note("stored");
    assert_eq!(probe.until_notes(2).await, ["stored", "unblocked"]);
}
