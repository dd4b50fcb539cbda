//! `show`: all that is kept of one job.

use std::{collections::BTreeMap, time::SystemTime};

use afterward::{JobId, JobInfo, JobKind, Message};
use clap::Args;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    database::Database,
    failure::Outcome,
    output::{self, Output},
    time, words,
};

const SHOWN_CHARACTERS: usize = 2000;
const SHOWN_MESSAGES: usize = 20;

#[derive(Args)]
pub struct Show {
    /// The job's id
    id: JobId,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    job: JobInfo,
    arguments: Option<Body>,
    result: Option<Body>,
    media_types: Vec<String>,
    channels: BTreeMap<String, Vec<Message>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body {
    /// As it was stored, so that long numbers keep their digits.
    Json(Box<RawValue>),
    Text {
        text: String,
    },
    Binary {
        hex: String,
    },
}

impl Body {
    fn new(kind: JobKind, bytes: &[u8]) -> Self {
        let json = (kind == JobKind::Call).then(|| serde_json::from_slice(bytes).ok()).flatten();
        match (json, str::from_utf8(bytes)) {
            (Some(json), _) => Self::Json(json),
            (None, Ok(text)) => Self::Text { text: text.into() },
            (None, Err(_)) => {
                Self::Binary { hex: bytes.iter().map(|byte| format!("{byte:02x}")).collect() }
            }
        }
    }

    fn shown(&self) -> String {
        let text = match self {
            Self::Json(json) => json.get(),
            Self::Text { text } => text,
            Self::Binary { hex } => return format!("{} bytes that are not text", hex.len() / 2),
        };
        match words::cut(text, SHOWN_CHARACTERS) {
            whole if whole == text => whole,
            part => format!("{part} (--json has all {} bytes)", text.len()),
        }
    }
}

impl Show {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        let handle = database.connect().await?.job(self.id);
        // First, so that a job which it shows as finished has its result.
        let job = handle.info().await?;
        let (arguments, result, names) =
            tokio::try_join!(handle.arguments(), handle.result(), handle.channels())?;
        let mut channels = BTreeMap::new();
        for name in names {
            let messages = handle.messages(&name, None).await?;
            channels.insert(name, messages);
        }
        let report = Report {
            arguments: arguments.map(|bytes| Body::new(job.kind, &bytes)),
            result: result.as_ref().map(|result| Body::new(job.kind, &result.bytes)),
            media_types: result.map_or_default(|result| result.media_types),
            channels,
            job,
        };
        if out.is_json { output::json(&report) } else { report.print() }
    }
}

fn field(label: &str, values: impl IntoIterator<Item = String>) -> Outcome {
    values.into_iter().try_for_each(|value| output::line(format!("{label:<10} {value}")))
}

fn when(time: SystemTime) -> String {
    format!("{} ({})", time::local(time), time::relative(time))
}

impl Report {
    fn print(&self) -> Outcome {
        let job = &self.job;
        field("id", [job.id.to_string()])?;
        field("state", [job.state.to_string()])?;
        field("function", [words::name(&job.function)])?;
        field("name", job.name.clone())?;
        field("tube", [words::name(&job.tube)])?;
        field("priority", [job.priority.to_string()])?;
        field("attempts", [job.attempts.to_string()])?;
        field("created", [when(job.created_at)])?;
        field("due", job.due_at.map(when))?;
        field("started", job.started_at.map(when))?;
        field("ended", job.ended_at.map(when))?;
        field("expires", job.expires_at.map(when))?;
        field("unique", job.keys.unique.clone())?;
        field("debounce", job.keys.debounce.clone().map(|(key, _)| key))?;
        field("serial", job.keys.serial.clone())?;
        field("limit", job.keys.limit.clone().map(|(key, _)| key))?;
        field("metadata", job.metadata.iter().map(|(key, value)| format!("{key} = {value}")))?;
        let label = if job.kind == JobKind::Call { "arguments" } else { "body" };
        field(label, self.arguments.as_ref().map(Body::shown))?;
        field("status", job.status.as_deref().map(words::status))?;
        field(
            "data",
            job.status.iter().filter_map(|status| Some(status.data.as_ref()?.to_string())),
        )?;
        field("error", job.errors.clone())?;
        let request = job.cancellation.as_ref();
        field("cancelled", request.map(|one| format!("{}: {}", when(one.at), one.reason)))?;
        let is_news = |reason: &String| request.is_none_or(|one| one.reason != *reason);
        field("aborted", job.abort_reason.clone().filter(is_news))?;
        field("result", self.result.as_ref().map(Body::shown))?;

        for (channel, messages) in &self.channels {
            output::line("")?;
            output::line(format!("channel {channel}"))?;
            for Message { at, value, .. } in messages.iter().take(SHOWN_MESSAGES) {
                let value = words::cut(&words::value(value), SHOWN_CHARACTERS);
                output::line(format!("  {}  {value}", time::local(*at)))?;
            }
            if messages.len() > SHOWN_MESSAGES {
                output::line(format!("  … `afterward tail {}` has the rest", job.id))?;
            }
        }
        Ok(())
    }
}
