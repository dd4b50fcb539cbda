//! What is said about a job while it runs: its status, and the messages in its channels.

use std::{fmt, str::FromStr, sync::Arc, time::SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names::excerpt;
use crate::error::{Error, ErrorKind};

use super::shown;

/// Names a status or a message of one job. Ids rise in the order in which they took effect, across
/// the job's status and all of its channels. As text it is a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MessageId(pub(crate) u64);

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for MessageId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.trim().parse().map(Self).map_err(|_| {
            let message = format!("{} is no message id; one is a whole number", excerpt(text));
            Error::new(ErrorKind::InvalidInput, message)
        })
    }
}

/// How a job is doing. `Debug` shows only its progress.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// For people to read.
    pub message: String,
    /// How far the job is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// Anything else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

/// So much of some unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// A finite number.
    pub amount: f64,
    /// Such as `rows` or `%`.
    pub unit: String,
}

impl Status {
    /// A status with only a message.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), progress: None, data: None }
    }

    /// Adds how far the job is.
    #[must_use]
    pub fn progress(self, amount: f64, unit: impl Into<String>) -> Self {
        Self { progress: Some(Progress { amount, unit: unit.into() }), ..self }
    }

    /// Adds any JSON. `null` is the same as none.
    #[must_use]
    pub fn data(self, data: Value) -> Self {
        Self { data: Some(data).filter(|data| !data.is_null()), ..self }
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status").field("progress", &self.progress).finish_non_exhaustive()
    }
}

/// A status as it was set. It derefs to the [`Status`].
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct StatusUpdate {
    /// For [`JobHandle::set_status_if`](crate::JobHandle::set_status_if).
    pub id: MessageId,
    /// When it was set.
    #[serde(serialize_with = "shown::time")]
    pub at: SystemTime,
    /// What was set.
    #[serde(flatten)]
    pub status: Status,
}

impl std::ops::Deref for StatusUpdate {
    type Target = Status;

    fn deref(&self) -> &Status {
        &self.status
    }
}

/// A message in one of a job's channels. `Debug` does not show its value.
#[derive(Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Message {
    /// To read on from.
    pub id: MessageId,
    /// The channel that it was posted to.
    pub channel: String,
    /// When it was posted.
    #[serde(serialize_with = "shown::time")]
    pub at: SystemTime,
    /// What was posted.
    pub value: Value,
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut message = f.debug_struct("Message");
        message.field("id", &self.id).field("channel", &self.channel).finish_non_exhaustive()
    }
}

/// A status or a message as a store keeps it, which is cheap to clone.
#[derive(Clone)]
pub(crate) struct Note {
    pub id: MessageId,
    pub at: SystemTime,
    /// Empty for a status.
    pub channel: Arc<str>,
    pub json: Arc<str>,
}

impl Note {
    pub fn to_status(&self) -> Result<StatusUpdate, Error> {
        Ok(StatusUpdate { id: self.id, at: self.at, status: self.read()? })
    }

    pub fn to_message(&self) -> Result<Message, Error> {
        let channel = self.channel.to_string();
        Ok(Message { id: self.id, channel, at: self.at, value: self.read()? })
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.json).map_err(|_| {
            Error::new(ErrorKind::BadJson, format!("the stored message {} is damaged", self.id))
        })
    }
}

impl fmt::Debug for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Note").field(&self.id).finish()
    }
}
