//! Reads the server's statistics and lists.
//!
//! They are called YAML, but the server quotes next to nothing: a real parser would make a number of
//! the tube `123`, and choke on the name of the operating system.

use std::{str::FromStr, time::Duration};

use super::{fault::Fault, reply::MAX_BODY_BYTES};
use crate::job::{JobId, JobState, JobStats, TubeStats, names};

/// The origin of every server that has a log. Its jobs outlive the process, and nothing that it
/// tells of itself does.
const LOGGED_ORIGIN: u64 = u64::from_be_bytes(*b"beanstlk");

/// What must be known of a server to talk to it.
#[derive(Clone, Copy)]
pub(super) struct Server {
    pub origin: u64,
    pub max_body_bytes: usize,
}

pub(super) fn server(yaml: &[u8]) -> Result<Server, Fault> {
    let fields = Fields(yaml);
    let has_log = fields.get::<u64>("binlog-current-index").is_ok_and(|index| index > 0);
    // Old servers have no `id`.
    let process = fields.text("id").or_else(|_| fields.text("pid"))?;
    let limit = fields.get("max-job-size").unwrap_or(MAX_BODY_BYTES);
    Ok(Server {
        origin: if has_log { LOGGED_ORIGIN } else { fnv1a(process) },
        max_body_bytes: limit.min(MAX_BODY_BYTES),
    })
}

/// A hash that is the same in every program, since ids pass between them.
fn fnv1a(text: &str) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, mix)
}

pub(super) fn priority(yaml: &[u8]) -> Result<u32, Fault> {
    Fields(yaml).get("pri")
}

pub(super) fn job(id: JobId, yaml: &[u8]) -> Result<JobStats, Fault> {
    let fields = Fields(yaml);
    let state = match fields.text("state")? {
        "delayed" => JobState::Waiting,
        "ready" => JobState::Ready,
        "reserved" => JobState::Running,
        "buried" => JobState::Buried,
        _ => return Err(unreadable("state")),
    };
    let is_timed = matches!(state, JobState::Waiting | JobState::Running);
    Ok(JobStats {
        id,
        tube: tube_name(fields.text("tube")?)?,
        function: None,
        state,
        priority: fields.get("pri")?,
        age: fields.time("age")?,
        delay: fields.time("delay")?,
        ttr: fields.time("ttr")?,
        time_left: if is_timed { fields.time("time-left")? } else { Duration::ZERO },
        reserves: fields.get("reserves")?,
        timeouts: fields.get("timeouts")?,
        releases: fields.get("releases")?,
        buries: fields.get("buries")?,
        kicks: fields.get("kicks")?,
    })
}

pub(super) fn tube(yaml: &[u8]) -> Result<TubeStats, Fault> {
    let fields = Fields(yaml);
    Ok(TubeStats {
        urgent: fields.get("current-jobs-urgent")?,
        ready: fields.get("current-jobs-ready")?,
        reserved: fields.get("current-jobs-reserved")?,
        delayed: fields.get("current-jobs-delayed")?,
        buried: fields.get("current-jobs-buried")?,
        using: fields.get("current-using")?,
        watching: fields.get("current-watching")?,
        waiting: fields.get("current-waiting")?,
        pause: fields.time("pause")?,
        pause_left: fields.time("pause-time-left")?,
    })
}

pub(super) fn tubes(yaml: &[u8]) -> Result<Vec<String>, Fault> {
    let text = str::from_utf8(yaml).map_err(|_| unreadable("tube"))?;
    text.lines().filter_map(|line| line.strip_prefix("- ")).map(unquoted).map(tube_name).collect()
}

/// Checked, since a name may be sent back in a command.
fn tube_name(name: &str) -> Result<String, Fault> {
    names::check_tube(name).map(|()| name.to_owned()).map_err(|_| unreadable("tube"))
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn text(&self, key: &str) -> Result<&str, Fault> {
        let mut lines = self.0.split(|&byte| byte == b'\n');
        let value = lines.find_map(|line| line.strip_prefix(key.as_bytes())?.strip_prefix(b":"));
        let text = value.and_then(|value| str::from_utf8(value).ok());
        text.map(unquoted).ok_or_else(|| unreadable(key))
    }

    fn get<T: FromStr>(&self, key: &str) -> Result<T, Fault> {
        self.text(key)?.parse().map_err(|_| unreadable(key))
    }

    /// One that is overdue, or was measured across a step of the clock, can be negative.
    fn time(&self, key: &str) -> Result<Duration, Fault> {
        Ok(Duration::from_secs(self.get::<i64>(key)?.try_into().unwrap_or(0)))
    }
}

/// Later servers put names in quotes.
fn unquoted(value: &str) -> &str {
    value.trim().trim_matches('"')
}

fn unreadable(key: &str) -> Fault {
    Fault::Garbled(format!("statistics without a valid `{key}`"))
}
