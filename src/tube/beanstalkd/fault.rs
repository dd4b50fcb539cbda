//! What can go wrong with a server, and the words for it.

use std::io;

use super::wire::PATIENCE;
use crate::{
    error::{Error, ErrorKind},
    tube::deadline_soon,
};

/// Why a connection is of no further use.
#[derive(Debug)]
pub(super) enum Fault {
    Io(io::Error),
    HungUp,
    Silent,
    /// What the server sent, in words that follow "it sent".
    Garbled(String),
    /// A refusal after which the two sides may no longer agree.
    Refused(Refusal),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Fault {
    /// For a connection that was in use.
    pub fn into_loss(self, was_putting: bool) -> Error {
        let put = if was_putting { ", and an unanswered put may have been stored" } else { "" };
        self.into_error(ErrorKind::ConnectionLost, |why| {
            format!("the connection to beanstalkd is lost: {why}. Its reservations are gone{put}")
        })
    }

    /// For a connection that never came to be used.
    pub fn into_unreachable(self, server: &str) -> Error {
        self.into_error(ErrorKind::Unavailable, |why| format!("cannot reach {server}: {why}"))
    }

    fn into_error(self, ordinary: ErrorKind, message: impl FnOnce(&str) -> String) -> Error {
        let (kind, why) = match &self {
            Self::Io(error) => (ordinary, error.to_string()),
            Self::HungUp => (ordinary, "the server closed the connection".into()),
            Self::Silent => (ordinary, format!("the server was silent for {PATIENCE:?}")),
            Self::Garbled(what) => (ErrorKind::Protocol, format!("the server sent {what}")),
            Self::Refused(refusal) => {
                (refusal.error().kind(), format!("the server answered {}", refusal.word()))
            }
        };
        let error = Error::new(kind, message(&why));
        if let Self::Io(cause) = self { error.caused_by(cause) } else { error }
    }
}

/// A reply that is an error, whichever command it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    DeadlineSoon,
    Draining,
    JobTooBig,
    OutOfMemory,
    InternalError,
    BadFormat,
    UnknownCommand,
    ExpectedCrlf,
}

impl Refusal {
    pub fn named(word: &str) -> Option<Self> {
        let all = [
            Self::DeadlineSoon,
            Self::Draining,
            Self::JobTooBig,
            Self::OutOfMemory,
            Self::InternalError,
            Self::BadFormat,
            Self::UnknownCommand,
            Self::ExpectedCrlf,
        ];
        all.into_iter().find(|refusal| refusal.word() == word)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::DeadlineSoon => "DEADLINE_SOON",
            Self::Draining => "DRAINING",
            Self::JobTooBig => "JOB_TOO_BIG",
            Self::OutOfMemory => "OUT_OF_MEMORY",
            Self::InternalError => "INTERNAL_ERROR",
            Self::BadFormat => "BAD_FORMAT",
            Self::UnknownCommand => "UNKNOWN_COMMAND",
            Self::ExpectedCrlf => "EXPECTED_CRLF",
        }
    }

    pub fn is_misunderstanding(self) -> bool {
        matches!(self, Self::BadFormat | Self::UnknownCommand | Self::ExpectedCrlf)
    }

    pub fn error(self) -> Error {
        let (kind, meaning) = match self {
            Self::DeadlineSoon => return deadline_soon(),
            Self::Draining => (ErrorKind::Draining, "it takes no new jobs; try another, or later"),
            Self::JobTooBig => (ErrorKind::TooLarge, "the body is past the limit that its -z sets"),
            Self::OutOfMemory => (ErrorKind::Full, "it is out of memory or log space; try later"),
            Self::InternalError => (ErrorKind::ServerFault, "see the server's own output"),
            Self::BadFormat | Self::UnknownCommand | Self::ExpectedCrlf => {
                (ErrorKind::Protocol, "it did not understand the command, and may be before 1.12")
            }
        };
        Error::new(kind, format!("beanstalkd answered {}: {meaning}", self.word()))
    }
}
