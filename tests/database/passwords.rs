//! No error, `Debug` output or log line shows a password.

use std::{error::Error as _, iter};

use afterward::{Error, ErrorKind, Queue};
use tokio::net::TcpListener;

use crate::{harness::*, support::*};

on!(servers:
    a_wrong_password_is_refused_and_not_shown,
    a_malformed_url_is_refused_and_its_password_not_shown,
    a_server_that_hangs_up_is_unavailable_and_the_password_not_shown,
    a_working_queue_never_shows_its_password,
);
on!(all: a_password_among_the_parameters_is_not_shown);

/// The URL's parts before and after its password, and that password.
fn split(url: &str) -> (&str, &str, &str) {
    let (login, server) = url.rsplit_once('@').expect("the URL has no login");
    let (user, password) = login.rsplit_once(':').unwrap();
    (user, password, server)
}

/// One that no other test uses, since the log is that of the whole process.
fn secret(db: &Database) -> String {
    format!("hunter{}", db.prefix.chars().rev().collect::<String>())
}

#[track_caller]
fn assert_hidden(secret: &str, error: &Error, log: &Log) {
    let causes = iter::successors(error.source(), |&cause| cause.source());
    let causes: Vec<_> = causes.map(|cause| format!("{cause} {cause:?}")).collect();
    let shown = format!("{error} {error:?} {causes:?}");
    assert!(!shown.contains(secret), "{shown}");
    assert_eq!(log.lines_with(secret), [""; 0]);
}

async fn a_wrong_password_is_refused_and_not_shown(db: &Database) {
    let ((user, _, server), secret, log) = (split(&db.url), secret(db), Log::start());
    let error = db.builder().connect(format!("{user}:{secret}@{server}")).await.unwrap_err();
    assert_hidden(&secret, &error, &log);
    let text = error.to_string();
    assert!(text.contains("authentication failed") || text.contains("Access denied"), "{text}");
    // PgBouncer gives a wrong password the code of a broken connection.
    assert!(error.kind() == ErrorKind::Database || db.kind == Kind::PgBouncer, "{error:?}");
}

async fn a_malformed_url_is_refused_and_its_password_not_shown(db: &Database) {
    let ((user, _, server), secret, log) = (split(&db.url), secret(db), Log::start());
    let urls = [
        format!("{user}:{secret}/{secret}@{server}"),
        format!("{user}:{secret}?{secret}@{server}"),
        format!("{user}:{secret}#{secret}@{server}"),
        format!("{user}:{secret}%ff@{server}"),
        format!("{user}:{secret}"),
        format!("{user}:{secret}@127.0.0.1:99999/database"),
        format!("{user}:{secret}@[::1/database"),
        format!("{user}:{secret}@{server}?sslmode=sometimes"),
        format!("x{user}:{secret}@{server}"),
        format!("{secret}:{secret}@{server}"),
        format!("user=afterward password={secret}"),
    ];
    for url in urls {
        let error = assert_error(db.builder().connect(url).await, ErrorKind::Config, &["URL"]);
        assert_hidden(&secret, &error, &log);
    }
}

async fn a_server_that_hangs_up_is_unavailable_and_the_password_not_shown(db: &Database) {
    let ((user, ..), secret, log) = (split(&db.url), secret(db), Log::start());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("{user}:{secret}@{}/database", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });

    let error = assert_error(db.builder().connect(url).await, ErrorKind::Unavailable, &["reach"]);
    assert_hidden(&secret, &error, &log);
}

async fn a_password_among_the_parameters_is_not_shown(db: &Database) {
    let (secret, log) = (secret(db), Log::start());
    // libpq has both. Some drivers refuse one that they do not know, and some ignore it.
    for parameter in ["password", "sslpassword"] {
        match db.builder().connect(db.url_with(&format!("{parameter}={secret}"))).await {
            Ok(_) => assert_eq!(log.lines_with(&secret), [""; 0]),
            Err(error) => assert_hidden(&secret, &error, &log),
        }
    }
}

async fn a_working_queue_never_shows_its_password<DB: Backend>(db: &Typed<DB>) {
    let ((_, password, _), log) = (split(&db.url), Log::start());
    let by_url = db.connect(Queue::builder()).await;
    let by_pool = db.builder().connect_pool(db.pool(2).await).await.unwrap();
    let ticket = DOUBLE.on(&by_url).call(1).await.unwrap();
    ticket.wait().await.unwrap();
    db.execute("DROP TABLE {prefix}jobs").await.unwrap();

    for queue in [by_url, by_pool] {
        let shown =
            format!("{queue:?} {ticket:?} {:?} {:?}", DOUBLE.on(&queue), queue.health().await);
        assert!(!shown.contains(password), "{shown}");
        assert_hidden(password, &DOUBLE.on(&queue).call(1).await.unwrap_err(), &log);
    }
    let warning =
        async || log.lines_with(&db.prefix).into_iter().find(|line| line.contains("WARN"));
    until(warning, Option::is_some).await;
    assert_eq!(log.lines_with(password), [""; 0]);
}
