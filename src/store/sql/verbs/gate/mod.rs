//! Lets the jobs that keys hold back become ready. One process at a time does so, for all keys.
//!
//! A round first [`clear`]s the places that jobs have left, and then [lets others through](let_through).
//!
//! 1. A job that is held back is `Waiting`, with [`HELD`] added to its due time, so no claim sees it.
//! 2. A job with a quota needs a pass for each start. One that has none is sent here, with the due
//!    time `HELD` itself, when it comes due or is claimed.
//! 3. A pass counts as a start and as a running job until the job starts, so the quota holds however
//!    long that takes.
//! 4. Whatever frees a place leaves a nudge in the same transaction. Places are then judged by their
//!    jobs' rows, so a nudge too many does no harm.

mod clear;
mod let_through;
mod obstacles;

use std::collections::BTreeMap;

use self::obstacles::Obstacles;
use super::{
    CALL, HELD, WAITING,
    follow::json,
    nudges::{GATE_LOCK, Nudge, Starts},
    places::{IN_LINE, Place},
    upkeep::BATCH,
};
use crate::{
    error::{Error, ErrorKind},
    job::{Keys, keys::KeyName, quota::Usage},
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

/// A job that has come to join a quota's line, with the place that it is to have unless its keys are
/// damaged.
type Arrival = (i64, Option<Place>);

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

    async fn read_arrivals(&self, talk: &mut Talk<'_, '_>) -> sqlx::Result<Vec<Arrival>> {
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
}
