//! The one error type.

use std::{any::Any, borrow::Cow, error::Error as StdError, fmt, iter, time::Duration};

/// Any error that a function can fail with.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// What went wrong, to match on. [`Error`]'s text says what to do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No queue was named, bound or installed.
    NoQueue,
    /// The queue holds as many pending calls as its capacity allows, or beanstalkd is out of memory.
    Full,
    /// The queue was shut down, or its runtime is gone.
    Closed,
    /// No linked function has this name.
    UnknownFunction,
    /// Two functions share a name.
    DuplicateName,
    /// Arguments or a result cannot be written as JSON, or read from it.
    BadJson,
    /// A value is past a stated limit.
    TooLarge,
    /// A name, an id or another input is malformed.
    InvalidInput,
    /// The builder's settings, or the program's set-up, cannot work.
    Config,
    /// No such job or tube, or a [`Tube`](crate::Tube) does not have the job reserved.
    NotFound,
    /// The job's state does not allow the change. The text names the state.
    WrongState,
    /// The job has another status than the one expected. See [`Error::current_status`].
    StatusChanged,
    /// The call's expiry came first.
    Expired,
    /// The last tube that is watched cannot be ignored.
    NotIgnored,
    /// A reservation is about to end, so its [`Tube`](crate::Tube) is not made to wait for more.
    DeadlineSoon,
    /// The call failed for good, and is buried.
    Failed,
    /// A drain cut the call and handed it back, or the call was aborted.
    Cancelled,
    /// A function awaited a call that the current drain will not run, or beanstalkd takes no new
    /// jobs.
    Draining,
    /// A drain's limit came first. See [`Error::drained`].
    DeadlineMissed,
    /// A function tried to drain its own queue, which would wait for that function.
    DrainInsideFunction,
    /// An attempt ran past its function's `timeout`.
    TimedOut,
    /// An attempt panicked.
    Panicked,
    /// The database or beanstalkd cannot be reached. If a database's connection was lost during a
    /// call, that call may have been stored.
    Unavailable,
    /// The connection to beanstalkd broke, and its reservations are gone.
    ConnectionLost,
    /// beanstalkd did not understand a command, or its reply made no sense. The text tells if that
    /// ended the connection.
    Protocol,
    /// beanstalkd reported an internal error.
    ServerFault,
    /// Another transaction was in the way: a deadlock, or a lock that was held for too long.
    Conflict,
    /// The database refused: a full disk, a read-only file, a wrong password.
    Database,
    /// The database's tables are missing, or newer than this version knows.
    Schema,
    /// The job has passed to another worker, or a later attempt.
    LeaseLost,
    /// Made by [`Error::permanent`].
    Permanent,
    /// Made by [`Error::retry_after`].
    RetryAfter,
}

/// The error of every operation in this crate. It never shows a call's arguments or result.
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    message: Cow<'static, str>,
    source: Option<BoxError>,
    /// What the caller gets back with the error; its type belongs to a higher layer.
    carried: Option<Box<dyn Any + Send + Sync>>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// For a function to fail with: "do not retry". The call is buried at once.
    ///
    /// It works from anywhere in an error's chain of causes, so added context does no harm.
    ///
    /// ```
    /// #[afterward::func]
    /// async fn charge(cents: i64) -> anyhow::Result<()> {
    ///     if cents < 0 {
    ///         return Err(afterward::Error::permanent("the amount is negative").into());
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub fn permanent(cause: impl Into<BoxError>) -> Self {
        Self::new(ErrorKind::Permanent, "not to be retried").directing(Directive::GiveUp, cause)
    }

    /// For a function to fail with: "run me again after `delay`". It spends no attempt and is not
    /// recorded as a failure. Like [`permanent`](Self::permanent), it survives added context.
    pub fn retry_after(delay: Duration) -> Self {
        Self::new(ErrorKind::RetryAfter, "the function asked to run again")
            .directing(Directive::RetryAfter(delay), format!("after {delay:?}"))
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Inner { kind, message: message.into(), source: None, carried: None }))
    }

    /// The directive goes in the source, because anyhow hides the type of the error that it wraps
    /// but not of that error's source.
    pub(crate) fn directing(mut self, directive: Directive, cause: impl Into<BoxError>) -> Self {
        self.0.source = Some(Box::new(Directed { directive, cause: cause.into() }));
        self
    }

    pub(crate) fn followed_by(mut self, advice: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message).into();
        self
    }

    pub(crate) fn carrying(mut self, value: impl Any + Send + Sync) -> Self {
        self.0.carried = Some(Box::new(value));
        self
    }

    pub(crate) fn carried<T: Any>(&self) -> Option<&T> {
        self.0.carried.as_ref()?.downcast_ref()
    }

    pub(crate) fn into_carried<T: Any>(self) -> Option<T> {
        self.0.carried?.downcast().ok().map(|value| *value)
    }
}

#[cfg(any(feature = "sql", feature = "beanstalkd"))]
impl Error {
    pub(crate) fn caused_by(mut self, cause: impl Into<BoxError>) -> Self {
        self.0.source = Some(cause.into());
        self
    }

    /// For one failure that many callers share.
    #[cfg(feature = "sql")]
    pub(crate) fn duplicate(&self) -> Self {
        Self::new(self.kind(), self.0.message.clone())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("kind", &self.0.kind).field("text", &describe(self)).finish()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

pub(crate) fn check_size(what: &str, bytes: usize, most: usize) -> Result<(), Error> {
    if bytes <= most {
        return Ok(());
    }
    let message = format!("{what} takes {bytes} bytes and the limit is {most}");
    Err(Error::new(ErrorKind::TooLarge, message))
}

/// What an error asks the queue to do with the call that failed with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Directive {
    GiveUp,
    RetryAfter(Duration),
    HandBack,
}

impl Directive {
    pub fn of(error: &(dyn StdError + 'static)) -> Option<Self> {
        causes(error).find_map(|cause| Some(cause.downcast_ref::<Directed>()?.directive))
    }
}

/// Stands in for `cause` in the chain.
#[derive(Debug)]
struct Directed {
    directive: Directive,
    cause: BoxError,
}

impl fmt::Display for Directed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl StdError for Directed {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.cause.source()
    }
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // Bounded, because nothing stops a chain from being a circle.
    iter::successors(Some(error), |&error| error.source()).take(256)
}

const MAX_ERROR_BYTES: usize = 4096;

/// An error and its causes as one text, cut to a size that is safe to keep and log.
pub(crate) fn describe(error: &(dyn StdError + 'static)) -> String {
    let mut text = error.to_string();
    for cause in causes(error).skip(1).map(ToString::to_string) {
        // Many errors already end with their cause.
        if text.len() <= MAX_ERROR_BYTES && !text.ends_with(&cause) {
            text.extend([": ", &cause]);
        }
    }
    if text.len() > MAX_ERROR_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES - '…'.len_utf8()));
        text.push('…');
        text.shrink_to_fit();
    }
    text
}
