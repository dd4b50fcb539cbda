//! Creates the tables, and checks that they are of a version that this code knows.

use super::{Dialect, driver::Session, script::Statement};
use crate::error::{Error, ErrorKind};

const VERSION: i64 = 1;

/// Every statement is safe to repeat.
pub(crate) fn sql(dialect: Dialect, prefix: &str) -> String {
    let template = match dialect {
        Dialect::Sqlite => include_str!("sqlite.sql"),
        Dialect::Postgres => include_str!("postgres.sql"),
        Dialect::MySql => include_str!("mysql.sql"),
    };
    template.replace("{prefix}", prefix)
}

pub(super) struct Found {
    version: i64,
    origin: u64,
}

/// Gives what is there afterwards. Tables that are up to date are only read.
pub(super) async fn prepare(
    session: &mut dyn Session,
    prefix: &str,
    migrates: bool,
) -> sqlx::Result<Option<Found>> {
    let found = find(session, prefix).await?;
    if found.is_some() || !migrates {
        return Ok(found);
    }
    let dialect = session.dialect();
    let (lock, unlock) = dialect.schema_lock();
    session.run(&Statement::plain(format!("{lock}; {} {unlock}", sql(dialect, prefix)))).await?;
    find(session, prefix).await
}

async fn find(session: &mut dyn Session, prefix: &str) -> sqlx::Result<Option<Found>> {
    let has_table = Statement::plain(session.dialect().find_table(&format!("{prefix}meta")));
    if session.run(&has_table).await?.rows.is_empty() {
        return Ok(None);
    }
    let read = Statement::plain(format!("SELECT version, origin FROM {prefix}meta"));
    let Some(row) = session.run(&read).await?.rows.pop() else { return Ok(None) };
    Ok(Some(Found { version: row.int(0)?, origin: row.int(1)?.cast_unsigned() }))
}

/// Gives the origin of this queue's job ids.
pub(super) fn check(found: Option<Found>, prefix: &str) -> Result<u64, Error> {
    let message = match found {
        Some(Found { version: VERSION, origin }) => return Ok(origin),
        Some(Found { version, .. }) => format!(
            "the tables `{prefix}*` have schema version {version}, and this afterward knows version \
             {VERSION}; upgrade afterward"
        ),
        None => format!(
            "the table `{prefix}meta` is missing or empty, and migration is off; run the SQL that \
             `Builder::schema_sql` gives"
        ),
    };
    Err(Error::new(ErrorKind::Schema, message))
}
