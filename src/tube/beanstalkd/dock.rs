//! Where a connection rests between commands.
//!
//! A command takes the connection out and does its own I/O. If it comes back with replies owed,
//! because a future was dropped, a task reads them, so that no job stays reserved for nobody. The
//! task only borrows the connection for each poll, so the next command never waits for it.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker},
};

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{fault::Fault, greeting::Session};

#[derive(Default)]
pub(super) struct Dock {
    berth: Arc<Mutex<Berth>>,
    /// Spawned when it is first needed.
    keeper: Option<AbortOnDropHandle<()>>,
    /// When a connection last came back with replies owed.
    pub abandoned_at: Option<Instant>,
}

#[derive(Default)]
struct Berth {
    session: Option<Box<Session>>,
    /// What broke the connection while it was here. The next command reports it.
    fault: Option<Fault>,
    keeper: Option<Waker>,
}

impl Dock {
    pub fn take(&mut self) -> Option<(Box<Session>, Option<Fault>)> {
        let mut berth = lock(&self.berth);
        Some((berth.session.take()?, berth.fault.take()))
    }

    pub fn put(&mut self, session: Box<Session>) {
        if session.connection.owed().is_empty() {
            lock(&self.berth).session = Some(session);
            return;
        }
        self.abandoned_at = Some(Instant::now());
        let runtime = session.runtime.clone();
        let waker = {
            let mut berth = lock(&self.berth);
            berth.session = Some(session);
            berth.keeper.take()
        };
        waker.into_iter().for_each(Waker::wake);
        if self.keeper.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
            let berth = self.berth.clone();
            let keeper = runtime.spawn(poll_fn(move |cx| lock(&berth).keep(cx)));
            self.keeper = Some(AbortOnDropHandle::new(keeper));
        }
    }
}

impl Berth {
    fn keep(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.keeper = Some(cx.waker().clone());
        if let Some(session) = &mut self.session
            && let Poll::Ready(Err(fault)) = session.connection.poll_settle(cx)
        {
            // At once, since the server keeps the reservations for as long as it is open.
            session.connection.wire.close();
            self.fault = Some(fault);
        }
        Poll::Pending
    }
}

impl Drop for Dock {
    /// Ends the reservations now, rather than when the aborted task is next scheduled.
    fn drop(&mut self) {
        self.take();
    }
}

fn lock(berth: &Mutex<Berth>) -> MutexGuard<'_, Berth> {
    berth.lock().unwrap_or_else(PoisonError::into_inner)
}
