//! Keeps a panic in users' code from taking a runner, or a caller, down with it.

use std::{
    any::Any,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::error::{Error, ErrorKind};

/// Runs `code`, and turns its panic into an error.
#[inline]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(code)).map_err(panicked)
}

/// Runs `code` where there is no attempt left to fail, so its panic is only logged.
#[inline]
pub(crate) fn swallow(what: &'static str, code: impl FnOnce()) {
    if let Err(error) = catch(code) {
        tracing::error!(error = error.to_string(), "{what} panicked");
    }
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message");
    let error = Error::new(ErrorKind::Panicked, format!("panicked: {text}"));
    // The payload is the user's too.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(second);
    }
    error
}

/// Locks without regard to poison: no panic can leave our data half changed.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
