//! The first half of a round: takes away the places that jobs have left, counts the rest against
//! their keys, and lines up the arrivals.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Arrival, LOCKED_PAUSE, Round, Tally};
use crate::{
    job::keys::{KeyName, burial_frees, is_limit},
    store::sql::{
        talk::Talk,
        verbs::{
            HELD, READY,
            nudges::{ATTEMPT_OVER, Nudge},
            places::{IN_LINE, Place, STARTED, THROUGH},
            standing::{NEEDS_NO_PASS, NO_PASS, Standing},
        },
    },
};

type Standings = HashMap<i64, Standing>;

#[derive(Default)]
struct Moves {
    left: Vec<Place>,
    started: Vec<Place>,
    /// The jobs that lose their passes.
    revoked: Vec<i64>,
}

impl Round<'_> {
    pub(super) async fn clear(
        &mut self,
        talk: &mut Talk<'_, '_>,
        nudges: &[Nudge],
        arrivals: &[Arrival],
    ) -> sqlx::Result<()> {
        let nudged: BTreeSet<_> =
            nudges.iter().map(|nudge| nudge.job).filter(|&id| id > 0).collect();
        let places = self.read_places(talk, nudges, &nudged, arrivals).await?;
        let jobs: BTreeSet<_> =
            places.iter().map(|place| place.job).chain(nudged.iter().copied()).collect();
        let jobs = Vec::from_iter(jobs);
        let standings = self.database.standings(talk, &jobs).await?;
        let still_running = self.read_usage(talk, nudges, &jobs, &standings).await?;

        let moves = self.judge_all(places, &standings, &still_running, arrivals);
        self.write_moves(talk, &moves, arrivals).await?;
        self.free_merge_keys(talk, nudged, &standings).await
    }

    /// Notes which keys the round is about. Gives these jobs' places in lines, and all places of
    /// those keys that are past their lines.
    async fn read_places(
        &mut self,
        talk: &mut Talk<'_, '_>,
        nudges: &[Nudge],
        nudged: &BTreeSet<i64>,
        arrivals: &[Arrival],
    ) -> sqlx::Result<Vec<Place>> {
        let jobs = nudged.iter().copied().chain(arrivals.iter().map(|arrival| arrival.0));
        let mut places = self.database.places_of(talk, &Vec::from_iter(jobs)).await?;
        let new_places = arrivals.iter().filter_map(|arrival| arrival.1.as_ref());
        let names = nudges.iter().map(|nudge| &nudge.name).filter(|name| !name.is_empty());
        let names = names.chain(places.iter().chain(new_places).map(|place| &place.name));
        self.keys.extend(names.map(|name| (name.clone(), Tally::default())));

        let names: Vec<_> = self.keys.keys().map(|name| &**name).collect();
        places.retain(|place| place.stage == IN_LINE);
        places.append(&mut self.database.places_through(talk, &names).await?);
        Ok(places)
    }

    /// Learns what else counts against the keys, or is in their way. Gives those of `jobs` that have
    /// ended while their functions still run.
    async fn read_usage(
        &mut self,
        talk: &mut Talk<'_, '_>,
        nudges: &[Nudge],
        jobs: &[i64],
        standings: &Standings,
    ) -> sqlx::Result<HashSet<i64>> {
        let database = self.database;
        let has_ended = |id: &i64| standings.get(id).is_none_or(|job| !job.is_unfinished());
        let ended: Vec<_> = jobs.iter().copied().filter(has_ended).collect();
        let names = self.keys.keys().map(KeyName::as_ref);
        let quotas: Vec<&str> = names.filter(|name| is_limit(name)).collect();
        let later = database.later_nudges(talk, (&quotas, &ended), self.now).await?;
        if !quotas.is_empty() {
            self.obstacles.read_pauses(database, talk).await?;
            let passed = standings.values().filter(|job| job.has_pass()).collect();
            self.obstacles.read_rates(database, talk, passed, self.now).await?;
        }
        Ok(self.take_in(later, nudges))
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

    fn judge_all(
        &mut self,
        places: Vec<Place>,
        standings: &Standings,
        still_running: &HashSet<i64>,
        arrivals: &[Arrival],
    ) -> Moves {
        let arrived: HashSet<_> = arrivals.iter().map(|arrival| arrival.0).collect();
        let mut moves = Moves::default();
        for place in places {
            let (job, has_quota) = (standings.get(&place.job), place.quota.is_some());
            if has_quota && job.is_some_and(|job| job.has_pass() && self.obstacles.stop(job)) {
                moves.revoked.push(place.job);
                self.new_nudges.push(Nudge::key(&place.name, 0, 0));
            }
            match self.judge(&place, job, still_running.contains(&place.job)) {
                Some(_) if has_quota && arrived.contains(&place.job) => moves.left.push(place),
                Some(stage) if stage == place.stage => {}
                Some(_) => moves.started.push(place),
                None => moves.left.push(place),
            }
        }
        moves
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

    async fn write_moves(
        &self,
        talk: &mut Talk<'_, '_>,
        moves: &Moves,
        arrivals: &[Arrival],
    ) -> sqlx::Result<()> {
        let new_places: Vec<_> = arrivals.iter().filter_map(|arrival| arrival.1.clone()).collect();
        let lined_up: Vec<_> = new_places.iter().map(|place| place.job).collect();
        let damaged = arrivals.iter().filter(|arrival| arrival.1.is_none());
        let damaged: Vec<_> = damaged.map(|arrival| arrival.0).collect();

        let database = self.database;
        let (mut script, now) = (database.script(), database.dialect.now());
        database.move_places(&mut script, &moves.left, None);
        database.move_places(&mut script, &moves.started, Some(STARTED));
        database.add_places(&mut script, &new_places);
        database.change_jobs(&mut script, &lined_up, &format!("due_at = {HELD} + {now}"), "");
        let freed = format!("due_at = {now}, pass = {NEEDS_NO_PASS}");
        database.change_jobs(&mut script, &damaged, &freed, "");
        let only = format!("AND state + 0 = {READY}");
        database.change_jobs(&mut script, &moves.revoked, &format!("pass = {NO_PASS}"), &only);
        talk.run(&script).await.map(drop)
    }

    /// A key that another transaction has locked is left to a later round.
    async fn free_merge_keys(
        &mut self,
        talk: &mut Talk<'_, '_>,
        nudged: BTreeSet<i64>,
        standings: &Standings,
    ) -> sqlx::Result<()> {
        let has_no_key = |id: &i64| standings.get(id).is_none_or(|job| !job.has_merge_key());
        let keyless: Vec<_> = nudged.into_iter().filter(has_no_key).collect();
        let locked = self.database.drop_keys(talk, &keyless).await?.into_iter();
        let due_at = self.now + LOCKED_PAUSE;
        self.new_nudges.extend(locked.map(|id| Nudge { due_at, ..Nudge::job(id) }));
        Ok(())
    }
}
