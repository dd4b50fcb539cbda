//! Run a function later, in the same process, and shut down without losing track of it.
//!
//! ```standalone_crate
#![doc = include_str!("../examples/hello.rs")]
//! ```
//!
//! - [`#[func]`](macro@func) declares a function, and [`Func`] calls it.
//! - [`Queue`] runs the calls, and [`Queue::drain`] tells when it is safe to stop.
//! - [`Builder::connect`] keeps the calls in a database, with the feature `sqlite`, `postgres` or
//!   `mysql`.
//! - [`JobHandle`] follows a job: its state, status, messages, cancellation and result.
//! - [`Tube`] puts and takes jobs by hand, as with beanstalkd.
//! - [`Func::unique`], [`Func::limit`], [`Schedule`] and [`Line`] control when work starts.
//! - The features `http`, `dashboard` and `metrics` each add a module for operating a queue.
//! - [`testing`] gives each test a queue of its own.
//!
//! The library installs no signal handler and no tracing subscriber.

#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod contain;
mod context;
#[cfg(feature = "dashboard")]
pub mod dashboard;
mod engine;
mod error;
mod func;
#[cfg(feature = "http")]
pub mod http;
mod job;
mod json;
mod line;
#[cfg(feature = "metrics")]
pub mod metrics;
mod queue;
mod registry;
mod schedule;
mod store;
pub mod testing;
mod track;
mod tube;

/// Registers a function, so that it can be called later.
///
/// The function stays as written. Beside it goes a static [`Func`] with the same visibility and its
/// name in capitals.
///
/// ```
/// #[afterward::func(retries = 3, timeout = "30s")]
/// async fn welcome(ctx: afterward::JobContext, user: u64, email: String) -> anyhow::Result<()> {
///     println!("attempt {} to welcome user {user}", ctx.attempt());
///     Ok(())
/// }
///
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// # let _queue = afterward::testing::fresh();
/// WELCOME.call(7, "ada@example.com".to_owned()).await?;
/// # Ok(()) }
/// ```
///
/// - **Parameters:** an optional first [`JobContext`], then up to 12 owned values with `Serialize`,
///   `Deserialize`, `Clone`, `Send` and `Sync`. Their JSON form is an object keyed by parameter
///   name, and `#[serde(..)]` on a parameter applies to it.
/// - **Returns:** `()`, or `Result<T, E>` with `T` bound like a parameter and
///   `E: Into<`[`BoxError`]`>`. See [`Error::permanent`] and [`Error::retry_after`].
/// - **A plain `fn`** runs on tokio's blocking pool. It cannot be stopped, so past its timeout it
///   is [asked to](JobContext::cancel_cause), and counts as running until it returns.
///
/// | Option | Default | Meaning |
/// |---|---|---|
/// | `name = "..."` | the function's, without its module | What its calls are stored under |
/// | `aliases = ["..."]` | none | Former names |
/// | `tube = "..."` | `"default"` | A label for a group of jobs |
/// | `priority = 10` | 1024 | Lower runs first |
/// | `retries = 3` | 10 | Attempts after the first |
/// | `backoff = "1s"` | `"5s"` | The first wait to retry. It doubles up to an hour, plus up to 20% |
/// | `timeout = "30s"` | none | For one attempt |
/// | `concurrency = 4` | none | How many of its calls run at once in one process |
/// | `max_running = 4` | none | How many of its calls run at once, for all workers together |
/// | `rate = "10/s"` | none | How many attempts start in any such period, for all workers together |
/// | `every = "5m"` | none | Calls it at this interval; see [`Schedule`] |
/// | `cron = "30 2 * * *"` | none | Calls it at these times, with the feature `cron` |
/// | `zone = "Europe/Paris"` | `"UTC"` | The time zone of `cron` |
/// | `missed = "skip"` | `"run_once"` | What becomes of [`Missed`] runs |
/// | `overlap = true` | `false` | Whether a scheduled run may overlap the one before |
pub use afterward_macros::func;
#[doc(no_inline)]
pub use bytes::Bytes;
#[cfg(feature = "sql")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
#[doc(no_inline)]
pub use sqlx;
#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;

#[cfg(feature = "sql")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))))]
pub use crate::store::sql::{Dialect, Driver, Transaction};
pub use crate::{
    context::JobContext,
    engine::hooks::{Done, Failure, Run},
    error::{BoxError, Error, ErrorKind},
    func::{ByName, Func, Signature},
    job::{
        Action, Activity, BuriedCall, Cancellation, Counts, Cursor, FunctionJob, Health, JobCount,
        JobId, JobInfo, JobKind, JobResult, JobState, JobStats, Keys, Message, MessageId, Metadata,
        Outage, Progress, Put, Quota, ScheduleInfo, Status, StatusUpdate, TubeJob, TubeStats,
        life::{AttemptOutcome, CancelCause},
    },
    line::{Entries, Item, Line},
    queue::{Builder, CancelledCall, Drained, Limit, Queue, RunningCall, Ticket},
    schedule::{Missed, Schedule},
    track::{Applied, Event, Events, JobHandle, Jobs, OutsideJob, Page},
    tube::{Peer, Tube},
};

/// Makes every program in the manual a doctest.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal),* $(,)?) => { $(#[doc = include_str!($path)] mod $name {})* };
    }

    pages! {
        readme: "../README.md",
        drain: "../docs/drain.md",
        flow: "../docs/flow.md",
        functions: "../docs/functions.md",
        schedules: "../docs/schedules.md",
        stores: "../docs/stores.md",
        testing: "../docs/testing.md",
        tracking: "../docs/tracking.md",
        tubes: "../docs/tubes.md",
    }

    #[cfg(all(feature = "dashboard", feature = "metrics"))]
    pages! {
        dashboard: "../docs/dashboard.md",
        http: "../docs/http.md",
        metrics: "../docs/metrics.md",
    }
}

/// What the attribute's expansion names. It is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use inventory;
    pub use serde;

    pub use crate::{
        job::names::{function_name, tube_name},
        registry::{
            Registered,
            definition::{
                Declared, Definition, Returns, Spec, Work, job_of, run_async, run_blocking,
            },
        },
    };
}
