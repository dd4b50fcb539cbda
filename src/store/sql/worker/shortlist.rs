//! The ids of the best ready jobs of several lines, in order.
//!
//! Merging lines reads far more places than one claim takes. So when claims are large, one merge
//! serves several of them, which then go by id.

use std::{collections::VecDeque, mem};

use tokio::time::Instant;

use super::{
    Worker,
    lookout::{LARGE_CLAIM, good_until},
    survey::Head,
};
use crate::{
    error::Error,
    store::sql::verbs::claim::{LINES_A_STATEMENT, Place, Stretch},
};

/// Beyond a line's even share. Of many lines, some are ahead by chance.
const SPARE_DEPTH: usize = 12;

pub(super) struct Shortlist {
    ids: VecDeque<i64>,
    good_until: Instant,
    /// Nothing on the last list was claimed. Its jobs may be locked, and only a claim by line gets
    /// past those.
    is_fruitless: bool,
}

impl Shortlist {
    pub fn new() -> Self {
        Self { ids: VecDeque::new(), good_until: Instant::now(), is_fruitless: false }
    }

    /// Gives whether there now is a list. The look that found `heads` began at `since`.
    pub async fn draw(
        &mut self,
        worker: &Worker,
        heads: &mut [Head],
        (free, since): (usize, Instant),
    ) -> Result<bool, Error> {
        // A function's limit changes from one claim to the next.
        let has_limit = |head: &Head| head.spec.concurrency.is_some() || head.spec.quota.is_some();
        let is_worth_it = free >= LARGE_CLAIM && heads.len() > 1 && !heads.iter().any(has_limit);
        if mem::take(&mut self.is_fruitless) || !is_worth_it {
            return Ok(false);
        }
        heads.sort_unstable_by_key(|head| head.place);
        let even_share = 2 * free / heads.len() + SPARE_DEPTH;
        let stretches = Vec::from_iter(heads.iter().enumerate().map(|(rank, head)| Stretch {
            line: &head.line,
            from: head.place,
            count: even_share + free / (rank + 1),
        }));
        let mut front = Front::new();
        for stretches in stretches.chunks(LINES_A_STATEMENT) {
            if stretches[0].from > front.horizon {
                break;
            }
            for (stretch, places) in stretches.iter().zip(worker.database.peek(stretches).await?) {
                front.add(places, stretch.count);
            }
        }
        (self.ids, self.good_until, self.is_fruitless) = (front.ids(), good_until(since), true);
        Ok(true)
    }

    pub fn is_usable(&mut self) -> bool {
        if self.ids.is_empty() || self.good_until <= Instant::now() {
            self.ids = VecDeque::new();
        }
        !self.ids.is_empty()
    }

    pub fn take(&mut self, most: usize) -> Vec<i64> {
        self.ids.drain(..most.min(self.ids.len())).collect()
    }

    pub fn note_claim(&mut self, claimed: usize, must_look_again: bool) {
        self.is_fruitless &= claimed == 0;
        if must_look_again {
            self.ids.clear();
        }
    }
}

/// The places that have been read, of which those up to `horizon` are all that there are.
struct Front {
    places: Vec<Place>,
    horizon: Place,
}

impl Front {
    fn new() -> Self {
        Self { places: Vec::new(), horizon: (i64::MAX, i64::MAX) }
    }

    /// A line that gave as many as were `asked` may have more, just behind the last.
    fn add(&mut self, line: Vec<Place>, asked: usize) {
        if let Some(&last) = line.iter().max().filter(|_| line.len() == asked) {
            self.horizon = self.horizon.min(last);
        }
        self.places.extend(line.into_iter().filter(|&place| place <= self.horizon));
    }

    fn ids(mut self) -> VecDeque<i64> {
        self.places.retain(|&place| place <= self.horizon);
        self.places.sort_unstable();
        self.places.into_iter().map(|(_, id)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_the_start_of_the_true_order() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let lines = random.usize(1..8);
            let mut jobs: Vec<_> = (0..random.i64(1..80))
                .map(|id| ((random.i64(0..3), id), random.usize(..lines)))
                .collect();
            jobs.sort_unstable();

            let mut front = Front::new();
            for line in 0..lines {
                let (own, depth) = (jobs.iter().filter(|job| job.1 == line), random.usize(1..12));
                front.add(own.map(|job| job.0).take(depth).collect(), depth);
            }

            let ids = Vec::from(front.ids());
            assert!(!ids.is_empty(), "seed {seed}");
            assert!(
                Vec::from_iter(jobs.iter().map(|job| job.0.1)).starts_with(&ids),
                "seed {seed}"
            );
        }
    }
}
