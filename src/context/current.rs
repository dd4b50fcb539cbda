//! Which attempt's code is running on this thread.

use std::{cell::RefCell, mem};

use super::JobContext;

thread_local! {
    static CURRENT: RefCell<Option<JobContext>> = const { RefCell::new(None) };
}

/// Lends a context to the thread until it is dropped. It must not be held across an await.
pub(crate) struct Scope<'a>(&'a mut Option<JobContext>);

impl<'a> Scope<'a> {
    #[inline]
    pub fn enter(ctx: &'a mut Option<JobContext>) -> Self {
        swap(ctx);
        Self(ctx)
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        swap(self.0);
    }
}

#[inline]
fn swap(ctx: &mut Option<JobContext>) {
    let _ = CURRENT.try_with(|current| mem::swap(&mut *current.borrow_mut(), ctx));
}

impl JobContext {
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }
}
