//! Calls that awaited during a burst, set aside while the lead starts others.
//!
//! Many awaits are over once other tasks have had a turn: a yield, a busy lock, a full channel. Such
//! a call then ends on the lead and never needs a task. If one still awaits, it and the rest of its
//! batch get a task each. They are kept here, not with the lead, so that a blocked lead strands none.

use std::collections::VecDeque;

use super::call::Call;

/// Each yield of the lead wakes another thread, which costs as much as dozens of calls.
const MOST: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Paused {
    calls: VecDeque<Call>,
    /// How many of the first have seen other tasks get a turn.
    rested: usize,
    /// Whether the last call to be taken up still awaited.
    pub awaits_are_long: bool,
}

impl Paused {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.calls.len() >= MOST
    }

    #[inline]
    pub fn push(&mut self, call: Call) {
        self.calls.push_back(call);
    }

    /// A runner has come from tokio's scheduler.
    pub fn note_turn(&mut self) {
        self.rested = self.calls.len();
    }

    #[inline]
    pub fn pop_rested(&mut self) -> Option<Call> {
        self.rested = self.rested.checked_sub(1)?;
        self.calls.pop_front()
    }

    pub fn take(&mut self) -> VecDeque<Call> {
        std::mem::take(self).calls
    }
}
