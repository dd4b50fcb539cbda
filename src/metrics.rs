//! Reports to whichever recorder the program has installed for the `metrics` crate. It needs the
//! feature `metrics`.
//!
//! [`Builder::metrics`] turns on all but the last of these, which [`record_depth`] sets.
//!
//! | Name | Kind | Labels | What |
//! |---|---|---|---|
//! | `afterward_calls_total` | Counter | `function` | Calls that this process made, joined ones too |
//! | `afterward_attempts_total` | Counter | `function`, `outcome` | Attempts that `finished`, were `retried`, `failed` for good, were `postponed` or were `interrupted`; see [`AttemptOutcome`] |
//! | `afterward_retries_total` | Counter | `function` | Attempts after a job's first, at their start |
//! | `afterward_wait_seconds` | Histogram | `function` | From when an attempt was due to its start |
//! | `afterward_run_seconds` | Histogram | `function` | From its start to its end, however that came |
//! | `afterward_jobs` | Gauge | `state` | Unfinished jobs, in all processes |
//!
//! Past 1,000 names, further functions share the label `(other)`. Nothing that a call chooses, such as
//! its tube or keys, is a label.

use std::{
    collections::HashSet,
    sync::{Arc, PoisonError, RwLock},
    time::Instant,
};

use ::metrics::{
    Histogram, Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge,
    histogram,
};

use crate::{AttemptOutcome, Builder, Error, JobState, Queue};

const MOST_FUNCTIONS: usize = 1000;

/// The functions that have a label. A call by name can bring any number of new ones.
#[derive(Default)]
struct Labels(RwLock<HashSet<Arc<str>>>);

impl Labels {
    fn of(&self, function: &str) -> Arc<str> {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(function) {
            return known.clone();
        }
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let label =
            Arc::<str>::from(if known.len() < MOST_FUNCTIONS { function } else { "(other)" });
        known.insert(label.clone());
        label
    }
}

/// Records on drop, which also a timeout or a panic comes to.
struct Stopwatch(Histogram, Instant);

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.0.record(self.1.elapsed());
    }
}

fn count_attempt(function: Arc<str>, outcome: AttemptOutcome) {
    let outcome = match outcome {
        AttemptOutcome::Finished => "finished",
        AttemptOutcome::Retried => "retried",
        AttemptOutcome::Failed => "failed",
        AttemptOutcome::Postponed => "postponed",
        AttemptOutcome::Interrupted => "interrupted",
    };
    counter!("afterward_attempts_total", "function" => function, "outcome" => outcome).increment(1);
}

impl Builder {
    /// Adds the hooks that report [metrics](mod@crate::metrics). Call it after the recorder is
    /// installed, and before any [`wrap`](Self::wrap) whose time should count.
    pub fn metrics(self) -> Self {
        describe_counter!("afterward_calls_total", "Calls made");
        describe_counter!("afterward_attempts_total", "Attempts that have ended");
        describe_counter!("afterward_retries_total", "Attempts after a job's first");
        describe_histogram!("afterward_wait_seconds", Unit::Seconds, "From due to started");
        describe_histogram!("afterward_run_seconds", Unit::Seconds, "From started to ended");
        describe_gauge!("afterward_jobs", "Unfinished jobs");

        let labels = Arc::<Labels>::default();
        let (of_calls, of_outcomes) = (labels.clone(), labels.clone());
        self.on_accepted(move |function, calls| {
            let function = of_calls.of(function);
            counter!("afterward_calls_total", "function" => function).increment(calls as u64);
        })
        .on_outcome(move |ctx, outcome| count_attempt(of_outcomes.of(ctx.function()), outcome))
        .wrap(move |ctx, run| {
            let function = labels.of(ctx.function());
            histogram!("afterward_wait_seconds", "function" => function.clone())
                .record(run.waited());
            if ctx.attempt() > 1 {
                counter!("afterward_retries_total", "function" => function.clone()).increment(1);
            }
            let times = histogram!("afterward_run_seconds", "function" => function);
            let stopwatch = Stopwatch(times, Instant::now());
            async move {
                let _stopwatch = stopwatch;
                run.await
            }
        })
    }
}

/// Sets the gauge of jobs in each state. Call it before each scrape, or on a timer. On a database it
/// costs what [`Queue::counts`] does, and one process is enough.
///
/// # Errors
/// Only those of the database.
pub async fn record_depth(queue: &Queue) -> Result<(), Error> {
    let counts = queue.counts().await?;
    let by_state = [
        (JobState::Created, counts.created),
        (JobState::Waiting, counts.waiting),
        (JobState::Ready, counts.ready),
        (JobState::Running, counts.running),
        (JobState::Buried, counts.buried),
    ];
    for (state, count) in by_state {
        gauge!("afterward_jobs", "state" => state.to_string()).set(count as f64);
    }
    Ok(())
}
