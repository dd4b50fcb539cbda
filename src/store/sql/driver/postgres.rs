use futures::future::BoxFuture;
use sqlx::{
    Arguments, Connection, PgConnection, PgPool, Postgres,
    error::DatabaseError,
    postgres::{PgArguments, PgConnectOptions, PgListener},
};

use super::{Answer, Dialect, Driver, Session, Statement, Trouble};
use crate::store::sql::script::Value;

/// The URL parameters that sqlx knows. It would log any other with its value, which may be a secret.
const PARAMETERS: &str = "application_name dbname host hostaddr options password port ssl-ca \
                          ssl-cert ssl-key ssl-mode ssl-root-cert sslcert sslkey sslmode \
                          sslrootcert statement-cache-capacity user";

pub(super) fn options(url: &str) -> sqlx::Result<PgConnectOptions> {
    let (server, query) = url.split_once('?').unwrap_or((url, ""));
    let known = query.split('&').filter(|parameter| {
        let key = parameter.split(['=', '[', '%']).next().unwrap_or_default();
        let is_known = PARAMETERS.split(' ').any(|known| known == key);
        // Other text may be the rest of a password that has a `?` in it.
        if !is_known && parameter.contains('=') && !parameter.contains('@') {
            tracing::warn!(key, "ignoring a URL parameter that sqlx does not know");
        }
        is_known
    });
    let url = format!("{server}?{}", known.collect::<Vec<_>>().join("&"));
    // PgBouncer refuses this setting, and we read no floats.
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None))
}

pub(super) fn trouble(error: &dyn DatabaseError) -> Trouble {
    match error.code().as_deref().unwrap_or_default() {
        // A serialization failure, a deadlock, a lock's timeout.
        "40001" | "40P01" | "55P03" => Trouble::Conflict,
        // Too many connections, an idle transaction that was ended, a server that is now a standby.
        "53300" | "25P03" | "25006" => Trouble::Connection,
        code if code.starts_with("08") || code.starts_with("57P") => Trouble::Connection,
        _ => Trouble::Refusal,
    }
}

impl Driver for Postgres {
    const DIALECT: Dialect = Dialect::Postgres;

    fn listen<'a>(
        pool: PgPool,
        channel: &'a str,
        heard: &'a (dyn Fn() + Sync),
    ) -> BoxFuture<'a, sqlx::Result<()>> {
        Box::pin(async move {
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.eager_reconnect(false);
            listener.listen(channel).await?;
            while listener.try_recv().await?.is_some() {
                heard();
            }
            Ok(())
        })
    }
}

impl Session for PgConnection {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn has_transaction(&self) -> bool {
        self.is_in_transaction()
    }

    fn execute<'a>(
        &'a mut self,
        statement: &'a Statement<'_>,
        prepares: bool,
    ) -> BoxFuture<'a, sqlx::Result<Answer>> {
        let mut arguments = PgArguments::default();
        let bound = statement.values.iter().try_for_each(|value| match value {
            Value::Int(int) => arguments.add(int),
            Value::Text(text) => arguments.add(text.as_deref()),
            Value::Blob(bytes) => arguments.add(bytes),
            Value::Blobs(blobs) => arguments.add(blobs),
            Value::Ints(ints) => arguments.add(ints),
            Value::Texts(texts) => arguments.add(texts),
        });
        Box::pin(super::execute(self, statement, bound.map(|()| arguments), prepares, |done| {
            (done.rows_affected(), 0)
        }))
    }
}
