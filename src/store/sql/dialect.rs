//! The fragments of SQL that differ between the databases.

use std::fmt;

/// One of the databases that a queue can be kept in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// SQLite.
    Sqlite,
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    MySql,
}

/// A queue's table goes from empty to huge and back faster than its statistics, by which PostgreSQL
/// would then read all of it. Every statement here has an index that it should simply follow.
const POSTGRES_SETTINGS: [&str; 9] = [
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_sort = off",
    "enable_incremental_sort = off",
    "enable_hashjoin = off",
    "enable_mergejoin = off",
    "jit = off",
    "plan_cache_mode = force_generic_plan",
    // Frees the row locks of a worker that vanished in the middle of a transaction.
    "idle_in_transaction_session_timeout = '1min'",
];

impl Dialect {
    /// Microseconds since 1970, by the database's clock.
    pub(super) fn now(self) -> &'static str {
        match self {
            Self::Sqlite => "(SELECT CAST(unixepoch('subsec') * 1000 + 0.5 AS INTEGER) * 1000)",
            Self::Postgres => "(SELECT (date_part('epoch', clock_timestamp()) * 1e6)::int8)",
            Self::MySql => "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
        }
    }

    /// Like [`now`](Self::now), and the same all through one statement.
    pub(super) fn statement_time(self) -> &'static str {
        match self {
            Self::Postgres => "(SELECT (date_part('epoch', statement_timestamp()) * 1e6)::int8)",
            Self::Sqlite | Self::MySql => self.now(),
        }
    }

    /// How many microseconds [`now`](Self::now) may lag by.
    pub(super) fn clock_step(self) -> i64 {
        if self == Self::Sqlite { 1000 } else { 1 }
    }

    pub(super) fn greatest(self) -> &'static str {
        if self == Self::Sqlite { "MAX" } else { "GREATEST" }
    }

    /// SQLite has one writer at a time, so it needs no row locks.
    pub(super) fn skip_locked(self) -> &'static str {
        if self == Self::Sqlite { "" } else { "FOR UPDATE SKIP LOCKED" }
    }

    pub(super) fn lock(self) -> &'static str {
        if self == Self::Sqlite { "" } else { "FOR UPDATE" }
    }

    /// Follows a column, to test it against the rows of `select`, which runs once.
    pub(super) fn among(self, select: &str) -> String {
        match self {
            Self::Postgres => format!("= ANY(ARRAY({select}))"),
            Self::Sqlite | Self::MySql => format!("IN ({select})"),
        }
    }

    /// The quickest way back to a row within one statement.
    pub(super) fn row_key(self) -> &'static str {
        if self == Self::Postgres { "ctid" } else { "id" }
    }

    /// `table`, to be read through the index whose name ends in `index`.
    pub(super) fn through(self, table: &str, index: &str) -> String {
        match self {
            Self::Sqlite => format!("{table} INDEXED BY {table}_{index}"),
            Self::Postgres => table.to_owned(),
            Self::MySql => format!("{table} FORCE INDEX ({table}_{index})"),
        }
    }

    /// `table`, to be read by its primary key. Left alone, MySQL would read all of a small table,
    /// and wait for the locks on other rows.
    pub(super) fn by_primary_key(self, table: &str) -> String {
        if self == Self::MySql {
            format!("{table} FORCE INDEX (PRIMARY)")
        } else {
            table.to_owned()
        }
    }

    /// Looks up each row of `batch` in `table`, as `job`, by its id.
    pub(super) fn join_by_id(self, batch: &str, table: &str) -> String {
        match self {
            Self::Sqlite => format!("{batch} CROSS JOIN {table} AS job ON job.id = batch.id"),
            Self::Postgres => format!("{batch} JOIN {table} AS job ON job.id = batch.id"),
            Self::MySql => format!(
                "{batch} STRAIGHT_JOIN {table} AS job FORCE INDEX (PRIMARY) ON job.id = batch.id"
            ),
        }
    }

    /// `(a, b, ..) >= (x, y, ..)`, in a form that seeks in an index.
    pub(super) fn at_least<const N: usize>(self, columns: [&str; N], least: [String; N]) -> String {
        if self != Self::MySql {
            return format!("({}) >= ({})", columns.join(", "), least.join(", "));
        }
        let pairs = columns.iter().zip(&least).rev();
        pairs.fold(String::new(), |rest, (a, x)| match &*rest {
            "" => format!("{a} >= {x}"),
            _ => format!("({a} > {x} OR ({a} = {x} AND {rest}))"),
        })
    }

    /// The id of the job that this transaction has just inserted.
    pub(super) fn last_id(self) -> &'static str {
        match self {
            Self::Sqlite => "last_insert_rowid()",
            Self::Postgres => "lastval()",
            Self::MySql => "CAST(LAST_INSERT_ID() AS SIGNED)",
        }
    }

    pub(super) fn begin(self) -> String {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE".to_owned(),
            Self::Postgres => {
                let settings = POSTGRES_SETTINGS.join("; SET LOCAL ");
                format!("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL {settings}")
            }
            // The default level would also lock the gaps that new jobs go in. The timeout frees the
            // row locks of a worker that vanishes.
            Self::MySql => "SET @afterward_wait = @@wait_timeout; SET SESSION wait_timeout = 60; \
                            SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN"
                .to_owned(),
        }
    }

    /// A transaction that soon gives up waiting for a lock, and that soon loses its own if this
    /// process freezes. It ends with [`end_briefly`](Self::end_briefly).
    pub(super) fn begin_briefly(self) -> String {
        match self {
            Self::Sqlite => self.begin(),
            Self::Postgres => {
                self.begin().replace("'1min'", "'10s'") + "; SET LOCAL lock_timeout = '50ms'"
            }
            Self::MySql => format!(
                "SET @afterward_lock = @@innodb_lock_wait_timeout; \
                 SET SESSION innodb_lock_wait_timeout = 1; {}",
                self.begin().replace("= 60", "= 10"),
            ),
        }
    }

    pub(super) fn end_briefly(self, verb: &str) -> String {
        let more =
            if self == Self::MySql { ", innodb_lock_wait_timeout = @afterward_lock" } else { "" };
        self.end(verb) + more
    }

    /// A transaction that sees one moment.
    pub(super) fn begin_reading(self) -> String {
        match self {
            Self::Sqlite => "BEGIN".to_owned(),
            // Jobs that ended together share one entry in an index, and are then sorted by id.
            Self::Postgres => {
                self.begin().replacen("READ COMMITTED", "REPEATABLE READ", 1)
                    + "; SET LOCAL enable_incremental_sort = on"
            }
            Self::MySql => "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; BEGIN".to_owned(),
        }
    }

    /// `verb` is `COMMIT` or `ROLLBACK`.
    pub(super) fn end(self, verb: &str) -> String {
        match self {
            Self::MySql => format!("{verb}; SET SESSION wait_timeout = @afterward_wait"),
            Self::Sqlite | Self::Postgres => verb.to_owned(),
        }
    }

    /// For a connection that nobody else uses.
    pub(super) fn session_settings(self) -> Option<String> {
        match self {
            Self::Sqlite => None,
            Self::Postgres => Some(format!(
                "SET default_transaction_isolation = 'read committed'; SET {}",
                POSTGRES_SETTINGS.join("; SET "),
            )),
            Self::MySql => Some("SET SESSION autocommit = 1".to_owned()),
        }
    }

    /// Gives whether the connection reaches the server itself, and the most bytes in one value,
    /// which is 0 if the database cannot hold all of Unicode.
    pub(super) fn probe(self) -> &'static str {
        match self {
            Self::Sqlite => "SELECT 1, 1000000000",
            // The driver sends `DateStyle` as it connects. A pooler does not pass that message on.
            Self::Postgres => {
                "SELECT (source = 'client')::int, \
                 (current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII'))::int * 1000000000 \
                 FROM pg_settings WHERE name = 'DateStyle'"
            }
            Self::MySql => "SELECT 1, CAST(@@max_allowed_packet * 0.9 AS SIGNED)",
        }
    }

    /// Gives a row if `table` exists.
    pub(super) fn find_table(self, table: &str) -> String {
        match self {
            Self::Sqlite => format!("SELECT 1 FROM sqlite_master WHERE name = '{table}'"),
            Self::Postgres => format!("SELECT 1 WHERE to_regclass('{table}') IS NOT NULL"),
            Self::MySql => format!(
                "SELECT 1 FROM information_schema.tables \
                 WHERE table_schema = DATABASE() AND table_name = '{table}'"
            ),
        }
    }

    /// What goes before and after a change of schema, so that processes take turns.
    pub(super) fn schema_lock(self) -> (&'static str, &'static str) {
        match self {
            Self::Sqlite => ("BEGIN IMMEDIATE", "COMMIT"),
            Self::Postgres => (
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL client_min_messages = warning; \
                 SELECT pg_advisory_xact_lock(hashtext('afterward'))",
                "COMMIT",
            ),
            // Each `CREATE TABLE` is atomic, and the version is written last.
            Self::MySql => ("DO 0", "COMMIT"),
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
            Self::MySql => "MySQL",
        })
    }
}
