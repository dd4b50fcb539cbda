//! Finding jobs.

use std::{fmt, sync::Arc};

use crate::{
    error::{Error, ErrorKind},
    job::{Cursor, Filter, JobInfo, JobState, Owner, Snapshot, hand::PLAIN, names},
    queue::{Queue, on_store},
    store::memory::Memory,
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

/// A listing of a queue's jobs, from [`Queue::jobs`]. Its filters all apply together.
///
/// Unfinished jobs come first, newest first. Those that have ended follow, latest end first. A job
/// that ends while its listing is read may be on two pages.
#[derive(Clone)]
#[must_use = "nothing is read until `page` or `all` is awaited"]
pub struct Jobs {
    pub(super) memory: Arc<Memory>,
    pub(super) filter: Filter,
    limit: usize,
}

/// One page of a [`Jobs`] listing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// It may be short, or even empty, if jobs changed as it was read.
    pub jobs: Vec<JobInfo>,
    /// For [`Jobs::after`], unless this is the last page.
    pub next: Option<Cursor>,
}

impl Queue {
    /// All calls, tubes' jobs and outside work that the queue keeps, to be filtered and read in
    /// pages.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
    /// # let queue = afterward::testing::fresh();
    /// let buried = queue.jobs().state(afterward::JobState::Buried).function("welcome");
    /// let page = buried.clone().limit(20).page().await?;
    /// let rest = buried.after(page.next).page().await?;
    /// # Ok(()) }
    /// ```
    pub fn jobs(&self) -> Jobs {
        Jobs { memory: self.shared_memory(), filter: Filter::default(), limit: DEFAULT_PAGE }
    }

    /// Every job that is running now, newest first.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn running(&self) -> Result<Vec<JobInfo>, Error> {
        self.jobs().state(JobState::Running).all().await
    }

    /// How many jobs are in this state. Unlike [`counts`](Self::counts), it knows the final states.
    /// A database counts the entries of an index.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn count(&self, state: JobState) -> Result<u64, Error> {
        on_store!(self.memory(), tracker.count(state))
    }
}

impl Jobs {
    /// Only jobs in this state.
    pub fn state(mut self, state: JobState) -> Self {
        self.filter.state = Some(state);
        self
    }

    /// Only the jobs of this function, and outside work of this type. With `""`, plain jobs.
    pub fn function(mut self, name: impl Into<String>) -> Self {
        self.filter.function = Some(name.into());
        self
    }

    /// Only jobs in this tube.
    pub fn tube(mut self, name: impl Into<String>) -> Self {
        self.filter.tube = Some(name.into());
        self
    }

    /// Only this owner's jobs.
    pub fn owner(mut self, owner: impl AsRef<str>) -> Self {
        self.filter.owner = Some(Owner::of(owner.as_ref()));
        self
    }

    /// Goes on from a page's [`next`](Page::next). With `None`, starts from the beginning.
    pub fn after(mut self, cursor: impl Into<Option<Cursor>>) -> Self {
        self.filter.after = cursor.into();
        self
    }

    /// The most jobs on a page: 100 by default, and from 1 to 1,000.
    pub fn limit(mut self, jobs: usize) -> Self {
        self.limit = jobs;
        self
    }

    /// Reads one page.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name or limit, and those of the database.
    pub async fn page(&self) -> Result<Page, Error> {
        self.check()?;
        let (snapshots, next) = on_store!(self.memory, tracker.list(&self.filter, self.limit))?;
        let jobs = snapshots.into_iter().map(Snapshot::into_info).collect::<Result<_, _>>()?;
        Ok(Page { jobs, next })
    }

    /// Reads every page.
    ///
    /// # Errors
    /// As for [`page`](Self::page).
    pub async fn all(&self) -> Result<Vec<JobInfo>, Error> {
        let (mut listing, mut jobs) = (self.clone().limit(LARGEST_PAGE), Vec::new());
        loop {
            let mut page = listing.page().await?;
            jobs.append(&mut page.jobs);
            let Some(next) = page.next else { return Ok(jobs) };
            listing = listing.after(next);
        }
    }

    fn check(&self) -> Result<(), Error> {
        let Filter { function, tube, .. } = &self.filter;
        function.iter().filter(|name| *name != PLAIN).try_for_each(|n| names::check_function(n))?;
        tube.as_deref().map_or(Ok(()), names::check_tube)?;
        if (1..=LARGEST_PAGE).contains(&self.limit) {
            return Ok(());
        }
        let message = format!("a page has 1 to {LARGEST_PAGE} jobs, and not {}", self.limit);
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}

impl fmt::Debug for Jobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jobs").field("filter", &self.filter).field("limit", &self.limit).finish()
    }
}
