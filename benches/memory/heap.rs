//! Counts the bytes that are asked of the allocator.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed},
};

use crate::{contenders::Contender, throughput::fill};

/// Off in the timed cases, where threads would fight over the counter.
static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(added: usize, removed: usize) {
    if IS_COUNTING.load(Relaxed) {
        BYTES.fetch_add(added as isize - removed as isize, Relaxed);
    }
}

// SAFETY: each method passes its arguments to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { System.realloc(pointer, layout, size) }
    }
}

pub async fn waiting_call<C: Contender>(calls: u64) -> f64 {
    let contender = C::new(calls);
    BYTES.store(0, Relaxed);
    IS_COUNTING.store(true, Relaxed);
    fill(&contender, calls).await;
    IS_COUNTING.store(false, Relaxed);
    contender.drain().await;
    BYTES.load(Relaxed) as f64 / calls as f64
}
