use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::{
    Arguments, Connection, Sqlite, SqliteConnection,
    error::DatabaseError,
    sqlite::{SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};

use super::{Answer, Dialect, Driver, Session, Statement, Trouble};
use crate::{
    error::{Error, ErrorKind},
    store::sql::script::Value,
};

const LEVEL: &str = "synchronous=";

pub(super) fn options(url: &str, creates: bool) -> sqlx::Result<SqliteConnectOptions> {
    // sqlx has no parameter for the sync level.
    let (file, query) = url.split_once('?').unwrap_or((url, ""));
    let (levels, others): (Vec<_>, Vec<_>) =
        query.split('&').partition(|one| one.starts_with(LEVEL));
    let level =
        levels.last().map_or(Ok(SqliteSynchronous::Full), |one| one[LEVEL.len()..].parse())?;
    let options: SqliteConnectOptions = format!("{file}?{}", others.join("&")).parse()?;
    if options.get_filename().as_os_str().is_empty() {
        return Err(sqlx::Error::Configuration(
            "it names no file, as sqlite://jobs.db does".into(),
        ));
    }
    // The mode stays with the file, so one that may be another program's is left as it is.
    let options = if creates { options.journal_mode(SqliteJournalMode::Wal) } else { options };
    Ok(options
        .create_if_missing(creates)
        .synchronous(level)
        // SQLite's own waits grow to 100 ms, and a busy process would starve the others. We retry.
        .busy_timeout(Duration::from_millis(3))
        // A claim commits only once all of its rows have been sent.
        .row_buffer_size(1 << 20))
}

/// SQLite's own error names no file.
pub(super) fn check_exists(options: &SqliteConnectOptions) -> Result<(), Error> {
    let path = options.get_filename();
    if path.try_exists().unwrap_or(true) {
        return Ok(());
    }
    let message = format!(
        "the SQLite file {path:?} does not exist, and migration is off; create it with the SQL \
         that `Builder::schema_sql` gives"
    );
    Err(Error::new(ErrorKind::Schema, message))
}

pub(super) fn trouble(error: &dyn DatabaseError) -> Trouble {
    const BUSY: i32 = 5;
    const LOCKED: i32 = 6;
    const PROTOCOL: i32 = 15;
    match error.code().and_then(|code| code.parse::<i32>().ok()).map(|code| code & 0xff) {
        Some(BUSY | LOCKED | PROTOCOL) => Trouble::Conflict,
        _ => Trouble::Refusal,
    }
}

impl Driver for Sqlite {
    const DIALECT: Dialect = Dialect::Sqlite;
}

impl Session for SqliteConnection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn has_transaction(&self) -> bool {
        self.is_in_transaction()
    }

    fn execute<'a>(
        &'a mut self,
        statement: &'a Statement<'_>,
        prepares: bool,
    ) -> BoxFuture<'a, sqlx::Result<Answer>> {
        let mut arguments = SqliteArguments::default();
        let bound = statement.values.iter().try_for_each(|value| match value {
            Value::Int(int) => arguments.add(int),
            Value::Text(text) => arguments.add(text.as_deref()),
            Value::Blob(bytes) => arguments.add(bytes),
            Value::Ints(_) | Value::Texts(_) | Value::Blobs(_) => {
                Err("SQLite has no arrays".into())
            }
        });
        Box::pin(super::execute(self, statement, bound.map(|()| arguments), prepares, |done| {
            (done.rows_affected(), done.last_insert_rowid())
        }))
    }
}
