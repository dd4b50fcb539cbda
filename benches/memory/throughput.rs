//! Time for each call, from the first call to the end of the drain.

use std::{
    sync::{LazyLock, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use crate::contenders::{Contender, Function, LEFT, NONE_LEFT, spin};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Nothing,
    Yield,
    Sleep,
    Delayed,
    Distant,
}

/// Callers are tasks that yield every 50 calls.
pub async fn make_calls(contender: &impl Contender, calls: u64, callers: u64, call: Call) {
    let caller = |_| {
        let contender = contender.clone();
        tokio::spawn(async move {
            for number in 0..calls / callers {
                let (function, delay) = match call {
                    Call::Nothing => (Function::Nothing, Duration::ZERO),
                    Call::Yield => (Function::YieldOnce, Duration::ZERO),
                    Call::Sleep => (Function::Sleep, Duration::ZERO),
                    Call::Delayed => (Function::Count, Duration::from_millis(1 + number % 20)),
                    Call::Distant => (Function::Nothing, Duration::from_hours(1)),
                };
                contender.call(function, number, delay).await;
                if number % 50 == 49 {
                    tokio::task::yield_now().await;
                }
            }
        })
    };
    for caller in (0..callers).map(caller).collect::<Vec<_>>() {
        caller.await.unwrap();
    }
}

pub async fn run<C: Contender>(calls: u64, callers: u64, call: Call) -> f64 {
    let calls = calls / callers * callers;
    let contender = C::new(calls);
    LEFT.store(calls, Relaxed);
    let began = Instant::now();
    make_calls(&contender, calls, callers, call).await;
    if call == Call::Delayed {
        NONE_LEFT.notified().await;
    }
    contender.drain().await;
    began.elapsed().as_nanos() as f64 / calls as f64
}

/// Makes calls that are an hour away, and lets the tasks that hold them reach their sleep.
pub async fn fill(contender: &impl Contender, calls: u64) {
    make_calls(contender, calls, 1, Call::Distant).await;
    let metrics = tokio::runtime::Handle::current().metrics();
    while metrics.global_queue_depth() > 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tokio::time::sleep(Duration::from_millis(50)).await;
}

pub async fn drain_waiting<C: Contender>(calls: u64) -> f64 {
    let contender = C::new(calls);
    fill(&contender, calls).await;
    let began = Instant::now();
    contender.drain().await;
    began.elapsed().as_nanos() as f64 / calls as f64
}

static STEPS_IN_A_MILLISECOND: LazyLock<u64> = LazyLock::new(|| {
    let (steps, began) = (100_000_000, Instant::now());
    spin(steps);
    (steps as f64 / began.elapsed().as_secs_f64() / 1e3) as u64
});

/// With every core in use, this is 1,000 µs over their number.
pub async fn compute<C: Contender>(calls: u64) -> f64 {
    let (calls, steps) = (calls / 1000, *STEPS_IN_A_MILLISECOND);
    let contender = C::new(calls);
    let began = Instant::now();
    for _ in 0..calls {
        contender.call(Function::Compute, steps, Duration::ZERO).await;
    }
    contender.drain().await;
    began.elapsed().as_micros() as f64 / calls as f64
}
