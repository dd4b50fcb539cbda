//! Runs alone a job that may be what kills its process, so that no other is blamed for that.
//!
//! Jobs that have run for a whole lease are not waited for, the suspect among them. That is safe
//! because two suspects never overlap, and a job that one of them harms becomes a suspect itself.

use tokio::time::timeout;

use super::{Held, State, Worker, reporter::Fate};
use crate::{
    context::wait_for,
    job::{
        Lease,
        life::{self, Risk},
    },
    store::{
        memory::Memory,
        sql::verbs::{claim::Claimed, settle::Return},
    },
};

pub(super) struct Quarantine {
    /// Falls to one at a suspect, since it tends to have many like it behind it.
    pub most_a_claim: usize,
    last_suspect: Option<Lease>,
}

pub(super) fn is_suspect(job: &Claimed) -> bool {
    life::risk(job.lost_leases) == Risk::RunAlone && job.may_start()
}

impl Quarantine {
    pub fn new() -> Self {
        Self { most_a_claim: usize::MAX, last_suspect: None }
    }

    /// Starts the jobs before the first suspect, or that one if it leads, and gives the rest back.
    pub async fn start(&mut self, worker: &Worker, memory: &Memory, mut jobs: Vec<Claimed>) {
        let Some(first_suspect) = jobs.iter().position(is_suspect) else {
            self.most_a_claim = self.most_a_claim.saturating_mul(2);
            return worker.admit(memory, jobs);
        };
        self.most_a_claim = 1;
        // Held through a crash, these would count as its cause.
        for job in jobs.split_off(first_suspect.max(1)) {
            worker.report(job.lease, Fate::Returned(Return::AS_IT_WAS));
        }
        if first_suspect > 0 {
            return worker.admit(memory, jobs);
        }
        let lease = jobs[0].lease;
        if self.last_suspect.is_some_and(|last| worker.state().held.contains_key(&last)) {
            worker.report(lease, Fate::Returned(Return::postponed(worker.settings.lease)));
            return;
        }
        self.last_suspect = Some(lease);
        let is_not_awaited = |(other, held): (&Lease, &Held)| {
            *other == lease || held.since.elapsed() >= worker.settings.lease
        };
        wait(worker, memory, |state| state.held.iter().all(is_not_awaited)).await;
        worker.admit(memory, jobs);
        wait(worker, memory, |state| !state.held.contains_key(&lease)).await;
    }
}

async fn wait(worker: &Worker, memory: &Memory, until: impl Fn(&State) -> bool) {
    let is_over = || (until(&worker.state()) || !worker.may_claim(memory)).then_some(());
    let _ = timeout(worker.settings.lease, wait_for(&worker.changed, is_over)).await;
}
