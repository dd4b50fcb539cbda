//! Keeps text that came from jobs from steering the terminal.

/// C0, DEL, C1, the separators of lines, and whatever reorders bidirectional text.
fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

fn replace_controls(text: &str, replacement: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match is_control(character) {
            true => safe.push_str(&replacement(character)),
            false => safe.push(character),
        }
    }
    safe
}

/// One line, with control characters written as in Rust: `\n`, `\u{1b}`.
pub fn text(text: &str) -> String {
    replace_controls(text, |control| control.escape_default().to_string())
}

/// The same JSON value on one line. Valid JSON has raw C0 only as white space, and the other control
/// characters only inside strings.
pub fn json(json: &str) -> String {
    replace_controls(json, |control| match control {
        ..' ' => " ".into(),
        _ => format!("\\u{:04x}", u32::from(control)),
    })
}
