//! `tail`: one job's events, or all jobs as they end.

mod endings;

use std::time::{Duration, SystemTime};

use afterward::{ErrorKind, Event, JobHandle, JobId, JobInfo, JobState};
use clap::{Args, value_parser};
use futures::StreamExt;
use serde_json::json;

use self::endings::Endings;
use crate::{
    database::Database,
    failure::{Failure, Outcome, describe},
    filter::Filter,
    output::{self, Output},
    time, words,
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Tail {
    /// The job to follow, from its first message
    #[arg(conflicts_with_all = ["Filter", "last"])]
    id: Option<JobId>,
    #[command(flatten)]
    filter: Filter,
    /// Begin with this many of the jobs that have already ended
    #[arg(long, short = 'n', value_name = "JOBS", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u16).range(..=1000))]
    last: u16,
}

impl Tail {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        if let Some(state) = self.filter.state.filter(|state| !state.is_final()) {
            return Err(Failure::usage(format!(
                "tail follows jobs as they end, and a {state} job has not; use `list --state {state}`"
            )));
        }
        let queue = database.connect().await?;
        if let Some(id) = self.id {
            return follow(queue.job(id), out).await;
        }

        let is_wanted = |state: &JobState| {
            state.is_final() && self.filter.state.is_none_or(|own| own == *state)
        };
        let states = JobState::ALL.into_iter().filter(is_wanted);
        let listings = states.map(|state| self.filter.jobs(&queue).state(state)).collect();
        let (mut endings, mut jobs) = Endings::start(listings, self.last.into()).await?;
        let mut is_cut_off = false;
        loop {
            jobs.drain(..).try_for_each(|job| out.either(&job, ending(&job)))?;
            tokio::time::sleep(POLL_INTERVAL).await;
            match endings.next().await {
                Ok(more) => (jobs, is_cut_off) = (more, false),
                Err(error)
                    if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Conflict) =>
                {
                    if !std::mem::replace(&mut is_cut_off, true) {
                        output::note(format!("warning: {}; still trying", describe(&error)));
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn ending(job: &JobInfo) -> String {
    let (JobInfo { id, state, .. }, ended) = (job, job.ended_at.unwrap_or(job.created_at));
    let took = job.started_at.and_then(|started| ended.duration_since(started).ok());
    let took = took.map_or_default(|took| format!(" in {}", time::rough(took)));
    let (function, remark) = (words::name(&job.function), words::remark(job));
    let line = format!("{}  {id}  {state:<8}  {function}{took}  {remark}", time::local(ended));
    line.trim_end_matches(' ').into()
}

async fn follow(job: JobHandle, out: Output) -> Outcome {
    let mut events = job.events(None);
    while let Some(event) = events.next().await {
        let (json, at, text) = match event? {
            Event::State(state) => {
                // The job may be gone by now, which the stream will tell.
                let info = job.info().await.ok().filter(|info| info.state == state);
                let at = info.as_ref().and_then(|info| info.ended_at);
                let is_setback = !matches!(state, JobState::Running | JobState::Finished);
                let cause = info.filter(|_| is_setback);
                let cause = cause.and_then(|mut info| info.abort_reason.or(info.errors.pop()));
                let text =
                    cause.as_ref().map_or(state.to_string(), |why| format!("{state}: {why}"));
                (
                    json!({ "state": state, "cause": cause }),
                    at.unwrap_or_else(SystemTime::now),
                    text,
                )
            }
            Event::Status(status) => {
                let text = format!("status: {}", words::status(&status));
                (json!({ "status": status }), status.at, text)
            }
            Event::Message(message) => {
                let text = format!("[{}] {}", message.channel, words::value(&message.value));
                (json!({ "message": message }), message.at, text)
            }
            Event::CancelRequested(request) => {
                let text = format!("asked to cancel: {}", request.reason);
                (json!({ "cancel_requested": request.reason }), request.at, text)
            }
            _ => continue,
        };
        out.either(&json, format!("{}  {text}", time::local(at)))?;
    }
    Ok(())
}
