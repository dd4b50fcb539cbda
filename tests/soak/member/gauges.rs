//! What a member measures about itself: whether it is in touch with its database, and what it holds.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    collections::HashSet,
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use tokio::{runtime, time::sleep};

use super::{POOL_PATIENCE, functions::TICK, member, millis, queue, tell};
use crate::{
    ledger::{Event, Sample, Time},
    pool::Pool,
};

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Live bytes show a leak much sooner than resident pages do.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: It passes every request on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}

/// The pulse has a thread and a connection to itself, as the renewal of leases does. So whatever
/// keeps a process from renewing, a starved machine included, leaves a gap in the ledger.
pub fn start_pulse() {
    let Some(url) = &member().setup.url else { return };
    // It has no lease yet, so no silence counts before now.
    tell(Event::Pulse { began: Time::now() });
    let queues_runtime = runtime::Handle::current();
    let beat = async move {
        let pool = Pool::with_patience(url, 1, POOL_PATIENCE);
        loop {
            let began = Time::now();
            // A claim's answer must get through that runtime before its lease can be renewed.
            let _ = queues_runtime.spawn(async {}).await;
            if pool.pulse(member().setup.process).await.is_ok() {
                tell(Event::Pulse { began });
            }
            sleep(millis(250)).await;
        }
    };
    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    thread::spawn(move || runtime.block_on(beat));
}

pub async fn sample(sockets_at_start: u64) {
    loop {
        sleep(millis(500)).await;
        let Some(rows) = count_rows().await else { continue };
        tell(Event::Sampled(Sample {
            heap_kib: HEAP_BYTES.load(Relaxed) as u64 / 1024,
            resident_kib: resident_kib(),
            connections: count_connections() - sockets_at_start,
            rows,
        }));
    }
}

async fn count_rows() -> Option<u64> {
    if let Some(pool) = &member().pool {
        return pool.count_rows().await.ok();
    }
    let jobs = queue().jobs().limit(1000).all().await.unwrap();
    Some(jobs.iter().filter(|job| job.function != TICK.name()).count() as u64)
}

/// Without mapped files, since the program's own pages come and go.
fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// A connection is a socket, or on SQLite a descriptor of the write-ahead log.
pub fn count_connections() -> u64 {
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let targets = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
    let targets: Vec<_> = targets.map(|target| target.display().to_string()).collect();
    let sockets: HashSet<_> = targets.iter().filter(|name| name.starts_with("socket:")).collect();
    (sockets.len() + targets.iter().filter(|name| name.ends_with("-wal")).count()) as u64
}
