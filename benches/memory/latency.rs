//! How a queue behaves when it has next to nothing to do.

use std::{fs, mem, time::Duration};

use tokio::time::sleep;

use crate::{
    contenders::{Contender, DELAYS, EPOCH, Function},
    quantile,
    throughput::fill,
};

const SAMPLES: u64 = 200;

/// Calls one at a time, with a pause that lets every thread go to sleep.
async fn sample(contender: impl Contender, delay: fn(u64) -> Duration) -> Vec<f64> {
    for number in 0..SAMPLES {
        sleep(Duration::from_millis(2)).await;
        let delay = delay(number);
        contender.call(Function::Record, (EPOCH.elapsed() + delay).as_nanos() as u64, delay).await;
    }
    sleep(Duration::from_millis(50)).await;
    contender.drain().await;
    mem::take(&mut DELAYS.lock().unwrap())
}

pub async fn start<C: Contender>(calls: u64, from_task: bool) -> f64 {
    let sampling = sample(C::new(calls), |_| Duration::ZERO);
    let mut delays = if from_task { tokio::spawn(sampling).await.unwrap() } else { sampling.await };
    quantile(&mut delays, 0.5)
}

pub async fn lateness<C: Contender>(calls: u64, share: f64) -> f64 {
    let delay = |number| Duration::from_micros(1000 + number * 7919 % 19_000);
    quantile(&mut tokio::spawn(sample(C::new(calls), delay)).await.unwrap(), share)
}

/// With a thousand calls waiting. It includes the cost of reading the figure, and needs Linux.
pub async fn idle_cpu<C: Contender>(calls: u64) -> f64 {
    let contender = C::new(calls);
    fill(&contender, 1000).await;
    contender.call(Function::Nothing, 0, Duration::ZERO).await;
    sleep(Duration::from_millis(50)).await;
    let before = cpu_micros();
    sleep(Duration::from_secs(1)).await;
    let used = cpu_micros() - before;
    contender.drain().await;
    used
}

fn cpu_micros() -> f64 {
    let Ok(threads) = fs::read_dir("/proc/self/task") else { return f64::NAN };
    let nanos = threads.filter_map(|thread| {
        let statistics = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        statistics.split(' ').next()?.parse::<f64>().ok()
    });
    nanos.sum::<f64>() / 1e3
}
