//! Which jobs a listing has, and where in it a page begins.
//!
//! Unfinished jobs come first, newest first. Those that have ended follow, latest end first. So a
//! job moves only once, and forward: a reader may see it twice, but never misses it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{JobState, Owner, names::excerpt};
use crate::error::{Error, ErrorKind};

#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub state: Option<JobState>,
    pub function: Option<String>,
    pub tube: Option<String>,
    pub owner: Option<Owner>,
    pub after: Option<Cursor>,
}

impl Filter {
    pub fn has_line(&self, function: &str, tube: &str) -> bool {
        self.function.as_ref().is_none_or(|own| own == function)
            && self.tube.as_ref().is_none_or(|own| own == tube)
    }

    pub fn has_state(&self, state: JobState) -> bool {
        self.state.is_none_or(|own| own == state)
    }

    /// The unfinished states that may still have jobs for it.
    pub fn unfinished_states(&self) -> impl Iterator<Item = JobState> {
        let is_past = self.after.is_some_and(|after| after.ended != UNFINISHED);
        JobState::ALL.into_iter().filter(move |&s| !s.is_final() && self.has_state(s) && !is_past)
    }

    /// Only jobs whose cursors are less than this are left.
    pub fn bound(&self) -> Cursor {
        self.after.unwrap_or(Cursor::unfinished(i64::MAX.cast_unsigned()))
    }
}

const UNFINISHED: u64 = i64::MAX.cast_unsigned();

/// A place in a listing of jobs. It can travel as text, in a link for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cursor {
    /// By the store's own clock.
    pub(crate) ended: u64,
    pub(crate) serial: u64,
}

impl Cursor {
    pub(crate) fn unfinished(serial: u64) -> Self {
        Self { ended: UNFINISHED, serial }
    }
}

/// Keeps the first `count` places, in the listing's order.
pub(crate) fn keep_first(places: &mut Vec<Cursor>, count: usize) {
    if places.len() > count {
        places.select_nth_unstable_by(count, |a, b| b.cmp(a));
        places.truncate(count);
    }
    places.sort_unstable_by(|a, b| b.cmp(a));
}

/// Cuts places that are in order down to a page, and gives where to go on if there were more.
pub(crate) fn cut_page(places: &mut Vec<Cursor>, limit: usize) -> Option<Cursor> {
    let next = (places.len() > limit).then(|| places[limit - 1]);
    places.truncate(limit);
    next
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}.{:x}", self.ended, self.serial)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |hex| u64::from_str_radix(hex, 16).ok().filter(|&number| number <= UNFINISHED);
        let parse = |(ended, serial)| Some(Self { ended: number(ended)?, serial: number(serial)? });
        text.trim().split_once('.').and_then(parse).ok_or_else(|| {
            let message = format!("{} is no cursor; use the `next` of a page", excerpt(text));
            Error::new(ErrorKind::InvalidInput, message)
        })
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
