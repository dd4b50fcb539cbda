//! A queue as a whole: what it has, what it has done, and clearing out what has ended.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use crate::{
    error::{Error, ErrorKind},
    job::{Activity, JobCount, activity::Totals},
    queue::{Queue, on_store},
};

const LONGEST_SPAN: Duration = Duration::from_hours(1);

impl Queue {
    /// How many jobs each function has in each tube and state, ended ones included, in that order.
    ///
    /// Counting takes time for each job, so each count stops at `cap`. Use `u64::MAX` for none.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn breakdown(&self, cap: u64) -> Result<Vec<JobCount>, Error> {
        let (cap, mut groups) = (cap.max(1), BTreeMap::<_, u64>::new());
        for (group, count) in on_store!(self.memory(), tracker.breakdown(cap))? {
            *groups.entry(group).or_default() += count;
        }
        let count = |((function, tube, state), count): (_, u64)| JobCount {
            function,
            tube,
            state,
            count: count.min(cap),
            is_capped: count >= cap,
        };
        Ok(groups.into_iter().map(count).collect())
    }

    /// What the runners of all processes did in each `step` of the last `span`, oldest first. It lags
    /// by up to a step and two seconds.
    ///
    /// A queue in memory keeps no such record until this is first called.
    ///
    /// # Errors
    /// `InvalidInput` unless `step` is whole seconds and `span` is from one step to an hour. Those of
    /// the database.
    pub async fn activity(&self, span: Duration, step: Duration) -> Result<Vec<Activity>, Error> {
        if step.is_zero() || step.subsec_nanos() > 0 || !(step..=LONGEST_SPAN).contains(&span) {
            let message = format!(
                "activity is kept by the second for an hour, so it has no {span:?} in steps of {step:?}"
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let (step, steps) = (step.as_secs(), span.as_secs() / step.as_secs());
        let (end, seconds) = on_store!(self.memory(), tracker.activity((steps + 1) * step))?;
        let first = (end / step).saturating_sub(steps);
        let mut totals = vec![Totals::default(); steps as usize];
        for (second, more) in seconds {
            let index = (second / step).checked_sub(first);
            if let Some(own) = index.and_then(|index| totals.get_mut(index as usize)) {
                own.add(more);
            }
        }
        let time = |index| SystemTime::UNIX_EPOCH + Duration::from_secs(index * step);
        Ok(totals.into_iter().zip(first..).map(|(own, index)| own.at(time(index))).collect())
    }

    /// Deletes the jobs that ended longer ago than `age`, as workers do after the
    /// [retention](crate::Builder::retention), and gives their number. `progress` hears of each
    /// batch's.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn prune(
        &self,
        age: Duration,
        mut progress: impl FnMut(u64) + Send,
    ) -> Result<u64, Error> {
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            return sql.tracker.prune(age, &mut progress).await;
        }
        let count = self.memory().tracker().prune(age);
        progress(count);
        Ok(count)
    }
}
