//! `Tube` on every back end. Each test is written once, and listed with where it applies.
//!
//! A test that takes a `Site` also runs on a real beanstalkd, which so checks the test itself. One
//! that takes a `Store` is about queues alone. A time that is meant to pass is checked tightly for
//! being early, and only by the test's own limit for being late.

#[cfg(feature = "beanstalkd")]
#[path = "../common/beanstalkd.rs"]
mod beanstalkd;
#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
mod site;
mod steps;
#[path = "../suite/stores.rs"]
mod stores;
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

mod accounting;
mod bad_input;
mod bodies;
mod bounds;
mod calls;
mod cancel_safety;
mod crowds;
#[cfg(feature = "beanstalkd")]
mod differential;
mod drains;
mod fences;
mod fresh;
mod functions;
mod inspection;
mod kicks;
mod ordering;
mod ownership;
mod pauses;
mod pressure;
mod selection;
mod timing;
mod waking;
