//! What the server answers, and its parser, which trusts no length that it is told.

use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::fault::{Fault, Refusal};
use crate::job::names;

/// The most that beanstalkd can be set to take.
pub(super) const MAX_BODY_BYTES: usize = 1 << 30;

/// The server's own limit, with the line break.
pub(super) const MAX_LINE_BYTES: usize = 224;

/// A smaller body is copied, so that a job that is kept does not keep a whole buffer alive.
const COPY_BELOW: usize = 16 << 10;

/// A larger body takes its buffer with it, so that the connection does not keep a huge one.
const SHARE_UP_TO: usize = 256 << 10;

/// Jobs go by the server's numbers. It has no `Debug`, which would show a body.
#[cfg_attr(test, derive(Clone, PartialEq))]
pub(super) enum Reply {
    Inserted(u64),
    /// The answer to a put for which the server had too little memory.
    InsertedBuried(u64),
    Reserved(u64, Bytes),
    Found(u64, Bytes),
    /// Statistics, or a list.
    Yaml(Bytes),
    Using(String),
    Watching,
    KickedMany(u64),
    Kicked,
    Deleted,
    Released,
    Buried,
    Touched,
    Paused,
    TimedOut,
    NotFound,
    NotIgnored,
    Refused(Refusal),
}

impl Reply {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Inserted(_) => "INSERTED",
            Self::InsertedBuried(_) | Self::Buried => "BURIED",
            Self::Reserved(..) => "RESERVED",
            Self::Found(..) => "FOUND",
            Self::Yaml(_) => "OK",
            Self::Using(_) => "USING",
            Self::Watching => "WATCHING",
            Self::KickedMany(_) | Self::Kicked => "KICKED",
            Self::Deleted => "DELETED",
            Self::Released => "RELEASED",
            Self::Touched => "TOUCHED",
            Self::Paused => "PAUSED",
            Self::TimedOut => "TIMED_OUT",
            Self::NotFound => "NOT_FOUND",
            Self::NotIgnored => "NOT_IGNORED",
            Self::Refused(refusal) => refusal.word(),
        }
    }

    fn body_mut(&mut self) -> Option<&mut Bytes> {
        match self {
            Self::Reserved(_, body) | Self::Found(_, body) | Self::Yaml(body) => Some(body),
            _ => None,
        }
    }
}

/// Never reserves room for a body: the buffer grows only as bytes arrive.
#[derive(Default)]
pub(super) struct Parser {
    /// A reply whose line has been read, and the length of the body that it waits for.
    begun: Option<(Reply, usize)>,
}

impl Decoder for Parser {
    type Item = Reply;
    type Error = Fault;

    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Reply>, Fault> {
        if self.begun.is_none() {
            self.begun = take_line(input)?;
        }
        if let Some((reply, len)) = &mut self.begun
            && let Some(body) = reply.body_mut()
        {
            let Some(whole) = take_body(input, *len)? else { return Ok(None) };
            *body = whole;
        }
        Ok(self.begun.take().map(|(reply, _)| reply))
    }
}

fn take_line(input: &mut BytesMut) -> Result<Option<(Reply, usize)>, Fault> {
    let Some(end) = input.iter().take(MAX_LINE_BYTES).position(|&byte| byte == b'\n') else {
        if input.len() < MAX_LINE_BYTES {
            return Ok(None);
        }
        return Err(Fault::Garbled(format!("a line of more than {MAX_LINE_BYTES} bytes")));
    };
    let line = &input[..=end];
    let text = str::from_utf8(line).ok().and_then(|text| text.strip_suffix("\r\n"));
    let Some((reply, len)) = text.and_then(parse_line) else {
        let shown = names::excerpt(&String::from_utf8_lossy(line));
        return Err(Fault::Garbled(format!("{shown}, which is no reply of beanstalkd's")));
    };
    let Some(len) = usize::try_from(len).ok().filter(|&len| len <= MAX_BODY_BYTES) else {
        return Err(Fault::Garbled(format!("a length of {len} bytes, when 1 GiB is the most")));
    };
    input.advance(end + 1);
    Ok(Some((reply, len)))
}

/// Gives the reply without its body, and that body's length.
fn parse_line(line: &str) -> Option<(Reply, u64)> {
    let mut words = line.split(' ');
    let reply = match (words.next()?, words.next(), words.next(), words.next()) {
        ("RESERVED", Some(job), Some(len), None) => {
            return Some((Reply::Reserved(number(job)?, Bytes::new()), number(len)?));
        }
        ("FOUND", Some(job), Some(len), None) => {
            return Some((Reply::Found(number(job)?, Bytes::new()), number(len)?));
        }
        ("OK", Some(len), None, _) => return Some((Reply::Yaml(Bytes::new()), number(len)?)),
        ("INSERTED", Some(job), None, _) => Reply::Inserted(number(job)?),
        ("BURIED", Some(job), None, _) => Reply::InsertedBuried(number(job)?),
        ("KICKED", Some(count), None, _) => Reply::KickedMany(number(count)?),
        ("WATCHING", Some(count), None, _) => number(count).map(|_| Reply::Watching)?,
        ("USING", Some(tube), None, _) => {
            names::check_tube(tube).ok().map(|()| Reply::Using(tube.to_owned()))?
        }
        ("DELETED", None, ..) => Reply::Deleted,
        ("RELEASED", None, ..) => Reply::Released,
        ("BURIED", None, ..) => Reply::Buried,
        ("TOUCHED", None, ..) => Reply::Touched,
        ("KICKED", None, ..) => Reply::Kicked,
        ("PAUSED", None, ..) => Reply::Paused,
        ("TIMED_OUT", None, ..) => Reply::TimedOut,
        ("NOT_FOUND", None, ..) => Reply::NotFound,
        ("NOT_IGNORED", None, ..) => Reply::NotIgnored,
        (word, None, ..) => Reply::Refused(Refusal::named(word)?),
        _ => return None,
    };
    Some((reply, 0))
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn take_body(input: &mut BytesMut, len: usize) -> Result<Option<Bytes>, Fault> {
    let Some(end) = input.get(len..len + 2) else { return Ok(None) };
    if end != b"\r\n" {
        return Err(Fault::Garbled(format!("a body that does not end after its {len} bytes")));
    }
    if len < COPY_BELOW {
        let body = Bytes::copy_from_slice(&input[..len]);
        input.advance(len + 2);
        return Ok(Some(body));
    }
    let body = input.split_to(len).freeze();
    input.advance(2);
    if len > SHARE_UP_TO {
        *input = BytesMut::from(&input[..]);
    }
    Ok(Some(body))
}
