//! Runs the programs in `examples/` as a user would. `app_tests` holds its own tests.

mod api_client;
#[cfg(feature = "beanstalkd")]
#[path = "../common/beanstalkd.rs"]
mod beanstalkd;
#[cfg(all(unix, any(feature = "sqlite", feature = "dashboard")))]
#[cfg_attr(
    not(all(feature = "sqlite", feature = "dashboard")),
    allow(dead_code, reason = "each page's tests use a part")
)]
mod browser;
mod checkpoint;
#[cfg(all(unix, feature = "dashboard"))]
mod dashboard;
#[cfg(feature = "sql")]
#[path = "../common/databases.rs"]
mod databases;
mod debounced_save;
#[cfg(feature = "sql")]
#[path = "../common/each_database.rs"]
mod each_database;
#[cfg(all(unix, feature = "sql"))]
mod export;
mod hello;
#[cfg(all(unix, any(feature = "sql", feature = "dashboard")))]
mod http;
mod jonk;
mod matchmaking;
#[cfg(all(unix, feature = "cron"))]
mod nightly_report;
#[cfg(all(unix, any(feature = "sql", feature = "cron", feature = "dashboard")))]
#[cfg_attr(not(feature = "sql"), allow(dead_code, reason = "the databases' tests use the rest"))]
mod process;
mod programs;
#[cfg(unix)]
mod servers;
#[cfg(unix)]
mod signals;
#[cfg(all(unix, feature = "metrics", feature = "sqlite"))]
mod telemetry;
mod tubes;
#[cfg(all(unix, feature = "sql"))]
mod web_and_workers;

#[cfg(feature = "sql")]
use each_database::on_each_database;

#[cfg(feature = "sql")]
fn run_on(kind: databases::Kind, test: fn(databases::Kind)) {
    test(kind);
}
