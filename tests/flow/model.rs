//! A random mix of keys, failures and cancellations, checked against the rules.
//!
//! `AFTERWARD_SEED` picks another mix.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use afterward::{JobContext, JobState, Queue, Quota};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::{site::*, stores::suite};

suite! { everywhere: [a_random_mix_keeps_every_rule] }

const CALLS: u64 = 120;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Part {
    n: u64,
    /// The key under which it runs alone and in order.
    lane: Option<String>,
    /// Each key that it runs under, with the most that may.
    limits: Vec<(String, u32)>,
    failures: u32,
    time: Duration,
}

#[derive(Default)]
struct Book {
    running: HashMap<String, u32>,
    latest: HashMap<String, u64>,
    succeeded: HashSet<u64>,
    breaches: Vec<String>,
}

type Shared = Arc<Mutex<Book>>;

impl Book {
    fn start(&mut self, part: &Part) {
        for (key, most) in &part.limits {
            let running = self.running.entry(key.clone()).or_default();
            *running += 1;
            if *running > *most {
                self.breaches.push(format!("{part:?} made {running} run under {key}"));
            }
        }
        let latest = part.lane.clone().and_then(|lane| self.latest.insert(lane, part.n));
        if latest > Some(part.n) {
            self.breaches.push(format!("{part:?} started after {latest:?}"));
        }
    }

    fn end(&mut self, part: &Part, succeeds: bool) {
        part.limits.iter().for_each(|(key, _)| *self.running.get_mut(key).unwrap() -= 1);
        if succeeds && !self.succeeded.insert(part.n) {
            self.breaches.push(format!("{part:?} succeeded twice"));
        }
    }
}

#[afterward::func(retries = 2, backoff = "1ms")]
async fn play(ctx: JobContext, part: Part) -> anyhow::Result<u64> {
    let (book, succeeds) = (ctx.state::<Shared>()?, ctx.attempt() > part.failures);
    book.lock().unwrap().start(&part);
    sleep(part.time).await;
    book.lock().unwrap().end(&part, succeeds);
    anyhow::ensure!(succeeds, "as planned");
    Ok(part.n)
}

#[afterward::func(retries = 2, backoff = "1ms", max_running = 2)]
async fn play_in_pairs(ctx: JobContext, mut part: Part) -> anyhow::Result<u64> {
    part.limits.push(("the function".into(), 2));
    play(ctx, part).await
}

async fn a_random_mix_keeps_every_rule(store: Store) {
    let seed = std::env::var("AFTERWARD_SEED").map_or(6, |seed| seed.parse().unwrap());
    let (mut random, book) = (fastrand::Rng::with_seed(seed), Shared::default());
    let site = Site::new(store, || Queue::builder().concurrency(6).state(book.clone())).await;
    let (mut calls, mut stopped) = (Vec::new(), HashSet::new());

    for n in 0..CALLS {
        let queue = if random.bool() { &site.queue } else { &site.other };
        let (failures, time) = (random.u32(..6).saturating_sub(3), random.u64(..12));
        let mut part = Part { n, failures, time: Duration::from_millis(time), ..Part::default() };
        let is_debounced = random.u8(..6) == 0;
        let mut function = if is_debounced || random.u8(..3) > 0 { &PLAY } else { &PLAY_IN_PAIRS }
            .on(queue)
            .priority(random.u32(..3));
        // A join keeps the job's other keys, so a debounced call has none that could differ.
        if is_debounced {
            let key = format!("debounce {}", random.u8(..2));
            function = function.debounce(&key, Duration::from_millis(random.u64(..30)));
            part.lane = Some(key);
        } else {
            if random.bool() {
                let key = format!("serial {}", random.u8(..5));
                function = function.serial(&key);
                part.lane = Some(key);
            }
            if random.bool() {
                let most = random.u32(1..4);
                let (key, quota) = (format!("limit {most}"), Quota::new().max_running(most));
                function = function.limit(&key, quota.rate(5, MOMENT));
                part.limits.push((key, most));
            }
            if random.u8(..4) == 0 {
                function = function.unique(format!("unique {}", random.u8(..3)));
            }
            if random.u8(..5) == 0 {
                function = function.after(Duration::from_millis(random.u64(..40)));
            }
        }
        part.limits.extend(part.lane.clone().map(|lane| (lane, 1)));
        calls.push((function.call(part).await.unwrap(), is_debounced));

        if random.u8(..6) == 0 {
            let victim = calls[random.usize(calls.len().saturating_sub(8)..calls.len())].0.id();
            let job = queue.job(victim);
            let outcome =
                if random.bool() { job.cancel("no").await } else { job.abort("no").await };
            // It may have ended already.
            assert!(outcome.is_ok() || job.state().await.unwrap().is_final(), "{outcome:?}");
            stopped.insert(victim);
        }
    }

    // Each job finishes with its first call's arguments, or if it is debounced with its last's.
    let mut expected = HashMap::new();
    for (n, (ticket, is_debounced)) in (0..).zip(&calls) {
        assert_eq!(ticket.joined(), expected.contains_key(&ticket.id()), "call {n}, seed {seed}");
        if *is_debounced || !ticket.joined() {
            expected.insert(ticket.id(), n);
        }
    }
    for (ticket, _) in &calls {
        match soon("every job to end", ticket.wait()).await {
            Ok(n) => assert_eq!(n, expected[&ticket.id()], "seed {seed}"),
            Err(error) => {
                assert!(stopped.contains(&ticket.id()), "{error}, seed {seed}");
                site.until_state(ticket, JobState::Aborted).await;
            }
        }
    }
    site.assert_all_ended().await;
    assert_eq!(book.lock().unwrap().breaches, [""; 0], "seed {seed}");
}
