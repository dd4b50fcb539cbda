//! What happens while the handler has yet to answer.

use std::sync::{Arc, Mutex};

use afterward::{Line, testing::fresh};
use tokio::task::{JoinSet, yield_now};

use crate::desk::{Desk, groups, listen};

#[tokio::test]
async fn a_second_offer_passes_over_the_entry_that_the_first_has() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "slow yes"), ("b", "yes"), ("c", "no")]);
    let first = desk.offer_until(&line, "a").await;
    assert!(line.offer().await);
    assert_eq!(groups(&line), ["a", "c"]);
    desk.release();
    assert!(first.await.unwrap());
    assert_eq!(desk.asked.notes(), ["a", "b"]);
    assert_eq!(groups(&line), ["c"]);
}

#[tokio::test]
async fn an_offer_keeps_its_place_while_others_change_the_line() {
    let queue = fresh();
    let entries = [("a", "no"), ("b", "no"), ("c", "slow no"), ("d", "yes"), ("e", "no")];
    let (line, desk) = Desk::open(&queue, None, &entries);
    let offer = desk.offer_until(&line, "c").await;
    line.remove(&"a");
    line.remove(&"b");
    line.remove(&"d");
    line.insert(0, "late", "yes");
    line.insert(2, "later", "yes");
    line.set_job(&"e", "yes");
    desk.release();
    assert!(offer.await.unwrap());
    assert_eq!(desk.asked.notes(), ["a", "b", "c", "e"]);
    assert_eq!(groups(&line), ["late", "c", "later"]);
}

#[tokio::test]
async fn an_offer_goes_on_when_its_future_is_dropped() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "slow no"), ("b", "yes")]);
    let offer = desk.offer_until(&line, "a").await;
    offer.abort();
    assert!(offer.await.unwrap_err().is_cancelled());
    desk.release();
    queue.idle().await;
    assert_eq!(groups(&line), ["a"]);
}

#[tokio::test]
async fn a_pause_lets_the_current_group_be_accepted() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "slow yes"), ("b", "yes")]);
    let offer = desk.offer_until(&line, "a").await;
    line.pause();
    desk.release();
    assert!(offer.await.unwrap());
    assert_eq!(groups(&line), ["b"]);
}

#[tokio::test]
async fn an_entry_destroyed_during_its_offer_is_reported_once() {
    let queue = fresh();
    let (line, desk) = Desk::open(&queue, None, &[("a", "slow yes")]);
    let heard = listen(&line);
    let offer = desk.offer_until(&line, "a").await;
    line.destroy();
    desk.release();
    offer.await.unwrap();
    assert_eq!(heard.notes(), ["removed a slow yes", "updated "]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_offers_select_each_entry_once() {
    const TASKS: u32 = 8;
    const EACH: u32 = 250;
    let queue = fresh();
    let [accepted, removed] = [(); 2].map(|()| Arc::new(Mutex::new(Vec::new())));
    let (accepts, removes) = (accepted.clone(), removed.clone());
    let handler = move |group: u32, (): ()| {
        let accepts = accepts.clone();
        async move {
            yield_now().await;
            let is_accepted = fastrand::u8(..4) > 0;
            accepts.lock().unwrap().extend(is_accepted.then_some(group));
            is_accepted
        }
    };
    let line = Line::new(&queue, crate::support::HOUR, handler).unwrap();
    line.on_removed(move |group, ()| removes.lock().unwrap().push(*group));

    let tasks = JoinSet::from_iter((0..TASKS).map(|task| {
        let line = line.clone();
        async move {
            let mut selected = 0;
            for group in task * EACH..(task + 1) * EACH {
                line.insert(fastrand::usize(..8), group, ());
                selected += u32::from(line.offer().await);
            }
            while !line.is_empty() {
                selected += u32::from(line.offer().await);
            }
            selected
        }
    }));
    assert_eq!(tasks.join_all().await.into_iter().sum::<u32>(), TASKS * EACH);
    for groups in [accepted, removed] {
        let mut groups = groups.lock().unwrap();
        groups.sort_unstable();
        assert_eq!(*groups, Vec::from_iter(0..TASKS * EACH));
    }
}
