//! The second half of a round: lets the first jobs of each line through, as far as there is room.

use std::collections::{HashMap, HashSet};

use super::{LOCKED_PAUSE, Round, Tally};
use crate::{
    job::keys::{KeyName, is_limit},
    store::sql::{
        talk::Talk,
        verbs::{
            HELD, READY, micros,
            nudges::Nudge,
            places::{Place, THROUGH},
            standing::{NEEDS_NO_PASS, PASS, Standing},
            upkeep::BATCH,
        },
    },
};

/// The jobs that there is room for.
struct Candidates {
    ids: HashSet<i64>,
    locked: HashMap<i64, Standing>,
    /// Those that have ended, or that another transaction has.
    elsewhere: HashMap<i64, Standing>,
}

#[derive(Default)]
struct Moves {
    through: Vec<Place>,
    left: Vec<Place>,
    /// The jobs that get a pass.
    passed: Vec<i64>,
    /// The jobs that are no longer held back, and get no pass.
    freed: Vec<i64>,
}

impl Round<'_> {
    pub(super) async fn let_through(&mut self, talk: &mut Talk<'_, '_>) -> sqlx::Result<()> {
        let lines = self.read_lines(talk).await?;
        let candidates = self.lock_candidates(talk, &lines).await?;
        let mut moves = Moves::default();
        for line in lines {
            let name = line[0].name.clone();
            let next_look = self.advance(line, &candidates, &mut moves);
            self.new_nudges.extend(next_look.map(|time| Nudge::key(&name, time, 0)));
        }
        self.release(talk, moves, &candidates).await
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

    async fn lock_candidates(
        &mut self,
        talk: &mut Talk<'_, '_>,
        lines: &[Vec<Place>],
    ) -> sqlx::Result<Candidates> {
        let database = self.database;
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
        Ok(Candidates { ids: ids.into_iter().collect(), locked, elsewhere })
    }

    /// Moves one line on, and gives when to look at it again, unless a nudge will tell.
    fn advance(&mut self, line: Vec<Place>, jobs: &Candidates, moves: &mut Moves) -> Option<i64> {
        let (tally, may_have_more) = (self.keys.get_mut(&line[0].name)?, line.len() > 1);
        for place in line {
            if tally.room_for(&place) == 0 {
                // Nothing tells of the start of a job with a pass, and none lapses sooner.
                let rate = place.quota.and_then(|quota| quota.rate);
                let is_untimed = tally.granted > 0 && tally.starts.first_lapse().is_none();
                return rate.filter(|_| is_untimed).map(|rate| self.now + micros(rate.period));
            }
            if jobs.elsewhere.get(&place.job).is_some_and(Standing::is_unfinished) {
                return Some(self.now + LOCKED_PAUSE);
            }
            if !jobs.ids.contains(&place.job) {
                return Some(0);
            }
            let Some(job) = jobs.locked.get(&place.job).filter(|job| job.is_held()) else {
                moves.left.push(place);
                continue;
            };
            let cannot_start = job.due_at - HELD > job.now || self.obstacles.stop(job);
            if place.quota.is_some() && cannot_start {
                moves.freed.push(place.job);
                moves.left.push(place);
                continue;
            }
            tally.granted += 1;
            if place.quota.is_some() { &mut moves.passed } else { &mut moves.freed }
                .push(place.job);
            moves.through.push(place);
        }
        may_have_more.then_some(0)
    }

    async fn release(
        &self,
        talk: &mut Talk<'_, '_>,
        moves: Moves,
        candidates: &Candidates,
    ) -> sqlx::Result<()> {
        // One that needs a pass comes back for it when it is due. Behind an obstacle it is ready
        // without one, and comes back when it is claimed.
        let can_be_ready = |id: &i64| {
            let job = &candidates.locked[id];
            let needs_no_pass = job.pass == NEEDS_NO_PASS || self.obstacles.stop(job);
            job.due_at - HELD <= job.now && needs_no_pass
        };
        let (ready, waiting): (Vec<_>, Vec<_>) = moves.freed.into_iter().partition(can_be_ready);

        let (database, mut script) = (self.database, self.database.script());
        database.move_places(&mut script, &moves.left, None);
        database.move_places(&mut script, &moves.through, Some(THROUGH));
        let release = format!("due_at = due_at - {HELD}");
        database.change_jobs(&mut script, &waiting, &release, "");
        let release = format!("{release}, state = {READY}");
        database.change_jobs(&mut script, &ready, &release, "");
        database.change_jobs(&mut script, &moves.passed, &format!("{release}, pass = {PASS}"), "");
        talk.run(&script).await.map(drop)
    }
}
