//! Memory for each call.

use crate::{allocator, contenders::Contender, throughput::fill};

pub async fn waiting_call<C: Contender>(calls: u64) -> f64 {
    let contender = C::new(calls);
    allocator::start();
    fill(&contender, calls).await;
    let bytes = allocator::stop();
    contender.drain().await;
    bytes / calls as f64
}
