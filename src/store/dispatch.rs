/// Calls a method of the `desk` or the `tracker` of whichever store keeps the jobs of a `Memory`.
macro_rules! on_store {
    ($memory:expr, $part:ident.$method:ident($($argument:expr),*)) => {{
        #[cfg(feature = "sql")]
        let answer = match $memory.backing::<$crate::store::sql::Sql>() {
            // Boxed, so that a command in memory does not carry this future's size.
            Some(sql) => Box::pin(sql.$part.$method($($argument),*)).await,
            None => $memory.$part().$method($($argument),*),
        };
        #[cfg(not(feature = "sql"))]
        let answer = $memory.$part().$method($($argument),*);
        answer
    }};
}
pub(crate) use on_store;
