//! When each process was killed, frozen or cut off from its database, going by its pulses.

use std::{collections::HashMap, ops::Range, time::Duration};

use crate::{ledger::Time, settings::LEASE};

/// A lease is renewed before half of it has passed, so a silence must last for the other half to
/// cost it. The rest is for a renewal's own round trips.
const LONG_ENOUGH: Duration = LEASE.checked_div(3).unwrap();

#[derive(Default)]
pub struct Contact {
    processes: HashMap<u32, Pulses>,
}

struct Pulses {
    first: Time,
    last: Time,
    /// In order. The last has no end, since no pulse has followed it.
    silences: Vec<Range<Time>>,
}

impl Contact {
    pub fn note_pulse(&mut self, process: u32, pulse: Range<Time>) {
        let pulses = self.processes.entry(process).or_insert_with(|| Pulses {
            first: pulse.end,
            last: pulse.end,
            silences: Vec::new(),
        });
        let silence = pulses.silences.pop().map(|silence| silence.start..pulse.end);
        pulses.silences.extend(silence.filter(|gap| gap.end.since(gap.start) >= LONG_ENOUGH));
        pulses.silences.push(pulse.start..Time::NEVER);
        pulses.last = pulse.end;
    }

    /// Whether an attempt that the process started then can have lost its lease by `until`. The
    /// silence may also have come between its claim and its start.
    pub fn may_have_lost_lease(&self, process: u32, started: Time, until: Time) -> bool {
        // In memory there are no pulses, and no excuses.
        let Some(Pulses { silences, .. }) = self.processes.get(&process) else { return false };
        let claimed = started.minus(LEASE);
        let recent = &silences[silences.partition_point(|silence| silence.end < claimed)..];
        let is_long_enough =
            |silence: &Range<Time>| silence.end.min(until).since(silence.start) >= LONG_ENOUGH;
        recent.iter().take_while(|silence| silence.start < until).any(is_long_enough)
    }

    /// Of the time that processes were alive. The larger it is, the more was excusable.
    pub fn silent_share(&self) -> f64 {
        let (mut silent, mut alive) = (Duration::ZERO, Duration::from_micros(1));
        for Pulses { first, last, silences } in self.processes.values() {
            alive += last.since(*first);
            // Two silences share the pulse that is between them.
            let mut counted_to = *first;
            for silence in silences.iter().filter(|silence| silence.end != Time::NEVER) {
                silent += silence.end.since(silence.start.max(counted_to));
                counted_to = silence.end;
            }
        }
        silent.div_duration_f64(alive)
    }
}
