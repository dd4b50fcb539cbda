//! Keeps the counts and the health for all viewers, and bounds what they cost the queue.
//!
//! Counting reads what it counts. So a request counts each group only up to a cap, and a task in the
//! background counts the larger ones. Each rests for many times as long as it took.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::{Error, Health, JobCount, Queue};

const CAP: u64 = 10_000;
const REST_FACTOR: u32 = 60;
const SHORTEST_REST: Duration = Duration::from_millis(900);
const LONGEST_REST: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Census {
    /// Held while it counts, so that viewers share one count.
    quick: tokio::sync::Mutex<Kept<Vec<JobCount>>>,
    thorough: Mutex<Kept<Thorough>>,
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
    /// A count that `is_capped` may be a minute old, or be the cap. The health is `None` at first.
    pub async fn read(
        self: &Arc<Self>,
        queue: &Queue,
    ) -> Result<(Vec<JobCount>, Option<Health>), Error> {
        let mut quick = self.quick.lock().await;
        if quick.is_stale() {
            let began = Instant::now();
            *quick = Kept::of(queue.breakdown(CAP).await?, began);
        }
        let (mut counts, mut thorough) = (quick.value.clone(), self.thorough());
        if thorough.is_stale() && !std::mem::replace(&mut thorough.value.is_under_way, true) {
            let has_large = counts.iter().any(|group| group.is_capped);
            tokio::spawn(self.clone().count_all(queue.clone(), has_large));
        }
        for group in counts.iter_mut().filter(|group| group.is_capped) {
            let key = |one: &JobCount| (one.state, one.function.clone(), one.tube.clone());
            let exact = thorough.value.counts.iter().find(|one| key(one) == key(group));
            group.count = exact.map_or(group.count, |exact| exact.count.max(group.count));
        }
        Ok((counts, thorough.value.health.clone()))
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
