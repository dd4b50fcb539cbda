//! Stands in for a process manager.

use std::{env, io, process::Stdio, thread};

use afterward::CancellationToken;
use anyhow::ensure;
use tokio::{process::Command, signal};

/// The worker stops when its input closes, so it does not outlive this process, however that ends.
pub async fn beside_a_worker(web: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let mut command = Command::new(env::current_exe()?);
    let mut worker = command.arg("worker").env("STOP_AT_EOF", "1").stdin(Stdio::piped()).spawn()?;
    let served = web.await;
    let status = worker.wait().await?; // This closes its input first.
    served?;
    ensure!(status.success(), "the worker ended with {status}");
    Ok(())
}

/// Fires on SIGTERM or Ctrl-C, or when `beside_a_worker` closes this process's input.
pub fn stop_signal() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = signal::windows::ctrl_close()?;

    let stop = CancellationToken::new();
    let on_signal = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => on_signal.cancel(),
            _ = signal::ctrl_c() => on_signal.cancel(),
        }
    });
    if env::var_os("STOP_AT_EOF").is_some() {
        let on_eof = stop.clone();
        thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            on_eof.cancel();
        });
    }
    Ok(stop)
}
