//! Counts the bytes that are asked of the allocator.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed},
};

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

/// Counts from zero.
pub fn start() {
    BYTES.store(0, Relaxed);
    IS_COUNTING.store(true, Relaxed);
}

/// How many more bytes are in use than at the start.
pub fn bytes() -> f64 {
    BYTES.load(Relaxed) as f64
}

pub fn stop() -> f64 {
    IS_COUNTING.store(false, Relaxed);
    bytes()
}
