//! Lets the jobs that keys hold back become ready. One process at a time does so, for all keys.
//!
//! 1. A job that is held back is `Waiting`, with [`HELD`] added to its due time, so no claim sees it.
//! 2. A job with a quota needs a pass for each start. One that has none is sent here, with the due
//!    time `HELD` itself, when it comes due or is claimed.
//! 3. A pass counts as a start and as a running job until the job starts, so the quota holds however
//!    long that takes.
//! 4. Whatever frees a place leaves a nudge in the same transaction. Places are then judged by their
//!    jobs' rows, so a nudge too many does no harm.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    CALL, HELD, READY, WAITING,
    follow::json,
    micros,
    nudges::{ATTEMPT_OVER, GATE_LOCK, Nudge, Starts},
    obstacles::Obstacles,
    places::{IN_LINE, Place, STARTED, THROUGH},
    standing::{NEEDS_NO_PASS, NO_PASS, PASS, Standing},
    upkeep::BATCH,
};
use crate::{
    error::{Error, ErrorKind},
    job::{
        Keys,
        keys::{KeyName, burial_frees, is_limit},
        quota::Usage,
    },
    store::sql::{database::Database, link::Waits, script::Script, talk::Talk},
};

const NUDGES_A_ROUND: usize = 512;

/// Each look at a key reads the jobs that have its passes. More are given as those are used.
const MOST_PASSES: u64 = 256;

/// How soon to look again at what another transaction had locked, in microseconds.
const LOCKED_PAUSE: i64 = 20_000;

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::store::sql) struct Passage {
    /// Some job, or the time of some nudge, has changed.
    pub is_news: bool,
    pub has_more: bool,
}

/// What counts against one key.
#[derive(Default)]
struct Tally {
    granted: u64,
    running: u64,
    starts: Starts,
}

impl Tally {
    fn room_for(&self, place: &Place) -> u64 {
        let usage =
            Usage { granted: self.granted, running: self.running, starts: self.starts.count };
        place.quota.map_or(u64::from(usage.granted == 0), |quota| {
            quota.room(usage).min(MOST_PASSES.saturating_sub(usage.granted))
        })
    }
}

struct Round<'a> {
    database: &'a Database,
    now: i64,
    keys: BTreeMap<KeyName, Tally>,
    obstacles: Obstacles,
    old_nudges: Vec<i64>,
    new_nudges: Vec<Nudge>,
}

impl Database {
    /// The jobs that have come to join a quota's line.
    pub(super) fn arrivals(&self) -> String {
        // As a range, so that only one index has its order by `due_at`.
        format!("{} AND due_at >= {HELD} AND due_at < {}", self.timed(CALL, WAITING), HELD + 1)
    }

    /// One round. `None` if another process is at it.
    pub async fn pass_gate(&self) -> Result<Option<Passage>, Error> {
        let round = self.gate.transact(Waits::Briefly, |mut talk| {
            Box::pin(async move {
                let Some(now) = self.try_lock(&mut talk, GATE_LOCK).await? else { return Ok(None) };
                let (keys, obstacles, old_nudges, new_nudges) = Default::default();
                let round = Round { database: self, now, keys, obstacles, old_nudges, new_nudges };
                round.run(&mut talk).await.map(Some)
            })
        });
        match round.await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(None),
            outcome => outcome,
        }
    }

    fn change_jobs(&self, script: &mut Script<'_>, ids: &[i64], changes: &str, only: &str) {
        if !ids.is_empty() {
            let (jobs, among) = (self.dialect.by_primary_key(&self.jobs), script.any_int(ids));
            script.push(format!("UPDATE {jobs} SET {changes} WHERE id {among} {only}"));
        }
    }
}

impl Round<'_> {
    async fn run(mut self, talk: &mut Talk<'_, '_>) -> sqlx::Result<Passage> {
        let database = self.database;
        let nudges = database.due_nudges(talk, self.now, NUDGES_A_ROUND).await?;
        let arrivals = self.read_arrivals(talk).await?;
        if nudges.is_empty() && arrivals.is_empty() {
            return Ok(Passage::default());
        }
        self.old_nudges.extend(nudges.iter().map(|nudge| nudge.id));
        self.clear(talk, &nudges, &arrivals).await?;
        self.let_through(talk).await?;

        for (name, tally) in &self.keys {
            tally.starts.write(name, &mut self.old_nudges, &mut self.new_nudges);
        }
        let mut script = database.script();
        database.drop_nudges(&mut script, &self.old_nudges);
        database.add_nudges(&mut script, &self.new_nudges);
        talk.run(&script).await?;
        let is_full = nudges.len() == NUDGES_A_ROUND || arrivals.len() == BATCH;
        let has_more = is_full || self.new_nudges.iter().any(|nudge| nudge.due_at <= self.now);
        Ok(Passage { is_news: true, has_more })
    }

    /// Each with the place that it is to have, unless its keys are damaged.
    async fn read_arrivals(
        &self,
        talk: &mut Talk<'_, '_>,
    ) -> sqlx::Result<Vec<(i64, Option<Place>)>> {
        let (database, mut script) = (self.database, self.database.script());
        let (jobs, lock) = (database.arrivals(), database.dialect.skip_locked());
        script.push(format!(
            "SELECT id, priority, call_keys FROM {jobs} ORDER BY due_at LIMIT {BATCH} {lock}"
        ));
        talk.read(&script, |row| {
            let (job, priority) = (row.int(0)?, row.int(1)?);
            let keys: Keys = json(row.bytes(2)?).unwrap_or_default();
            let place = |name| Place { job, name, stage: IN_LINE, priority, quota: keys.quota() };
            Ok((job, keys.limit_name().map(place)))
        })
        .await
    }

    /// Takes away the places that jobs have left, counts the rest, and lines up the arrivals.
    async fn clear(
        &mut self,
        talk: &mut Talk<'_, '_>,
        nudges: &[Nudge],
        arrivals: &[(i64, Option<Place>)],
    ) -> sqlx::Result<()> {
        let database = self.database;
        let nudged: BTreeSet<_> =
            nudges.iter().map(|nudge| nudge.job).filter(|&id| id > 0).collect();
        let arrived: HashSet<_> = arrivals.iter().map(|arrival| arrival.0).collect();
        let new_places: Vec<_> = arrivals.iter().filter_map(|arrival| arrival.1.clone()).collect();

        let mut places = database
            .places_of(talk, &Vec::from_iter(nudged.iter().chain(&arrived).copied()))
            .await?;
        let names = nudges.iter().map(|nudge| &nudge.name).filter(|name| !name.is_empty());
        let names = names.chain(places.iter().chain(&new_places).map(|place| &place.name));
        let names: BTreeSet<_> = names.cloned().collect();
        self.keys.extend(names.iter().map(|name| (name.clone(), Tally::default())));
        let names: Vec<_> = names.iter().map(|name| &**name).collect();
        places.retain(|place| place.stage == IN_LINE);
        places.append(&mut database.places_through(talk, &names).await?);

        let jobs: BTreeSet<_> =
            places.iter().map(|place| place.job).chain(nudged.clone()).collect();
        let jobs = Vec::from_iter(jobs);
        let standings = database.standings(talk, &jobs).await?;
        let has_ended = |id: &i64| standings.get(id).is_none_or(|job| !job.is_unfinished());
        let ended: Vec<_> = jobs.iter().copied().filter(has_ended).collect();
        let has_quota = |name: &&str| is_limit(name);
        let quotas: Vec<_> = names.iter().copied().filter(has_quota).collect();
        let later = database.later_nudges(talk, (&quotas, &ended), self.now).await?;
        let still_running = self.take_in(later, nudges);
        if !quotas.is_empty() {
            self.obstacles.read_pauses(database, talk).await?;
            let passed = standings.values().filter(|job| job.has_pass()).collect();
            self.obstacles.read_rates(database, talk, passed, self.now).await?;
        }

        let (mut left, mut started, mut revoked) = (Vec::new(), Vec::new(), Vec::new());
        for place in places {
            let job = standings.get(&place.job);
            if job.is_some_and(|job| job.has_pass() && self.obstacles.stop(job))
                && place.quota.is_some()
            {
                revoked.push(place.job);
                self.new_nudges.push(Nudge::key(&place.name, 0, 0));
            }
            match self.judge(&place, job, still_running.contains(&place.job)) {
                Some(_) if place.quota.is_some() && arrived.contains(&place.job) => {
                    left.push(place)
                }
                Some(stage) if stage == place.stage => {}
                Some(_) => started.push(place),
                None => left.push(place),
            }
        }

        let mut script = database.script();
        database.move_places(&mut script, &left, None);
        database.move_places(&mut script, &started, Some(STARTED));
        database.add_places(&mut script, &new_places);
        let [lined_up, damaged] = [true, false].map(|has_place| {
            Vec::from_iter(
                arrivals.iter().filter(|one| one.1.is_some() == has_place).map(|one| one.0),
            )
        });
        let now = database.dialect.now();
        database.change_jobs(&mut script, &lined_up, &format!("due_at = {HELD} + {now}"), "");
        let freed = format!("due_at = {now}, pass = {NEEDS_NO_PASS}");
        database.change_jobs(&mut script, &damaged, &freed, "");
        let only = format!("AND state + 0 = {READY}");
        database.change_jobs(&mut script, &revoked, &format!("pass = {NO_PASS}"), &only);
        talk.run(&script).await?;

        let has_no_key = |id: &i64| standings.get(id).is_none_or(|job| !job.has_merge_key());
        let keyless: Vec<_> = nudged.into_iter().filter(has_no_key).collect();
        let locked = database.drop_keys(talk, &keyless).await?.into_iter();
        let due_at = self.now + LOCKED_PAUSE;
        self.new_nudges.extend(locked.map(|id| Nudge { due_at, ..Nudge::job(id) }));
        Ok(())
    }

    /// Notes the starts that still count, and gives the ended jobs whose functions still run.
    fn take_in(&mut self, later: Vec<Nudge>, due: &[Nudge]) -> HashSet<i64> {
        let over = due.iter().filter(|nudge| nudge.due_at == ATTEMPT_OVER);
        let (over, mut still_running) =
            (HashSet::<_>::from_iter(over.map(|one| one.job)), HashSet::new());
        for nudge in later {
            match self.keys.get_mut(&nudge.name) {
                Some(tally) => tally.starts.add_stored(&nudge),
                None if over.contains(&nudge.job) => self.old_nudges.push(nudge.id),
                None => _ = still_running.insert(nudge.job),
            }
        }
        still_running
    }

    /// Counts a place against its key, and gives its stage unless its job has left it.
    fn judge(&mut self, place: &Place, job: Option<&Standing>, runs_on: bool) -> Option<i64> {
        let tally = self.keys.get_mut(&place.name)?;
        if place.stage == IN_LINE {
            return job.is_some_and(Standing::is_held).then_some(IN_LINE);
        }
        let Some(quota) = place.quota else {
            let is_freed = |job: &Standing| job.was_buried && burial_frees(&place.name);
            let holds = runs_on || job.is_some_and(|job| job.is_unfinished() && !is_freed(job));
            tally.granted += u64::from(holds);
            return holds.then_some(THROUGH);
        };
        if job.is_some_and(Standing::has_pass) {
            tally.granted += 1;
            return Some(place.stage);
        }
        if let Some(rate) = quota.rate.filter(|_| place.stage == THROUGH)
            && let Some(time) = job.map_or(Some(self.now), |job| job.started_at)
        {
            tally.starts.add(rate, (time, self.database.dialect.clock_step()), 1, self.now);
        }
        let runs = runs_on || job.is_some_and(Standing::runs_on_pass);
        tally.running += u64::from(runs);
        runs.then_some(STARTED)
    }

    /// The start of each line, as far as there may be room.
    async fn read_lines(&mut self, talk: &mut Talk<'_, '_>) -> sqlx::Result<Vec<Vec<Place>>> {
        let mut lines = HashMap::<KeyName, Vec<Place>>::new();
        let is_open = |(name, tally): &(&KeyName, &Tally)| is_limit(name) || tally.granted == 0;
        let open: Vec<_> = self.keys.iter().filter(is_open).map(|(name, _)| (&**name, 2)).collect();
        for place in self.database.places_in_line(talk, &open).await? {
            lines.entry(place.name.clone()).or_default().push(place);
        }
        let depth = |line: &Vec<Place>| {
            let room = line.iter().map(|place| self.keys[&place.name].room_for(place)).max()?;
            let depth = (room.min(BATCH as u64) as usize).min(BATCH / lines.len()) + 1;
            (line.len() == 2 && depth > 2).then(|| (line[0].name.clone(), depth))
        };
        let deep: Vec<_> = lines.values().filter_map(depth).collect();
        deep.iter().for_each(|(name, _)| drop(lines.remove(name)));
        let deep: Vec<_> = deep.iter().map(|(name, depth)| (&**name, *depth)).collect();
        for place in self.database.places_in_line(talk, &deep).await? {
            lines.entry(place.name.clone()).or_default().push(place);
        }
        lines.values_mut().for_each(|line| line.sort_by_key(|place| (place.priority, place.job)));
        Ok(lines.into_values().collect())
    }

    async fn let_through(&mut self, talk: &mut Talk<'_, '_>) -> sqlx::Result<()> {
        let (database, lines) = (self.database, self.read_lines(talk).await?);
        let fitting = lines.iter().flat_map(|line| {
            let tally = &self.keys[&line[0].name];
            line.iter().zip(0..).take_while(|(place, ahead)| tally.room_for(place) > *ahead)
        });
        let ids: Vec<_> = fitting.map(|(place, _)| place.job).collect();
        let locked = database.lock_standings(talk, &ids, database.dialect.skip_locked()).await?;
        let missing: Vec<_> = ids.iter().copied().filter(|id| !locked.contains_key(id)).collect();
        let elsewhere = database.standings(talk, &missing).await?;
        let limited = locked.values().filter(|job| job.pass != NEEDS_NO_PASS).collect();
        self.obstacles.read_rates(database, talk, limited, self.now).await?;
        let fitting = HashSet::<_>::from_iter(ids);

        let (mut through, mut left, mut passed, mut freed) = (vec![], vec![], vec![], vec![]);
        for line in lines {
            let (name, is_whole) = (line[0].name.clone(), line.len() == 1);
            let Some(tally) = self.keys.get_mut(&name) else { continue };
            let mut next_look = (!is_whole).then_some(0);
            for place in line {
                if tally.room_for(&place) == 0 {
                    // Nothing tells of the start of a job with a pass, and none lapses sooner.
                    let rate = place.quota.and_then(|quota| quota.rate);
                    let is_untimed = tally.granted > 0 && tally.starts.first_lapse().is_none();
                    next_look =
                        rate.filter(|_| is_untimed).map(|rate| self.now + micros(rate.period));
                    break;
                }
                let is_busy = elsewhere.get(&place.job).is_some_and(Standing::is_unfinished);
                if is_busy || !fitting.contains(&place.job) {
                    next_look = Some(if is_busy { self.now + LOCKED_PAUSE } else { 0 });
                    break;
                }
                let Some(job) = locked.get(&place.job).filter(|job| job.is_held()) else {
                    left.push(place);
                    continue;
                };
                let cannot_start = job.due_at - HELD > job.now || self.obstacles.stop(job);
                if place.quota.is_some() && cannot_start {
                    freed.push(place.job);
                    left.push(place);
                    continue;
                }
                tally.granted += 1;
                if place.quota.is_some() { &mut passed } else { &mut freed }.push(place.job);
                through.push(place);
            }
            self.new_nudges.extend(next_look.map(|time| Nudge::key(&name, time, 0)));
        }

        let mut script = database.script();
        database.move_places(&mut script, &left, None);
        database.move_places(&mut script, &through, Some(THROUGH));
        // One that needs a pass comes back for it when it is due. Behind an obstacle it is ready
        // without one, and comes back when it is claimed.
        let can_be_ready = |id: &i64| {
            let job = &locked[id];
            let needs_no_pass = job.pass == NEEDS_NO_PASS || self.obstacles.stop(job);
            job.due_at - HELD <= job.now && needs_no_pass
        };
        let (ready, waiting): (Vec<_>, Vec<_>) = freed.into_iter().partition(can_be_ready);
        let release = format!("due_at = due_at - {HELD}");
        database.change_jobs(&mut script, &waiting, &release, "");
        let release = format!("{release}, state = {READY}");
        database.change_jobs(&mut script, &ready, &release, "");
        database.change_jobs(&mut script, &passed, &format!("{release}, pass = {PASS}"), "");
        talk.run(&script).await.map(drop)
    }
}
