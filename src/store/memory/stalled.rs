//! What a drain does about calls that are held back. One is stalled if it, or a call before it in
//! its lane, waits for time to pass or for somebody to act. The others get their turn.

use super::{Memory, afterwards::Later, flow::Hold, schedule::Locked};
use crate::{
    context::wait_for,
    job::{JobState, keys::function_name},
};

impl Memory {
    /// Resolves when a drain is under way in which a key, a quota or a pause stalls this call.
    pub async fn stalled_in_drain(&self, serial: u64) {
        self.gate.shut_since(self.gate.mark()).await;
        let is_stalled = || self.gate.is_shut() && self.lock().is_stalled(serial);
        wait_for(&self.holds_changed, || is_stalled().then_some(())).await;
    }
}

impl Locked<'_> {
    /// For the functions that await tickets during a drain.
    pub(super) fn tell_drain(&mut self) {
        let is_told = matches!(self.afterwards.later.last(), Some(Later::HoldsChanged));
        if self.store().gate.is_shut() && !is_told {
            self.later(Later::HoldsChanged);
        }
    }

    fn is_stalled(&self, serial: u64) -> bool {
        let Some(member) = self.flow.members.get(&serial) else { return false };
        match member.hold {
            Some(Hold::Lane) => {
                let lane = member.lane.as_ref().and_then(|name| self.flow.lanes.get(name));
                lane.is_some_and(|lane| {
                    [&lane.holder]
                        .into_iter()
                        .chain(lane.line.range(..=serial))
                        .any(|&one| self.stalls(one))
                })
            }
            Some(Hold::Turnstile(..)) => self.stalls(serial),
            None => self.catalog.get(serial).is_some_and(|one| one.0.state == JobState::Waiting),
        }
    }

    /// Whether a call is stalled for a reason of its own.
    fn stalls(&self, serial: u64) -> bool {
        let Some((card, line)) = self.catalog.get(serial) else { return false };
        let awaits_time = |name| self.flow.turnstiles.get(name).is_some_and(|own| own.awaits_time);
        match self.flow.members.get(&serial).and_then(|member| member.hold.as_ref()) {
            None => card.state != JobState::Ready,
            Some(Hold::Lane) => card.time > self.flow.drain_began,
            // Those that its key has let through may be waiting for their function's rate.
            Some(Hold::Turnstile(name, _)) => {
                awaits_time(name) || awaits_time(&function_name(&line.function))
            }
        }
    }

    fn stalled(&self) -> Vec<u64> {
        let mut stalled = Vec::new();
        for lane in self.flow.lanes.values() {
            let calls = [&lane.holder].into_iter().chain(&lane.line);
            stalled.extend(calls.skip_while(|&&serial| !self.stalls(serial)));
        }
        let lines = self.flow.turnstiles.values().flat_map(|turnstile| turnstile.line.keys());
        stalled.extend(lines.map(|&(_, serial)| serial).filter(|&serial| self.stalls(serial)));
        stalled
    }

    /// Moves calls that are held back to the waits that a drain cuts: `all`, or the stalled ones.
    pub(super) fn give_up_holds(&mut self, all: bool) {
        let serials = if all { self.catalog.held_calls().collect() } else { self.stalled() };
        let mut turnstiles = Vec::new();
        for serial in serials {
            match self.flow.members.get_mut(&serial).and_then(|member| member.hold.take()) {
                Some(Hold::Turnstile(name, place)) => {
                    self.flow.turnstiles.get_mut(&name).and_then(|own| own.line.remove(&place));
                    turnstiles.push(name);
                }
                Some(Hold::Lane) => {}
                None => continue,
            }
            self.catalog.change(serial, |card| card.state = JobState::Waiting);
            self.unfile(serial);
        }
        turnstiles.dedup();
        turnstiles.iter().for_each(|name| self.turn(name));
    }
}
