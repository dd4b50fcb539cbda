//! Saves a document once the typing stops, instead of at each key.
//!
//! ```text
//! cargo run --example debounced_save -- draft.txt
//! ```

use std::{env, io, path::PathBuf, time::Duration};

use afterward::Queue;
use anyhow::Context;

#[afterward::func]
async fn save(path: PathBuf, text: String) -> io::Result<()> {
    tokio::fs::write(path, &text).await?;
    println!("saved {text:?}");
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let path = env::args().nth(1).context("give the file to write")?;
    let queue = Queue::builder().build()?;
    queue.install()?;

    // Somebody who never stops typing is still saved every ten seconds.
    let autosave = SAVE.debounce(&path, Duration::from_secs(1)).max_wait(Duration::from_secs(10));
    let mut text = String::new();
    for key in "Dear Ada,".chars() {
        text.push(key);
        autosave.call(path.clone().into(), text.clone()).await?;
    }
    // Each of these calls joins one job, so any of their tickets tells when it is done.
    text.push_str(" hello");
    autosave.call(path.clone().into(), text.clone()).await?.wait().await?;

    // The editor closes before the last edit is due. The drain hands that save back.
    text.push('!');
    autosave.call(path.into(), text).await?;
    let unsaved = queue.drain(Duration::from_secs(10)).await?.cancelled;
    for (path, text) in unsaved.iter().filter_map(|call| SAVE.arguments_of(call)) {
        save(path, text).await?;
    }
    Ok(())
}
