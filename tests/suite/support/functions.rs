//! Functions that several topics call.

use afterward::JobContext;
use anyhow::bail;
use tokio::runtime::Handle;

use super::probe;

#[afterward::func]
pub async fn double(n: u64) -> anyhow::Result<u64> {
    Ok(2 * n)
}

#[afterward::func]
pub async fn note(ctx: JobContext, label: String) {
    probe(&ctx).note(label);
}

/// Notes "held", and runs until it is released.
#[afterward::func(retries = 0)]
pub async fn hold(ctx: JobContext) {
    probe(&ctx).note("held");
    probe(&ctx).hold(&ctx).await;
}

/// Like [`hold`], as a plain `fn` that heeds no request to stop.
#[afterward::func(retries = 0)]
pub fn hold_thread(ctx: JobContext) {
    Handle::current().block_on(hold(ctx));
}

/// Is buried at once.
#[afterward::func(retries = 0)]
pub async fn fail(reason: String) -> anyhow::Result<()> {
    bail!(reason)
}

/// Fails its first attempt, and then waits an hour.
#[afterward::func(retries = 1, backoff = "1h")]
pub async fn fail_and_wait(ctx: JobContext) -> anyhow::Result<()> {
    probe(&ctx).note(format!("attempt {}", ctx.attempt()));
    anyhow::ensure!(ctx.attempt() > 1, "not yet");
    Ok(())
}
