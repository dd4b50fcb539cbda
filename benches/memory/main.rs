//! The memory store beside the tokio code that one would write by hand, in one run.
//!
//! `cargo bench` runs every case. Words after `--` pick the cases whose names contain them, and
//! `CALLS=5000000` changes the size.

#[path = "../common/allocator.rs"]
mod allocator;
mod contenders;
mod heap;
mod latency;
mod throughput;

use std::{env, pin::Pin};

use contenders::{Afterward, ByHand, Installed, Unlimited};
use throughput::Call;

const ROUNDS: usize = 7;

type Measurement = Pin<Box<dyn Future<Output = f64> + Send>>;

struct Case {
    name: &'static str,
    unit: &'static str,
    by_hand: fn(u64) -> Measurement,
    afterward: fn(u64) -> Measurement,
}

macro_rules! case {
    ($name:literal, $unit:literal, $ours:ty, $module:ident::$measure:ident($($argument:expr),*)) => {
        Case {
            name: $name,
            unit: $unit,
            by_hand: |calls| Box::pin($module::$measure::<ByHand>(calls, $($argument),*)),
            afterward: |calls| Box::pin($module::$measure::<$ours>(calls, $($argument),*)),
        }
    };
}

const CASES: &[Case] = &[
    case!("Call and run, 1 caller", "ns", Afterward, throughput::run(1, Call::Nothing)),
    case!("Call and run, 50 callers", "ns", Afterward, throughput::run(50, Call::Nothing)),
    case!("Installed queue, 1 caller", "ns", Installed, throughput::run(1, Call::Nothing)),
    case!("Installed queue, 50 callers", "ns", Installed, throughput::run(50, Call::Nothing)),
    case!("Yields once, 1 caller", "ns", Afterward, throughput::run(1, Call::Yield)),
    case!("Yields once, 50 callers", "ns", Afterward, throughput::run(50, Call::Yield)),
    case!("Sleeps 1 ms, no concurrency limit", "ns", Unlimited, throughput::run(1, Call::Sleep)),
    case!("After 1 to 20 ms, 1 caller", "ns", Afterward, throughput::run(1, Call::Delayed)),
    case!("After 1 to 20 ms, 50 callers", "ns", Afterward, throughput::run(50, Call::Delayed)),
    case!("Drain of waiting calls", "ns", Afterward, throughput::drain_waiting()),
    case!("Memory of a waiting call", "bytes", Afterward, heap::waiting_call()),
    case!("1 ms of CPU a call", "µs", Afterward, throughput::compute()),
    case!("Lone call to start, from a task", "µs", Afterward, latency::start(true)),
    case!("Lone call to start, from outside", "µs", Afterward, latency::start(false)),
    case!("Timer lateness, median", "µs", Afterward, latency::lateness(0.5)),
    case!("Timer lateness, 99th percentile", "µs", Afterward, latency::lateness(0.99)),
    case!("CPU used in an idle second", "µs", Afterward, latency::idle_cpu()),
];

fn main() {
    let words: Vec<_> = env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .map(|word| word.to_lowercase())
        .collect();
    let calls =
        env::var("CALLS").map_or(500_000, |calls| calls.parse().expect("CALLS is a number"));
    println!("| Case | By hand | afterward | Ratio |\n|---|---|---|---|");
    for case in
        CASES.iter().filter(|case| words.iter().all(|word| case.name.to_lowercase().contains(word)))
    {
        // Turn about, so that a drift in the machine's speed hits both alike.
        let (mut by_hand, mut ours): (Vec<_>, Vec<_>) = (0..ROUNDS)
            .map(|_| (measure((case.by_hand)(calls)), measure((case.afterward)(calls))))
            .unzip();
        let (by_hand, ours) = (quantile(&mut by_hand, 0.5), quantile(&mut ours, 0.5));
        let Case { name, unit, .. } = case;
        println!("| {name} | {by_hand:.1} {unit} | {ours:.1} {unit} | {:.2}x |", by_hand / ours);
    }
}

fn measure(measurement: Measurement) -> f64 {
    tokio::runtime::Runtime::new().expect("a runtime").block_on(measurement)
}

fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share) as usize]
}
