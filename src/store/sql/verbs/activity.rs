//! Keeps each worker's totals for each second in which it did anything.

use crate::{
    error::Error,
    job::activity::{KEPT_SECONDS, Totals},
    store::sql::{Dialect, database::Database, script::Column},
};

/// How many seconds a worker may take to report one.
const LAG: u64 = 1;

impl Database {
    fn second(&self) -> String {
        let divide = if self.dialect == Dialect::MySql { "DIV" } else { "/" };
        format!("{} {divide} 1000000", self.dialect.now())
    }

    /// Each has how many seconds ago it began. Gives whether it could write.
    pub async fn add_activity(
        &self,
        seconds: &[(u64, Totals)],
        prunes: bool,
    ) -> Result<bool, Error> {
        let (mut script, table, now) = (self.script(), &self.activity, self.second());
        for seconds in self.in_runs(seconds) {
            let ints = |of: fn(&(u64, Totals)) -> u64| {
                Column::ints(seconds.iter().map(|one| i64::try_from(of(one)).unwrap_or(i64::MAX)))
            };
            let columns = [
                ("age", ints(|one| one.0)),
                ("started", ints(|one| one.1.started)),
                ("waited", ints(|one| one.1.waited)),
                ("finished", ints(|one| one.1.finished)),
                ("failed", ints(|one| one.1.failed)),
            ];
            let rows =
                self.rows(&mut script, columns, |values| format!("{now} - {}", values.join(", ")));
            script.push(format!(
                "INSERT INTO {table} (began, started, waited, finished, failed) {rows}"
            ));
        }
        if prunes {
            script.push(format!("DELETE FROM {table} WHERE began < {now} - {KEPT_SECONDS}"));
        }
        Ok(self.changes.run_if_free(&script).await?.is_some())
    }

    /// The second up to which the totals are whole, and those of so many seconds before it.
    pub async fn activity(&self, seconds: u64) -> Result<(u64, Vec<(u64, Totals)>), Error> {
        let end = (self.now().await?.cast_unsigned() / 1_000_000).saturating_sub(LAG);
        let mut script = self.script();
        let (table, first) =
            (&self.activity, script.int(end.saturating_sub(seconds).cast_signed()));
        script.push(format!(
            "SELECT began, started, waited, finished, failed FROM {table} WHERE began >= {first}"
        ));
        let totals = self.read(&self.reads.run(&script).await?, |row| {
            let [second, started, waited, finished, failed] =
                [0, 1, 2, 3, 4].map(|column| row.int(column).map(i64::cast_unsigned));
            Ok((
                second?,
                Totals { started: started?, waited: waited?, finished: finished?, failed: failed? },
            ))
        });
        Ok((end, totals?))
    }
}
