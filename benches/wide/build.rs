//! Writes out the many functions.

use std::{env, fmt::Write, fs, path::Path};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed=FUNCTIONS");
    let count = env::var("FUNCTIONS").map_or(1000, |count| count.parse().expect("a number"));
    let (mut functions, mut list) = (String::new(), String::new());
    for n in 0..count {
        _ = writeln!(functions, "#[afterward::func] async fn f{n}(_n: u64) {{ note_end(); }}");
        _ = write!(list, "&F{n}, ");
    }
    let code = format!("{functions}pub static MANY: &[&afterward::Func<fn(u64)>] = &[{list}];");
    fs::write(Path::new(&env::var("OUT_DIR").expect("cargo sets it")).join("many.rs"), code)
}
