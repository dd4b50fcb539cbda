//! Futures that are dropped at every point. No reservation here lapses and no `Tube` is dropped
//! early, so a job that a dropped future strands stays stranded.

use std::{cell::RefCell, future::poll_fn, pin::pin, task::Poll, time::Duration};

use afterward::{JobId, JobState, Put, Queue, Tube};
use futures::future::{join, join_all};
use tokio::time::{sleep, timeout};

use crate::{
    site::{Site, backends},
    steps::{
        id_of, job, jobs_in, no_runners, put, put_delayed, put_reserved, reserve, reserve_now,
        state, until, until_waiting, worker_for,
    },
    stores::Store,
    support::{HOUR, MOMENT, NOTE, counts},
};

backends! {
    everywhere: [
        a_reserve_dropped_at_any_poll_leaves_the_job_to_others,
        a_dropped_wait_keeps_the_tubes_reservations_and_selection,
        many_dropped_reserves_strand_and_double_nothing,
        a_reserve_by_id_dropped_at_any_poll_leaves_the_job_ready,
        other_dropped_commands_confuse_no_later_answer,
    ],
    on_queues: [
        many_dropped_finds_strand_and_double_nothing,
        dropped_finds_strand_no_call,
    ],
}

const JOBS: usize = 120;

/// Where a future is dropped.
#[derive(Clone, Copy, Debug)]
struct Cut {
    polls: usize,
    /// Whether it is dropped only once it is woken again, when its answer may be there unread.
    is_woken: bool,
}

impl Cut {
    fn all() -> impl Iterator<Item = Self> {
        (1..=8).flat_map(|polls| [false, true].map(|is_woken| Self { polls, is_woken }))
    }

    fn any() -> Self {
        Self { polls: 1 << fastrand::usize(..7), is_woken: fastrand::bool() }
    }

    /// A future that is not woken for a while is dropped then.
    async fn apply<T>(self, future: impl Future<Output = T>) -> Option<T> {
        let (mut future, mut left) = (pin!(future), self.polls);
        let polling = poll_fn(|context| {
            if left == 0 {
                return Poll::Ready(None);
            }
            left -= 1;
            match future.as_mut().poll(context) {
                Poll::Pending if left == 0 && !self.is_woken => Poll::Ready(None),
                poll => poll.map(Some),
            }
        });
        timeout(10 * MOMENT, polling).await.ok().flatten()
    }
}

pub async fn a_reserve_dropped_at_any_poll_leaves_the_job_to_others(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    for cut in Cut::all() {
        let id = put(&mut other, "a").await;
        match cut.apply(tube.reserve()).await {
            Some(job) => tube.delete(job.unwrap().id).await.unwrap(),
            // The first `Tube` stays silent, so it cannot be its next command that tidies up.
            None => {
                assert_eq!(reserve(&mut other).await, id, "{cut:?}");
                other.delete(id).await.unwrap();
            }
        }
    }
    assert_eq!(jobs_in(&mut tube).await, [0; 4]);
}

pub async fn a_dropped_wait_keeps_the_tubes_reservations_and_selection(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    tube.use_tube("mail").await.unwrap();
    tube.watch("mail").await.unwrap();
    let held = put_reserved(&mut tube).await;
    tokio::select! {
        answer = tube.reserve() => panic!("{answer:?}"),
        () = until_waiting(&mut other, 1) => {}
    }
    tube.touch(held).await.unwrap();
    until_waiting(&mut other, 0).await;
    let id = put(&mut tube, "a").await;
    assert_eq!(reserve_now(&mut other).await, None);
    assert_eq!(reserve_now(&mut tube).await, Some(id));
}

/// Workers `take` jobs, cut short at random, while `producing` trickles them in.
async fn assert_each_is_taken_once(
    workers: &mut [Tube],
    take: impl AsyncFn(&mut Tube) -> JobId,
    producing: impl Future<Output = Vec<JobId>>,
) {
    let taken = RefCell::new(Vec::new());
    let working = workers.iter_mut().map(async |tube| {
        while taken.borrow().len() < JOBS {
            if let Some(id) = Cut::any().apply(take(tube)).await {
                tube.complete(id).await.unwrap();
                taken.borrow_mut().push(id);
            }
            tokio::task::yield_now().await;
        }
    });
    let (mut made, _) = join(producing, join_all(working)).await;
    let mut taken = taken.into_inner();
    made.sort();
    taken.sort();
    assert_eq!(taken, made);
}

async fn trickle(mut make: impl AsyncFnMut() -> JobId) -> Vec<JobId> {
    let mut ids = Vec::new();
    for _ in 0..JOBS {
        ids.push(make().await);
        sleep(Duration::from_millis(fastrand::u64(..3))).await;
    }
    ids
}

async fn find(tube: &mut Tube) -> JobId {
    tube.find_timeout(HOUR).await.unwrap().unwrap().id
}

pub async fn many_dropped_reserves_strand_and_double_nothing(site: Site) {
    let (mut tube, mut workers) = (site.tube().await, site.tubes::<3>().await);
    let producing = trickle(async || put(&mut tube, "a").await);
    let take = async |tube: &mut Tube| tube.reserve().await.unwrap().id;
    assert_each_is_taken_once(&mut workers, take, producing).await;
    assert_eq!(jobs_in(&mut tube).await, [0; 4]);
}

pub async fn many_dropped_finds_strand_and_double_nothing(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut workers = [(); 3].map(|()| worker_for(&queue, "resize"));
    let producing = trickle(async || queue.tube().put(job("a").function("resize")).await.unwrap());
    assert_each_is_taken_once(&mut workers, find, producing).await;
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn dropped_finds_strand_no_call(store: Store) {
    let queue = store.queue(no_runners()).await;
    let mut workers = [(); 3].map(|()| worker_for(&queue, "note"));
    let producing = trickle(async || NOTE.on(&queue).call("a".into()).await.unwrap().id());
    // Less than the minute after which a stranded call would come back.
    let working = assert_each_is_taken_once(&mut workers, find, producing);
    timeout(Duration::from_secs(55), working).await.unwrap();
    assert_eq!(counts(&queue).await, [0; 4]);
}

pub async fn a_reserve_by_id_dropped_at_any_poll_leaves_the_job_ready(site: Site) {
    let [mut tube, mut other] = site.tubes().await;
    for cut in Cut::all() {
        let id = put(&mut other, "a").await;
        match cut.apply(tube.reserve_job(id)).await {
            Some(answer) => tube.delete(id_of(answer).unwrap()).await.unwrap(),
            None => until(true, async || other.delete(id).await.is_ok()).await,
        }
    }
    assert_eq!(jobs_in(&mut tube).await, [0; 4]);
}

pub async fn other_dropped_commands_confuse_no_later_answer(site: Site) {
    let mut tube = site.tube().await;
    let other = put_delayed(&mut tube, HOUR).await;
    for cut in Cut::all() {
        let held = put_reserved(&mut tube).await;
        cut.apply(tube.put(Put::new(vec![b'x'; 60_000]).delay(HOUR))).await;
        cut.apply(tube.peek(other)).await;
        cut.apply(tube.tubes()).await;
        cut.apply(tube.touch(held)).await;
        assert_eq!(id_of(tube.peek(held).await), Some(held), "{cut:?}");
        assert_eq!(state(&mut tube, held).await, Some(JobState::Running), "{cut:?}");

        // Whether or not it took effect, the job is not left reserved by nobody.
        cut.apply(tube.release(held, 1, HOUR)).await;
        until(true, async || tube.delete(held).await.is_ok()).await;
    }
}
