//! Statements as data, so that the same ones run on any connection, and again after a deadlock.
//!
//! Text reaches a database only as a bound value, or [in hexadecimal](super::sending). What is
//! written into a statement here is our own SQL, the checked table prefix, and integers.

use std::{borrow::Cow, fmt::Write, mem};

use super::Dialect;

/// In a statement's text, stands for the ids that the last picking statement gave.
pub(super) const PICKED: &str = "{picked}";

/// Statements for batches up to this size are worth keeping prepared.
pub(super) const MOST_REUSED_ROWS: usize = 256;

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Int(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Blob(&'a [u8]),
    #[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only it has arrays"))]
    Ints(Vec<Option<i64>>),
    #[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only it has arrays"))]
    Texts(Vec<Option<&'a str>>),
    #[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only it has arrays"))]
    Blobs(Vec<&'a [u8]>),
}

/// One column of a [batch](Script::batch).
pub(super) enum Column<'a> {
    Ints(Vec<Option<i64>>),
    Texts(Vec<Option<&'a str>>),
    Blobs(Vec<&'a [u8]>),
}

impl<'a> Column<'a> {
    pub fn ints<I: Into<Option<i64>>>(values: impl Iterator<Item = I>) -> Self {
        Self::Ints(values.map(Into::into).collect())
    }

    pub fn texts<T: Into<Option<&'a str>>>(values: impl Iterator<Item = T>) -> Self {
        Self::Texts(values.map(Into::into).collect())
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Ints(values) => values.len(),
            Self::Texts(values) => values.len(),
            Self::Blobs(values) => values.len(),
        }
    }

    pub fn get(&self, row: usize) -> Value<'a> {
        match self {
            Self::Ints(values) => Value::Int(values[row]),
            Self::Texts(values) => Value::Text(values[row].map(Cow::Borrowed)),
            Self::Blobs(values) => Value::Blob(values[row]),
        }
    }

    pub fn is_null(&self) -> bool {
        match self {
            Self::Ints(values) => values.iter().all(Option::is_none),
            Self::Texts(values) => values.iter().all(Option::is_none),
            Self::Blobs(_) => false,
        }
    }

    fn is_uniform(&self) -> bool {
        match self {
            Self::Ints(values) => values.iter().all(|value| *value == values[0]),
            Self::Texts(values) => values.iter().all(|value| *value == values[0]),
            Self::Blobs(values) => values.len() == 1,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Statement<'a> {
    pub(super) text: String,
    pub(super) values: Vec<Value<'a>>,
    /// Sent as it is, with no preparing. It may hold several statements.
    pub(super) is_plain: bool,
    /// Its text will come again.
    pub(super) is_reused: bool,
    /// Its rows begin with the ids for [`PICKED`].
    pub(super) picks: bool,
    /// Its rows are no part of the answer.
    pub(super) is_silent: bool,
}

impl Statement<'_> {
    pub(super) fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_plain: true, ..Self::default() }
    }
}

/// Statements that take effect together or not at all.
#[derive(Debug)]
pub(super) struct Script<'a> {
    pub dialect: Dialect,
    pub statements: Vec<Statement<'a>>,
    /// Whether it finds rows, so that its speed depends on a query plan.
    pub searches: bool,
    /// What the markers `$1`, `$2`, .. of the statement in the making stand for.
    values: Vec<Value<'a>>,
    is_one_of_a_kind: bool,
}

impl<'a> Script<'a> {
    pub fn new(dialect: Dialect) -> Self {
        let (statements, values) = (Vec::new(), Vec::new());
        Self { dialect, statements, searches: true, values, is_one_of_a_kind: false }
    }

    /// Gives the marker to write into the next statement.
    pub fn bind(&mut self, value: Value<'a>) -> String {
        let mut marker = String::new();
        self.write_bound(&mut marker, value);
        marker
    }

    fn write_bound(&mut self, text: &mut String, value: Value<'a>) {
        self.values.push(value);
        let _ = write!(text, "${}", self.values.len());
    }

    pub fn int(&mut self, value: i64) -> String {
        self.bind(Value::Int(Some(value)))
    }

    /// Like [`int`](Self::int), but spares MySQL from preparing a statement that has no text.
    pub fn number(&mut self, value: i64) -> String {
        if self.dialect == Dialect::MySql { value.to_string() } else { self.int(value) }
    }

    pub fn limit(&mut self, rows: usize) -> String {
        self.int(rows.try_into().unwrap_or(i64::MAX))
    }

    pub fn text(&mut self, value: impl Into<Cow<'a, str>>) -> String {
        self.bind(Value::Text(Some(value.into())))
    }

    /// Follows a column, to test it against at least one value.
    pub fn any_int(&mut self, values: &[i64]) -> String {
        if self.dialect == Dialect::Postgres {
            return format!(
                "= ANY({})",
                self.bind(Value::Ints(values.iter().copied().map(Some).collect()))
            );
        }
        if let [only] = values {
            return format!("= {}", self.number(*only));
        }
        self.is_one_of_a_kind = true;
        format!("IN ({})", Vec::from_iter(values.iter().map(i64::to_string)).join(","))
    }

    /// The same for text. The last is repeated, so that lists come in few lengths.
    pub fn any_text(&mut self, values: &[&'a str]) -> String {
        if self.dialect == Dialect::Postgres {
            return format!(
                "= ANY({})",
                self.bind(Value::Texts(values.iter().copied().map(Some).collect()))
            );
        }
        self.is_one_of_a_kind |= values.len() > MOST_REUSED_ROWS;
        let padded = values.iter().chain(values.last().into_iter().cycle());
        let markers = padded.take(values.len().next_power_of_two()).map(|&value| self.text(value));
        format!("IN ({})", Vec::from_iter(markers).join(","))
    }

    /// Adds a statement, with the values that were bound since the last.
    pub fn push(&mut self, text: String) {
        let values = mem::take(&mut self.values);
        let is_reused = !mem::take(&mut self.is_one_of_a_kind) && !text.contains(PICKED);
        let (text, values) = match self.dialect {
            Dialect::Postgres => (text, values),
            Dialect::Sqlite | Dialect::MySql => by_position(&text, &values),
        };
        let is_plain = self.dialect == Dialect::MySql && values.is_empty();
        self.statements.push(Statement {
            text,
            values,
            is_plain,
            is_reused,
            ..Statement::default()
        });
    }

    /// [`push`](Self::push), for a statement that is not worth keeping prepared.
    pub fn push_once(&mut self, text: String) {
        self.is_one_of_a_kind = true;
        self.push(text);
    }

    /// A table named `batch`, with at least one row. Columns with one value throughout, as most
    /// have, are sent once.
    pub fn batch<'n>(
        &mut self,
        columns: impl IntoIterator<Item = (&'n str, Column<'a>)>,
    ) -> String {
        let mut columns = columns.into_iter().peekable();
        let rows = columns.peek().map_or(0, |(_, first)| first.len());
        let (mut selected, mut varied) = (Vec::new(), Vec::new());
        for (index, (name, column)) in columns.enumerate() {
            // The first column carries the number of rows.
            if column.is_uniform() && (index > 0 || rows == 1) {
                selected.push(format!("{} AS {name}", self.first_of(&column)));
            } else {
                varied.push(column);
                selected.push(format!("column{} AS {name}", varied.len()));
            }
        }
        let from = if varied.is_empty() { String::new() } else { self.rows_of(varied, rows) };
        format!("(SELECT {}{from}) AS batch", selected.join(", "))
    }

    /// MySQL cuts a batch's text at 64 KiB, with no error, unless its column has a wider type.
    fn first_of(&mut self, column: &Column<'a>) -> String {
        let first = self.bind(column.get(0));
        match (self.dialect, column) {
            (Dialect::MySql, Column::Texts(_) | Column::Blobs(_)) => {
                format!("IF(1, {first}, REPEAT(0x00, 20000000))")
            }
            _ => first,
        }
    }

    fn rows_of(&mut self, columns: Vec<Column<'a>>, rows: usize) -> String {
        if self.dialect == Dialect::Postgres {
            let names: Vec<_> = (1..=columns.len()).map(|n| format!("column{n}")).collect();
            let arrays = columns.into_iter().map(|column| match column {
                Column::Ints(values) => self.bind(Value::Ints(values)),
                Column::Texts(values) => self.bind(Value::Texts(values)),
                Column::Blobs(values) => self.bind(Value::Blobs(values)),
            });
            let arrays = arrays.collect::<Vec<_>>().join(", ");
            return format!(" FROM unnest({arrays}) AS listed ({})", names.join(", "));
        }
        if let [Column::Ints(values)] = &columns[..] {
            let list = self.text(serde_json::json!(values).to_string());
            return match self.dialect {
                Dialect::MySql => format!(
                    " FROM JSON_TABLE(CONVERT({list} USING utf8mb4), '$[*]' \
                     COLUMNS (column1 BIGINT PATH '$')) AS listed"
                ),
                _ => format!(" FROM (SELECT value AS column1 FROM json_each({list}))"),
            };
        }
        self.is_one_of_a_kind |= rows > MOST_REUSED_ROWS;
        let (first, between, last) = match self.dialect {
            Dialect::MySql => (" FROM (SELECT ", " UNION ALL SELECT ", ") AS listed"),
            _ => (" FROM (VALUES (", "), (", "))"),
        };
        let mut text = String::new();
        for row in 0..rows {
            text += if row == 0 { first } else { between };
            for (index, column) in columns.iter().enumerate() {
                text += if index == 0 { "" } else { ", " };
                match row {
                    0 => text += &self.first_of(column),
                    _ => self.write_bound(&mut text, column.get(row)),
                }
                if row == 0 && self.dialect == Dialect::MySql {
                    let _ = write!(text, " AS column{}", index + 1);
                }
            }
        }
        text + last
    }

    /// Adds a statement whose rows begin with the ids for [`PICKED`].
    pub fn pick_and_give(&mut self, picker: String) {
        self.push(picker);
        self.statements.last_mut().into_iter().for_each(|last| last.picks = true);
    }

    /// Changes the rows of `table` whose [keys](Dialect::row_key) `picker` selects and locks, and gives their `returned`
    /// columns. `change` gives the statement up to its `WHERE`.
    pub fn change_picked(
        &mut self,
        table: &str,
        picker: String,
        change: impl FnOnce(&mut Self, &str) -> String,
        returned: Option<&str>,
    ) {
        // MySQL can neither change a table that a subquery reads, nor return what it changed.
        if self.dialect == Dialect::MySql {
            self.pick_and_give(picker);
            self.statements.last_mut().into_iter().for_each(|last| last.is_silent = true);
            let change = change(self, table);
            self.push(format!("{change} WHERE id IN ({PICKED})"));
            if let Some(columns) = returned {
                self.push(format!("SELECT {columns} FROM {table} WHERE id IN ({PICKED})"));
            }
            return;
        }
        let among = self.dialect.among(&picker);
        let returning = returned.map_or_default(|columns| format!("RETURNING {columns}"));
        let change = change(self, table);
        self.push(format!("{change} WHERE {} {among} {returning}", self.dialect.row_key()));
    }
}

/// Turns each `$n` into a `?`, with the values in that order.
fn by_position<'a>(text: &str, values: &[Value<'a>]) -> (String, Vec<Value<'a>>) {
    let mut pieces = text.split('$');
    let mut plain = String::with_capacity(text.len());
    plain.extend(pieces.next());
    let mut ordered = Vec::with_capacity(values.len());
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        match digits.parse::<usize>() {
            Ok(number) => {
                ordered.push(values[number - 1].clone());
                plain.push('?');
            }
            Err(_) => plain.push('$'),
        }
        plain += rest;
    }
    (plain, ordered)
}

/// Splits `items` into runs of at most `most` items and about `bytes` bytes, but at least one item.
pub(super) fn runs_of<T>(
    mut items: &[T],
    (most, bytes): (usize, usize),
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let fitting = items.iter().take(most).take_while(|item| {
            total += size(item);
            total <= bytes
        });
        items.split_off(..fitting.count().max(1))
    })
}
