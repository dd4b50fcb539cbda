//! Drains that miss their limit, overlap or are dropped.

use std::time::{Duration, Instant};

use afterward::{CancellationToken, ErrorKind, JobContext, Limit, Queue};
use tokio::time::{sleep, timeout};

use crate::{
    stores::{Store, suite},
    support::{
        AMPLE, DOUBLE, HOLD, HOUR, MOMENT, NOTE, Probe, assert_error, assert_left, counts, ids,
        linger, probe, spawn_drain,
    },
};

suite! {
    everywhere: [
        a_drain_ends_when_it_is_quiet_under_each_kind_of_limit,
        each_kind_of_missed_limit_reports_everything_and_kills_nothing,
        a_limit_that_has_already_passed_misses_at_once,
        a_drain_keeps_its_limit_with_forty_busy_tubes,
        a_queue_works_again_after_each_drain,
        a_dropped_drain_leaves_waits_in_place_with_their_tickets,
        overlapping_drains_keep_their_own_limits_and_share_the_cut_calls,
        dropping_one_of_two_drains_leaves_the_other_in_force,
    ],
    in_memory: [
        a_quiet_queue_drains_even_when_the_limit_has_passed,
    ],
}

/// How late a drain may return on a loaded machine.
const MARGIN: Duration = Duration::from_secs(2);

#[afterward::func]
async fn keep_busy(ctx: JobContext) -> anyhow::Result<()> {
    probe(&ctx).note(ctx.tube());
    KEEP_BUSY.tube(ctx.tube()).call().await?;
    sleep(Duration::from_millis(10)).await;
    Ok(())
}

/// Each kind of limit, to be reached that long after it is made.
const LIMITS: [fn(Duration) -> Limit; 4] = [
    |delay| delay.into(),
    |delay| (Instant::now() + delay).into(),
    |delay| (tokio::time::Instant::now() + delay).into(),
    |delay| {
        let token = CancellationToken::new();
        let limit = Limit::from(&token);
        tokio::spawn(async move {
            sleep(delay).await;
            token.cancel();
        });
        limit
    },
];

async fn holding(store: &Store) -> (Queue, Probe) {
    let (queue, probe) = store.probed(Queue::builder()).await;
    HOLD.on(&queue).call().await.unwrap();
    probe.until_note("held").await;
    (queue, probe)
}

pub async fn a_drain_ends_when_it_is_quiet_under_each_kind_of_limit(store: Store) {
    for limit in LIMITS {
        let (queue, probe) = holding(&store).await;
        let waiting = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
        let drain = spawn_drain(&queue, limit(HOUR));
        probe.until_draining().await;
        probe.release();

        let drained = drain.await.unwrap().unwrap();
        assert!(drained.running.is_empty());
        assert_left(&store, &queue, &drained, &[waiting.id()]).await;
    }
}

pub async fn each_kind_of_missed_limit_reports_everything_and_kills_nothing(store: Store) {
    for limit in LIMITS {
        let (queue, probe) = store.probed(Queue::builder().concurrency(1)).await;
        let running = HOLD.on(&queue).call().await.unwrap();
        probe.until_note("held").await;
        let ready = DOUBLE.on(&queue).call_many([1, 2]).await.unwrap();
        let waiting = DOUBLE.on(&queue).after(HOUR).call(3).await.unwrap();

        let began = Instant::now();
        let missed = queue.drain(limit(MOMENT)).await;
        assert!((MOMENT..MOMENT + MARGIN).contains(&began.elapsed()), "{:?}", began.elapsed());
        let words = ["`hold`", &running.id().to_string(), "allow more time"];
        let error = assert_error(missed, ErrorKind::DeadlineMissed, &words);
        let [call] = error.drained().unwrap().running.clone().try_into().unwrap();
        assert_eq!((call.id, call.function.as_str(), call.attempt), (running.id(), "hold", 1));
        if store.is_durable() {
            assert!(error.into_cancelled().is_empty());
            assert_eq!(counts(&queue).await, [1, 2, 1, 0]);
        } else {
            assert_eq!(error.drained().unwrap().unstarted, 2);
            assert_eq!(ids(&error.into_cancelled()), [waiting.id()]);
            assert_error(waiting.wait().await, ErrorKind::Cancelled, &[]);
        }

        probe.release();
        running.wait().await.unwrap();
        assert_eq!(ready[1].wait().await.unwrap(), 4);
        let later = DOUBLE.on(&queue).after(MOMENT).call(4).await.unwrap();
        assert_eq!(later.wait().await.unwrap(), 8);
    }
}

pub async fn a_limit_that_has_already_passed_misses_at_once(store: Store) {
    let (queue, probe) = holding(&store).await;
    let cancelled = CancellationToken::new();
    cancelled.cancel();
    let past = Instant::now() - Duration::from_secs(1);
    for limit in [Limit::from(Duration::ZERO), past.into(), cancelled.into()] {
        let missed = timeout(MARGIN, queue.drain(limit)).await.unwrap();
        assert_error(missed, ErrorKind::DeadlineMissed, &["1 running"]);
    }
    assert!(probe.failures().is_empty());
}

pub async fn a_drain_keeps_its_limit_with_forty_busy_tubes(store: Store) {
    let (queue, probe) = store.probed(Queue::builder().concurrency(8)).await;
    for tube in 0..40 {
        KEEP_BUSY.on(&queue).tube(format!("tube{tube}")).call().await.unwrap();
    }
    probe.until_note("tube39").await;

    let (limit, began) = (4 * MOMENT, Instant::now());
    let outcome = queue.drain(limit).await;
    assert!(began.elapsed() < limit + MARGIN, "{:?}", began.elapsed());
    if store.is_durable() {
        // Nothing more is claimed, so the chains stop, each with one job stored.
        queue.drain(AMPLE).await.unwrap();
        assert_eq!(counts(&queue).await, [0, 40, 0, 0]);
    } else {
        let error = assert_error(outcome, ErrorKind::DeadlineMissed, &[]);
        let drained = error.drained().unwrap();
        // A running link may already have called the next.
        assert!((40..=48).contains(&(drained.running.len() + drained.unstarted)), "{drained:?}");
    }
}

pub async fn a_queue_works_again_after_each_drain(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    for n in 0..3 {
        queue.drain(AMPLE).await.unwrap();
        let later = DOUBLE.on(&queue).after(MOMENT).call(n).await.unwrap();
        assert_eq!(later.wait().await.unwrap(), 2 * n);
    }
}

pub async fn a_dropped_drain_leaves_waits_in_place_with_their_tickets(store: Store) {
    let (queue, probe) = holding(&store).await;
    let far = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    let drain = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    let overdue = DOUBLE.on(&queue).after(MOMENT).call(2).await.unwrap();
    linger().await;
    let near = DOUBLE.on(&queue).after(MOMENT).call(3).await.unwrap();
    drain.abort();
    assert!(drain.await.unwrap_err().is_cancelled());

    assert_eq!((overdue.wait().await.unwrap(), near.wait().await.unwrap()), (4, 6));
    timeout(MOMENT, far.wait()).await.unwrap_err();
    probe.release();
    let drained = queue.drain(AMPLE).await.unwrap();
    assert_left(&store, &queue, &drained, &[far.id()]).await;
}

pub async fn overlapping_drains_keep_their_own_limits_and_share_the_cut_calls(store: Store) {
    let (queue, probe) = holding(&store).await;
    let first = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    let patient = [spawn_drain(&queue, AMPLE), spawn_drain(&queue, AMPLE)];
    probe.until_draining().await;
    let hasty = assert_error(queue.drain(MOMENT).await, ErrorKind::DeadlineMissed, &[]);

    // The other drains still hold waits back.
    let second = NOTE.on(&queue).after(MOMENT).call("fired".into()).await.unwrap();
    linger().await;
    assert!(patient.iter().all(|drain| !drain.is_finished()));
    probe.release();

    let mut all = afterward::Drained::default();
    all.cancelled = hasty.into_cancelled();
    for drain in patient {
        all.cancelled.extend(drain.await.unwrap().unwrap().cancelled);
    }
    assert_left(&store, &queue, &all, &[first.id(), second.id()]).await;
    assert_eq!(probe.notes(), ["held"]);
}

pub async fn dropping_one_of_two_drains_leaves_the_other_in_force(store: Store) {
    let (queue, probe) = holding(&store).await;
    let kept = spawn_drain(&queue, AMPLE);
    probe.until_draining().await;
    let waiting = NOTE.on(&queue).after(MOMENT).call("fired".into()).await.unwrap();
    timeout(MOMENT, queue.drain(AMPLE)).await.unwrap_err();
    linger().await;
    probe.release();

    let drained = kept.await.unwrap().unwrap();
    assert_left(&store, &queue, &drained, &[waiting.id()]).await;
    assert_eq!(probe.notes(), ["held"]);
}

pub async fn a_quiet_queue_drains_even_when_the_limit_has_passed(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let waiting = DOUBLE.on(&queue).after(HOUR).call(1).await.unwrap();
    assert_eq!(ids(&queue.drain(Duration::ZERO).await.unwrap().cancelled), [waiting.id()]);
}
