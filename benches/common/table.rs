//! A Markdown table with a column for each store.

/// One store's figures, each with the name of its row.
pub type Column = Vec<(String, String)>;

pub fn print_table(title: &str, columns: &[(&str, Column)]) {
    let Some((_, first)) = columns.first() else { return };
    let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
    println!("\n{title}\n\n| Case | {} |\n|---|{}", names.join(" | "), "--:|".repeat(names.len()));
    for (row, (case, _)) in first.iter().enumerate() {
        let cells: Vec<_> = columns.iter().map(|(_, column)| &*column[row].1).collect();
        println!("| {case} | {} |", cells.join(" | "));
    }
}
