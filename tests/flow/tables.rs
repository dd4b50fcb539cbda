//! A queue's database, for the tests that open transactions on it or look into its tables.

use afterward::{
    Builder, Queue,
    sqlx::{self, AssertSqlSafe},
};

use crate::{
    site::{Puppets, Setting, Store},
    stores::{Backend, Kind, Scratch},
};

/// An application's transaction, on any of the databases.
pub enum Tx {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqliteTransaction<'static>),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgTransaction<'static>),
    #[cfg(feature = "mysql")]
    MySql(sqlx::MySqlTransaction<'static>),
}

macro_rules! with_tx {
    ($any:expr, $tx:ident => $body:expr) => {
        match $any {
            #[cfg(feature = "sqlite")]
            crate::tables::Tx::Sqlite($tx) => $body,
            #[cfg(feature = "postgres")]
            crate::tables::Tx::Postgres($tx) => $body,
            #[cfg(feature = "mysql")]
            crate::tables::Tx::MySql($tx) => $body,
        }
    };
}
pub(crate) use with_tx;

impl Tx {
    pub async fn commit(self) {
        with_tx!(self, tx => tx.commit().await.unwrap());
    }

    pub async fn rollback(self) {
        with_tx!(self, tx => tx.rollback().await.unwrap());
    }
}

pub struct Tables {
    pub queue: Queue,
    pub puppets: Puppets,
    scratch: Scratch,
}

impl Setting for Tables {
    async fn on(store: Store) -> Self {
        Self::new(store, Queue::builder()).await
    }
}

impl Tables {
    pub async fn new(store: Store, builder: Builder) -> Self {
        let Backend::Sql(kind) = store.backend else { panic!("memory has no tables") };
        let (scratch, puppets) = (Scratch::new(kind), Puppets::new());
        let queue = scratch.connect(builder.state(puppets.clone())).await;
        Self { queue, puppets, scratch }
    }

    pub async fn begin(&self) -> Tx {
        async fn begin<DB: sqlx::Database>(url: &str) -> sqlx::Transaction<'static, DB> {
            sqlx::Pool::connect_lazy(url).unwrap().begin().await.unwrap()
        }
        let url = &self.scratch.url;
        match self.scratch.kind {
            #[cfg(feature = "sqlite")]
            Kind::Sqlite => Tx::Sqlite(begin(url).await),
            #[cfg(feature = "postgres")]
            Kind::Postgres => Tx::Postgres(begin(url).await),
            #[cfg(feature = "mysql")]
            Kind::MariaDb | Kind::MySql => Tx::MySql(begin(url).await),
            kind => panic!("these tests do not run on {kind:?}"),
        }
    }

    /// How many rows the tables of keys, places and nudges have.
    pub async fn key_rows(&self) -> [i64; 3] {
        let mut tx = self.begin().await;
        let rows = self.key_rows_in(&mut tx).await;
        tx.rollback().await;
        rows
    }

    pub async fn key_rows_in(&self, tx: &mut Tx) -> [i64; 3] {
        let prefix = &self.scratch.prefix;
        let count = |table| format!("(SELECT COUNT(*) FROM {prefix}{table})");
        let sql = format!("SELECT {}", ["keys", "places", "nudges"].map(count).join(", "));
        let row: (i64, i64, i64) = with_tx!(tx, tx => {
            sqlx::query_as(AssertSqlSafe(sql)).fetch_one(&mut **tx).await.unwrap()
        });
        row.into()
    }
}
