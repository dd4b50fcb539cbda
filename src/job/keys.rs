//! The keys by which calls merge, take turns and share a limit. Every store follows these rules.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Quota, names::excerpt};
use crate::error::{Error, ErrorKind};

const MAX_KEY_BYTES: usize = 500;
const DEBOUNCE: &str = "debounce:";
const LIMIT: &str = "limit:";

/// The keys that a call was made with, from [`JobInfo`](crate::JobInfo).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Keys {
    /// From [`Func::unique`](crate::Func::unique).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<String>,
    /// From [`Func::debounce`](crate::Func::debounce), with its delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debounce: Option<(String, Duration)>,
    /// From [`Func::max_wait`](crate::Func::max_wait).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wait: Option<Duration>,
    /// From [`Func::serial`](crate::Func::serial).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<String>,
    /// From [`Func::limit`](crate::Func::limit).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<(String, Quota)>,
}

/// A key with its kind, and its function if it belongs to one.
pub(crate) type KeyName = Arc<str>;

/// Who makes a call with keys.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Caller {
    /// The serial of the job whose function calls, which never joins itself.
    pub job: Option<u64>,
    /// The call was made long ago, and has done its waiting.
    pub is_restore: bool,
}

impl Caller {
    pub const RESTORE: Self = Self { job: None, is_restore: true };

    /// Whether its call gives the job that it joins newer arguments.
    pub fn brings_news(self, is_debounced: bool, job_is_restored: bool) -> bool {
        is_debounced && (!self.is_restore || job_is_restored)
    }

    /// Whether its call joins the job that has its key. A job that has started cannot use news.
    pub fn joins(self, serial: u64, has_started: bool, brings_news: bool) -> bool {
        self.job != Some(serial) && !(has_started && brings_news)
    }
}

impl Keys {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let keys = [
            ("unique", self.unique.as_ref()),
            ("debounce", self.debounce.as_ref().map(|(key, _)| key)),
            ("serial", self.serial.as_ref()),
            ("limit", self.limit.as_ref().map(|(key, _)| key)),
        ];
        keys.into_iter().try_for_each(|(kind, key)| key.map_or(Ok(()), |key| check(kind, key)))?;
        let problem = match (&self.debounce, &self.unique, self.max_wait) {
            (Some(_), Some(_), _) => "a call cannot be both `unique` and `debounce`; choose one",
            (None, _, Some(_)) => "`max_wait` bounds a `debounce`, and the call has none",
            _ => return self.quota().map_or(Ok(()), Quota::check),
        };
        Err(Error::new(ErrorKind::InvalidInput, problem))
    }

    pub(crate) fn quota(&self) -> Option<Quota> {
        self.limit.as_ref().map(|&(_, quota)| quota)
    }

    /// Under which later calls find the job, to join it.
    pub(crate) fn merge_name(&self, function: &str) -> Option<KeyName> {
        // The length keeps a colon in a function's name from making two keys one.
        let name = |kind, key: &str| format!("{kind}{}:{function}:{key}", function.len()).into();
        let debounce = || self.debounce.as_ref().map(|(key, _)| name(DEBOUNCE, key));
        self.unique.as_ref().map(|key| name("unique:", key)).or_else(debounce)
    }

    /// Jobs in one lane run one at a time, in order. A debounce key is one, lest older arguments
    /// run after newer ones.
    pub(crate) fn lane_name(&self, function: &str) -> Option<KeyName> {
        let debounce = || self.debounce.as_ref().and_then(|_| self.merge_name(function));
        self.serial.as_ref().map(|key| format!("serial:{key}").into()).or_else(debounce)
    }

    pub(crate) fn limit_name(&self) -> Option<KeyName> {
        self.limit.as_ref().map(|(key, _)| format!("{LIMIT}{key}").into())
    }

    /// How much longer a debounce makes a job of this age wait.
    pub(crate) fn wait(&self, caller: Caller, age: Duration) -> Duration {
        let delay = self.debounce.as_ref().filter(|_| !caller.is_restore);
        let left = self.max_wait.map_or(Duration::MAX, |most| most.saturating_sub(age));
        delay.map_or(Duration::ZERO, |&(_, delay)| delay.min(left))
    }
}

/// Of a function's own quota.
pub(crate) fn function_name(function: &str) -> KeyName {
    format!("function:{function}").into()
}

#[cfg(feature = "sql")]
pub(crate) fn is_limit(name: &str) -> bool {
    name.starts_with(LIMIT)
}

/// Whether a job leaves this lane when it is buried.
pub(crate) fn burial_frees(lane: &str) -> bool {
    lane.starts_with(DEBOUNCE)
}

fn check(kind: &str, key: &str) -> Result<(), Error> {
    let (error, problem) = match key.len() {
        0 => (ErrorKind::InvalidInput, "is empty".to_owned()),
        length if length > MAX_KEY_BYTES => (ErrorKind::TooLarge, format!("has {length} bytes")),
        _ if key.contains(|c: char| c.is_ascii_control()) => {
            (ErrorKind::InvalidInput, format!("{} has a control character", excerpt(key)))
        }
        _ => return Ok(()),
    };
    let rule = format!("a key is 1 to {MAX_KEY_BYTES} bytes, without control characters");
    Err(Error::new(error, format!("the {kind} key {problem}; {rule}")))
}
