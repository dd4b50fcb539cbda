//! The order of a listing, and its pages.

use std::collections::HashSet;

use afterward::{Cursor, JobState::*, Queue};
use futures::future::join_all;

use crate::{site::*, stores::suite};

suite!(everywhere: [
    jobs_that_keep_changing_state_are_never_missed,
    unfinished_jobs_come_newest_first_and_then_the_latest_to_end,
    a_page_has_a_hundred_jobs_and_running_has_them_all,
    running_jobs_are_found_behind_hundreds_of_newer_ones,
    a_reader_misses_no_job_that_ends_or_moves_between_its_pages,
]);

pub async fn unfinished_jobs_come_newest_first_and_then_the_latest_to_end(site: Site) {
    let mut jobs = vec![site.create().await, site.run().await.0, site.schedule().await.0];
    jobs.extend([site.create().await, site.bury().await, site.create().await]);
    for n in [3, 0, 5] {
        jobs[n].abort("").await.unwrap();
        // Longer than any store's clock takes to tick.
        tokio::time::sleep(MOMENT).await;
    }
    let expected = [4, 2, 1, 5, 0, 3].map(|n| jobs[n].id());
    assert_eq!(ids_of(&site.queue.jobs().all().await.unwrap()), expected);

    let first = site.queue.jobs().limit(3).page().await.unwrap();
    let text = serde_json::to_string(&first.next.unwrap()).unwrap();
    let cursor: Cursor = serde_json::from_str(&text).unwrap();
    let last = site.distant().await.jobs().after(cursor).limit(3).page().await.unwrap();
    assert_eq!((ids_of(&last.jobs), last.next), (expected[3..].to_vec(), None));
}

pub async fn a_page_has_a_hundred_jobs_and_running_has_them_all(store: Store) {
    let site = Site::new(store, Queue::builder().concurrency(2000)).await;
    HOLD.on(&site.queue).call_many(vec![(); 1050]).await.unwrap();
    site.probe.until_notes(1050).await;
    site.schedule().await;

    assert_eq!(site.queue.jobs().page().await.unwrap().jobs.len(), 100);
    let running = site.queue.running().await.unwrap();
    assert_eq!((running.len(), site.queue.count(Running).await.unwrap()), (1050, 1050));
    assert!(running.is_sorted_by(|a, b| a.id > b.id));
}

pub async fn running_jobs_are_found_behind_hundreds_of_newer_ones(site: Site) {
    HOLD.on(&site.queue).call_many(vec![(); 6]).await.unwrap();
    site.probe.until_notes(6).await;
    DOUBLE.on(&site.queue).after(HOUR).call_many(0..400).await.unwrap();

    for listing in [site.queue.jobs().state(Running), site.queue.jobs().function("hold")] {
        let first = listing.clone().limit(4).page().await.unwrap();
        assert_eq!((first.jobs.len(), first.next.is_some()), (4, true));
        let last = listing.after(first.next).page().await.unwrap();
        assert_eq!((last.jobs.len(), last.next), (2, None));
    }
}

pub async fn a_reader_misses_no_job_that_ends_or_moves_between_its_pages(site: Site) {
    let mut jobs = join_all((0..30).map(|_| site.create())).await;
    let mut unseen: HashSet<_> = jobs.iter().map(|job| job.id()).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut jobs);
    let mut listing = site.queue.jobs().limit(3);
    loop {
        let page = listing.page().await.unwrap();
        unseen.retain(|id| !ids_of(&page.jobs).contains(id));
        let Some(next) = page.next else { break };
        listing = listing.after(next);
        if let (Some(ends), Some(starts)) = (jobs.pop(), jobs.pop()) {
            ends.expire().await.unwrap();
            starts.start().await.unwrap();
        }
        site.create().await;
    }
    assert_eq!(unseen, HashSet::new());
}

#[afterward::func]
async fn restless() -> Result<(), afterward::Error> {
    Err(afterward::Error::retry_after(std::time::Duration::from_millis(1)))
}

pub async fn jobs_that_keep_changing_state_are_never_missed(site: Site) {
    RESTLESS.on(&site.queue).owner(KEY).call_many([(); 4]).await.unwrap();
    for _ in 0..30 {
        assert_eq!(site.queue.jobs().owner(KEY).all().await.unwrap().len(), 4);
    }
}
