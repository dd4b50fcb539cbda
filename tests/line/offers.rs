//! One offer at a time.

use std::{
    future::{Ready, ready},
    sync::{Arc, OnceLock},
};

use afterward::{Line, testing::fresh};

use crate::{
    desk::{Crews, Desk, groups, record_log},
    support::DOUBLE,
};

#[tokio::test(start_paused = true)]
async fn the_first_group_accepted_leaves_and_ends_the_offer() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "no"), ("b", "yes"), ("c", "yes")]);
    assert!(line.offer().await);
    assert_eq!(desk.asked.notes(), ["a", "b"]);
    assert_eq!(groups(&line), ["a", "c"]);
}

#[tokio::test(start_paused = true)]
async fn an_offer_that_nobody_accepts_changes_nothing() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[]);
    assert!(!line.offer().await);
    line.add("a", "no");
    line.add("b", "no");
    assert!(!line.offer().await);
    assert_eq!(desk.asked.notes(), ["a", "b"]);
    assert_eq!(groups(&line), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn an_offer_from_a_position_does_not_wrap_around() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "yes"), ("b", "no"), ("c", "yes")]);
    assert!(line.offer_from(1).await);
    for position in [1, 2, usize::MAX] {
        assert!(!line.offer_from(position).await);
    }
    assert_eq!(desk.asked.notes(), ["b", "c", "b"]);
    assert_eq!(groups(&line), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn the_accepted_entry_leaves_and_not_the_groups_first() {
    let queue = fresh();
    let (line, _) = Desk::open(&queue, None, &[("a", "no"), ("a", "yes")]);
    assert!(line.offer().await);
    assert_eq!(line.entries(), [("a", "no")]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_or_a_panic_is_logged_and_the_next_group_is_tried() {
    let (log, queue) = (record_log(), fresh());
    let (line, _) = Desk::open(&queue, None, &[("a", "fail"), ("b", "panic"), ("c", "yes")]);
    assert!(line.offer().await);
    assert_eq!(groups(&line), ["a", "b"]);
    for cause in ["no server is free", "the handler broke"] {
        let lines = log.lines_with(&["ERROR", &format!("line={}", line.id()), cause]);
        assert_eq!(lines.len(), 1, "{:?}", log.lines_with(&[]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_may_panic_before_it_makes_its_future() {
    let queue = fresh();
    let handler = |group: u8, (): ()| -> Ready<bool> {
        assert_ne!(group, 1);
        ready(true)
    };
    let line = Line::new(&queue, None, handler).unwrap();
    line.add(1, ());
    line.add(2, ());
    assert!(line.offer().await);
    assert_eq!(line.entries(), [(1, ())]);
}

#[tokio::test]
async fn a_handler_may_call_a_function_and_await_it() {
    let queue = afterward::testing::fresh_from(afterward::Queue::builder().concurrency(1));
    let handler = |n: u64, twice: u64| async move {
        anyhow::Ok(DOUBLE.call(n).await?.wait().await? == twice)
    };
    let line = Line::fallible(&queue, None, handler).unwrap();
    line.add(2, 5);
    line.add(3, 6);
    assert!(line.offer().await);
    assert_eq!(line.entries(), [(2, 5)]);
}

/// A line whose handler gets the line.
fn reentrant<F: Future<Output = bool> + Send + 'static>(
    queue: &afterward::Queue,
    groups: &[&'static str],
    handler: fn(Crews, &'static str) -> F,
) -> Crews {
    let place = Arc::new(OnceLock::<Crews>::new());
    let own = place.clone();
    let line = Line::new(queue, None, move |group, _| handler(own.get().unwrap().clone(), group));
    let line = place.get_or_init(|| line.unwrap()).clone();
    for group in groups {
        line.add(group, "");
    }
    line
}

#[tokio::test(start_paused = true)]
async fn a_handler_may_rearrange_the_line() {
    let queue = fresh();
    let line = reentrant(&queue, &["a", "b", "c", "d"], |line, group| async move {
        if group == "a" {
            line.remove(&"a");
            line.remove(&"b");
        } else {
            line.insert(0, "new", "");
            line.set_job(&group, "changed");
        }
        group != "a"
    });
    assert!(line.offer().await);
    assert_eq!(groups(&line), ["new", "d"]);
}

#[tokio::test(start_paused = true)]
async fn an_offer_ends_although_its_handler_sends_each_group_to_the_back() {
    let queue = fresh();
    let line = reentrant(&queue, &["a", "b", "c"], |line, group| async move {
        line.remove(&group);
        line.add(group, "again");
        false
    });
    assert!(!line.offer().await);
    assert_eq!(line.entries(), [("a", "again"), ("b", "again"), ("c", "again")]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_removes_the_group_it_accepts_costs_no_other_its_place() {
    let queue = fresh();
    let line =
        reentrant(&queue, &["a", "a", "b"], |line, group| async move { line.remove(&group) });
    assert!(line.offer().await);
    assert_eq!(groups(&line), ["a", "b"]);
}

#[tokio::test]
async fn a_handler_may_offer_even_on_a_queue_with_one_slot() {
    let queue = afterward::testing::fresh_from(afterward::Queue::builder().concurrency(1));
    let line = reentrant(&queue, &["a", "b", "c"], |line, group| async move {
        group != "a" || line.offer().await
    });
    let offer = tokio::time::timeout(crate::support::AMPLE, line.offer());
    assert_eq!(offer.await, Ok(true));
    assert_eq!(groups(&line), ["c"]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_pauses_or_destroys_the_line_ends_the_offer() {
    let queue = fresh();
    let line = reentrant(&queue, &["pause", "destroy", "accept"], |line, group| async move {
        match group {
            "pause" => line.pause(),
            "destroy" => line.destroy(),
            _ => {}
        }
        group == "accept"
    });
    assert!(!line.offer().await);
    assert_eq!((line.is_paused(), line.len()), (true, 3));
    line.resume();
    assert!(!line.offer_from(1).await);
    assert!(line.is_empty());
}
