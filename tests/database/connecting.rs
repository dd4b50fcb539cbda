//! Connecting by URL and with the application's pool.

use std::env;

use afterward::{ErrorKind, Queue};

use crate::{harness::*, support::*};

on!(all:
    a_url_may_have_white_space_around_it_and_an_upper_case_scheme,
    two_prefixes_share_a_database_and_nothing_else,
    a_pool_of_one_connection_is_enough,
    a_pool_can_be_closed_after_a_drain,
    a_pooled_connection_goes_back_as_it_came,
);
on!(servers: the_longer_name_of_a_scheme_works);
on!([sqlite]: a_missing_file_is_created_with_a_write_ahead_log, a_database_in_memory_works);
on!([postgres]: tls_verifies_the_server_against_the_named_authority);
on!([mysql]: tls_can_be_required_and_verified);

async fn assert_works(queue: &Queue) {
    assert_eq!(DOUBLE.on(queue).call(21).await.unwrap().wait().await.unwrap(), 42);
    queue.drain(AMPLE).await.unwrap();
    assert_eq!(counts(queue).await, [0; 4]);
}

async fn a_url_may_have_white_space_around_it_and_an_upper_case_scheme(db: &Database) {
    let (scheme, rest) = db.url.split_once(':').unwrap();
    let urls = [
        format!("  {}  ", db.url),
        format!("{}\n", db.url),
        format!("{}\r\n", db.url),
        format!("{}:{rest}", scheme.to_uppercase()),
    ];
    for url in urls {
        assert_works(&db.builder().connect(url).await.unwrap()).await;
    }
    assert_eq!(db.column("SELECT COUNT(*) FROM {prefix}history").await, ["4"]);
}

async fn the_longer_name_of_a_scheme_works(db: &Database) {
    let url = db.url.replace("postgres://", "postgresql://").replace("mysql://", "mariadb://");
    assert_works(&db.builder().connect(url).await.unwrap()).await;
}

async fn a_missing_file_is_created_with_a_write_ahead_log(db: &Database) {
    assert_works(&db.connect(Queue::builder()).await).await;
    assert_eq!(db.column("PRAGMA journal_mode").await, ["wal"]);

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("my jöbs.db");
    let url = format!("sqlite:{}", file.display());
    assert_works(&db.builder().connect(url).await.unwrap()).await;
    assert!(file.exists());
}

async fn a_database_in_memory_works<DB: Backend>(db: &Typed<DB>) {
    let by_url = db.builder().connect("sqlite::memory:").await.unwrap();
    let pool = afterward::sqlx::Pool::<DB>::connect("sqlite::memory:").await.unwrap();
    for queue in [by_url, db.builder().connect_pool(pool).await.unwrap()] {
        for (n, ticket) in (0..).zip(DOUBLE.on(&queue).call_many(0..200).await.unwrap()) {
            assert_eq!(ticket.wait().await.unwrap(), 2 * n);
        }
        assert_works(&queue).await;
    }
}

async fn tls_verifies_the_server_against_the_named_authority(db: &Database) {
    let authority = env::var("AFTERWARD_POSTGRES_CA").expect("AFTERWARD_POSTGRES_CA is not set");
    let url = db.url_with(&format!("sslmode=verify-full&sslrootcert={authority}"));
    assert_works(&db.builder().connect(url).await.unwrap()).await;

    let untrusted = db.builder().connect(db.url_with("sslmode=verify-full")).await;
    assert_error(untrusted, ErrorKind::Unavailable, &["certificate"]);
}

async fn tls_can_be_required_and_verified(db: &Database) {
    assert_works(&db.builder().connect(db.url_with("ssl-mode=required")).await.unwrap()).await;

    // The server has signed its own certificate.
    let untrusted = db.builder().connect(db.url_with("ssl-mode=verify_identity")).await;
    assert_error(untrusted, ErrorKind::Unavailable, &["certificate"]);
}

async fn two_prefixes_share_a_database_and_nothing_else(db: &Database) {
    let mut beside = Scratch::new(db.kind);
    beside.url.clone_from(&db.url);
    let (ours, theirs) = (db.producer().await, beside.connect(Queue::builder()).await);

    let unserved = DOUBLE.on(&ours).call(1).await.unwrap();
    let buried = FAIL.on(&theirs).call("no".into()).await.unwrap();
    assert_error(buried.wait().await, ErrorKind::Failed, &[]);
    linger().await;

    assert_ne!(unserved.id(), buried.id());
    assert_eq!((counts(&ours).await, counts(&theirs).await), ([0, 1, 0, 0], [0, 0, 0, 1]));
    // The two jobs have the same row number.
    assert_error(theirs.kick(unserved.id()).await, ErrorKind::NotFound, &[]);
    theirs.drain(AMPLE).await.unwrap();
}

async fn a_pool_of_one_connection_is_enough<DB: Backend>(db: &Typed<DB>) {
    let queue = db.builder().concurrency(8).connect_pool(db.pool(1).await).await.unwrap();
    let call = |n| {
        let call = DOUBLE.on(&queue).call(n);
        tokio::spawn(async move { call.await?.wait().await })
    };
    for (n, result) in (0..).zip((0..100).map(call).collect::<Vec<_>>()) {
        assert_eq!(result.await.unwrap().unwrap(), 2 * n);
    }
    assert_works(&queue).await;
}

async fn a_pool_can_be_closed_after_a_drain<DB: Backend>(db: &Typed<DB>) {
    let (pool, probe) = (db.pool(3).await, Probe::default());
    let queue = db.builder().state(probe.clone()).connect_pool(pool.clone()).await.unwrap();
    HOLD.on(&queue).call_many([(); 10]).await.unwrap();
    probe.until_notes(10).await;

    probe.release();
    queue.drain(AMPLE).await.unwrap();
    pool.close().await;

    assert_eq!(db.column("SELECT COUNT(*) FROM {prefix}history").await, ["10"]);
    assert_error(DOUBLE.on(&queue).call(1).await, ErrorKind::Closed, &["pool"]);
    assert_eq!(counts(&db.producer().await).await, [0; 4]);
}

async fn a_pooled_connection_goes_back_as_it_came<DB: Backend>(db: &Typed<DB>) {
    let pool = db.pool(1).await;
    let settings = match db.kind {
        Kind::Sqlite => "PRAGMA busy_timeout",
        Kind::Postgres | Kind::PgBouncer => "SHOW enable_seqscan",
        Kind::MariaDb | Kind::MySql => "SELECT @@wait_timeout",
    };
    let query = async |sql| db.query(&mut pool.acquire().await.unwrap(), sql).await.unwrap();
    let before = query(settings).await;
    db.create_orders().await;

    let queue = db.builder().connect_pool(pool.clone()).await.unwrap();
    DOUBLE.on(&db.producer().await).call(1).await.unwrap().wait().await.unwrap();
    assert_works(&queue).await;

    assert_eq!(query(settings).await, before);
    query("INSERT INTO {prefix}orders VALUES (1)").await;
    assert_eq!(db.column("SELECT id FROM {prefix}orders").await, ["1"]);
}
