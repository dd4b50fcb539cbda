//! Memory, connections and rows level off.
//!
//! A backlog raises all three for a while. So under load it is the lowest of the late samples that
//! is held against the highest of the early ones, and at rest there is time to come down.

use std::ops::Range;

use super::{Counts, Findings};
use crate::ledger::{Sample, Time};

/// The twelve that a queue may open, and the soak's own three.
const MOST_CONNECTIONS: u64 = 12 + 3;

struct Gauge {
    name: &'static str,
    read: fn(&Sample) -> u64,
    /// The limits under load and at rest, from the early peak.
    limits: fn(u64) -> [u64; 2],
}

const GAUGES: [Gauge; 4] = [
    Gauge {
        name: "Heap, KiB",
        read: |sample| sample.heap_kib,
        limits: |peak| [peak + 4096, peak + 768],
    },
    Gauge {
        name: "Resident, KiB",
        read: |sample| sample.resident_kib,
        limits: |peak| [peak + 32_768; 2],
    },
    Gauge {
        name: "Connections",
        read: |sample| sample.connections,
        limits: |_| [MOST_CONNECTIONS; 2],
    },
    Gauge { name: "Rows", read: |sample| sample.rows, limits: |peak| [2 * peak + 3000, 0] },
];

/// The first and the last quarter of the samples that were taken under load.
pub struct Levels {
    early: Vec<Sample>,
    late: Vec<Sample>,
}

impl Levels {
    pub const FEWEST_SAMPLES: usize = 8;

    pub fn new(samples: &[(Time, Sample)], load: Range<Time>) -> Self {
        let loaded = samples.iter().filter(|(time, _)| load.contains(time));
        let loaded: Vec<_> = loaded.map(|(_, sample)| *sample).collect();
        let quarter = loaded.len() / 4;
        Self { early: loaded[..quarter].to_vec(), late: loaded[loaded.len() - quarter..].to_vec() }
    }

    pub fn has_settled(&self, at_rest: &Sample) -> bool {
        GAUGES.iter().all(|gauge| (gauge.read)(at_rest) <= self.limits(gauge)[1])
    }

    pub fn check(&self, at_rest: &Sample, findings: &mut Findings) -> Counts {
        let check = |gauge: &Gauge| {
            let (name, [under_load, resting]) = (gauge.name, self.limits(gauge));
            let (lowest, last) =
                (self.late.iter().map(gauge.read).min().unwrap(), (gauge.read)(at_rest));
            if lowest > under_load {
                findings.add(
                    "did not level off",
                    format!("{name}: {lowest} or more late in the run, above {under_load}"),
                );
            }
            if last > resting {
                findings
                    .add("did not come down at rest", format!("{name}: {last}, above {resting}"));
            }
            let [early, late] = [&self.early, &self.late].map(|samples| median(samples, gauge));
            (name, format!("{early} → {late} → {last}"))
        };
        GAUGES.iter().map(check).collect()
    }

    fn limits(&self, gauge: &Gauge) -> [u64; 2] {
        (gauge.limits)(self.early.iter().map(gauge.read).max().unwrap())
    }
}

fn median(samples: &[Sample], gauge: &Gauge) -> u64 {
    let mut values: Vec<_> = samples.iter().map(gauge.read).collect();
    *values.select_nth_unstable(samples.len() / 2).1
}
