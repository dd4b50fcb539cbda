//! Drains and shutdowns, in real time on every store.

use afterward::{ErrorKind, Line, Queue};

use crate::{
    desk::{Desk, groups},
    stores::{Store, suite},
    support::{AMPLE, DOUBLE, HOUR, MOMENT, assert_error, linger, spawn_drain},
};

suite!(everywhere: [
    it_waits_for_the_timers_offer_and_counts_what_is_left,
    it_waits_for_a_manual_offer,
    the_timer_sleeps_until_the_program_asks_again,
    the_timer_goes_on_after_a_missed_deadline,
    a_shutdown_stops_the_offer_and_leaves_the_entries,
    a_handler_cannot_drain_its_own_queue,
]);

async fn it_waits_for_the_timers_offer_and_counts_what_is_left(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (line, desk) = Desk::open(&queue, HOUR, &[("a", "slow no"), ("b", "yes"), ("c", "no")]);
    line.set_interval(MOMENT).unwrap();
    let (_other, _) = Desk::open(&queue, HOUR, &[("d", "yes")]);
    Desk::open(&queue, HOUR, &[("e", "yes")]).0.destroy();
    desk.asked.until_note("a").await;

    let drain = spawn_drain(&queue, AMPLE);
    linger().await;
    assert!(!drain.is_finished());
    desk.release();
    let drained = drain.await.unwrap().unwrap();
    assert_eq!(drained.line_entries, 3);
    assert_eq!((drained.cancelled.len(), drained.cancelled_futures), (0, 0));
    assert_eq!(groups(&line), ["a", "c"]);
}

async fn it_waits_for_a_manual_offer(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (line, desk) = Desk::open(&queue, HOUR, &[("a", "slow yes"), ("b", "yes")]);
    let offer = desk.offer_until(&line, "a").await;
    let drain = spawn_drain(&queue, AMPLE);
    linger().await;
    assert!(!drain.is_finished());
    desk.release();
    assert_eq!(drain.await.unwrap().unwrap().line_entries, 1);
    assert!(offer.await.unwrap());
}

async fn the_timer_sleeps_until_the_program_asks_again(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (line, desk) = Desk::open(&queue, MOMENT / 5, &[("a", "no")]);
    for way in ["resume", "call", "restore"] {
        queue.drain(AMPLE).await.unwrap();
        let before = desk.asked.notes().len();
        line.add("b", "no");
        line.remove(&"b");
        linger().await;
        assert_eq!(desk.asked.notes().len(), before, "before the {way}");
        match way {
            "resume" => queue.resume(),
            "call" => drop(DOUBLE.on(&queue).call(1).await.unwrap()),
            _ => queue.restore(Vec::new()).await.unwrap(),
        }
        desk.asked.until_notes(before + 2).await;
    }
}

async fn the_timer_goes_on_after_a_missed_deadline(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (_line, desk) = Desk::open(&queue, MOMENT, &[("a", "slow no")]);
    desk.asked.until_note("a").await;
    let error = queue.drain(MOMENT).await.unwrap_err();
    let drained = error.drained().unwrap();
    assert_eq!((drained.running.len(), drained.line_entries), (1, 1));
    desk.release();
    desk.asked.until_notes(3).await;
}

async fn a_shutdown_stops_the_offer_and_leaves_the_entries(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let (line, desk) = Desk::open(&queue, HOUR, &[("a", "slow yes"), ("b", "yes")]);
    let offer = desk.offer_until(&line, "a").await;
    let error = queue.shutdown(MOMENT).await.unwrap_err();
    assert_eq!(error.drained().unwrap().line_entries, 2);
    assert!(!offer.await.unwrap());

    assert!(!line.offer_from(1).await);
    assert_eq!(groups(&line), ["a", "b"]);
    assert_error(Line::new(&queue, None, |(), ()| async { true }), ErrorKind::Closed, &[]);
}

async fn a_handler_cannot_drain_its_own_queue(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let own = queue.clone();
    let is_refused = move |(), ()| {
        let queue = own.clone();
        async move { queue.drain(AMPLE).await.is_err_and(|error| error.drained().is_none()) }
    };
    let line = Line::new(&queue, HOUR, is_refused).unwrap();
    line.add((), ());
    assert!(line.offer().await);
}
