//! Destroying a line, and dropping its handles.

use std::sync::{Arc, Weak};

use afterward::{Line, Queue, testing::fresh};

use crate::{
    desk::{Desk, MINUTE, listen},
    support::{AMPLE, HOUR},
};

#[tokio::test(start_paused = true)]
async fn destroying_reports_each_entry_once_and_stops_the_timer() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "yes"), ("b", "no"), ("a", "no")]);
    let heard = listen(&line);
    line.destroy();
    line.destroy();
    assert_eq!(heard.notes(), ["removed a yes", "removed b no", "removed a no", "updated "]);
    assert!(line.is_empty());

    line.add("late", "yes");
    line.pause();
    line.resume();
    line.set_interval(MINUTE).unwrap();
    assert!(!line.offer().await);
    assert_eq!(desk.asked_after(&queue, HOUR).await, 0);
}

/// A line that accepts every group, and what tells whether its handler is still held.
fn watched(queue: &Queue) -> (Line<u8, ()>, Weak<bool>) {
    let answer = Arc::new(true);
    let watch = Arc::downgrade(&answer);
    (Line::new(queue, None, move |_, ()| std::future::ready(*answer)).unwrap(), watch)
}

#[tokio::test(start_paused = true)]
async fn destroying_frees_a_line_whose_callback_holds_it() {
    let queue = fresh();
    let (line, handler) = watched(&queue);
    let held = Arc::new(line.clone());
    let callback = Arc::downgrade(&held);
    line.on_paused(move || held.resume());
    line.destroy();
    assert_eq!((handler.strong_count(), callback.strong_count()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn without_handles_it_serves_its_entries_and_then_ends() {
    let queue = fresh();
    let (line, handler) = watched(&queue);
    line.add(1, ());
    line.add(2, ());
    drop(line);
    for left in [1, 0] {
        queue.advance(MINUTE);
        queue.idle().await;
        assert_eq!(queue.drain(AMPLE).await.unwrap().line_entries, left);
        queue.resume();
    }
    assert_eq!(handler.strong_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_empty_line_without_handles_ends_by_its_next_tick() {
    let queue = fresh();
    let (_, handler) = watched(&queue);
    queue.advance(MINUTE);
    queue.idle().await;
    assert_eq!(handler.strong_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_paused_line_ends_with_its_last_handle() {
    let queue = fresh();
    let (line, handler) = watched(&queue);
    line.add(1, ());
    line.pause();
    drop(line);
    assert_eq!(handler.strong_count(), 0);
    assert_eq!(queue.drain(AMPLE).await.unwrap().line_entries, 0);
}

#[tokio::test(start_paused = true)]
async fn a_line_without_handles_ends_with_a_fresh_queue() {
    let queue = fresh();
    let (line, handler) = watched(&queue);
    line.add(1, ());
    drop((line, queue));
    tokio::task::yield_now().await;
    assert_eq!(handler.strong_count(), 0);
}
