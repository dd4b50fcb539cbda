//! A database's own count of the work that it has done for one connection.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use afterward::sqlx::{self, Pool};

use crate::harness::*;

/// Starts to count SQLite's steps on the only connection of `pool`.
#[cfg(feature = "sqlite")]
pub async fn count_steps(pool: &Pool<sqlx::Sqlite>) -> impl AsyncFn() -> u64 {
    let steps = Arc::new(AtomicU64::new(0));
    let counter = steps.clone();
    pool.acquire().await.unwrap().lock_handle().await.unwrap().set_progress_handler(1, move || {
        counter.fetch_add(1, Relaxed);
        true
    });
    async move || steps.load(Relaxed)
}

/// How many rows a server has read so far for the only connection of `pool`.
pub async fn rows_read<DB: Backend>(db: &Typed<DB>, pool: &Pool<DB>) -> u64 {
    let mut connection = pool.acquire().await.unwrap();
    let counters = match db.kind {
        Kind::Postgres => {
            db.query(&mut connection, "SELECT pg_stat_force_next_flush()").await.unwrap();
            "SELECT pg_stat_get_tuples_returned(oid) FROM pg_class \
             WHERE starts_with(relname, '{prefix}')"
        }
        Kind::MariaDb => {
            "SELECT variable_value FROM information_schema.session_status \
             WHERE variable_name LIKE 'HANDLER_READ%' OR variable_name = 'HANDLER_ICP_ATTEMPTS'"
        }
        _ => {
            "SELECT variable_value FROM performance_schema.session_status \
             WHERE variable_name LIKE 'Handler_read%'"
        }
    };
    let counters = db.query(&mut connection, counters).await.unwrap();
    counters.iter().map(|count| count.parse::<u64>().unwrap()).sum()
}

/// For `FROM`: the numbers `n` below `count`, which is at most 100,000.
pub fn numbers(count: u64) -> String {
    let digits: Vec<_> = (0..10).map(|digit| format!("SELECT {digit} AS n")).collect();
    let digits = format!("({})", digits.join(" UNION ALL "));
    format!(
        "(SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n AS n \
         FROM {digits} a, {digits} b, {digits} c, {digits} d, {digits} e) numbers WHERE n < {count}"
    )
}
