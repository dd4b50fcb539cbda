//! Progress on standard error. indicatif draws only on a terminal, and clears up when it is dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constants")
}

/// For work with nothing to count.
pub fn spinner(doing: &'static str) -> ProgressBar {
    start(doing, "{spinner} {msg} ({elapsed})")
}

/// Counts jobs, of a number that is not known yet.
pub fn counter(doing: &'static str) -> ProgressBar {
    start(doing, "{spinner} {msg}: {human_pos} jobs ({elapsed})")
}

pub fn set_total(bar: &ProgressBar, total: u64) {
    bar.set_length(total);
    bar.set_style(style("{msg} {wide_bar} {human_pos} of {human_len} jobs, {eta} left"));
}

fn start(doing: &'static str, template: &str) -> ProgressBar {
    let bar = ProgressBar::no_length().with_style(style(template)).with_message(doing);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
