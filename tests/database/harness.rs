//! Runs a test on each database, with tables of its own.

use std::{marker::PhantomData, ops::Deref, panic, sync::Mutex, time::Duration};

use afterward::{
    Builder, Dialect, Driver, Queue,
    sqlx::{self, AssertSqlSafe, Connection, Pool, Row, migrate::Migrate, pool::PoolOptions},
};
use tokio::{runtime, time::timeout};

pub use crate::databases::{Kind, Scratch};
use crate::support::{Probe, until};

/// Makes a `#[test]` named `<topic>::<test>::<database>` for each function and each database. A
/// function takes a `&Database`, or a `&Typed<DB>` if it needs sqlx's types.
macro_rules! on {
    (all: $($test:ident),+ $(,)?) => { on!([sqlite postgres pgbouncer mariadb mysql]: $($test),+); };
    (servers: $($test:ident),+ $(,)?) => { on!([postgres pgbouncer mariadb mysql]: $($test),+); };
    ($databases:tt: $($test:ident),+ $(,)?) => { $(on!(@each $test $databases);)+ };
    (@each $test:ident [$($database:ident)+]) => {
        mod $test {
            use crate::harness::on;
            $(on!(@ $database $test);)+
        }
    };
    (@sqlite $test:ident) => { on!(@test $test sqlite "sqlite" Sqlite Sqlite); };
    (@postgres $test:ident) => { on!(@test $test postgres "postgres" Postgres Postgres); };
    (@pgbouncer $test:ident) => { on!(@test $test pgbouncer "postgres" Postgres PgBouncer); };
    (@mariadb $test:ident) => { on!(@test $test mariadb "mysql" MySql MariaDb); };
    (@mysql $test:ident) => { on!(@test $test mysql "mysql" MySql MySql); };
    (@test $test:ident $name:ident $feature:literal $driver:ident $kind:ident) => {
        #[cfg(feature = $feature)]
        #[test]
        fn $name() {
            use crate::harness::{Kind, Typed, run};
            let db = Typed::<afterward::sqlx::$driver>::new(Kind::$kind);
            run(&db, Box::pin(super::$test(&db)));
        }
    };
}
pub(crate) use on;

const TEST_LIMIT: Duration = Duration::from_secs(120);

/// How many jobs of each kind `claim_cost` is asked to add, if not its usual number.
pub fn chosen_crowd() -> Option<u64> {
    std::env::var("AFTERWARD_CROWD").ok().map(|count| count.parse().unwrap())
}

pub fn run(db: &Database, test: std::pin::Pin<Box<dyn Future<Output = ()> + '_>>) {
    // Open transactions of many tests could take all of the pooler's few connections.
    static POOLER: Mutex<()> = Mutex::new(());
    let _turn = (db.kind == Kind::PgBouncer).then(|| POOLER.lock());
    crate::support::Log::install();

    let runtime = runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.unwrap();
    let limit = if chosen_crowd().is_some() { 10 * TEST_LIMIT } else { TEST_LIMIT };
    let limited = async { timeout(limit, test).await.expect("the test did not end") };
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| runtime.block_on(limited)));
    if db.kind != Kind::Sqlite {
        let tidy = db.execute("DROP TABLE IF EXISTS {prefix}orders, {prefix}migrations");
        let _ = runtime.block_on(async { timeout(Duration::from_secs(5), tidy).await });
    }
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic));
}

pub struct Database(Scratch);

impl Deref for Database {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Database {
    pub fn builder(&self) -> Builder {
        Queue::builder().table_prefix(&self.prefix)
    }

    pub fn dialect(&self) -> Dialect {
        match self.kind {
            Kind::Sqlite => Dialect::Sqlite,
            Kind::Postgres | Kind::PgBouncer => Dialect::Postgres,
            Kind::MariaDb | Kind::MySql => Dialect::MySql,
        }
    }

    pub fn url_with(&self, parameters: &str) -> String {
        format!("{}{}{parameters}", self.url, if self.url.contains('?') { '&' } else { '?' })
    }

    pub async fn producer(&self) -> Queue {
        self.connect(Queue::builder().concurrency(0)).await
    }

    pub async fn worker(&self, builder: Builder) -> (Queue, Probe) {
        let probe = Probe::default();
        (self.connect(builder.state(probe.clone())).await, probe)
    }

    /// Creates `{prefix}orders`, which stands for the application's own data.
    pub async fn create_orders(&self) {
        self.execute("CREATE TABLE {prefix}orders (id BIGINT PRIMARY KEY)").await.unwrap();
    }

    /// The first column of each row, as text, from a connection of its own.
    pub async fn column(&self, sql: &str) -> Vec<String> {
        async fn read<DB: Backend>(url: &str, sql: String) -> Vec<String> {
            let mut connection = DB::Connection::connect(url).await.unwrap();
            let column = DB::query(&mut connection, sql).await.unwrap();
            connection.close().await.unwrap();
            column
        }
        let sql = sql.replace("{prefix}", &self.prefix);
        match self.dialect() {
            #[cfg(feature = "sqlite")]
            Dialect::Sqlite => read::<sqlx::Sqlite>(&self.url, sql).await,
            #[cfg(feature = "postgres")]
            Dialect::Postgres => read::<sqlx::Postgres>(&self.url, sql).await,
            #[cfg(feature = "mysql")]
            Dialect::MySql => read::<sqlx::MySql>(&self.url, sql).await,
            dialect => panic!("the feature for {dialect} is off"),
        }
    }

    pub async fn until_column(&self, sql: &str, expected: &[&str]) {
        until(async || self.column(sql).await, |column| column == expected).await;
    }
}

/// A database, with its sqlx driver.
pub struct Typed<DB>(Database, PhantomData<DB>);

impl<DB> Deref for Typed<DB> {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.0
    }
}

impl<DB: Backend> Typed<DB> {
    pub fn new(kind: Kind) -> Self {
        Self(Database(Scratch::new(kind)), PhantomData)
    }

    pub async fn pool(&self, connections: u32) -> Pool<DB> {
        self.pool_with(PoolOptions::new().max_connections(connections)).await
    }

    pub async fn pool_with(&self, options: PoolOptions<DB>) -> Pool<DB> {
        let url =
            if self.kind == Kind::Sqlite { self.url_with("mode=rwc") } else { self.url.clone() };
        options.connect(&url).await.unwrap()
    }

    /// [`Database::column`], on this connection.
    pub async fn query(&self, on: &mut DB::Connection, sql: &str) -> sqlx::Result<Vec<String>> {
        DB::query(on, sql.replace("{prefix}", &self.prefix)).await
    }
}

pub trait Backend: Driver + sqlx::Database<Connection: Migrate> {
    async fn query(connection: &mut Self::Connection, sql: String) -> sqlx::Result<Vec<String>>;
}

macro_rules! backends {
    ($($feature:literal $driver:ident),*) => {$(
        #[cfg(feature = $feature)]
        impl Backend for sqlx::$driver {
            async fn query(on: &mut Self::Connection, sql: String) -> sqlx::Result<Vec<String>> {
                let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(on).await?;
                rows.iter().map(|row| row.try_get_unchecked(0)).collect()
            }
        }
    )*};
}

backends!("sqlite" Sqlite, "postgres" Postgres, "mysql" MySql);
