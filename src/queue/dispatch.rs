//! Picks the store that keeps a queue's jobs.

/// Calls a method of the `desk` or the `tracker` of whichever store keeps the jobs of a `Memory`.
/// A database's method is awaited, unless it is marked `sync`.
macro_rules! on_store {
    ($memory:expr, $part:ident.$method:ident($($argument:expr),*)) => {
        $crate::queue::on_store!(
            // Boxed, so that a command in memory does not carry this future's size.
            @pick $memory, |sql| Box::pin(sql.$part.$method($($argument),*)).await,
            $memory.$part().$method($($argument),*)
        )
    };
    ($memory:expr, sync $part:ident.$method:ident($($argument:expr),*)) => {
        $crate::queue::on_store!(
            @pick $memory, |sql| sql.$part.$method($($argument),*),
            $memory.$part().$method($($argument),*)
        )
    };
    (@pick $memory:expr, |$sql:ident| $stored:expr, $in_memory:expr) => {{
        #[cfg(feature = "sql")]
        let answer = match $memory.backing::<$crate::store::sql::Sql>() {
            Some($sql) => $stored,
            None => $in_memory,
        };
        #[cfg(not(feature = "sql"))]
        let answer = $in_memory;
        answer
    }};
}
pub(crate) use on_store;
