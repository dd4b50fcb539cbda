//! For tests of programs, which need a database but no suite's queue.

/// Makes a `#[test]` named `<function>::<database>` for each function and each database. It passes
/// both to the test program's own `run_on`.
macro_rules! on_each_database {
    ($($test:ident),+ $(,)?) => {$(
        crate::each_database::on_each_database!($test:
            "sqlite" sqlite Sqlite,
            "postgres" postgres Postgres,
            "postgres" pgbouncer PgBouncer,
            "mysql" mariadb MariaDb,
            "mysql" mysql MySql
        );
    )+};
    ($test:ident: $($feature:literal $name:ident $kind:ident),*) => {
        mod $test {
            $(
                #[cfg(feature = $feature)]
                #[test]
                fn $name() {
                    crate::run_on(crate::databases::Kind::$kind, super::$test);
                }
            )*
        }
    };
}
pub(crate) use on_each_database;
