//! All that the command prints passes through here, and is escaped on the way.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::{
    escape,
    failure::{Failure, Outcome},
};

#[derive(Clone, Copy)]
pub struct Output {
    pub is_json: bool,
}

impl Output {
    /// One line, for a script or for a person.
    pub fn either(self, value: &impl Serialize, text: impl AsRef<str>) -> Outcome {
        if self.is_json { json(value) } else { line(text) }
    }
}

pub fn line(text: impl AsRef<str>) -> Outcome {
    verbatim(escape::text(text.as_ref()) + "\n")
}

pub fn json(value: &impl Serialize) -> Outcome {
    verbatim(to_json(value)? + "\n")
}

pub fn to_json(value: &impl Serialize) -> Outcome<String> {
    let json = serde_json::to_string(value).map_err(|error| Failure::Failed(error.to_string()))?;
    Ok(escape::json(&json))
}

/// The columns for which `is_number` holds are aligned to the right.
pub fn table(
    rows: impl IntoIterator<Item = Vec<String>>,
    is_number: impl Fn(usize) -> bool,
) -> Outcome {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        table.add_row(row.iter().map(|cell| escape::text(cell)));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if is_number(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    if table.is_empty() { Ok(()) } else { verbatim(table.trim_fmt() + "\n") }
}

/// Only for the command's own text, and for what has been escaped.
pub fn verbatim(bytes: impl AsRef<[u8]>) -> Outcome {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()).map_err(write_failure)
}

pub fn write_failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::Failed(format!("cannot write the output: {error}")),
    }
}

/// A line on standard error. If that is closed, there is nobody left to tell.
pub fn note(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", escape::text(text.as_ref()));
}
