//! Keeps the counts and the health for all viewers, and bounds what they cost the queue.
//!
//! Counting reads what it counts. So a request counts each group only up to a cap, and a task in the
//! background counts the larger ones. Each rests for many times as long as it took.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use crate::{Health, JobCount, Queue};

const CAP: u64 = 10_000;
/// The smaller groups past this many are summed, for each state, under [`OTHERS`].
const MOST_GROUPS: usize = 1000;
const OTHERS: &str = "(others)";
const COUNT_LIMIT: Duration = Duration::from_secs(10);
const REST_FACTOR: u32 = 60;
const SHORTEST_REST: Duration = Duration::from_millis(900);
const LONGEST_REST: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Census {
    /// Held while it counts, so that viewers share one count.
    quick: tokio::sync::Mutex<Kept<Report>>,
    thorough: Mutex<Kept<Thorough>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    /// One that `is_capped` may be a minute old, or be the cap.
    pub counts: Vec<JobCount>,
    /// `None` at first.
    pub health: Option<Health>,
    /// Since when counting has failed, and why. The counts are then the last that there were.
    pub failure: Option<(SystemTime, String)>,
}

#[derive(Debug, Default)]
struct Kept<T> {
    value: T,
    good_until: Option<Instant>,
}

#[derive(Debug, Default)]
struct Thorough {
    counts: Vec<JobCount>,
    health: Option<Health>,
    is_under_way: bool,
}

impl<T> Kept<T> {
    fn is_stale(&self) -> bool {
        self.good_until.is_none_or(|time| time <= Instant::now())
    }

    fn of(value: T, began: Instant) -> Self {
        let rest = (began.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
        Self { value, good_until: Some(Instant::now() + rest) }
    }
}

impl Census {
    pub async fn read(self: &Arc<Self>, queue: &Queue) -> Report {
        let mut quick = self.quick.lock().await;
        if quick.is_stale() {
            let (began, last) = (Instant::now(), quick.value.clone());
            let counted = tokio::time::timeout(COUNT_LIMIT, queue.breakdown(CAP)).await;
            let counted = counted.map_err(|_| format!("no count within {COUNT_LIMIT:?}"));
            *quick = match counted.and_then(|counts| counts.map_err(|error| error.to_string())) {
                Ok(counts) => {
                    Kept::of(Report { counts: bounded(counts), ..Report::default() }, began)
                }
                Err(cause) => {
                    let since = last.failure.map_or_else(SystemTime::now, |(since, _)| since);
                    Kept::of(Report { failure: Some((since, cause)), ..last }, Instant::now())
                }
            };
        }
        let (Report { mut counts, failure, .. }, mut thorough) =
            (quick.value.clone(), self.thorough());
        if thorough.is_stale() && !std::mem::replace(&mut thorough.value.is_under_way, true) {
            let has_large = counts.iter().any(|group| group.is_capped);
            tokio::spawn(self.clone().count_all(queue.clone(), has_large));
        }
        for group in counts.iter_mut().filter(|group| group.is_capped) {
            let key = (group.state, &group.function, &group.tube);
            let exact = thorough
                .value
                .counts
                .iter()
                .find(|one| (one.state, &one.function, &one.tube) == key);
            group.count = exact.map_or(group.count, |exact| exact.count.max(group.count));
        }
        Report { counts, health: thorough.value.health.clone(), failure }
    }

    /// After a change, which its maker expects to see.
    pub async fn forget(&self) {
        self.quick.lock().await.good_until = None;
    }

    fn thorough(&self) -> MutexGuard<'_, Kept<Thorough>> {
        self.thorough.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn count_all(self: Arc<Self>, queue: Queue, has_large: bool) {
        let (began, health) = (Instant::now(), queue.health().await);
        let counts = if has_large { queue.breakdown(u64::MAX).await.ok() } else { None };
        // The time that an outage took says nothing of the cost.
        let began = if health.outage.is_some() { Instant::now() } else { began };
        let mut counts = counts.unwrap_or_default();
        counts.retain(|group| group.count >= CAP);
        *self.thorough() =
            Kept::of(Thorough { counts, health: Some(health), is_under_way: false }, began);
    }
}

fn bounded(mut counts: Vec<JobCount>) -> Vec<JobCount> {
    if counts.len() > MOST_GROUPS {
        counts.sort_by_key(|group| Reverse(group.count));
        let mut others = BTreeMap::<_, JobCount>::new();
        for mut group in counts.split_off(MOST_GROUPS) {
            (group.function, group.tube) = (OTHERS.into(), OTHERS.into());
            others.entry(group.state).and_modify(|sum| sum.count += group.count).or_insert(group);
        }
        counts.extend(others.into_values());
    }
    counts
}
