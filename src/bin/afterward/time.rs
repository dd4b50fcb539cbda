//! Times and durations, as people type and read them. Times are in the local zone.

use std::time::{Duration, SystemTime};

use jiff::{
    Timestamp, ZonedDateTime,
    civil::{Date, DateTime, Time},
    tz::TimeZone,
};

pub const AMBIGUOUS_M: &str = "M could be minutes or months; write min or months";

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // Read as minutes, a `6M` that meant months would prune nearly everything.
    let units: Vec<_> = text.split(|c: char| !c.is_alphabetic()).collect();
    let is_short = |unit: &&str| unit.starts_with(['h', 'H', 's', 'S']);
    if units.contains(&"M") && !units.iter().any(is_short) {
        return Err(AMBIGUOUS_M.into());
    }
    humantime::parse_duration(text.to_lowercase().replace(", ", " ").trim())
        .map_err(|_| r#"a duration reads like 90s, "1h 30m" or "2 days""#.into())
}

pub fn parse_time(text: &str) -> Result<SystemTime, String> {
    let time = timestamp(text.trim())
        .filter(|time| time.as_second() >= 0)
        .and_then(|time| time.try_into().ok());
    time.ok_or_else(|| {
        r#"a time reads like "2027-01-05 09:00", "tomorrow 9am", 17:30 or 2027-01-05T09:00:00Z"#
            .into()
    })
}

fn timestamp(text: &str) -> Option<Timestamp> {
    // These come first, because a civil time's parser would drop the zone or the offset.
    if let Ok(time) = text.parse::<ZonedDateTime>().map(|time| time.timestamp()).or(text.parse()) {
        return Some(time);
    }
    let text = text.to_lowercase();
    match text.strip_suffix("utc") {
        Some(text) => civil(text.trim_end(), &TimeZone::UTC),
        None if text.contains('[') => None,
        None => civil(&text, &TimeZone::system()),
    }
}

fn civil(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let now = Timestamp::now();
    let today = zone.to_datetime(now).date();
    let at = |day: Date, time| zone.to_timestamp(day.to_datetime(time)).ok();
    if let Ok(time) = text.parse::<DateTime>() {
        return zone.to_timestamp(time).ok();
    }
    if let Some(time) = clock(text) {
        return at(today, time).filter(|&time| time > now).or(at(today.tomorrow().ok()?, time));
    }
    let (day, time) = text.split_once(' ').unwrap_or((text, "0:00"));
    let day = match day {
        "today" => Ok(today),
        "tomorrow" => today.tomorrow(),
        "yesterday" => today.yesterday(),
        day => Date::strptime("%Y-%m-%d", day),
    };
    at(day.ok()?, clock(time)?)
}

fn clock(text: &str) -> Option<Time> {
    let formats = ["%H:%M:%S", "%H:%M", "%I:%M %p", "%I %p"];
    formats.into_iter().find_map(|format| Time::strptime(format, text.trim()).ok())
}

pub fn local(time: SystemTime) -> String {
    match Timestamp::try_from(time) {
        Ok(time) => TimeZone::system().to_datetime(time).strftime("%F %T").to_string(),
        Err(_) => "after the year 9999".into(),
    }
}

/// `5m 3s ago`, `in 2days 4h`.
pub fn relative(time: SystemTime) -> String {
    let whole = |length: Duration| rough(Duration::from_secs(length.as_secs()));
    match time.elapsed() {
        Ok(past) => format!("{} ago", whole(past)),
        Err(future) => format!("in {}", whole(future.duration())),
    }
}

/// Its two largest units, down to milliseconds.
pub fn rough(length: Duration) -> String {
    let length = Duration::new(length.as_secs(), length.subsec_millis() * 1_000_000);
    let text = humantime::format_duration(length).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}
