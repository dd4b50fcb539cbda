//! Arguments and results as JSON: only what reads back is written, and no error quotes a value.

mod survey;

use std::{collections::HashMap, io, sync::Arc};

use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::error::Category;

pub(crate) use self::survey::weigh;
use crate::{
    error::{Error, ErrorKind},
    job::names::excerpt,
};

/// Which part of a call is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Arguments,
    Result,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Arguments => "arguments",
            Self::Result => "result",
        }
    }

    pub fn max_bytes(self) -> usize {
        match self {
            Self::Arguments => 1 << 20,
            Self::Result => 16 << 20,
        }
    }

    pub fn check_size(self, function: &str, bytes: usize) -> Result<(), Error> {
        if bytes <= self.max_bytes() { Ok(()) } else { Err(self.too_large(function)) }
    }

    fn too_large(self, function: &str) -> Error {
        let message = format!(
            "the {} of `{function}` would take more than {} MiB as JSON; keep the data elsewhere \
             and pass its key",
            self.name(),
            self.max_bytes() >> 20,
        );
        Error::new(ErrorKind::TooLarge, message)
    }

    /// Encodes `value`, within this part's size limit.
    pub fn encode<T>(self, function: &str, value: &T) -> Result<String, Error>
    where
        T: Serialize + DeserializeOwned,
    {
        self.encode_within(self.max_bytes(), function, value)
    }

    pub fn encode_within<T>(self, room: usize, function: &str, value: &T) -> Result<String, Error>
    where
        T: Serialize + DeserializeOwned,
    {
        write::<T>(self, room, value).map_err(|why| match why {
            None => self.too_large(function),
            Some(why) => {
                let message =
                    format!("cannot write the {} of `{function}` as JSON: {why}", self.name());
                Error::new(ErrorKind::BadJson, message)
            }
        })
    }

    pub fn decode<T: DeserializeOwned>(self, function: &str, json: &str) -> Result<T, Error> {
        read(self, json).map_err(|why| {
            let message = format!("cannot read the {} of `{function}`: {why}", self.name());
            let error = Error::new(ErrorKind::BadJson, message);
            if why.contains(UNKNOWN_FIELD) { error.carrying(UnknownField) } else { error }
        })
    }

    /// serde would also read an array, by position, which no change of parameters could survive.
    pub fn check_object(self, function: &str, json: &str) -> Result<(), Error> {
        self.check_size(function, json.len())?;
        self.decode::<HashMap<String, IgnoredAny>>(function, json).map(drop)
    }
}

/// Encodes a status or a message, which must read back as a `T`.
pub(crate) fn encode_note<T: DeserializeOwned>(
    what: &str,
    room: usize,
    value: &impl Serialize,
) -> Result<Arc<str>, Error> {
    write::<T>(Part::Result, room, value).map(Into::into).map_err(|why| match why {
        None => {
            let message = format!("the {what} would take more than {} KiB as JSON", room >> 10);
            Error::new(ErrorKind::TooLarge, message)
        }
        Some(why) => {
            Error::new(ErrorKind::BadJson, format!("cannot write the {what} as JSON: {why}"))
        }
    })
}

/// Gives JSON that reads back as a `T`. The error says why not, or is `None` for want of `room`.
fn write<T: DeserializeOwned>(
    part: Part,
    room: usize,
    value: &impl Serialize,
) -> Result<String, Option<String>> {
    let mut written = Capped { bytes: Vec::with_capacity(128), room };
    serde_json::to_writer(&mut written, value).map_err(|error| match error.classify() {
        Category::Io => None,
        Category::Syntax => Some(error.to_string()),
        Category::Data | Category::Eof => Some("a value's `Serialize` failed".to_owned()),
    })?;
    let json = String::from_utf8(written.bytes).map_err(|_| "it is not UTF-8".to_owned())?;
    // serde_json writes NaN as null, which an `Option` would quietly read as `None`.
    if json.contains("null") && !survey::all_finite(value) {
        return Err(Some("JSON has no NaN or infinity; use an `Option` or a string".to_owned()));
    }
    read::<T>(part, &json).map_err(|why| format!("it would not read back: {why}"))?;
    Ok(json)
}

/// Marks the error for JSON that has a key which its type does not know.
pub(crate) struct UnknownField;

const UNKNOWN_FIELD: &str = "unknown field";

/// Stops the encoder at the limit, rather than after it has written everything.
struct Capped {
    bytes: Vec<u8>,
    room: usize,
}

impl io::Write for Capped {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        self.bytes.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read<T: DeserializeOwned>(part: Part, json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| {
        if !error.is_data() {
            return format!("the text is not JSON: {error}");
        }
        // Tracking the path is slow, so only a failure pays for it.
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        // Keys below the top level may be data; those at the top are parameters.
        let path = tracked.err().filter(|_| part == Part::Arguments);
        let parameter = path.as_ref().and_then(|error| error.path().iter().next());
        let complaint = without_values(&error.to_string());
        match parameter {
            Some(name) => format!("parameter {}: {complaint}", excerpt(&name.to_string())),
            None => complaint,
        }
    })
}

/// Serde's messages quote the offending value. This keeps only the words that come from the type.
fn without_values(message: &str) -> String {
    let message = message.rsplit_once(" at line ").map_or(message, |(start, _)| start);
    if message.starts_with("missing field `") || message.starts_with("duplicate field `") {
        return message.to_owned();
    }
    let kinds =
        ["invalid type", "invalid value", "invalid length", "unknown variant", UNKNOWN_FIELD];
    let Some(kind) = kinds.into_iter().find(|kind| message.starts_with(kind)) else {
        return "its type refused the value".to_owned();
    };
    let lists_nothing = ["there are no fields", "there are no variants"];
    match message.rsplit_once(", expected ") {
        Some((_, expected)) if !lists_nothing.iter().any(|end| message.ends_with(end)) => {
            format!("{kind}, expected {expected}")
        }
        _ => kind.to_owned(),
    }
}
