//! The forms of a write that differ between the databases.

use std::borrow::Cow;

use crate::store::sql::{
    Dialect,
    database::Database,
    script::{Column, MOST_REUSED_ROWS, Script},
};

impl Database {
    /// MySQL takes longer to prepare a list of rows than to insert it, so lists come in few sizes.
    pub(super) fn in_reusable_sizes<'a, T>(
        &self,
        mut rows: &'a [T],
    ) -> impl Iterator<Item = &'a [T]> {
        std::iter::from_fn(move || {
            let reusable = MOST_REUSED_ROWS.min(1 << rows.len().checked_ilog2()?);
            rows.split_off(..if self.dialect == Dialect::MySql { reusable } else { rows.len() })
        })
    }

    /// Small rows, in as many runs as they need statements.
    pub(super) fn in_runs<'a, T>(&self, rows: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        rows.chunks(self.statement_size().0).flat_map(|run| self.in_reusable_sizes(run))
    }

    /// What an `INSERT` takes its rows from. `row` gives one row's values from those of `columns`.
    pub(super) fn rows<'a, const N: usize>(
        &self,
        script: &mut Script<'a>,
        columns: [(&str, Column<'a>); N],
        row: impl Fn([Cow<'_, str>; N]) -> String,
    ) -> String {
        let (count, nulls) = (columns[0].1.len(), columns.each_ref().map(|(_, one)| one.is_null()));
        // MySQL gives evenly spaced ids only to rows that it can count beforehand.
        if count > 1 && self.dialect != Dialect::MySql {
            let name = |column: usize| if nulls[column] { "NULL" } else { columns[column].0 };
            let selected = row(std::array::from_fn(|column| name(column).into()));
            let filled = columns.into_iter().filter(|(_, column)| !column.is_null());
            return format!("SELECT {selected} FROM {}", script.batch(filled));
        }
        let rows = (0..count).map(|index| {
            row(std::array::from_fn(|column| match nulls[column] {
                true => "NULL".into(),
                false => script.bind(columns[column].1.get(index)).into(),
            }))
        });
        format!("VALUES ({})", rows.collect::<Vec<_>>().join("), ("))
    }

    /// Inserts rows whose key is their first column. Where there is such a row already, `merge`
    /// gives each other column's value from the new one and the old.
    pub(super) fn upsert<'a, const N: usize>(
        &self,
        script: &mut Script<'a>,
        table: &str,
        columns: [(&str, Column<'a>); N],
        merge: impl Fn(String, String) -> String,
    ) {
        let (names, count) = (columns.each_ref().map(|(name, _)| *name), columns[0].1.len());
        let rows = self.rows(script, columns, |values| values.join(", "));
        let on_conflict = format!("ON CONFLICT ({}) DO UPDATE SET", names[0]);
        let (start, new): (_, fn(&str) -> String) = match self.dialect {
            Dialect::MySql => ("ON DUPLICATE KEY UPDATE".into(), |name| format!("VALUES({name})")),
            // SQLite would read `ON` as part of a join.
            Dialect::Sqlite if count > 1 => {
                (format!("WHERE TRUE {on_conflict}"), |name| format!("excluded.{name}"))
            }
            _ => (on_conflict, |name| format!("excluded.{name}")),
        };
        let change =
            |name: &&str| format!("{name} = {}", merge(new(name), format!("{table}.{name}")));
        let changes = names[1..].iter().map(change).collect::<Vec<_>>().join(", ");
        script.push(format!("INSERT INTO {table} ({}) {rows} {start} {changes}", names.join(", ")));
    }

    /// Deletes the rows that meet `condition`, and whose `key`, the start of the primary one, is among
    /// `values`. Only a join keeps MySQL from reading all of a small table, and waiting for its locks.
    pub(super) fn delete_among<'a>(
        &self,
        script: &mut Script<'a>,
        (table, key): (&str, &str),
        values: Column<'a>,
        condition: &str,
    ) {
        let batch = script.batch([("wanted", values)]);
        script.push(match self.dialect {
            Dialect::MySql => format!(
                "DELETE {table} FROM {batch} STRAIGHT_JOIN {} ON {key} = wanted WHERE {condition}",
                self.dialect.by_primary_key(table),
            ),
            Dialect::Sqlite | Dialect::Postgres => {
                let among = self.dialect.among(&format!("SELECT wanted FROM {batch}"));
                format!("DELETE FROM {table} WHERE {key} {among} AND {condition}")
            }
        });
    }

    /// Changes the jobs, as `job`, that have the ids in `batch` and meet `condition`.
    pub(super) fn update_from(
        &self,
        script: &mut Script<'_>,
        batch: &str,
        changes: &[&str],
        condition: &str,
    ) {
        script.push(match self.dialect {
            Dialect::MySql => format!(
                "UPDATE {} SET job.{} WHERE {condition}",
                self.dialect.join_by_id(batch, &self.jobs),
                changes.join(", job."),
            ),
            Dialect::Sqlite | Dialect::Postgres => format!(
                "UPDATE {} AS job SET {} FROM {batch} WHERE job.id = batch.id AND {condition}",
                self.jobs,
                changes.join(", "),
            ),
        });
    }
}
