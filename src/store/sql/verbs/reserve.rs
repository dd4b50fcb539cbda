//! Finds the ready jobs that tubes want, and reserves them.

use std::{collections::BTreeSet, time::Duration};

use super::{
    CALL, HELD, PUT, RUNNING, WAITING,
    by_hand::{Moved, columns_for},
    claim::{LINES_A_STATEMENT, Line, Place, union},
    duration,
    upkeep::BATCH,
};
use crate::{
    error::Error,
    job::{
        hand::{PLAIN, Verb, Want},
        names::DEFAULT_TUBE,
    },
    store::sql::{database::Database, link::Link, script::Script},
};

/// Something that must be done to jobs as time passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    /// For the jobs of this kind and state.
    MakeReady(i64, i64),
    End,
    /// At the gate.
    Nudges,
    Arrivals,
}

const CHORES: [Chore; 7] = [
    Chore::End,
    Chore::MakeReady(PUT, WAITING),
    Chore::MakeReady(PUT, RUNNING),
    Chore::MakeReady(CALL, WAITING),
    Chore::MakeReady(CALL, RUNNING),
    Chore::Nudges,
    Chore::Arrivals,
];

fn chores(with_calls: bool) -> &'static [Chore] {
    &CHORES[..if with_calls { CHORES.len() } else { 3 }]
}

/// A kind of job, and a line.
pub(in crate::store::sql) type Source = (i64, Line);

#[derive(Debug, Default)]
pub(in crate::store::sql) struct Offer {
    /// The first ready jobs of each source that has any and is not paused.
    pub sources: Vec<(Source, Vec<Place>)>,
    /// How soon a delay, a reservation or a pause ends.
    pub next_change: Option<Duration>,
    due: BTreeSet<Chore>,
    /// More jobs were due than one batch could make ready, so better ones may be missing.
    pub is_behind: bool,
}

impl Offer {
    fn expect(&mut self, micros: i64) {
        let left = duration(micros);
        self.next_change = Some(self.next_change.map_or(left, |known| known.min(left)));
    }
}

impl Database {
    /// What `wants` could have, up to `depth` jobs of each source. It first makes ready a batch of
    /// what is due.
    pub async fn offer(&self, link: &Link, wants: &[&Want], depth: usize) -> Result<Offer, Error> {
        let offer = self.look(link, wants, depth).await?;
        if offer.due.is_empty() {
            return Ok(offer);
        }
        let mut most = 0;
        for chore in &offer.due {
            if let &Chore::MakeReady(kind, state) = chore {
                most = most.max(self.make_due((kind, state), None).await?);
            }
        }
        // A job whose reservation has lapsed may have been cancelled.
        if offer.due.iter().any(|chore| matches!(chore, Chore::End | Chore::MakeReady(_, RUNNING)))
        {
            most = most.max(self.end_some_overdue(None).await?);
        }
        // Those that have just come due may have arrived there.
        if offer.due.iter().any(|chore| {
            matches!(chore, Chore::Nudges | Chore::Arrivals | Chore::MakeReady(CALL, WAITING))
        }) {
            most = most.max(self.pass_gate().await?.is_some_and(|round| round.has_more).into());
        }
        let mut offer = self.look(link, wants, depth).await?;
        // What another transaction has locked is left to the next poll.
        offer.next_change.take_if(|left| left.is_zero() && most == 0);
        Ok(Offer { is_behind: most == BATCH, ..offer })
    }

    /// Makes ready all due jobs that `want` could have, however many.
    pub async fn catch_up_with(&self, want: &Want) -> Result<(), Error> {
        let tubes = match want {
            Want::Tubes(names) => names.iter().map(|name| Some(&**name)).collect(),
            Want::Functions(_) => vec![None],
        };
        for tube in tubes {
            for &chore in chores(tube.is_none()) {
                let Chore::MakeReady(kind, state) = chore else { continue };
                while self.make_due((kind, state), tube).await? == BATCH {}
            }
        }
        self.end_overdue().await
    }

    /// [`catch_up_with`](Self::catch_up_with), which writes only if some job is due.
    pub async fn catch_up(&self, want: &Want) -> Result<(), Error> {
        let nothing = match want {
            Want::Tubes(_) => Want::Tubes(Default::default()),
            Want::Functions(_) => Want::Functions(Default::default()),
        };
        if self.offer(&self.reads, &[&nothing], 0).await?.is_behind {
            self.catch_up_with(want).await?;
        }
        Ok(())
    }

    /// The jobs that a chore is for, and the column that says when.
    fn jobs_for(&self, chore: Chore) -> (&'static str, String) {
        match chore {
            Chore::MakeReady(kind, state) => ("due_at", self.timed_for_tubes((kind, state))),
            Chore::End => ("expires_at", self.expiring()),
            Chore::Nudges => ("due_at", self.nudges_by_time()),
            Chore::Arrivals => ("due_at", self.arrivals()),
        }
    }

    /// A runner's lease is left to the sweep, which gives it some grace.
    fn timed_for_tubes(&self, (kind, state): (i64, i64)) -> String {
        let by_hand = if (kind, state) == (CALL, RUNNING) { " AND lease < 0" } else { "" };
        self.timed(kind, state) + by_hand
    }

    /// A batch of the jobs of a kind and state, or of those that are plain and in `tube`.
    async fn make_due(&self, timed: (i64, i64), tube: Option<&str>) -> Result<usize, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let jobs = match tube {
            Some(tube) => format!("{} AND state = {}", self.plain_in(&mut script, tube), timed.1),
            None => self.timed_for_tubes(timed),
        };
        self.make_ready_in(&mut script, &jobs, timed.1, now);
        Ok(self.tubes.run(&script).await?.changed())
    }

    /// A function's jobs may be in any tube, so it seeks from one tube to the next.
    async fn look(&self, link: &Link, wants: &[&Want], depth: usize) -> Result<Offer, Error> {
        let mut starts: Vec<_> = wants.iter().flat_map(|want| first_seeks(want)).collect();
        let mut sought: BTreeSet<_> = starts.iter().cloned().collect();
        let has_calls = wants.iter().any(|want| matches!(want, Want::Functions(_)));
        let mut timers = chores(has_calls);
        let mut offer = Offer::default();
        while !starts.is_empty() || !timers.is_empty() {
            let seeks = starts.split_off(starts.len().saturating_sub(LINES_A_STATEMENT));
            let script = self.seek(&seeks, std::mem::take(&mut timers), depth);
            let mut rows = self.read(&link.run(&script).await?, |row| {
                Ok((row.int(0)? as usize, row.text(1)?, (row.int(2)?, row.int(3)?), row.int(4)?))
            })?;
            rows.sort_unstable();
            for rows in rows.chunk_by(|a, b| a.0 == b.0) {
                let (arm, tube, _, left) = &rows[0];
                let Some((kind, start)) = seeks.get(*arm) else {
                    offer.expect(*left);
                    offer.due.extend((*left <= 0).then(|| CHORES[arm - seeks.len()]));
                    continue;
                };
                let line = |tube| (*kind, Line { function: start.function.clone(), tube });
                let next = line(format!("{tube}!"));
                if start.function != PLAIN && sought.insert(next.clone()) {
                    starts.push(next);
                }
                if *left > 0 {
                    offer.expect(*left);
                } else {
                    let places = rows.iter().filter(|row| row.1 == *tube).map(|row| row.2);
                    offer.sources.push((line(tube.clone()), places.collect()));
                }
            }
        }
        offer.sources.sort_unstable();
        offer.sources.dedup_by(|a, b| a.0 == b.0);
        Ok(offer)
    }

    /// Each row has the number of its arm, a tube, a place, and the time left of a pause or a timer.
    fn seek<'a>(&self, starts: &'a [Source], timers: &[Chore], depth: usize) -> Script<'a> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let seeks = starts.iter().map(|(kind, start)| {
            let (function, tube) = (script.text(&start.function), script.text(&start.tube));
            let (is, order) = if start.function == PLAIN { ("=", "") } else { (">=", "tube, ") };
            format!(
                "SELECT found.*, pause.ends_at - {now} AS time_left \
                 FROM (SELECT tube, priority, id FROM {} AND func = {function} AND tube {is} {tube} \
                 ORDER BY {order}priority, id LIMIT {}) AS found \
                 LEFT JOIN {} AS pause ON pause.tube = found.tube",
                self.ready(*kind),
                script.limit(depth),
                self.pauses,
            )
        });
        let timers = timers.iter().map(|&chore| {
            let (time, jobs) = self.jobs_for(chore);
            let left = format!("{time} % {} - {now}", if chore == Chore::Arrivals { HELD } else { i64::MAX });
            format!("SELECT '' AS tube, 0 AS priority, id, {left} AS time_left FROM {jobs} ORDER BY {time} LIMIT 1")
        });
        let text = union(seeks.chain(timers), true);
        script.push(text);
        script
    }

    /// Reserves so many jobs of each source, or those behind any that another client is taking.
    ///
    /// With `is_blind` no look came first, so it takes none if one would have found a pause or a job
    /// that is due.
    pub async fn reserve(
        &self,
        from: &[(&Source, usize)],
        token: i64,
        is_blind: bool,
    ) -> Result<Vec<Moved>, Error> {
        let mut script = self.script();
        let (key, lock) = (self.dialect.row_key(), self.dialect.skip_locked());
        let selects = from.iter().map(|((kind, line), count)| {
            let mut jobs = self.in_line(&mut script, *kind, line);
            if is_blind {
                jobs += &self.unless_unsettled(&mut script, &line.tube);
            }
            let count = script.limit(*count);
            format!("SELECT {key} FROM {jobs} ORDER BY priority, id LIMIT {count} {lock}")
        });
        let picker = union(selects, false);
        let change = |script: &mut Script<'_>, jobs: &str| {
            format!("UPDATE {jobs} SET {}", self.changes(script, Verb::Reserve, token))
        };
        let columns = columns_for(Verb::Reserve).join(", ");
        script.change_picked(&self.jobs, picker, change, Some(&columns));
        self.read(&self.tubes.run(&script).await?, |row| self.moved(row, Some(token)))
    }

    fn unless_unsettled<'a>(&self, script: &mut Script<'a>, tube: &'a str) -> String {
        let now = self.dialect.now();
        let due = chores(false).iter().map(|&chore| {
            let (time, jobs) = self.jobs_for(chore);
            format!("{time} FROM {jobs} AND {time} <= {now} ORDER BY {time}")
        });
        let pause = format!("ends_at FROM {} AND tube = {}", self.live_pauses(), script.text(tube));
        due.chain([pause]).map(|found| format!(" AND (SELECT {found} LIMIT 1) IS NULL")).collect()
    }
}

fn first_seeks(want: &Want) -> Vec<Source> {
    let line = |function: &str, tube: &str| Line { function: function.into(), tube: tube.into() };
    match want {
        Want::Tubes(names) => names.iter().map(|tube| (PUT, line(PLAIN, tube))).collect(),
        // The second of each pair is the seek that would nearly always come next.
        Want::Functions(names) => {
            let tubes = [String::new(), format!("{DEFAULT_TUBE}!")];
            let lines = names.iter().flat_map(|name| tubes.iter().map(|tube| line(name, tube)));
            lines.flat_map(|line| [(PUT, line.clone()), (CALL, line)]).collect()
        }
    }
}
