use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    str::FromStr,
    time::SystemTime,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::{Error, ErrorKind};

/// Names one job, and no other in any queue or after any restart.
///
/// The exception is beanstalkd with a log. Its ids must outlive its process, and nothing tells one
/// such server from another, so they are only as distinct as its own numbers.
///
/// As text and in serde it reads like `3f9a1c2e7b5d4a60-1234`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId {
    /// Random, and the same for all jobs of one store.
    pub(crate) origin: u64,
    /// Rises in the order in which that store's jobs were made.
    pub(crate) serial: u64,
}

impl JobId {
    /// The part after the hyphen. On beanstalkd it is the server's own id for the job, which other
    /// clients know it by. [`Tube::job_id`](crate::Tube::job_id) goes the other way.
    pub fn number(self) -> u64 {
        self.serial
    }

    /// Its serial, if it is from the store with this origin.
    pub(crate) fn serial_in(self, origin: u64) -> Option<u64> {
        (self.origin == origin).then_some(self.serial)
    }

    pub(crate) fn new_origin() -> u64 {
        // The standard library keys this hasher from the operating system's random source.
        RandomState::new().hash_one((SystemTime::now(), std::process::id()))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.origin, self.serial)
    }
}

impl fmt::Debug for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JobId({self})")
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (origin, serial) =
                text.trim().split_once('-').filter(|(hex, _)| hex.len() == 16)?;
            Some(Self {
                origin: u64::from_str_radix(origin, 16).ok()?,
                serial: serial.parse().ok()?,
            })
        };
        parse().ok_or_else(|| {
            let shown = super::names::excerpt(text);
            let message = format!("{shown} is no job id; one reads like 3f9a1c2e7b5d4a60-1234");
            Error::new(ErrorKind::InvalidInput, message)
        })
    }
}

impl Serialize for JobId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for JobId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
