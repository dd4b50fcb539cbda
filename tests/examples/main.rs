//! Runs the programs in `examples/` as a user would. `app_tests` holds its own tests.

mod checkpoint;
mod hello;
mod programs;
#[cfg(unix)]
mod servers;
