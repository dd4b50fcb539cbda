//! What the builder says about a database. They exist in every build, so that a program's set-up
//! compiles with and without the features.

use std::{ops::RangeInclusive, time::Duration};

use crate::{
    error::{Error, ErrorKind},
    job::names::{check_tube, excerpt},
    registry,
};

const DAY: Duration = Duration::from_hours(24);
const LEASES: RangeInclusive<Duration> = Duration::from_millis(100)..=DAY;
const POLL_INTERVALS: RangeInclusive<Duration> = Duration::from_millis(1)..=DAY;
const CLAIM_BATCHES: RangeInclusive<usize> = 1..=100_000;

/// Leaves room for the longest index name within PostgreSQL's 63 bytes.
const MAX_PREFIX_BYTES: usize = 40;

#[derive(Clone, Debug)]
pub(crate) struct StoreSettings {
    pub table_prefix: String,
    pub migrates: bool,
    pub lease: Duration,
    pub poll_interval: Duration,
    /// By default it depends on the store.
    pub retention: Option<Duration>,
    pub claim_batch: Option<usize>,
    pub only_functions: Option<Vec<String>>,
    pub only_tubes: Option<Vec<String>>,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            table_prefix: "afterward_".to_owned(),
            migrates: true,
            lease: Duration::from_secs(30),
            poll_interval: Duration::from_millis(200),
            retention: None,
            claim_batch: None,
            only_functions: None,
            only_tubes: None,
        }
    }
}

impl StoreSettings {
    /// Whether a worker runs this function.
    pub fn serves(&self, spec: &registry::Spec) -> bool {
        let only = self.only_functions.as_ref();
        only.is_none_or(|only| spec.names().any(|name| only.iter().any(|one| one == name)))
    }

    pub fn serves_tube(&self, tube: &str) -> bool {
        self.only_tubes.as_ref().is_none_or(|only| only.iter().any(|one| one == tube))
    }

    pub fn check(&self) -> Result<(), Error> {
        self.check_prefix()?;
        check_range("lease", &self.lease, LEASES)?;
        check_range("poll_interval", &self.poll_interval, POLL_INTERVALS)?;
        self.claim_batch
            .iter()
            .try_for_each(|jobs| check_range("claim_batch", jobs, CLAIM_BATCHES))?;
        let lists = [("only_functions", &self.only_functions), ("only_tubes", &self.only_tubes)];
        if let Some((option, _)) = lists.iter().find(|(_, list)| list.as_deref() == Some(&[])) {
            let message = format!(
                "`Builder::{option}` was given no names; to run nothing, use `concurrency(0)`"
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        self.only_functions.iter().flatten().try_for_each(|name| registry::find(name).map(drop))?;
        self.only_tubes.iter().flatten().try_for_each(|name| check_tube(name))
    }

    /// The prefix is written into SQL, and databases differ on whether case matters in a name.
    pub fn check_prefix(&self) -> Result<(), Error> {
        let prefix = &self.table_prefix;
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if prefix.starts_with(|first: char| first.is_ascii_lowercase())
            && prefix.len() <= MAX_PREFIX_BYTES
            && prefix.bytes().all(is_allowed)
        {
            return Ok(());
        }
        let message = format!(
            "{} is not allowed: a table prefix is 1 to {MAX_PREFIX_BYTES} lower-case ASCII letters, \
             digits or underscores, and starts with a letter",
            excerpt(prefix),
        );
        Err(Error::new(ErrorKind::Config, message))
    }
}

fn check_range<T>(option: &str, value: &T, range: RangeInclusive<T>) -> Result<(), Error>
where
    T: PartialOrd + std::fmt::Debug,
{
    if range.contains(value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    let message =
        format!("`Builder::{option}` must be from {least:?} to {most:?}, and is {value:?}");
    Err(Error::new(ErrorKind::Config, message))
}
