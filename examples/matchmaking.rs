//! Parties wait in a line for a game server. One whose map has none free keeps its place, and does
//! not hold up those behind it.
//!
//! ```text
//! cargo run --example matchmaking
//! ```

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use afterward::{Line, Queue};
use tokio::sync::watch;

/// The maps of the servers that are free.
#[derive(Clone, Default)]
struct Servers(Arc<Mutex<Vec<&'static str>>>);

impl Servers {
    fn free(&self, map: &'static str) {
        self.0.lock().unwrap().push(map);
    }

    fn take(&self, map: &str) -> bool {
        let mut free = self.0.lock().unwrap();
        free.iter().position(|own| *own == map).map(|index| free.remove(index)).is_some()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (queue, servers) = (Queue::builder().build()?, Servers::default());

    let pool = servers.clone();
    let line = Line::new(&queue, Duration::from_millis(100), move |party: &str, map: &str| {
        let has_server = pool.take(map);
        async move {
            if has_server {
                println!("{party} plays on {map}");
            }
            has_server
        }
    })?;
    // A game would send each party its new position here.
    let (lengths, mut length) = watch::channel(0);
    line.on_updated(move |parties| {
        lengths.send_replace(parties.len());
    });

    for (party, map) in [("red", "desert"), ("blue", "harbour"), ("green", "harbour")] {
        let (position, _) = line.add(party, map);
        println!("{party} is number {} in line", position + 1);
    }
    line.insert(0, "gold", "harbour");
    println!("gold goes to the front");

    // The timer starts one match at each tick.
    servers.free("harbour");
    servers.free("harbour");
    length.wait_for(|&parties| parties == 2).await?;

    let drained = queue.drain(Duration::from_secs(10)).await?;
    println!("still waiting: {}", drained.line_entries);
    line.on_removed(|party, _| println!("{party} is sent home")).destroy();
    Ok(())
}
