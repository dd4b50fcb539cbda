//! Finds a thread for each plain `fn`.
//!
//! tokio's blocking pool has 512 threads by default, and queues what comes after. If we filled it,
//! parents would wait for ever on children queued behind them, calls would time out unstarted, and
//! the program's own `tokio::fs` would stall. So we take half, and start threads for the rest.

use std::{
    collections::HashMap,
    sync::{Mutex, mpsc},
    thread,
};

use once_cell::sync::Lazy;
use tokio::runtime::{Handle, Id};

use crate::contain::lock;

const MOST_ON_POOL: usize = 256;

/// For each runtime, since all of its queues share its pool.
static ON_POOL: Lazy<Mutex<HashMap<Id, usize>>> = Lazy::new(Mutex::default);

/// A place on a runtime's pool.
struct Place(Id);

impl Place {
    fn take(runtime: Id) -> Option<Self> {
        let mut on_pool = lock(&ON_POOL);
        let count = on_pool.entry(runtime).or_default();
        (*count < MOST_ON_POOL).then(|| {
            *count += 1;
            Self(runtime)
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut on_pool = lock(&ON_POOL);
        let count = on_pool.entry(self.0).or_insert(1);
        *count -= 1;
        if *count == 0 {
            on_pool.remove(&self.0);
        }
    }
}

/// Runs `code` where it may block, within the current runtime's context.
pub(super) fn spawn<F: FnOnce() + Send + 'static>(code: F) {
    let runtime = Handle::current();
    let place = Place::take(runtime.id());
    if place.is_none()
        && let Some(thread) = start_thread(runtime.clone())
    {
        return drop(thread.send(code));
    }
    runtime.spawn_blocking(move || {
        let _place = place;
        code();
    });
}

/// The code is sent afterwards, since a thread that fails to start would drop it.
fn start_thread<F: FnOnce() + Send + 'static>(runtime: Handle) -> Option<mpsc::Sender<F>> {
    let (sender, receiver) = mpsc::channel::<F>();
    let run = move || {
        let _entered = runtime.enter();
        receiver.recv().map(|code| code())
    };
    thread::Builder::new().name("afterward-fn".into()).spawn(run).ok().map(|_| sender)
}
