//! Finds the jobs that have ended since the last look.
//!
//! 1. A job's end is timed before it is committed, so jobs appear a little out of order. Each look
//!    therefore reads back to a floor, which trails the newest end by at least `COMMIT_TIME`.
//! 2. Every job from the floor on that has been given out is in `seen`, so none comes twice.
//! 3. Times of the database are never compared with this machine's.

use std::{
    collections::HashMap,
    time::{Duration, Instant, SystemTime},
};

use afterward::{Error, JobId, JobInfo, Jobs};

use crate::list::LARGEST_PAGE;

const COMMIT_TIME: Duration = Duration::from_secs(3);
/// Small, since most looks find little.
const FIRST_PAGE: usize = 20;

pub struct Endings {
    /// One for each final state.
    listings: Vec<Jobs>,
    floor: SystemTime,
    /// The next floor, and when it was the newest end.
    mark: (SystemTime, Instant),
    seen: HashMap<JobId, SystemTime>,
}

fn ended(job: &JobInfo) -> SystemTime {
    job.ended_at.unwrap_or(SystemTime::UNIX_EPOCH)
}

impl Endings {
    /// Also gives the `last` jobs to have ended, oldest first.
    pub async fn start(listings: Vec<Jobs>, last: usize) -> Result<(Self, Vec<JobInfo>), Error> {
        let mut jobs = Vec::new();
        for listing in &listings {
            jobs.append(&mut listing.clone().limit(last.max(1)).page().await?.jobs);
        }
        jobs.sort_by_key(|job| (ended(job), job.id));
        // Just past the newest, since others that ended with it are not news either.
        let floor =
            jobs.last().map_or(SystemTime::UNIX_EPOCH, |job| ended(job) + Duration::from_micros(1));
        jobs.drain(..jobs.len().saturating_sub(last));
        Ok((Self { listings, floor, mark: (floor, Instant::now()), seen: HashMap::new() }, jobs))
    }

    /// Oldest first. After an error, the next look finds what this one would have.
    pub async fn next(&mut self) -> Result<Vec<JobInfo>, Error> {
        let (is_mark_settled, mut jobs) = (self.mark.1.elapsed() >= COMMIT_TIME, Vec::new());
        for listing in &self.listings {
            let mut listing = listing.clone().limit(FIRST_PAGE);
            loop {
                let page = listing.page().await?;
                let is_past_floor = page.jobs.last().is_some_and(|job| ended(job) < self.floor);
                let is_new =
                    |job: &JobInfo| ended(job) >= self.floor && !self.seen.contains_key(&job.id);
                jobs.extend(page.jobs.into_iter().filter(is_new));
                let Some(next) = page.next.filter(|_| !is_past_floor) else { break };
                listing = listing.after(next).limit(LARGEST_PAGE);
            }
        }
        jobs.sort_by_key(|job| (ended(job), job.id));
        self.seen.extend(jobs.iter().map(|job| (job.id, ended(job))));
        if is_mark_settled {
            self.floor = self.mark.0;
            self.seen.retain(|_, ended| *ended >= self.floor);
            self.mark = (self.seen.values().copied().max().unwrap_or(self.floor), Instant::now());
        }
        Ok(jobs)
    }
}
