//! Reads a cron expression and its time zone.

#[cfg(not(feature = "cron"))]
pub(crate) use self::absent::Cron;
#[cfg(feature = "cron")]
pub(crate) use self::present::Cron;

#[cfg(feature = "cron")]
mod present {
    use std::time::SystemTime;

    use croner::parser::{CronParser, FixedTimeRule};
    use jiff::{Timestamp, tz::TimeZone};

    use crate::job::names::excerpt;

    const FIELDS: [&str; 5] = ["minute", "hour", "day of month", "month", "day of week"];
    const NAMES: &str = "monday tuesday wednesday thursday friday saturday sunday january february \
                         march april june july august september october november december";
    const MAX_BYTES: usize = 500;

    #[derive(Debug)]
    pub(crate) struct Cron {
        pattern: croner::Cron,
        zone: TimeZone,
        pub text: String,
    }

    impl Cron {
        pub fn parse(expression: &str, zone: Option<&str>) -> Result<Self, String> {
            let name = zone.unwrap_or("UTC").trim();
            let zone =
                TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
                    format!(
                        "its zone {} is no IANA time zone, such as \"Europe/Paris\"",
                        excerpt(name)
                    )
                })?;
            let shorten = |text: String, name: &str| text.replace(name, &name[..3]);
            let short = NAMES.split(' ').fold(expression.to_lowercase(), shorten);
            let fields: Vec<_> = short.split_whitespace().collect();
            let refuse = |why| format!("its cron expression {} {why}", excerpt(expression));
            let pattern = pattern(&fields).map_err(refuse)?;
            let text = format!("{} in {}", fields.join(" "), zone.iana_name().unwrap_or(name));
            let cron = Self { pattern, zone, text };
            let never = || refuse("matches no date; check its day of month and its month".into());
            cron.next_after(SystemTime::now()).ok_or_else(never)?;
            Ok(cron)
        }

        pub fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
            let seconds = Timestamp::try_from(time).ok()?.as_second();
            let start = Timestamp::from_second(seconds).ok()?.to_zoned_datetime(self.zone.clone());
            self.pattern.find_next_occurrence(&start, false).ok()?.timestamp().try_into().ok()
        }
    }

    fn pattern(fields: &[&str]) -> Result<croner::Cron, String> {
        // As in cron(8), a list of times is as fixed as one time when daylight saving changes.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
        let parser = parser.sloppy_ranges(true).build();
        let whole = fields.join(" ");
        if whole.len() > MAX_BYTES {
            return Err(format!("is longer than {MAX_BYTES} bytes, the limit"));
        }
        if fields.len() == 1 && whole.starts_with('@') {
            let known = "use @hourly, @daily, @weekly, @monthly or @yearly";
            return parser.parse(&whole).map_err(|_| format!("is unknown; {known}"));
        }
        if fields.len() != FIELDS.len() {
            return Err(format!(
                "has {} fields, and needs five: {}",
                fields.len(),
                FIELDS.join(", ")
            ));
        }
        // The parser's errors name no field, so each is tried alone.
        for (index, (field, name)) in fields.iter().zip(FIELDS).enumerate() {
            let mut alone = ["*"; 5];
            alone[index] = field;
            // The parser takes `*/90` for every 60 minutes.
            let mut steps =
                field.split(',').filter_map(|part| part.split_once('/')?.1.parse().ok());
            let is_too_wide = steps.any(|step: u32| step > [60, 24, 31, 12, 7][index]);
            if is_too_wide || parser.parse(&alone.join(" ")).is_err() {
                let range = ["0-59", "0-23", "1-31", "1-12 or JAN-DEC", "0-7 or SUN-SAT"][index];
                return Err(format!(
                    "has a bad {name} field, {}; use *, or values, lists, rising ranges and steps within {range}",
                    excerpt(field),
                ));
            }
        }
        parser.parse(&whole).map_err(|error| format!("is malformed: {error}"))
    }
}

#[cfg(not(feature = "cron"))]
mod absent {
    use std::time::SystemTime;

    #[derive(Debug)]
    pub(crate) struct Cron {
        pub text: String,
    }

    impl Cron {
        pub fn parse(_: &str, _: Option<&str>) -> Result<Self, String> {
            Err("a cron expression needs afterward's feature `cron`; turn it on in Cargo.toml"
                .into())
        }

        pub fn next_after(&self, _: SystemTime) -> Option<SystemTime> {
            None
        }
    }
}
