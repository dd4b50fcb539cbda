//! What the topics share: a few functions, windows on them, and assertions.

use std::{
    fmt::Debug,
    io,
    sync::{Arc, Mutex, Once, Weak},
    time::{Duration, Instant},
};

use afterward::{CancellationToken, Error, ErrorKind, JobContext, Queue};
use tokio::{
    sync::{oneshot, watch},
    time::{sleep, timeout},
};
use tracing_subscriber::{filter::dynamic_filter_fn, fmt, prelude::*};

/// A limit that is never meant to be reached.
pub const AMPLE: Duration = Duration::from_secs(40);
/// A delay that is never meant to pass.
pub const HOUR: Duration = Duration::from_hours(1);

#[afterward::func]
pub async fn double(n: u64) -> anyhow::Result<u64> {
    Ok(2 * n)
}

#[afterward::func]
pub async fn echo(text: String) -> anyhow::Result<String> {
    Ok(text)
}

#[afterward::func]
pub async fn note(ctx: JobContext, label: String) {
    probe(&ctx).note(label);
}

/// Notes "held", and runs until it is released.
#[afterward::func]
pub async fn hold(ctx: JobContext) {
    probe(&ctx).note("held");
    probe(&ctx).released.cancelled().await;
}

/// Is buried at once.
#[afterward::func(retries = 0)]
pub async fn fail(reason: String) -> anyhow::Result<()> {
    anyhow::bail!(reason)
}

/// Hands its attempt to the test, which acts in its place. See [`Probe::puppet`].
#[afterward::func(retries = 1, backoff = "1ms")]
pub async fn puppet(ctx: JobContext) -> anyhow::Result<u64> {
    let (outcome, returned) = oneshot::channel();
    probe(&ctx).puppets.lock().unwrap().push(Puppet { ctx: ctx.clone(), outcome });
    returned.await?
}

#[derive(Debug)]
pub struct Puppet {
    pub ctx: JobContext,
    outcome: oneshot::Sender<anyhow::Result<u64>>,
}

impl Puppet {
    pub fn returns(self, outcome: anyhow::Result<u64>) {
        self.outcome.send(outcome).expect("the function was stopped");
    }
}

/// A test's window on the functions that one queue runs.
#[derive(Clone, Default)]
pub struct Probe {
    notes: Arc<watch::Sender<Vec<String>>>,
    puppets: Arc<Mutex<Vec<Puppet>>>,
    released: CancellationToken,
}

pub fn probe(ctx: &JobContext) -> &Probe {
    ctx.state().unwrap()
}

impl Probe {
    pub fn note(&self, note: impl Into<String>) {
        self.notes.send_modify(|notes| notes.push(note.into()));
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.borrow().clone()
    }

    pub async fn until_notes(&self, count: usize) -> Vec<String> {
        let mut notes = self.notes.subscribe();
        let came = timeout(AMPLE, notes.wait_for(|notes| notes.len() >= count)).await.is_ok();
        assert!(came, "waited in vain for {count} notes; saw {:?}", self.notes());
        self.notes()
    }

    /// Waits for an attempt at [`puppet`] to start.
    pub async fn puppet(&self) -> Puppet {
        until(async || self.puppets.lock().unwrap().pop(), Option::is_some).await.unwrap()
    }

    pub fn release(&self) {
        self.released.cancel();
    }
}

/// Reads until the value is as wanted, and gives it.
pub async fn until<T: Debug>(read: impl AsyncFn() -> T, is_wanted: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let value = read().await;
        if is_wanted(&value) {
            return value;
        }
        assert!(began.elapsed() < AMPLE, "waited in vain; it stays at {value:?}");
        sleep(Duration::from_millis(10)).await;
    }
}

/// Gives what must not happen the time to happen: a few polls.
pub async fn linger() {
    sleep(Duration::from_millis(500)).await;
}

/// Waiting, ready, running and buried, in that order.
pub async fn counts(queue: &Queue) -> [u64; 4] {
    let counts = queue.counts().await.unwrap();
    [counts.waiting, counts.ready, counts.running, counts.buried]
}

pub async fn until_counts(queue: &Queue, expected: [u64; 4]) {
    until(async || counts(queue).await, |counts| *counts == expected).await;
}

/// Checks for an error of this kind whose text has each of `words`.
#[track_caller]
pub fn assert_error<T>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected {kind:?} with {words:?}, and it succeeded") };
    assert_eq!(error.kind(), kind, "{error:?}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in: {error}");
    }
    error
}

/// Every span and event of the process, at every level, for as long as this lives. That takes in
/// the threads that a queue starts, and also other tests.
pub struct Log(Arc<Lines>);

type Lines = Mutex<Vec<String>>;

static LOGS: Mutex<Vec<Weak<Lines>>> = Mutex::new(Vec::new());

fn live_logs() -> Vec<Arc<Lines>> {
    LOGS.lock().unwrap().iter().filter_map(Weak::upgrade).collect()
}

impl Log {
    pub fn install() {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            let layer = fmt::layer().with_ansi(false).with_span_events(fmt::format::FmtSpan::NEW);
            let is_wanted = dynamic_filter_fn(|_, _| !live_logs().is_empty());
            let layer = layer.with_writer(|| ToLogs).with_filter(is_wanted);
            tracing_subscriber::registry().with(layer).init();
        });
    }

    pub fn start() -> Self {
        let lines = Arc::default();
        LOGS.lock().unwrap().push(Arc::downgrade(&lines));
        Self(lines)
    }

    pub fn lines_with(&self, text: &str) -> Vec<String> {
        self.0.lock().unwrap().iter().filter(|line| line.contains(text)).cloned().collect()
    }
}

struct ToLogs;

impl io::Write for ToLogs {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        for log in live_logs() {
            log.lock().unwrap().push(String::from_utf8_lossy(line).into_owned());
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
