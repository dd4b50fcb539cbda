//! The stores that the suite and the tubes' tests run on. A new store changes only this file.

use std::{panic, sync::mpsc, thread, time::Duration};

use afterward::{Builder, Queue};
use tokio::runtime;

#[cfg(feature = "sql")]
pub use crate::databases::{Kind, Scratch};
use crate::support::Log;

/// Makes a `#[test]` named `<topic>::<store>::<test>` for each store and each listed function.
/// Those after `in_memory` are about what only the memory store has. Those after `on_databases`
/// need a database, and those after `on_servers` two writers at once.
macro_rules! suite {
    (everywhere: [$($test:ident),* $(,)?] $(, in_memory: [$($memory_test:ident),* $(,)?])? $(,)?) => {
        suite!(@store memory_multi_thread, Memory, Multi: $($test)* $($($memory_test)*)?);
        suite!(@store memory_current_thread, Memory, Current: $($test)* $($($memory_test)*)?);
        #[cfg(feature = "postgres")]
        suite!(@store pgbouncer, Sql(Kind::PgBouncer), Current: $($test)*);
        suite!(on_databases: [$($test),*]);
    };
    (on_databases: [$($test:ident),* $(,)?] $(, on_servers: [$($more:ident),* $(,)?])? $(,)?) => {
        #[cfg(feature = "sqlite")]
        suite!(@store sqlite, Sql(Kind::Sqlite), Multi: $($test)*);
        #[cfg(feature = "postgres")]
        suite!(@store postgres, Sql(Kind::Postgres), Multi: $($test)* $($($more)*)?);
        #[cfg(feature = "mysql")]
        suite!(@store mariadb, Sql(Kind::MariaDb), Multi: $($test)* $($($more)*)?);
        #[cfg(feature = "mysql")]
        suite!(@store mysql, Sql(Kind::MySql), Multi: $($test)* $($($more)*)?);
    };
    (@store $module:ident, $backend:expr, $threads:ident: $($test:ident)*) => {
        mod $module {
            use crate::stores::{Backend::*, *};
            $(
                #[test]
                fn $test() {
                    run($backend, Threads::$threads, super::$test);
                }
            )*
        }
    };
}
pub(crate) use suite;

const TEST_LIMIT: Duration = Duration::from_secs(90);

#[derive(Clone, Copy)]
pub enum Backend {
    Memory,
    #[cfg(feature = "sql")]
    Sql(Kind),
}

#[derive(Clone, Copy)]
pub enum Threads {
    Multi,
    Current,
}

/// Where one test gets its queues.
#[derive(Clone)]
pub struct Store {
    pub backend: Backend,
    log: Log,
    /// They must outlive the runtime, whose queues still use them.
    #[cfg(feature = "sql")]
    databases: std::sync::Arc<std::sync::Mutex<Vec<Scratch>>>,
}

#[allow(dead_code, reason = "each test program uses a part")]
impl Store {
    /// A new, empty queue.
    pub async fn queue(&self, builder: Builder) -> Queue {
        match self.backend {
            Backend::Memory => builder.build().unwrap(),
            #[cfg(feature = "sql")]
            Backend::Sql(kind) => {
                let database = Scratch::new(kind);
                let queue = database.connect(builder).await;
                self.databases.lock().unwrap().push(database);
                queue
            }
        }
    }

    /// What another process would have of `queue`, which must be the newest. In memory there is no
    /// other way in, so it is that queue again.
    #[cfg_attr(not(feature = "sql"), expect(unused_variables))]
    pub async fn beside(&self, queue: &Queue, builder: Builder) -> Queue {
        #[cfg(feature = "sql")]
        if self.is_durable() {
            let place = |database: &Scratch| (database.prefix.clone(), database.url.clone());
            let (prefix, url) = self.databases.lock().unwrap().last().map(place).unwrap();
            return builder.table_prefix(prefix).connect(url).await.unwrap();
        }
        queue.clone()
    }

    /// Whether jobs are encoded and stay stored through a drain.
    pub fn is_durable(&self) -> bool {
        !matches!(self.backend, Backend::Memory)
    }

    /// The memory store, whose drains are the only source of calls to restore.
    pub fn in_memory(&self) -> Self {
        Self { backend: Backend::Memory, ..self.clone() }
    }

    /// Starts to record this test's spans and events.
    pub fn record_log(&self) -> Log {
        self.log.start();
        self.log.clone()
    }
}

/// What a test takes as its parameter.
pub trait Setting {
    async fn on(store: Store) -> Self;
}

impl Setting for Store {
    async fn on(store: Store) -> Self {
        store
    }
}

/// The test gets a thread of its own, so that the limit holds even if its runtime is blocked.
pub fn run<S: Setting, F: Future<Output = ()>>(
    backend: Backend,
    threads: Threads,
    test: impl FnOnce(S) -> F + Send + 'static,
) {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        let store = Store {
            backend,
            log: Log::default(),
            #[cfg(feature = "sql")]
            databases: Default::default(),
        };
        let mut builder = match threads {
            Threads::Multi => runtime::Builder::new_multi_thread(),
            Threads::Current => runtime::Builder::new_current_thread(),
        };
        let log = store.log.clone();
        log.adopt_thread();
        builder.worker_threads(4).enable_all().on_thread_start(move || log.adopt_thread());
        let runtime = builder.build().unwrap();
        let test = async { test(S::on(store.clone()).await).await };
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| runtime.block_on(test)));
        // A failed test may have left a plain `fn` blocked, which dropping would wait for.
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic));
    });
    let timed_out = ended.recv_timeout(TEST_LIMIT) == Err(mpsc::RecvTimeoutError::Timeout);
    assert!(!timed_out, "the test did not end within {TEST_LIMIT:?}");
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
}
