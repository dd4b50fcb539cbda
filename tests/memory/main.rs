//! What is particular to the in-memory queue.
//!
//! No test here installs a queue or a global subscriber, since all of them share one process.

mod bounds;
mod drain_races;
mod extremes;
mod fresh;
mod isolation;
mod ordering;
mod parallelism;
mod recorder;
mod routing;
mod runtimes;
mod secrecy;
mod support;
mod traces;
