//! One queue's tables, and the links by which they are reached.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use super::{
    Dialect,
    dialer::Dialer,
    driver::{Source, explain},
    link::Link,
    patience::retrying,
    schema,
    script::{Script, Statement},
};
use crate::{
    contain::lock,
    error::{Error, ErrorKind},
    job::{JobId, Outage},
    store::StoreSettings,
};

pub(super) struct Database {
    pub dialect: Dialect,
    pub origin: u64,
    /// The tables' names.
    pub jobs: String,
    pub history: String,
    pub pauses: String,
    pub tracks: String,
    pub messages: String,
    pub keys: String,
    pub places: String,
    pub nudges: String,
    pub schedules: String,
    pub locks: String,
    pub activity: String,
    /// What the server takes in one statement.
    pub max_bytes: usize,
    pub dialer: Arc<Dialer>,
    // A link each, so that none of these waits for another. SQLite's writers share one.
    pub calls: Arc<Link>,
    pub keyed_calls: Arc<Link>,
    pub gate: Arc<Link>,
    pub claims: Arc<Link>,
    pub outcomes: Arc<Link>,
    pub tubes: Arc<Link>,
    pub changes: Arc<Link>,
    pub reads: Arc<Link>,
    /// For reads of whole tables.
    pub surveys: Arc<Link>,
    /// The duties whose last try failed.
    failing: Mutex<BTreeMap<&'static str, Outage>>,
}

impl Database {
    pub async fn open(source: Arc<dyn Source>, settings: &StoreSettings) -> Result<Self, Error> {
        let (dialect, prefix) = (source.dialect(), settings.table_prefix.as_str());
        let inspect = || async {
            let mut connection = source.open(true).await?;
            let probed = connection.session().run(&Statement::plain(dialect.probe())).await?;
            let row = probed.rows.first().ok_or(sqlx::Error::RowNotFound)?;
            let (is_direct, max_bytes) = (row.int(0)? == 1, row.int(1)? as usize);
            let migrates = settings.migrates && max_bytes > 0;
            let found = schema::prepare(connection.session(), prefix, migrates).await?;
            if dialect == Dialect::MySql {
                // With autocommit off, reading has begun a transaction.
                connection.session().run(&Statement::plain("COMMIT")).await?;
            }
            Ok((found, is_direct, max_bytes, connection.release()))
        };
        let (found, is_direct, max_bytes, _open_meanwhile) =
            retrying(dialect, inspect).await.map_err(|error| explain(dialect, error))?;
        if max_bytes == 0 {
            let message = "the database cannot hold all text; create it with `ENCODING 'UTF8'`";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let origin = schema::check(found, prefix)?;

        let dialer = Dialer::new(source, is_direct);
        let calls = Link::new(&dialer, true);
        let writer = || match dialect {
            Dialect::Sqlite => calls.clone(),
            Dialect::Postgres | Dialect::MySql => Link::new(&dialer, true),
        };
        let database = Self {
            dialect,
            origin,
            jobs: format!("{prefix}jobs"),
            history: format!("{prefix}history"),
            tracks: format!("{prefix}tracks"),
            messages: format!("{prefix}messages"),
            pauses: format!("{prefix}pauses"),
            keys: format!("{prefix}keys"),
            places: format!("{prefix}places"),
            nudges: format!("{prefix}nudges"),
            schedules: format!("{prefix}schedules"),
            locks: format!("{prefix}locks"),
            activity: format!("{prefix}activity"),
            max_bytes,
            keyed_calls: writer(),
            gate: writer(),
            tubes: writer(),
            changes: writer(),
            claims: writer(),
            outcomes: writer(),
            surveys: Link::new(&dialer, true),
            reads: Link::new(&dialer, true),
            calls,
            dialer,
            failing: Mutex::default(),
        };
        if dialect == Dialect::Sqlite && !settings.migrates && !database.dialer.source.lends() {
            let mut script = database.script();
            script.push("PRAGMA journal_mode = WAL".to_owned());
            database.calls.run(&script).await?;
        }
        // Spares the first call the wait, and keeps an in-memory SQLite database from vanishing.
        database.calls.run(&database.ping()).await?;
        Ok(database)
    }

    pub fn script<'a>(&self) -> Script<'a> {
        Script::new(self.dialect)
    }

    pub fn ping(&self) -> Script<'static> {
        let mut script = self.script();
        script.push("SELECT 1".to_owned());
        script
    }

    /// How many rows and bytes one statement carries.
    pub fn statement_size(&self) -> (usize, usize) {
        (2048, self.max_bytes.min(4 << 20))
    }

    pub fn id_of(&self, serial: i64) -> JobId {
        JobId { origin: self.origin, serial: serial.cast_unsigned() }
    }

    /// `None` for the id of another store's job.
    pub fn serial_of(&self, id: JobId) -> Option<i64> {
        id.serial_in(self.origin)?.try_into().ok()
    }

    /// The longest failure of background work that is still going on.
    pub fn outage(&self) -> Option<Outage> {
        lock(&self.failing).values().min_by_key(|outage| outage.since).cloned()
    }

    /// Notes how a background duty's try went. Only a change is logged.
    pub fn note<T>(&self, duty: &'static str, outcome: Result<T, Error>) -> Option<T> {
        let mut failing = lock(&self.failing);
        match outcome {
            Ok(value) => {
                let ended = failing.remove(duty);
                drop(failing);
                if let Some(outage) = ended {
                    let after = outage.since.elapsed().unwrap_or_default();
                    tracing::info!(?after, "can {duty} again");
                }
                Some(value)
            }
            Err(error) => {
                let before = failing.get(duty).map(|outage| outage.since);
                let since = before.unwrap_or_else(SystemTime::now);
                failing.insert(duty, Outage { since, cause: format!("cannot {duty}: {error}") });
                drop(failing);
                if before.is_none() {
                    tracing::warn!(error = error.to_string(), "cannot {duty}; trying on");
                }
                None
            }
        }
    }

    /// For a duty that has nothing left to try.
    pub fn forget(&self, duty: &'static str) {
        lock(&self.failing).remove(duty);
    }
}

/// How long a duty pauses after a failure.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(250);
