//! Picking cases, and working out and printing figures.

use std::env;

/// Whether a case's name has all of the program's arguments in it.
pub fn is_picked(name: &str) -> bool {
    env::args().skip(1).all(|word| name.to_lowercase().contains(&word.to_lowercase()))
}

pub fn setting(name: &str, usual: usize) -> usize {
    env::var(name).map_or(usual, |text| text.parse().expect("settings are whole numbers"))
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    (figures[(figures.len() - 1) / 2] + figures[figures.len() / 2]) / 2.0
}

pub fn per_second(rate: f64) -> String {
    with_commas(rate) + "/s"
}

pub fn with_commas(number: f64) -> String {
    let mut digits = format!("{number:.0}");
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// With two digits or more.
#[allow(dead_code, reason = "the tubes' own benchmark has no use for it")]
pub fn short(number: f64) -> String {
    match number {
        ..0.1 => format!("{number:.3}"),
        ..1.0 => format!("{number:.2}"),
        ..10.0 => format!("{number:.1}"),
        _ => with_commas(number),
    }
}
