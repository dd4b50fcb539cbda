//! The breakdown, the record of activity, and pruning.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant, SystemTime},
};

use afterward::{
    Activity, ErrorKind,
    JobState::{self, *},
    Put, Queue,
};
use tokio::time::sleep;

use crate::{site::*, specimens::*, stores::suite};

suite! {
    everywhere: [
        the_breakdown_and_pruning_agree_with_the_listing_for_every_kind_and_state,
        the_breakdown_is_right_for_many_groups_and_large_ones_at_any_cap,
        activity_adds_up_all_workers_and_a_delay_is_no_wait,
        a_drain_loses_no_activity,
    ],
    in_memory: [activity_is_in_whole_steps_of_at_most_an_hour],
}

const SECOND: Duration = Duration::from_secs(1);

type Model = BTreeMap<(String, String, JobState), u64>;

async fn assert_breakdown(queue: &Queue, model: &Model, cap: u64) {
    let groups = queue.breakdown(cap).await.unwrap().into_iter();
    let found = groups.map(|one| ((one.function, one.tube, one.state), one.count, one.is_capped));
    let expected =
        model.iter().map(|(group, &count)| (group.clone(), count.min(cap), count >= cap));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "with a cap of {cap}");
}

pub async fn the_breakdown_and_pruning_agree_with_the_listing_for_every_kind_and_state(site: Site) {
    let (queue, mut model) = (&site.other, Model::new());
    assert_breakdown(queue, &model, u64::MAX).await;
    let specimens = Specimens::new(&site).await;
    // The second is held back by its key, and a database keeps that apart from a delay.
    let serial = ACT.on(queue).tube(PAUSED).serial("account");
    until_in(&queue.job(serial.call_many(0..2).await.unwrap()[0].id()), Ready).await;
    for job in queue.jobs().all().await.unwrap() {
        *model.entry((job.function, job.tube, job.state)).or_default() += 1;
    }
    assert_eq!(model.values().sum::<u64>(), specimens.jobs.len() as u64 + 2);
    for cap in [1, 2, u64::MAX] {
        assert_breakdown(queue, &model, cap).await;
    }

    for age in [HOUR, Duration::MAX] {
        assert_eq!(queue.prune(age, |_| {}).await.unwrap(), 0);
    }
    sleep(MOMENT).await;
    let mut heard = 0;
    let pruned = queue.prune(Duration::ZERO, |batch| heard += batch).await.unwrap();
    assert_eq!((pruned, heard), (7, 7));
    model.retain(|(_, _, state), _| !state.is_final());
    assert_breakdown(queue, &model, u64::MAX).await;
    for (_, state, job) in &specimens.jobs {
        assert_eq!(state_of(job).await, Some(*state).filter(|state| !state.is_final()));
    }
}

/// A database counts in windows of 1,000 jobs.
pub async fn the_breakdown_is_right_for_many_groups_and_large_ones_at_any_cap(store: Store) {
    let (queue, mut model) = (store.queue(Queue::builder().concurrency(0)).await, Model::new());
    // Names that share a start, or differ only in case, test the order that a database resumes in.
    for (tube, count) in [("A", 999), ("a", 1), ("a-", 1000), ("a.b", 3), ("ab", 1001), ("b", 2)] {
        DOUBLE.on(&queue).tube(tube).call_many(0..count).await.unwrap();
        model.insert(("double".into(), tube.into(), Ready), count);
    }
    let (mut puts, mut random) = (Vec::new(), fastrand::Rng::with_seed(7));
    for _ in 0..1100 {
        let function = format!("{}{}", random.choice(["f", "F", "f_"]).unwrap(), random.u8(..60));
        puts.push(Put::new("{}").function(&function));
        *model.entry((function, "default".into(), Ready)).or_default() += 1;
    }
    queue.tube().put_many(puts).await.unwrap();
    for cap in [1, 3, 999, 1000, 1001, 1002, i64::MAX as u64, u64::MAX] {
        assert_breakdown(&queue, &model, cap).await;
    }
}

pub async fn activity_adds_up_all_workers_and_a_delay_is_no_wait(store: Store) {
    #[cfg_attr(not(feature = "sql"), expect(unused_variables))]
    let worker = |tube: &str| {
        let builder = Queue::builder().state(Probe::default());
        #[cfg(feature = "sql")]
        if store.is_durable() {
            return builder.only_tubes([tube]);
        }
        builder
    };
    let first = store.queue(worker("first")).await;
    let second = store.beside(&first, worker("second")).await;
    let read = async |queue: &Queue| queue.activity(120 * SECOND, SECOND).await.unwrap();
    assert!(read(&first).await.iter().all(|step| step.mean_wait.is_none()));

    let began = Instant::now();
    let mut tickets = Vec::new();
    for tube in ["first", "second"] {
        let delayed = DOUBLE.on(&first).tube(tube).after(SECOND);
        tickets.extend(delayed.call_many(0..3).await.unwrap());
        FAIL.on(&first).tube(tube).after(SECOND).call("no".into()).await.unwrap();
    }
    // A failure counts even if a retry follows.
    let retried = FAIL_AND_WAIT.on(&first).tube("first").after(SECOND).call().await.unwrap();
    for ticket in &tickets {
        result(ticket).await;
    }
    until_counts(&first, [1, 0, 0, 2]).await;
    let retried = first.job(retried.id());
    until("a failure", async || !retried.info().await.unwrap().errors.is_empty()).await;
    let longest_wait = began.elapsed() - SECOND + MOMENT;

    let sums = |steps: &[Activity]| {
        steps.iter().fold((0, 0), |sums, step| (sums.0 + step.finished, sums.1 + step.failed))
    };
    until("the record", async || matches!(sums(&read(&second).await), (6.., 3..))).await;
    let steps = read(&first).await;
    assert_eq!((steps.len(), sums(&steps)), (120, (6, 3)));
    let waits = Vec::from_iter(steps.iter().filter_map(|step| step.mean_wait));
    assert!(!waits.is_empty() && waits.iter().all(|wait| *wait <= longest_wait), "{waits:?}");
    assert!(steps.windows(2).all(|pair| pair[0].at + SECOND == pair[1].at));
    assert!((SystemTime::now() - AMPLE..SystemTime::now()).contains(&steps[119].at));
}

pub async fn a_drain_loses_no_activity(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let finished = async || {
        let steps = queue.activity(120 * SECOND, SECOND).await.unwrap();
        steps.iter().map(|step| step.finished).sum::<u64>()
    };
    assert_eq!(finished().await, 0);
    result(&DOUBLE.on(&queue).call(1).await.unwrap()).await;
    queue.drain(AMPLE).await.unwrap();
    until("the record", async || finished().await == 1).await;
}

pub async fn activity_is_in_whole_steps_of_at_most_an_hour(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    for (span, step, count) in [(HOUR, HOUR, 1), (HOUR, SECOND, 3600), (7 * SECOND, 2 * SECOND, 3)]
    {
        assert_eq!(queue.activity(span, step).await.unwrap().len(), count);
    }
    let bad = [
        (SECOND, Duration::ZERO),
        (HOUR, SECOND + MOMENT),
        (SECOND, 2 * SECOND),
        (HOUR + SECOND, SECOND),
        (Duration::MAX, Duration::MAX),
    ];
    for (span, step) in bad {
        assert_error(queue.activity(span, step).await, ErrorKind::InvalidInput, &["hour"]);
    }
}
