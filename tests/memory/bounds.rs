//! Capacity and the bound on buried calls.

use std::thread;

use afterward::{ErrorKind, Queue};

use crate::support::{
    DAY, DOOMED, FAIL_ONCE, HOLD, HOUR, NOTE, PATIENCE, assert_mentions, cut_notes, probed, settle,
    soon,
};

#[tokio::test(start_paused = true)]
async fn running_ready_and_waiting_calls_all_take_room() {
    let (queue, probe) = probed(|builder| builder.capacity(3).concurrency(1));
    HOLD.on(&queue).call(1).await.unwrap();
    NOTE.on(&queue).call(2).await.unwrap();
    NOTE.on(&queue).after(DAY).call(3).await.unwrap();
    probe.until_seen(1).await;

    let error = NOTE.on(&queue).call(4).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Full);
    assert_mentions(&error, "Builder::capacity");
    assert_eq!(queue.spawn(async {}).unwrap_err().kind(), ErrorKind::Full);

    probe.release(1);
    assert_eq!(cut_notes(&queue.drain(PATIENCE).await.unwrap()), [3]);
    assert_eq!(probe.seen(), [1, 2]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn racing_callers_fill_the_queue_exactly_and_lose_nothing() {
    for capacity in [1, 7, 5000] {
        let (queue, _) = probed(|builder| builder.capacity(capacity));
        let note = NOTE.on(&queue).after(DAY);
        let fill = |first: u32| -> Vec<u32> {
            (first..first + 10_000).take_while(|&number| note.call_sync(number).is_ok()).collect()
        };
        let mut accepted = thread::scope(|scope| {
            let callers = [0, 10_000, 20_000, 30_000].map(|first| scope.spawn(move || fill(first)));
            callers.map(|caller| caller.join().unwrap()).concat()
        });
        assert_eq!(accepted.len(), capacity);

        let mut cut = cut_notes(&queue.drain(PATIENCE).await.unwrap());
        accepted.sort_unstable();
        cut.sort_unstable();
        assert_eq!(cut, accepted);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_call_has_freed_its_room_by_the_time_its_ticket_resolves() {
    let (queue, probe) = probed(|builder| builder.capacity(1));
    for number in 0..200 {
        soon(NOTE.on(&queue).call(number).await.unwrap().wait()).await.unwrap();
        soon(DOOMED.on(&queue).call().await.unwrap().wait()).await.unwrap_err();
    }
    assert_eq!(probe.seen().len(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_drain_frees_the_room_of_what_it_cuts() {
    let (queue, _) = probed(|builder| builder.capacity(2));
    for _ in 0..2 {
        NOTE.on(&queue).after(DAY).call_many([1, 2]).await.unwrap();
        assert_eq!(cut_notes(&queue.drain(PATIENCE).await.unwrap()), [1, 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_keeps_its_place_in_a_full_queue() {
    let (queue, _) = probed(|builder| builder.capacity(1));
    let ticket = FAIL_ONCE.on(&queue).call().await.unwrap();
    settle().await;
    assert_eq!(NOTE.on(&queue).call(1).await.unwrap_err().kind(), ErrorKind::Full);
    tokio::time::sleep(2 * HOUR).await;
    assert_eq!(soon(ticket.wait()).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_bulk_call_is_accepted_whole_or_not_at_all() {
    let (queue, probe) = probed(|builder| builder.capacity(5));
    let note = NOTE.on(&queue);
    note.call(0).await.unwrap();
    assert_eq!(note.call_many(10..15).await.unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(note.call_many(1..5).await.unwrap().len(), 4);
    assert!(note.call_many([]).await.unwrap().is_empty());
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!(probe.seen(), [0, 1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_restore_past_the_capacity_gives_the_rest_back() {
    let (large, _) = probed(|builder| builder);
    let (small, _) = probed(|builder| builder.capacity(2));
    NOTE.on(&large).after(DAY).call_many(1..=3).await.unwrap();

    let error = small.restore(large.drain(PATIENCE).await.unwrap().cancelled).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Full);
    large.restore(error.into_cancelled()).await.unwrap();
    assert_eq!(cut_notes(&small.drain(PATIENCE).await.unwrap()), [1, 2]);
    assert_eq!(cut_notes(&large.drain(PATIENCE).await.unwrap()), [3]);
}

#[tokio::test(start_paused = true)]
async fn only_the_newest_buried_calls_are_kept_and_every_ticket_hears() {
    for kept in [0, 2] {
        let (queue, _) = probed(|builder| builder.max_buried(kept));
        let tickets = DOOMED.on(&queue).call_many([(); 5]).await.unwrap();
        queue.drain(PATIENCE).await.unwrap();

        let buried: Vec<_> = queue.buried(10).await.unwrap().iter().map(|call| call.id).collect();
        assert_eq!(buried, Vec::from_iter(tickets[5 - kept..].iter().map(|ticket| ticket.id())));
        for ticket in tickets {
            assert_mentions(&soon(ticket.wait()).await.unwrap_err(), "out of luck");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_kick_into_a_full_queue_leaves_the_call_buried() {
    let (queue, _) = probed(|builder| builder.capacity(1));
    let ticket = DOOMED.on(&queue).call().await.unwrap();
    soon(ticket.wait()).await.unwrap_err();
    NOTE.on(&queue).after(DAY).call(1).await.expect("a buried call takes no room");

    assert_eq!(queue.kick(ticket.id()).await.unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(queue.buried(10).await.unwrap()[0].id, ticket.id());
}

#[tokio::test]
async fn a_capacity_of_zero_fails_the_build() {
    let error = Queue::builder().capacity(0).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_mentions(&error, "at least 1");
}

#[tokio::test(start_paused = true)]
async fn the_largest_bounds_work() {
    let (queue, probe) = probed(|builder| {
        builder.capacity(usize::MAX).concurrency(usize::MAX).max_buried(usize::MAX)
    });
    NOTE.on(&queue).call_many([1, 2]).await.unwrap();
    DOOMED.on(&queue).call().await.unwrap();
    queue.drain(PATIENCE).await.unwrap();
    assert_eq!((probe.seen(), queue.counts().await.unwrap().buried), (vec![1, 2], 1));
}
