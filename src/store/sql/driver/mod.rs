//! sqlx's three drivers behind one face, so that nothing above is generic.

#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod source;
#[cfg(feature = "sqlite")]
mod sqlite;

use futures::{TryStreamExt, future::BoxFuture};
use sqlx::{AssertSqlSafe, ColumnIndex, Decode, Either, Executor, IntoArguments};

pub(super) use self::source::Lent;
pub(crate) use self::source::{Source, from_pool, from_url};
use super::{Dialect, script::Statement};
use crate::error::{Error, ErrorKind};

/// `sqlx::Sqlite`, `sqlx::Postgres` or `sqlx::MySql`. It is not for other crates to implement.
pub trait Driver: sqlx::Database<Connection: Session> {
    #[doc(hidden)]
    const DIALECT: Dialect;

    /// Calls `heard` for each notification on `channel`, for as long as the connection lasts.
    #[doc(hidden)]
    fn listen<'a>(
        _pool: sqlx::Pool<Self>,
        _channel: &'a str,
        _heard: &'a (dyn Fn() + Sync),
    ) -> BoxFuture<'a, sqlx::Result<()>> {
        Box::pin(std::future::pending())
    }
}

/// The application's own open transaction: a `sqlx::Transaction`, or the connection that one derefs
/// to. It is not for other crates to implement.
pub trait Transaction: Send {
    #[doc(hidden)]
    fn session(&mut self) -> &mut dyn Session;
}

impl<S: Session> Transaction for S {
    fn session(&mut self) -> &mut dyn Session {
        self
    }
}

impl<DB: Driver> Transaction for sqlx::Transaction<'_, DB> {
    fn session(&mut self) -> &mut dyn Session {
        &mut **self
    }
}

/// A connection.
pub trait Session: Send + 'static {
    fn dialect(&self) -> Dialect;
    fn has_transaction(&self) -> bool;
    /// With `prepares`, a statement that will come again is kept on the server.
    fn execute<'a>(
        &'a mut self,
        statement: &'a Statement<'_>,
        prepares: bool,
    ) -> BoxFuture<'a, sqlx::Result<Answer>>;
}

impl dyn Session {
    pub(super) async fn run(&mut self, statement: &Statement<'_>) -> sqlx::Result<Answer> {
        self.execute(statement, false).await
    }
}

#[derive(Default)]
#[expect(missing_debug_implementations, reason = "rows hold arguments and results")]
pub struct Answer {
    pub(super) rows: Vec<Box<dyn Row>>,
    /// One for each statement.
    pub(super) effects: Vec<Effect>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Effect {
    pub changed: u64,
    /// Of the rows inserted: the last on SQLite, and the first on MySQL.
    pub inserted_id: i64,
    /// How many it gave.
    pub rows: usize,
}

impl Answer {
    /// How many rows the last statement changed.
    pub(super) fn changed(&self) -> usize {
        self.effects.last().map_or(0, |effect| effect.changed as usize)
    }
}

pub(super) trait Row: Send + Sync {
    fn maybe_int(&self, column: usize) -> sqlx::Result<Option<i64>>;
    /// Empty for NULL. A damaged row may not be UTF-8.
    fn bytes(&self, column: usize) -> sqlx::Result<&[u8]>;

    fn int(&self, column: usize) -> sqlx::Result<i64> {
        Ok(self.maybe_int(column)?.unwrap_or_default())
    }

    fn text(&self, column: usize) -> sqlx::Result<String> {
        Ok(String::from_utf8_lossy(self.bytes(column)?).into_owned())
    }
}

impl<R: sqlx::Row> Row for R
where
    usize: ColumnIndex<R>,
    for<'r> i64: Decode<'r, R::Database>,
    for<'r> &'r [u8]: Decode<'r, R::Database>,
{
    fn maybe_int(&self, column: usize) -> sqlx::Result<Option<i64>> {
        self.try_get_unchecked(column)
    }

    fn bytes(&self, column: usize) -> sqlx::Result<&[u8]> {
        Ok(self.try_get_unchecked::<Option<_>, _>(column)?.unwrap_or_default())
    }
}

async fn execute<'c, DB>(
    connection: impl Executor<'c, Database = DB>,
    statement: &Statement<'_>,
    arguments: Result<DB::Arguments, sqlx::error::BoxDynError>,
    prepares: bool,
    effect_of: fn(DB::QueryResult) -> (u64, i64),
) -> sqlx::Result<Answer>
where
    DB: sqlx::Database<Row: Row, Arguments: IntoArguments<DB>> + sqlx::database::HasStatementCache,
{
    let text = AssertSqlSafe(statement.text.as_str());
    let mut steps = if statement.is_plain {
        connection.fetch_many(sqlx::raw_sql(text))
    } else {
        let query = sqlx::query_with(text, arguments.map_err(sqlx::Error::Encode)?);
        connection.fetch_many(query.persistent(prepares && statement.is_reused))
    };
    let (mut answer, mut earlier_rows) = (Answer::default(), 0);
    while let Some(step) = steps.try_next().await? {
        match step {
            Either::Left(done) => {
                let (changed, inserted_id) = effect_of(done);
                let rows =
                    answer.rows.len() - std::mem::replace(&mut earlier_rows, answer.rows.len());
                answer.effects.push(Effect { changed, inserted_id, rows });
            }
            Either::Right(row) => answer.rows.push(Box::new(row)),
        }
    }
    Ok(answer)
}

/// How a statement went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    /// Another transaction was in the way. Nothing was done, and trying again may work.
    Conflict,
    /// There is no connection any more. The statement may have taken effect.
    Connection,
    /// The database said no.
    Refusal,
}

impl Trouble {
    pub fn of(dialect: Dialect, error: &sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
        match (error, dialect) {
            #[cfg(feature = "sqlite")]
            (Database(error), Dialect::Sqlite) => sqlite::trouble(&**error),
            #[cfg(feature = "postgres")]
            (Database(error), Dialect::Postgres) => postgres::trouble(&**error),
            #[cfg(feature = "mysql")]
            (Database(error), Dialect::MySql) => mysql::trouble(&**error),
            (Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed, _) => {
                Self::Connection
            }
            _ => Self::Refusal,
        }
    }
}

/// The error shows neither the URL nor bound values.
pub(super) fn explain(dialect: Dialect, error: sqlx::Error) -> Error {
    let cause = match &error {
        sqlx::Error::Database(refusal) => refusal.message().to_owned(),
        sqlx::Error::Io(failure) => failure.to_string(),
        other => other.to_string(),
    };
    let (kind, message) = match (&error, Trouble::of(dialect, &error)) {
        (sqlx::Error::PoolClosed, _) => (ErrorKind::Closed, "the queue's pool is closed".into()),
        (_, Trouble::Connection) => {
            (ErrorKind::Unavailable, format!("cannot reach {dialect}: {cause}"))
        }
        (_, Trouble::Conflict) => (
            ErrorKind::Conflict,
            format!("another transaction on {dialect} is in the way: {cause}"),
        ),
        (_, Trouble::Refusal) => (ErrorKind::Database, format!("{dialect} refused: {cause}")),
    };
    // PostgreSQL's refusal quotes the row in a detail, which its `Debug` shows.
    let may_quote = dialect == Dialect::Postgres && kind == ErrorKind::Database;
    let explained = Error::new(kind, message);
    if may_quote { explained } else { explained.caused_by(error) }
}
