//! A `Tube` whose reservation has lapsed can no longer change the job as its holder.

use std::time::{Duration, Instant};

use afterward::{ErrorKind, JobId, JobState::Ready, Queue, Tube};
use tokio::time::{sleep, sleep_until};

use crate::{
    site::{Site, backends},
    steps::{
        SECOND, assert_not_early, assert_not_held, assert_unknown, find_now, job, put_reserved,
        reserve, state, stats, tallies, until_state, worker_for,
    },
    stores::Store,
    support::MOMENT,
};

backends! {
    everywhere: [
        a_lapsed_holder_is_refused_while_the_job_is_ready,
        a_lapsed_holder_is_refused_while_another_has_the_job,
        a_lapsed_holder_deletes_a_ready_job_as_anybody_could,
        dropping_a_lapsed_holder_leaves_the_next_reservation,
    ],
    on_queues: [a_lapsed_holder_of_a_functions_job_is_refused],
}

/// As many holders as there are fenced commands. A `Tube` that is refused once forgets its
/// reservation, so only its first command meets the store's own fence.
const HOLDERS: usize = 6;

async fn is_refused(tube: &mut Tube, id: JobId, nth_command: usize) -> bool {
    let answer = match nth_command {
        0 => tube.complete(id).await,
        1 => tube.abort(id).await,
        2 => tube.fail(id, SECOND).await,
        3 => tube.release(id, 1, SECOND).await,
        4 => tube.bury(id, 1).await,
        _ => tube.touch(id).await,
    };
    answer.is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

async fn holders(site: &Site, ttr: Duration) -> Vec<(Tube, JobId)> {
    let mut holders = Vec::new();
    for mut tube in site.tubes::<HOLDERS>().await {
        let id = tube.put(job("a").ttr(ttr)).await.unwrap();
        tube.reserve_job(id).await.unwrap().unwrap();
        holders.push((tube, id));
    }
    holders
}

pub async fn a_lapsed_holder_is_refused_while_the_job_is_ready(site: Site) {
    let holders = holders(&site, site.moment()).await;
    // A sleep, since looking could be what makes the store notice.
    let lapsed = Instant::now() + site.moment() + MOMENT;
    for (nth, (mut tube, id)) in holders.into_iter().enumerate() {
        site.after_lapse(&mut tube, sleep_until(lapsed.into())).await;
        assert!(is_refused(&mut tube, id, nth).await, "command {nth}");
        assert_not_held(&mut tube, id).await;
        let stats = stats(&mut tube, id).await;
        assert_eq!((stats.state, stats.priority), (Ready, 1024));
        assert_eq!(tallies(&mut tube, id).await, [1, 1, 0, 0, 0]);
    }
}

pub async fn a_lapsed_holder_is_refused_while_another_has_the_job(site: Site) {
    let mut next = site.distant_tube().await;
    for (nth, (mut tube, id)) in holders(&site, SECOND).await.into_iter().enumerate() {
        site.after_lapse(&mut tube, until_state(&mut next, id, Ready)).await;
        let began = Instant::now();
        next.reserve_job(id).await.unwrap().unwrap();
        assert!(is_refused(&mut tube, id, nth).await, "command {nth}");
        assert_eq!(stats(&mut next, id).await.priority, 1024);
        if tube.delete(id).await.is_ok() || next.complete(id).await.is_err() {
            // Only a stall that let the second reservation lapse too excuses that.
            assert_not_early(began, SECOND);
        }
    }
}

pub async fn a_lapsed_holder_deletes_a_ready_job_as_anybody_could(site: Site) {
    let mut tube = site.tube().await;
    let id = tube.put(job("a").ttr(site.moment())).await.unwrap();
    reserve(&mut tube).await;
    until_state(&mut tube, id, Ready).await;
    tube.delete(id).await.unwrap();
    assert_unknown(&mut tube, id).await;
}

pub async fn dropping_a_lapsed_holder_leaves_the_next_reservation(site: Site) {
    let [mut tube, mut next] = site.tubes().await;
    let witness = put_reserved(&mut tube).await;
    let id = tube.put(job("a").ttr(SECOND)).await.unwrap();
    reserve(&mut tube).await;
    until_state(&mut tube, id, Ready).await;
    let began = Instant::now();
    reserve(&mut next).await;
    drop(tube);

    until_state(&mut next, witness, Ready).await;
    until_state(&mut next, id, Ready).await;
    assert_not_early(began, SECOND);
}

pub async fn a_lapsed_holder_of_a_functions_job_is_refused(store: Store) {
    let queue = store.queue(Queue::builder()).await;
    let mut tube = worker_for(&queue, "resize");
    let id = tube.put(job("a").function("resize").ttr(MOMENT)).await.unwrap();
    assert_eq!(find_now(&mut tube).await, Some(id));
    sleep(2 * MOMENT).await;
    assert_not_held(&mut tube, id).await;
    assert_eq!(state(&mut tube, id).await, Some(Ready));
    assert_eq!(tube.find().await.unwrap().unwrap().retries, 0);
}
