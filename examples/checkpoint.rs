//! Reminders that outlive the process: each run restores the calls that the last one cut.
//!
//! ```text
//! cargo run --example checkpoint -- calls.json 10 tea    # saves a reminder, due in 10 seconds
//! cargo run --example checkpoint -- calls.json           # prints it if it is due, else keeps it
//! ```

use std::{
    env,
    fs::{self, File},
    io::{ErrorKind, Write},
    time::Duration,
};

use afterward::{CancelledCall, Queue};
use anyhow::{Context, bail};

#[afterward::func]
async fn remind(text: String) {
    println!("reminder: {text}");
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (path, reminder) = match arguments.as_slice() {
        [path] => (path, None),
        [path, seconds, text] => (path, Some((seconds.parse().context("bad seconds")?, text))),
        _ => bail!("usage: checkpoint FILE [SECONDS TEXT]"),
    };

    let queue = Queue::builder().build()?;
    queue.install()?;
    let mut kept = Vec::new();
    if let Err(error) = queue.restore(load(path).with_context(|| format!("in {path}"))?).await {
        // Another version of the program may know these calls.
        eprintln!("{error}");
        kept = error.into_cancelled();
    }
    if let Some((seconds, text)) = reminder {
        REMIND.after(Duration::from_secs(seconds)).call(text.clone()).await?;
    }

    // Unlike `drain`, `shutdown` also hands back what is unfinished at the deadline.
    kept.extend(match queue.shutdown(Duration::from_secs(10)).await {
        Ok(drained) => drained.cancelled,
        Err(error) => {
            eprintln!("{error}");
            error.into_cancelled()
        }
    });
    // One by one, so that a call with no JSON form does not take the others with it.
    let mut encoded = Vec::new();
    for call in &kept {
        match serde_json::to_string(call) {
            Ok(json) => encoded.push(json),
            Err(error) => eprintln!("not saved: {error}"),
        }
    }
    save(path, &encoded).with_context(|| format!("cannot save {path}"))?;
    println!("calls saved: {}", encoded.len());
    Ok(())
}

fn load(path: &str) -> anyhow::Result<Vec<CancelledCall>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        json => Ok(serde_json::from_slice(&json?)?),
    }
}

/// Replaces the file in one step. A crash before then leaves the old one, whose calls run again.
fn save(path: &str, calls: &[String]) -> anyhow::Result<()> {
    let draft = format!("{path}.new");
    let mut file = File::create(&draft)?;
    file.write_all(format!("[\n{}\n]\n", calls.join(",\n")).as_bytes())?;
    file.sync_all()?;
    Ok(fs::rename(draft, path)?)
}
