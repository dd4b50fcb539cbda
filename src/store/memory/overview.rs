//! What the memory store tells of all of its jobs together.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, SystemTime},
};

use super::{afterwards::Later, ordered::Entry, tracker::Tracker};
use crate::{
    engine::clock::nanos,
    error::Error,
    job::{JobId, JobState, activity::Totals},
    store::Group,
};

#[allow(clippy::unnecessary_wraps, reason = "a database's answers can fail")]
impl Tracker<'_> {
    /// It files no call, which would slow each of them down.
    pub fn breakdown(mut self, _cap: u64) -> Result<Vec<(Group, u64)>, Error> {
        self.schedule.catch_up();
        let (schedule, mut counts) = (&*self.schedule, Counter::default());
        let mut add = |state, entries: &mut dyn Iterator<Item = &Entry>| {
            counts.add_calls(state, entries);
        };
        add(JobState::Waiting, &mut schedule.waiting.iter());
        add(JobState::Ready, &mut schedule.ready.iter());
        schedule.slots.lines().for_each(|line| add(JobState::Ready, &mut line.iter()));
        for (_, running) in schedule.slots.iter().filter(|(_, running)| running.is_listed()) {
            counts.add(running.ctx.function(), running.ctx.tube(), JobState::Running, 1);
        }
        for line in schedule.catalog.lines().filter(|line| line.is_listed()) {
            for state in JobState::ALL {
                counts.add(&line.function, &line.tube, state, line.jobs(state).len() as u64);
            }
        }
        for ended in schedule.archive.iter() {
            let (function, tube, _) = ended.labels();
            counts.add(function, tube, ended.state(), 1);
        }
        Ok(counts.into_groups())
    }

    /// The second up to which the totals are whole, and those of the seconds before it.
    pub fn activity(mut self, _seconds: u64) -> Result<(u64, Vec<(u64, Totals)>), Error> {
        let built = self.schedule.wall_time(0).duration_since(SystemTime::UNIX_EPOCH);
        let (built, now) = (built.unwrap_or_default().as_secs(), self.schedule.read_time());
        let seconds = self.schedule.meter.get_or_insert_default().0.iter();
        let seconds = seconds.map(|&(second, totals)| (built + second, totals));
        Ok((built + Duration::from_nanos(now).as_secs(), seconds.collect()))
    }

    /// Deletes those of these jobs that have ended, and gives their number.
    pub fn purge(self, ids: &[JobId]) -> Result<u64, Error> {
        let own = ids.iter().filter(|id| id.origin == self.schedule.store().origin);
        let serials: HashSet<_> = own.map(|id| id.serial).collect();
        Ok(self.forget_ended(|serial, _| serials.contains(&serial)))
    }

    pub fn prune(mut self, age: Duration) -> u64 {
        let latest = self.schedule.read_time().checked_sub(nanos(age));
        self.forget_ended(|_, ended| Some(ended) <= latest)
    }

    fn forget_ended(mut self, is_meant: impl Fn(u64, u64) -> bool) -> u64 {
        let gone = self.schedule.archive.remove(|one| is_meant(one.serial, one.ended));
        let count = gone.len() as u64;
        self.schedule.afterwards.later.extend(gone.into_iter().map(Later::DropEnded));
        count
    }
}

/// Jobs come in runs of one group, which spares most of them the hashing.
#[derive(Default)]
struct Counter {
    groups: HashMap<Group, u64>,
    run: Option<(Group, u64)>,
}

impl Counter {
    fn add_calls(&mut self, state: JobState, entries: &mut dyn Iterator<Item = &Entry>) {
        for Entry { job, .. } in entries.filter(|entry| !entry.job.spec().is_one_off()) {
            self.add(job.spec().name, job.tube(), state, 1);
        }
    }

    fn add(&mut self, function: &str, tube: &str, state: JobState, more: u64) {
        match &mut self.run {
            _ if more == 0 => {}
            Some((group, count)) if (&*group.0, &*group.1, group.2) == (function, tube, state) => {
                *count += more;
            }
            Some((group, count)) => {
                match self.groups.get_mut(group) {
                    Some(total) => *total += *count,
                    None => _ = self.groups.insert(group.clone(), *count),
                }
                function.clone_into(&mut group.0);
                tube.clone_into(&mut group.1);
                (group.2, *count) = (state, more);
            }
            None => self.run = Some(((function.into(), tube.into(), state), more)),
        }
    }

    /// A group may come twice.
    fn into_groups(self) -> Vec<(Group, u64)> {
        self.groups.into_iter().chain(self.run).collect()
    }
}
