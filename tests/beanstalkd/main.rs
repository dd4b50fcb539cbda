//! What is peculiar to the beanstalkd back end, against real private servers and scripted ones.

#![cfg(all(feature = "beanstalkd", unix))]

#[path = "../common/beanstalkd.rs"]
mod beanstalkd;

mod bulk;
mod cancelling;
mod commands;
mod connecting;
mod ids;
mod losing;
mod other_clients;
mod replies;
mod support;
