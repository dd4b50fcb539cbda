mod child;
mod ledger;
mod network;
mod protocol;
mod stage;
mod work;

use std::{env, time::Duration};

use tokio::{runtime, time};

pub use self::{
    network::{Flow, Relay},
    protocol::{Ending, Event, Key, Order, Plan, Role, Run, Ticks, Timing, When},
    stage::{Process, Stage},
};
pub use crate::{databases::Kind, server::Server};

/// Makes a `#[test]` named `<topic>::<test>::<database>` for each function and its databases.
macro_rules! on_databases {
    ($($test:ident: [$($database:ident),+],)+) => {
        $(mod $test { $(crate::support::on_databases!(@$database $test);)+ })+
    };
    (@all $test:ident) => {
        crate::support::on_databases!(@sqlite $test);
        crate::support::on_databases!(@servers $test);
    };
    (@servers $test:ident) => {
        crate::support::on_databases!(@postgres $test);
        crate::support::on_databases!(@mariadb $test);
        crate::support::on_databases!(@mysql $test);
    };
    (@sqlite $test:ident) => { crate::support::on_databases!(@ "sqlite" sqlite Sqlite $test); };
    (@postgres $test:ident) => { crate::support::on_databases!(@ "postgres" postgres Postgres $test); };
    (@pgbouncer $test:ident) => { crate::support::on_databases!(@ "postgres" pgbouncer PgBouncer $test); };
    (@mariadb $test:ident) => { crate::support::on_databases!(@ "mysql" mariadb MariaDb $test); };
    (@mysql $test:ident) => { crate::support::on_databases!(@ "mysql" mysql MySql $test); };
    (@ $feature:literal $name:ident $kind:ident $test:ident) => {
        #[cfg(feature = $feature)]
        #[test]
        fn $name() {
            let path = concat!(module_path!(), "::", stringify!($name));
            crate::support::run(path, crate::support::Kind::$kind, super::$test);
        }
    };
}
pub(crate) use on_databases;

/// Short enough to wait out, and long enough for a live worker to renew on a loaded machine.
pub const LEASE: Duration = Duration::from_secs(2);

/// For any one thing that a test waits for.
const WAIT_LIMIT: Duration = Duration::from_secs(90);
const TEST_LIMIT: Duration = Duration::from_secs(400);

/// Set in a child process, which is asked to run the test that started it.
const CHILD: &str = "AFTERWARD_TEST_CHILD";

thread_local! {
    static TEST_NAME: std::cell::Cell<&'static str> = const { std::cell::Cell::new("") };
}

/// A test that fails or hangs is dropped, which ends its processes and servers.
pub fn run(path: &'static str, kind: Kind, test: impl AsyncFnOnce(Kind)) {
    if env::var_os(CHILD).is_some() {
        child::main();
    }
    TEST_NAME.set(path.split_once("::").unwrap().1);
    let runtime = runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let ended = runtime.unwrap().block_on(async { time::timeout(TEST_LIMIT, test(kind)).await });
    assert!(ended.is_ok(), "the test did not end within {TEST_LIMIT:?}");
}

pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    let outcome = time::timeout(WAIT_LIMIT, future).await;
    outcome.unwrap_or_else(|_| panic!("waited {WAIT_LIMIT:?} for {what}"))
}

/// Asks until there is an answer.
pub async fn poll<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    within(what, asking).await
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    poll(what, async || holds().await.then_some(())).await;
}
