//! Jobs of every kind in every state.

use afterward::{
    ErrorKind, JobHandle,
    JobKind::{self, *},
    JobResult,
    JobState::{self, *},
    OutsideJob, Put, Queue, Tube,
};

use crate::site::*;

/// Nothing in it runs.
pub const PAUSED: &str = "paused";

/// Calls and tubes' jobs stay in their states for as long as this lives.
pub struct Specimens {
    pub jobs: Vec<(JobKind, JobState, JobHandle)>,
    _reserver: Tube,
    _attempt: Attempt,
}

impl Specimens {
    pub async fn new(Site { queue, puppets, .. }: &Site) -> Self {
        queue.pause_tube(PAUSED).await.unwrap();
        let mut jobs = Vec::new();
        for state in JobState::ALL.into_iter().filter(|state| *state != Created) {
            let ticket = match state {
                Ready => ACT.on(queue).tube(PAUSED).call(0).await,
                Running => ACT.on(queue).call(0).await,
                Finished => DOUBLE.on(queue).call(1).await,
                Buried => {
                    jobs.push((Call, state, bury(queue).await));
                    continue;
                }
                _ => ACT.on(queue).tube(PAUSED).after(HOUR).call(0).await,
            };
            jobs.push((Call, state, queue.job(ticket.unwrap().id())));
        }
        let attempt = puppets.next().await;

        let mut tube = queue.tube();
        for state in [Waiting, Ready, Running, Buried, Aborted] {
            let put =
                if state == Waiting { Put::new("body").delay(HOUR) } else { Put::new("body") };
            let id = tube.put(put).await.unwrap();
            if matches!(state, Running | Buried) {
                tube.reserve_job(id).await.unwrap().unwrap();
            }
            if state == Buried {
                tube.bury(id, 0).await.unwrap();
            }
            jobs.push((JobKind::Put, state, queue.job(id)));
        }
        for state in [Created, Running, Finished, Aborted, Expired] {
            jobs.push((Outside, state, outside(queue).await));
        }

        for (kind, state, job) in &jobs {
            match (kind, state) {
                (Outside, Running) => job.start().await.unwrap(),
                (Outside, Finished) => job.finish(JobResult::new("done")).await.unwrap(),
                (_, Aborted) => job.abort("no").await.unwrap(),
                (_, Expired) => job.expire().await.unwrap(),
                _ => {}
            }
            until_in(job, *state).await;
        }
        Self { jobs, _reserver: tube, _attempt: attempt }
    }
}

pub async fn outside(queue: &Queue) -> JobHandle {
    queue.create(OutsideJob::new("owner", "March orders", "export")).await.unwrap()
}

/// A buried call, which stays ready if it is kicked while its tube, "graves", is paused.
pub async fn bury(queue: &Queue) -> JobHandle {
    let job = queue.job(FAIL.on(queue).tube("graves").call("no".into()).await.unwrap().id());
    until_in(&job, Buried).await;
    job
}

pub async fn until_in(job: &JobHandle, state: JobState) {
    until(&format!("a job to be {state}"), async || state_of(job).await == Some(state)).await;
}

/// `None` if it is gone.
pub async fn state_of(job: &JobHandle) -> Option<JobState> {
    match job.state().await {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        state => Some(state.unwrap()),
    }
}
