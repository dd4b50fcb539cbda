//! What is said to the server. Names were checked before they get here, so none holds a line break.

use std::{fmt::Write, time::Duration};

use super::outbox::Outbox;
use crate::job::Put;

/// Jobs go by the server's numbers.
#[derive(Clone, Copy)]
pub(super) enum Command<'a> {
    Put(&'a Put),
    Use(&'a str),
    Watch(&'a str),
    Ignore(&'a str),
    /// If it `waits`, then for one second.
    Reserve {
        waits: bool,
    },
    ReserveJob(u64),
    Delete(u64),
    Release {
        job: u64,
        priority: u32,
        delay: Duration,
    },
    Bury {
        job: u64,
        priority: u32,
    },
    Touch(u64),
    Kick(u64),
    KickJob(u64),
    Pause(&'a str, Duration),
    Peek(u64),
    PeekReady,
    PeekDelayed,
    PeekBuried,
    Stats,
    JobStats(u64),
    TubeStats(&'a str),
    Tubes,
    Used,
    Watched,
}

impl Command<'_> {
    pub fn encode(self, out: &mut Outbox) {
        // Writing to memory cannot fail.
        _ = match self {
            Self::Put(Put { body, priority, delay, ttr, .. }) => {
                let (delay, ttr, len) = (seconds(*delay), seconds(*ttr), body.len());
                write!(out, "put {priority} {delay} {ttr} {len}\r\n").map(|()| out.push_body(body))
            }
            Self::Use(tube) => write!(out, "use {tube}"),
            Self::Watch(tube) => write!(out, "watch {tube}"),
            Self::Ignore(tube) => write!(out, "ignore {tube}"),
            Self::Reserve { waits } => write!(out, "reserve-with-timeout {}", u8::from(waits)),
            Self::ReserveJob(job) => write!(out, "reserve-job {job}"),
            Self::Delete(job) => write!(out, "delete {job}"),
            Self::Release { job, priority, delay } => {
                write!(out, "release {job} {priority} {}", seconds(delay))
            }
            Self::Bury { job, priority } => write!(out, "bury {job} {priority}"),
            Self::Touch(job) => write!(out, "touch {job}"),
            // The server keeps only the low 32 bits, so 2^32 would kick nothing.
            Self::Kick(bound) => write!(out, "kick {}", bound.min(u32::MAX.into())),
            Self::KickJob(job) => write!(out, "kick-job {job}"),
            Self::Pause(tube, time) => write!(out, "pause-tube {tube} {}", seconds(time)),
            Self::Peek(job) => write!(out, "peek {job}"),
            Self::PeekReady => out.write_str("peek-ready"),
            Self::PeekDelayed => out.write_str("peek-delayed"),
            Self::PeekBuried => out.write_str("peek-buried"),
            Self::Stats => out.write_str("stats"),
            Self::JobStats(job) => write!(out, "stats-job {job}"),
            Self::TubeStats(tube) => write!(out, "stats-tube {tube}"),
            Self::Tubes => out.write_str("list-tubes"),
            Self::Used => out.write_str("list-tube-used"),
            Self::Watched => out.write_str("list-tubes-watched"),
        };
        _ = out.write_str("\r\n");
    }
}

/// Rounded up, so that nothing happens early, and capped at the most that the server accepts.
fn seconds(time: Duration) -> u32 {
    let seconds = time.as_secs().saturating_add((time.subsec_nanos() > 0).into());
    seconds.try_into().unwrap_or(u32::MAX)
}
