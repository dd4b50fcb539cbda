//! Times as they are serialized for people and scripts: RFC 3339 in UTC, and seconds.

use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

/// The end of the year 9999.
const LATEST: Duration = Duration::from_secs(253_402_300_799);

pub(super) struct Time(pub SystemTime);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = self.0.clamp(SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH + LATEST);
        serializer.collect_str(&humantime::format_rfc3339_millis(time))
    }
}

pub(super) fn time<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    Time(*time).serialize(to)
}

pub(super) fn maybe_time<S: Serializer>(
    time: &Option<SystemTime>,
    to: S,
) -> Result<S::Ok, S::Error> {
    time.map(Time).serialize(to)
}

pub(super) fn maybe_seconds<S: Serializer>(
    time: &Option<Duration>,
    to: S,
) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(to)
}

/// Its own form is the stored one.
pub(super) fn cancellation<S: Serializer>(
    request: &Option<super::Cancellation>,
    to: S,
) -> Result<S::Ok, S::Error> {
    let show =
        |one: &super::Cancellation| serde_json::json!({ "reason": one.reason, "at": Time(one.at) });
    request.as_ref().map(show).serialize(to)
}
