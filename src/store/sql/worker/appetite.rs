//! Sizes each claim by the one before, so that large arguments come a few megabytes at a time and
//! the first jobs start soon.

use crate::store::sql::verbs::claim::Claimed;

const FIRST_CLAIM: usize = 64;
const GROWTH: usize = 8;
const BYTES_A_CLAIM: usize = 4 << 20;

pub(super) struct Appetite {
    pub most_a_claim: usize,
}

impl Appetite {
    pub fn new() -> Self {
        Self { most_a_claim: FIRST_CLAIM }
    }

    pub fn note_claim(&mut self, jobs: &[Claimed]) {
        let bytes: usize = jobs.iter().map(|job| job.arguments.len() + job.metadata.len()).sum();
        let fitting =
            BYTES_A_CLAIM.saturating_mul(jobs.len()).checked_div(bytes).unwrap_or(usize::MAX);
        self.most_a_claim = (jobs.len() * GROWTH).max(FIRST_CLAIM).min(fitting.max(1));
    }
}
