//! Creating the tables, and checking their version.

use afterward::{
    ErrorKind, Queue,
    sqlx::{
        AssertSqlSafe, SqlSafeStr,
        migrate::{Migration, MigrationType, Migrator},
    },
};
use tokio::task::JoinSet;

use crate::{harness::*, support::*};

on!(all:
    with_migration_off_missing_tables_are_an_error_and_stay_missing,
    with_migration_off_the_given_sql_is_enough_and_can_be_repeated,
    the_applications_migrations_can_come_first,
    the_applications_migrations_can_come_second,
    the_given_sql_works_as_one_of_the_applications_migrations,
    many_queues_can_create_the_tables_at_once,
    a_newer_schema_is_refused_with_its_version,
    the_longest_prefix_works,
);

const CREATE_ORDERS: &str = "CREATE TABLE {prefix}orders (id BIGINT PRIMARY KEY)";
const ADD_ORDER: &str = "INSERT INTO {prefix}orders VALUES (1)";

/// Runs those of the application's sqlx migrations that are new.
async fn migrate<DB: Backend>(db: &Typed<DB>, steps: &[&str]) {
    let migration = |(version, sql): (i64, &&str)| {
        let sql = AssertSqlSafe(sql.replace("{prefix}", &db.prefix)).into_sql_str();
        Migration::new(version, "step".into(), MigrationType::Simple, sql, false)
    };
    let mut migrator = Migrator::with_migrations((1..).zip(steps).map(migration).collect());
    // SQLite's file is this test's own, so there sqlx's table keeps its usual name.
    if db.kind != Kind::Sqlite {
        migrator.dangerous_set_table_name(format!("{}migrations", db.prefix));
    }
    // sqlx's migrator needs a session of its own, which a pooler does not give.
    let url = match db.kind {
        Kind::PgBouncer => Scratch::new(Kind::Postgres).url.clone(),
        Kind::Sqlite => db.url_with("mode=rwc"),
        _ => db.url.clone(),
    };
    let pool = afterward::sqlx::Pool::<DB>::connect(&url).await.unwrap();
    migrator.run(&pool).await.unwrap();
    pool.close().await;
}

async fn assert_runs_a_job(queue: Queue) {
    assert_eq!(DOUBLE.on(&queue).call(2).await.unwrap().wait().await.unwrap(), 4);
    queue.drain(AMPLE).await.unwrap();
}

async fn with_migration_off_missing_tables_are_an_error_and_stay_missing(db: &Database) {
    // A missing SQLite file is another error.
    if let Some(path) = db.url.strip_prefix("sqlite://") {
        std::fs::write(path, "").unwrap();
    }
    let connected = db.builder().migrate(false).connect(&db.url).await;
    assert_error(connected, ErrorKind::Schema, &[&db.prefix, "schema_sql"]);
    for table in ["jobs", "history", "meta"] {
        assert!(db.execute(&format!("SELECT 1 FROM {{prefix}}{table}")).await.is_err());
    }
}

async fn with_migration_off_the_given_sql_is_enough_and_can_be_repeated<DB: Backend>(
    db: &Typed<DB>,
) {
    let (pool, sql) = (db.pool(1).await, db.builder().schema_sql(db.dialect()).unwrap());
    db.query(&mut pool.acquire().await.unwrap(), &sql).await.unwrap();
    let producer = db.connect(Queue::builder().migrate(false).concurrency(0)).await;
    let ticket = DOUBLE.on(&producer).call(4).await.unwrap();

    db.execute(&sql).await.unwrap();
    let (_queue, probe) = db.worker(Queue::builder().migrate(false)).await;
    assert_eq!(ticket.wait().await.unwrap(), 8);
    let later = PUPPET.on(&producer).call().await.unwrap();
    assert_eq!(probe.puppet().await.ctx.id(), later.id(), "the ids' origin has changed");
}

async fn the_applications_migrations_can_come_first<DB: Backend>(db: &Typed<DB>) {
    migrate(db, &[CREATE_ORDERS]).await;
    assert_runs_a_job(db.connect(Queue::builder()).await).await;
    migrate(db, &[CREATE_ORDERS, ADD_ORDER]).await;
    assert_eq!(db.column("SELECT id FROM {prefix}orders").await, ["1"]);
}

async fn the_applications_migrations_can_come_second<DB: Backend>(db: &Typed<DB>) {
    assert_runs_a_job(db.connect(Queue::builder()).await).await;
    migrate(db, &[CREATE_ORDERS, ADD_ORDER]).await;
    assert_runs_a_job(db.connect(Queue::builder()).await).await;
    assert_eq!(db.column("SELECT id FROM {prefix}orders").await, ["1"]);
}

async fn the_given_sql_works_as_one_of_the_applications_migrations<DB: Backend>(db: &Typed<DB>) {
    migrate(db, &[CREATE_ORDERS, &db.builder().schema_sql(db.dialect()).unwrap()]).await;
    assert_runs_a_job(db.connect(Queue::builder().migrate(false)).await).await;
}

async fn many_queues_can_create_the_tables_at_once(db: &Database) {
    let start = |n| {
        let connect = db.builder().concurrency(0).connect(db.url.clone());
        async move { DOUBLE.on(&connect.await?).call(n).await }
    };
    let tickets = (0..8).map(start).collect::<JoinSet<_>>().join_all().await;

    let origin = |ticket: Result<afterward::Ticket<_>, _>| {
        ticket.unwrap().id().to_string().split_once('-').unwrap().0.to_owned()
    };
    let origins: Vec<_> = tickets.into_iter().map(origin).collect();
    assert!(origins.iter().all(|origin| *origin == origins[0]), "{origins:?}");
    assert_eq!(counts(&db.producer().await).await, [0, 8, 0, 0]);
}

async fn a_newer_schema_is_refused_with_its_version(db: &Database) {
    DOUBLE.on(&db.producer().await).call(1).await.unwrap();
    db.execute("UPDATE {prefix}meta SET version = 4711").await.unwrap();
    for migrates in [true, false] {
        let connected = db.builder().migrate(migrates).connect(&db.url).await;
        assert_error(connected, ErrorKind::Schema, &["version 4711", "upgrade"]);
    }
    assert_eq!(db.column("SELECT version FROM {prefix}meta").await, ["4711"]);
    assert_eq!(db.column("SELECT state FROM {prefix}jobs").await, ["1"]);
}

async fn the_longest_prefix_works(db: &Database) {
    let mut longest = Scratch::new(db.kind);
    longest.prefix = format!("{:x<40}", longest.prefix);
    assert_runs_a_job(longest.connect(Queue::builder()).await).await;
}
