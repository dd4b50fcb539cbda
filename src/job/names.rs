//! The rules for names. They are `const`, so that the attribute applies them at compile time.

use crate::error::{Error, ErrorKind};

/// The tube of a function that sets none.
pub const DEFAULT_TUBE: &str = "default";

pub(crate) const MAX_NAME_BYTES: usize = 200;

/// The same as beanstalkd's, so that a name works on every store.
const TUBE_RULE: &str = "a tube's name is 1 to 200 ASCII letters, digits or any of -+/;.$_() and \
                         does not start with a hyphen";
const FUNCTION_RULE: &str = "a function's name is 1 to 200 bytes, without control characters";

/// Gives `name` back, or fails the build.
#[track_caller]
pub const fn tube_name(name: &'static str) -> &'static str {
    assert!(is_tube(name), "{}", TUBE_RULE);
    name
}

/// Gives `name` back, or fails the build.
#[track_caller]
pub const fn function_name(name: &'static str) -> &'static str {
    assert!(is_function(name), "{}", FUNCTION_RULE);
    name
}

pub(crate) fn check_tube(name: &str) -> Result<(), Error> {
    if is_tube(name) { Ok(()) } else { Err(refuse(name, TUBE_RULE)) }
}

pub(crate) fn check_function(name: &str) -> Result<(), Error> {
    if is_function(name) { Ok(()) } else { Err(refuse(name, FUNCTION_RULE)) }
}

/// For other names that follow the rule of a function's.
pub(crate) fn check_label(what: &str, name: &str) -> Result<(), Error> {
    let rule = || format!("{what} is 1 to 200 bytes, without control characters");
    if is_function(name) { Ok(()) } else { Err(refuse(name, &rule())) }
}

fn refuse(name: &str, rule: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("{} is not allowed: {rule}", excerpt(name)))
}

/// Users' text as it may stand in a message: quoted, escaped and of a bounded size.
pub(crate) fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_NAME_BYTES);
    format!("{:?}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

const fn is_tube(name: &str) -> bool {
    let mut rest = name.as_bytes();
    if matches!(rest, [] | [b'-', ..]) || rest.len() > MAX_NAME_BYTES {
        return false;
    }
    while let [byte, tail @ ..] = rest {
        let is_mark = matches!(byte, b'-' | b'+' | b'/' | b';' | b'.' | b'$' | b'_' | b'(' | b')');
        if !byte.is_ascii_alphanumeric() && !is_mark {
            return false;
        }
        rest = tail;
    }
    true
}

const fn is_function(name: &str) -> bool {
    let mut rest = name.as_bytes();
    while let [byte, tail @ ..] = rest {
        if byte.is_ascii_control() {
            return false;
        }
        rest = tail;
    }
    !name.is_empty() && name.len() <= MAX_NAME_BYTES
}
