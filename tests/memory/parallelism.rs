//! No call holds up another while there is a slot and a thread for it.

use std::{
    collections::HashSet,
    hint,
    sync::{Arc, Condvar, Mutex},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use afterward::{Error, ErrorKind, JobContext, Queue};

use crate::support::{HOLD, NOTE, PATIENCE, Probe, probed, settle, soon};

/// Blocks threads until a number of calls have arrived.
#[derive(Default)]
struct Meeting {
    arrived: Mutex<u32>,
    changed: Condvar,
}

impl Meeting {
    /// Gives whether they all came.
    fn attend(&self, expected: u32) -> bool {
        let mut arrived = self.arrived.lock().unwrap();
        *arrived += 1;
        self.changed.notify_all();
        let waited = self.changed.wait_timeout_while(arrived, PATIENCE / 4, |n| *n < expected);
        !waited.unwrap().1.timed_out()
    }
}

#[afterward::func]
async fn block_until(ctx: JobContext, expected: u32) -> Result<bool, Error> {
    Probe::of(&ctx).note(expected);
    Ok(ctx.state::<Arc<Meeting>>()?.attend(expected))
}

#[afterward::func]
async fn call_and_block(ctx: JobContext, awaits_first: bool, millis: u64) -> Result<bool, Error> {
    if awaits_first {
        tokio::task::yield_now().await;
    }
    BLOCK_UNTIL.after(Duration::from_millis(millis)).call(2).await?;
    Ok(ctx.state::<Arc<Meeting>>()?.attend(2))
}

#[afterward::func]
async fn await_and_block(ctx: JobContext, expected: u32) -> Result<bool, Error> {
    tokio::task::yield_now().await;
    Ok(ctx.state::<Arc<Meeting>>()?.attend(expected))
}

/// The timer wakes it on the thread that polls tokio's timers.
#[afterward::func]
async fn sleep_and_block(ctx: JobContext) -> Result<bool, Error> {
    tokio::time::sleep(Duration::from_millis(50)).await;
    Ok(ctx.state::<Arc<Meeting>>()?.attend(2))
}

#[afterward::func(timeout = "200ms", retries = 0)]
async fn overrun() {
    std::future::pending().await
}

#[afterward::func(retries = 0)]
fn block_plainly(ctx: JobContext, expected: u32) -> Result<bool, Error> {
    assert!(tokio::runtime::Handle::try_current().is_ok());
    Ok(ctx.state::<Arc<Meeting>>()?.attend(expected))
}

#[afterward::func(retries = 0)]
async fn end_when_released(ctx: JobContext, succeeds: bool) -> Result<(), String> {
    Probe::of(&ctx).pass().await;
    if succeeds { Ok(()) } else { Err("out of luck".to_owned()) }
}

/// The threads that are inside [`crunch`], and whether two ever were at once.
#[derive(Default)]
struct Crunching {
    inside: HashSet<ThreadId>,
    has_overlapped: bool,
}

#[afterward::func]
async fn crunch(ctx: JobContext) -> Result<(), Error> {
    let shared = ctx.state::<Arc<Mutex<Crunching>>>()?;
    let mut crunching = shared.lock().unwrap();
    crunching.inside.insert(thread::current().id());
    crunching.has_overlapped |= crunching.inside.len() > 1;
    // Once the point is made, the remaining calls need not take any time.
    let work = Duration::from_micros(if crunching.has_overlapped { 0 } else { 300 });
    drop(crunching);
    let began = Instant::now();
    while began.elapsed() < work {
        hint::spin_loop();
    }
    shared.lock().unwrap().inside.remove(&thread::current().id());
    Ok(())
}

#[afterward::func(concurrency = 2)]
async fn hold_in_pairs(ctx: JobContext, number: u32) {
    Probe::of(&ctx).note(number);
    Probe::of(&ctx).pass().await;
}

fn with_meeting() -> (Queue, Probe) {
    probed(|builder| builder.state(Arc::<Meeting>::default()))
}

#[tokio::test(start_paused = true)]
async fn awaiting_calls_overlap_up_to_the_default_concurrency() {
    let (queue, probe) = probed(|builder| builder);
    HOLD.on(&queue).call_many(0..1100).await.unwrap();
    settle().await;
    assert_eq!(probe.seen().len(), 1024);
    probe.release(10);
    settle().await;
    assert_eq!(probe.seen().len(), 1034);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn awaiting_calls_overlap_on_several_threads() {
    let (queue, probe) = probed(|builder| builder);
    for number in 0..500 {
        HOLD.on(&queue).call(number).await.unwrap();
    }
    probe.until_seen(500).await;
    assert_eq!(queue.counts().await.unwrap().running, 500);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn blocked_threads_strand_no_call_that_was_ready_behind_them() {
    let (queue, _) = with_meeting();
    for ticket in BLOCK_UNTIL.on(&queue).call_many([4; 4]).await.unwrap() {
        assert!(ticket.wait().await.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_blocked_thread_strands_no_call_that_is_made_later() {
    let (queue, probe) = with_meeting();
    let blocked = BLOCK_UNTIL.on(&queue).call(2).await.unwrap();
    probe.until_seen(1).await;
    BLOCK_UNTIL.on(&queue).call(2).await.unwrap();
    assert!(blocked.wait().await.unwrap());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_function_that_blocks_does_not_strand_its_own_call() {
    for awaits_first in [false, true] {
        let (queue, _) = with_meeting();
        let ticket = CALL_AND_BLOCK.on(&queue).call(awaits_first, 0).await.unwrap();
        assert!(ticket.wait().await.unwrap(), "awaits first: {awaits_first}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_function_that_blocks_does_not_strand_its_own_delayed_call() {
    let (queue, _) = with_meeting();
    let ticket = CALL_AND_BLOCK.on(&queue).call(false, 5).await.unwrap();
    assert!(ticket.wait().await.unwrap());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_function_that_awaits_and_then_blocks_does_not_strand_its_own_delayed_call() {
    let (queue, _) = with_meeting();
    let ticket = CALL_AND_BLOCK.on(&queue).call(true, 5).await.unwrap();
    assert!(ticket.wait().await.unwrap());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_function_that_awaits_and_then_blocks_strands_no_ready_call() {
    let (queue, _) = with_meeting();
    for ticket in AWAIT_AND_BLOCK.on(&queue).call_many([2; 2]).await.unwrap() {
        assert!(ticket.wait().await.unwrap());
    }
}

#[tokio::test]
async fn plain_fns_overlap_even_on_a_runtime_with_one_thread() {
    let (queue, _) = with_meeting();
    for ticket in BLOCK_PLAINLY.on(&queue).call_many([8; 8]).await.unwrap() {
        assert!(ticket.wait().await.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn heavy_calls_run_on_several_threads_at_once() {
    let crunching = Arc::new(Mutex::new(Crunching::default()));
    let queue = Queue::builder().state(crunching.clone()).build().unwrap();
    CRUNCH.on(&queue).call_many([(); 10_000]).await.unwrap();
    queue.drain(PATIENCE).await.unwrap();
    assert!(crunching.lock().unwrap().has_overlapped);
}

#[tokio::test]
async fn a_backlog_leaves_the_programs_own_tasks_a_turn() {
    let (queue, probe) = probed(|builder| builder);
    NOTE.on(&queue).call_many(0..50_000).await.unwrap();
    while probe.seen().is_empty() {
        tokio::task::yield_now().await;
    }
    assert!(probe.seen().len() < 50_000);
}

#[tokio::test(start_paused = true)]
async fn a_function_at_its_limit_holds_back_no_other() {
    // One slot is left, which the held-back calls must not take.
    let (queue, probe) = probed(|builder| builder.concurrency(3));
    HOLD_IN_PAIRS.on(&queue).priority(0).call_many(0..100).await.unwrap();
    soon(NOTE.on(&queue).call(100).await.unwrap().wait()).await.unwrap();
    assert_eq!(probe.seen(), [0, 1, 100]);

    probe.release(1);
    settle().await;
    assert_eq!(probe.seen(), [0, 1, 100, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_functions_limit_is_counted_for_each_queue() {
    let queues = [probed(|builder| builder), probed(|builder| builder)];
    for (queue, probe) in &queues {
        HOLD_IN_PAIRS.on(queue).call_many(0..3).await.unwrap();
        settle().await;
        assert_eq!(probe.seen(), [0, 1]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_function_that_sleeps_and_then_blocks_stalls_no_deadline_delay_or_timeout() {
    let later = Duration::from_millis(200);
    for timer in ["deadline", "delay", "timeout"] {
        let (queue, _) = with_meeting();
        let blocked = SLEEP_AND_BLOCK.on(&queue).call().await.unwrap();
        match timer {
            "deadline" => {
                assert_eq!(queue.drain(later).await.unwrap_err().kind(), ErrorKind::DeadlineMissed);
            }
            "delay" => NOTE.on(&queue).after(later).call(0).await.unwrap().wait().await.unwrap(),
            _ => drop(OVERRUN.on(&queue).call().await.unwrap().wait().await.unwrap_err()),
        }
        BLOCK_UNTIL.on(&queue).call(2).await.unwrap();
        assert!(blocked.wait().await.unwrap(), "the {timer} waited for the blocked thread");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_idle_queue_wakes_no_thread() {
    let (queue, _) = probed(|builder| builder);
    NOTE.on(&queue).after(PATIENCE).call(0).await.unwrap();
    NOTE.on(&queue).call(1).await.unwrap().wait().await.unwrap();
    let metrics = tokio::runtime::Handle::current().metrics();
    let parks = || metrics.worker_park_count(0) + metrics.worker_park_count(1);
    let stays_asleep = |_| {
        let before = parks();
        thread::sleep(Duration::from_millis(200));
        parks() == before
    };
    assert!((0..20).any(stays_asleep));
}

#[tokio::test]
async fn plain_fns_outnumber_the_blocking_pool_and_leave_room_on_it() {
    let (queue, _) = with_meeting();
    let tickets = BLOCK_PLAINLY.on(&queue).call_many([601; 600]).await.unwrap();
    while queue.counts().await.unwrap().running < 600 {
        settle().await;
    }
    tokio::task::spawn_blocking(|| ()).await.unwrap();
    BLOCK_PLAINLY.on(&queue).call(601).await.unwrap();
    for ticket in tickets {
        assert!(ticket.wait().await.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_tickets_waiter_is_not_stranded_behind_the_next_call() {
    for succeeds in [true, false] {
        let meeting = Arc::<Meeting>::default();
        let (queue, probe) = probed(|builder| builder.state(meeting.clone()).concurrency(1));
        let first = END_WHEN_RELEASED.on(&queue).call(succeeds).await.unwrap();
        let blocked = BLOCK_UNTIL.on(&queue).call(2).await.unwrap();
        let waiter = tokio::spawn(async move {
            tokio::join!(first.wait(), async { probe.release(1) }).0.is_ok()
        });
        assert_eq!(waiter.await.unwrap(), succeeds);
        meeting.attend(2);
        assert!(blocked.wait().await.unwrap(), "succeeds: {succeeds}");
    }
}
