use std::time::Duration;

#[afterward::func]
async fn greet(name: String) {
    println!("Hello, {name}!");
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let queue = afterward::Queue::builder().build()?;
    queue.install()?;

    GREET.call("now".into()).await?;
    GREET.after(Duration::from_hours(1)).call("later".into()).await?;

    let drained = queue.drain(Duration::from_secs(10)).await?;
    println!("Safe to stop. Calls handed back: {}", drained.cancelled.len());
    Ok(())
}
