use futures::future::BoxFuture;
use sqlx::{
    Arguments, Connection, MySql, MySqlConnection,
    error::DatabaseError,
    mysql::{MySqlArguments, MySqlDatabaseError},
};

use super::{Answer, Dialect, Driver, Session, Statement, Trouble};
use crate::store::sql::script::Value;

pub(super) fn trouble(error: &dyn DatabaseError) -> Trouble {
    match error.try_downcast_ref().map(MySqlDatabaseError::number) {
        // A row that changed since it was read, a lock's timeout, a deadlock, a `NOWAIT`.
        Some(1020 | 1205 | 1213 | 3572) => Trouble::Conflict,
        // Too many connections, a shutdown, a server that is now a replica, a killed or idle session.
        Some(1040 | 1053 | 1290 | 1927 | 4031) => Trouble::Connection,
        _ => Trouble::Refusal,
    }
}

impl Driver for MySql {
    const DIALECT: Dialect = Dialect::MySql;
}

impl Session for MySqlConnection {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn has_transaction(&self) -> bool {
        self.is_in_transaction()
    }

    fn execute<'a>(
        &'a mut self,
        statement: &'a Statement<'_>,
        prepares: bool,
    ) -> BoxFuture<'a, sqlx::Result<Answer>> {
        let mut arguments = MySqlArguments::default();
        let bound = statement.values.iter().try_for_each(|value| match value {
            Value::Int(int) => arguments.add(int),
            // As bytes, which no character set or collation changes.
            Value::Text(text) => arguments.add(text.as_deref().map(str::as_bytes)),
            Value::Blob(bytes) => arguments.add(bytes),
            Value::Ints(_) | Value::Texts(_) | Value::Blobs(_) => Err("MySQL has no arrays".into()),
        });
        Box::pin(super::execute(self, statement, bound.map(|()| arguments), prepares, |done| {
            (done.rows_affected(), done.last_insert_id().cast_signed())
        }))
    }
}
