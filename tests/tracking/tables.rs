//! A queue's tables, for the tests that look into them.

use afterward::{
    Builder, Queue,
    sqlx::{self, AssertSqlSafe, Connection, Row},
};

use crate::{
    site::{Puppets, Setting, Store},
    stores::{Backend, Kind, Scratch},
};

pub struct Tables {
    pub scratch: Scratch,
    pub puppets: Puppets,
}

impl Setting for Tables {
    async fn on(store: Store) -> Self {
        let Backend::Sql(kind) = store.backend else { panic!("memory has no tables") };
        Self { scratch: Scratch::new(kind), puppets: Puppets::new() }
    }
}

impl Tables {
    pub async fn connect(&self, builder: Builder) -> Queue {
        self.scratch.connect(builder.state(self.puppets.clone())).await
    }

    /// Each row of a table, as its columns' text.
    pub async fn rows(&self, table: &str) -> Vec<String> {
        let Scratch { kind, url, prefix, .. } = &self.scratch;
        let sql = sqlx::raw_sql(AssertSqlSafe(format!("SELECT * FROM {prefix}{table}")));
        macro_rules! read {
            ($connection:ident, $cell:ty) => {{
                let mut connection = sqlx::$connection::connect(url).await.unwrap();
                let rows = sql.fetch_all(&mut connection).await.unwrap();
                connection.close().await.unwrap();
                let texts = rows.iter().map(|row| {
                    let cells =
                        (0..row.len()).filter_map(|n| row.get_unchecked::<Option<$cell>, _>(n));
                    Vec::from_iter(
                        cells.map(|cell| String::from_utf8_lossy(cell.as_ref()).into_owned()),
                    )
                });
                texts.map(|cells| cells.join("|")).collect()
            }};
        }
        match kind {
            #[cfg(feature = "sqlite")]
            Kind::Sqlite => read!(SqliteConnection, Vec<u8>),
            #[cfg(feature = "postgres")]
            Kind::Postgres => read!(PgConnection, String),
            #[cfg(feature = "mysql")]
            Kind::MariaDb | Kind::MySql => read!(MySqlConnection, Vec<u8>),
            kind => panic!("these tests do not run on {kind:?}"),
        }
    }
}
