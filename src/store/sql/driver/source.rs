//! Where connections come from: a URL, or the application's pool.

use std::sync::Arc;

use futures::future::BoxFuture;
use sqlx::{
    ConnectOptions, Connection, Pool,
    pool::{PoolConnection, PoolOptions},
};

use super::{Dialect, Driver, Session};
use crate::{
    error::{Error, ErrorKind},
    store::url::Url,
};

type Options<DB> = <<DB as sqlx::Database>::Connection as Connection>::Options;

pub(crate) trait Source: Send + Sync {
    fn dialect(&self) -> Dialect;
    /// Whether ordinary work borrows from a pool.
    fn lends(&self) -> bool;
    fn is_closed(&self) -> bool;
    /// A connection from the pool, if there is one and `may_borrow`; else a new one.
    fn open(&self, may_borrow: bool) -> BoxFuture<'_, sqlx::Result<Box<dyn Lent>>>;
    fn listen<'a>(
        &'a self,
        channel: &'a str,
        heard: &'a (dyn Fn() + Sync),
    ) -> BoxFuture<'a, sqlx::Result<()>>;
}

/// A connection in use. Dropping it closes it, since it may be inside a transaction.
pub(crate) trait Lent: Send {
    fn session(&mut self) -> &mut dyn Session;
    /// Returns a borrowed connection to its pool, and gives back one that is ours to keep.
    fn release(self: Box<Self>) -> Option<Box<dyn Lent>>;
}

impl<S: Session> Lent for S {
    fn session(&mut self) -> &mut dyn Session {
        self
    }

    fn release(self: Box<Self>) -> Option<Box<dyn Lent>> {
        Some(self)
    }
}

struct Borrowed<DB: Driver> {
    connection: Option<PoolConnection<DB>>,
}

impl<DB: Driver> Lent for Borrowed<DB> {
    fn session(&mut self) -> &mut dyn Session {
        &mut **self.connection.as_mut().expect("only `release` and `drop` take it")
    }

    fn release(mut self: Box<Self>) -> Option<Box<dyn Lent>> {
        self.connection = None;
        None
    }
}

impl<DB: Driver> Drop for Borrowed<DB> {
    fn drop(&mut self) {
        drop(self.connection.take().map(PoolConnection::detach));
    }
}

enum Connector<DB: Driver> {
    Url(Options<DB>),
    Pool(Pool<DB>),
}

impl<DB: Driver> Connector<DB> {
    /// A pool of one, with the application's options and hooks, that its other work cannot exhaust.
    fn side_pool(&self) -> Pool<DB> {
        let (pool, connection) = match self {
            Self::Url(options) => (PoolOptions::new(), options.clone()),
            Self::Pool(pool) => (pool.options().clone(), (*pool.connect_options()).clone()),
        };
        pool.min_connections(0).max_connections(1).connect_lazy_with(connection)
    }
}

impl<DB: Driver> Source for Connector<DB> {
    fn dialect(&self) -> Dialect {
        DB::DIALECT
    }

    fn lends(&self) -> bool {
        matches!(self, Self::Pool(_))
    }

    fn is_closed(&self) -> bool {
        matches!(self, Self::Pool(pool) if pool.is_closed())
    }

    fn open(&self, may_borrow: bool) -> BoxFuture<'_, sqlx::Result<Box<dyn Lent>>> {
        Box::pin(async move {
            Ok(match self {
                Self::Url(options) => Box::new(options.connect().await?) as Box<dyn Lent>,
                Self::Pool(pool) if may_borrow => {
                    Box::new(Borrowed { connection: Some(pool.acquire().await?) })
                }
                Self::Pool(_) => Box::new(self.side_pool().acquire().await?.detach()),
            })
        })
    }

    fn listen<'a>(
        &'a self,
        channel: &'a str,
        heard: &'a (dyn Fn() + Sync),
    ) -> BoxFuture<'a, sqlx::Result<()>> {
        DB::listen(self.side_pool(), channel, heard)
    }
}

pub(crate) fn from_pool<DB: Driver>(pool: Pool<DB>) -> Arc<dyn Source> {
    Arc::new(Connector::Pool(pool))
}

/// With `creates`, a missing SQLite file is made.
#[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
pub(crate) fn from_url(url: &Url, creates: bool) -> Result<Arc<dyn Source>, Error> {
    fn source<DB: Driver>(options: sqlx::Result<Options<DB>>) -> Result<Arc<dyn Source>, Error> {
        let options = options.map_err(|error| {
            let message = format!(
                "the {} URL is not valid ({error}); note that `/`, `?`, `#` and `%` in a password \
                 must be percent-encoded",
                DB::DIALECT,
            );
            Error::new(ErrorKind::Config, message)
        })?;
        Ok(Arc::new(Connector::<DB>::Url(options.disable_statement_logging())))
    }

    match url.feature {
        #[cfg(feature = "sqlite")]
        "sqlite" => {
            let options = super::sqlite::options(&url.text, creates);
            options.iter().filter(|_| !creates).try_for_each(super::sqlite::check_exists)?;
            source::<sqlx::Sqlite>(options)
        }
        #[cfg(feature = "postgres")]
        "postgres" => source::<sqlx::Postgres>(super::postgres::options(&url.text)),
        #[cfg(feature = "mysql")]
        "mysql" => source::<sqlx::MySql>(url.text.parse()),
        _ => Err(url.feature_is_off()),
    }
}
