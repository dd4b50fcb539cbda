//! Numbers and parts of jobs, as people read them.

use afterward::{JobInfo, Status};
use indicatif::HumanCount;
use serde_json::Value;

/// `1 job`, `2,000 jobs`.
pub fn jobs(count: u64) -> String {
    format!("{} job{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// A plain job has no function, and a call may not have a tube yet.
pub fn name(name: &str) -> String {
    if name.is_empty() { "-" } else { name }.to_owned()
}

pub fn cut(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn status(status: &Status) -> String {
    match &status.progress {
        Some(progress) => format!("{} ({} {})", status.message, progress.amount, progress.unit),
        None => status.message.clone(),
    }
}

/// A string loses its quotes.
pub fn value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The one thing that best tells how a job is doing, short enough for a column.
pub fn remark(job: &JobInfo) -> String {
    use afterward::JobState::{Finished, Running};
    let (error, status) = (job.errors.last().cloned(), job.status.as_deref().map(status));
    let latest = match job.state {
        Finished => status,
        Running => status.or(error),
        _ => error.or(status),
    };
    cut(&job.abort_reason.clone().or(latest).or(job.name.clone()).unwrap_or_default(), 60)
}
