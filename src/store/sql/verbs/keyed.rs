//! Stores calls with keys.
//!
//! A unique or debounce key is a row that names the last job to have it, and whose lock puts its
//! calls in order. Whether that job still has the key is read from the job, so no ending waits for
//! the row.

use std::collections::{BTreeMap, HashMap};

use super::{
    HELD, RUNNING, WAITING, duration,
    insert::NewJob,
    nudges::Nudge,
    standing::{NEEDS_NO_PASS, NO_PASS, Standing},
};
use crate::{
    job::keys::KeyName,
    store::sql::{
        Dialect,
        database::Database,
        script::{Column, Script, runs_of},
        talk::Talk,
    },
};

/// A call's job, and whether the call joined it.
pub(in crate::store::sql) type Placed = (i64, bool);

/// The job that has a key.
struct Holder<'a> {
    job: Target,
    has_started: bool,
    is_restored: bool,
    /// For a stored job, the debounced call whose arguments it is to have.
    newest: Option<&'a NewJob>,
}

impl Holder<'_> {
    fn gets_news_from(&self, call: &NewJob) -> bool {
        call.caller.brings_news(call.is_debounced(), self.is_restored)
    }

    fn is_open_to(&self, call: &NewJob) -> bool {
        let Target::Stored(id) = self.job else { return true };
        call.caller.joins(id.cast_unsigned(), self.has_started, self.gets_news_from(call))
    }
}

#[derive(Clone, Copy)]
enum Target {
    Stored(i64),
    /// By its place among the new.
    New(usize),
}

impl Database {
    /// In an application's transaction, a job that is joined does not start before the commit.
    pub async fn insert_keyed(
        &self,
        talk: &mut Talk<'_, '_>,
        calls: &[&NewJob],
        announces: bool,
        is_applications: bool,
    ) -> sqlx::Result<Vec<Placed>> {
        let names: Vec<_> = calls.iter().map(|call| call.merge_name()).collect();
        let by_name: BTreeMap<_, _> = names
            .iter()
            .zip(calls)
            .filter_map(|(name, call)| Some((name.as_deref()?, *call)))
            .collect();
        let (mut holders, standings) = self.lock_holders(talk, &by_name, is_applications).await?;

        let (mut new, mut targets) = (Vec::new(), Vec::with_capacity(calls.len()));
        for (&call, name) in calls.iter().zip(&names) {
            let holder = name.as_ref().and_then(|name| holders.get_mut(name));
            let Some(holder) = holder.filter(|holder| holder.is_open_to(call)) else {
                let (job, is_restored) = (Target::New(new.len()), call.caller.is_restore);
                holders.extend(name.clone().map(|name| {
                    (name, Holder { job, has_started: false, is_restored, newest: None })
                }));
                new.push(call);
                targets.push((job, false));
                continue;
            };
            if holder.gets_news_from(call) {
                holder.is_restored = call.caller.is_restore;
                match holder.job {
                    Target::New(index) => new[index] = call,
                    Target::Stored(_) => holder.newest = Some(call),
                }
            }
            targets.push((holder.job, true));
        }

        let insertions: Vec<_> = new.iter().map(|&job| (job, None)).collect();
        let ids = self.ids_in(&talk.run(&self.insert(&insertions, announces)).await?)?;
        let id_of = |target| match target {
            Target::Stored(id) => id,
            Target::New(index) => ids[index],
        };
        let places: Vec<_> = new.iter().zip(&ids).filter_map(|(job, &id)| job.place(id)).collect();
        let lanes: BTreeMap<_, _> = places.iter().map(|place| (&place.name, ())).collect();
        let mut nudges: Vec<_> = lanes.into_keys().map(|name| Nudge::key(name, 0, 0)).collect();
        let mut debounced = Vec::new();
        let mut keys = Vec::new();
        for (name, holder) in &holders {
            let id = id_of(holder.job);
            debounced.extend(holder.newest.map(|call| (id, &standings[&id], call)));
            if holder.newest.is_some() || matches!(holder.job, Target::New(_)) {
                keys.push((&**name, id, holder.is_restored));
            }
        }
        // It may have left a quota's line, or given up its pass.
        let is_limited = |job: &&(i64, &Standing, _)| job.1.pass != NEEDS_NO_PASS;
        nudges.extend(debounced.iter().filter(is_limited).map(|job| Nudge::job(job.0)));

        let mut script = self.script();
        self.write_keys(&mut script, &keys, true);
        self.put_off(&mut script, &debounced);
        self.add_places(&mut script, &places);
        self.add_nudges(&mut script, &nudges);
        talk.run(&script).await?;
        Ok(targets.into_iter().map(|(target, has_joined)| (id_of(target), has_joined)).collect())
    }

    /// Locks these keys, and gives the jobs that their calls would join.
    async fn lock_holders<'a>(
        &self,
        talk: &mut Talk<'_, '_>,
        calls: &BTreeMap<&str, &NewJob>,
        is_applications: bool,
    ) -> sqlx::Result<(HashMap<KeyName, Holder<'a>>, HashMap<i64, Standing>)> {
        let (mut script, names) = (self.script(), Vec::from_iter(calls.keys().copied()));
        // MySQL's shortest wait for a lock is a second, which the other calls would share.
        if self.dialect == Dialect::MySql && !is_applications && !names.is_empty() {
            let mut probe = self.script();
            let (table, names) = (self.dialect.by_primary_key(&self.keys), probe.any_text(&names));
            probe.push(format!(
                "SELECT is_restored FROM {table} WHERE name {names} FOR UPDATE NOWAIT"
            ));
            talk.run(&probe).await?;
        }
        let blank: Vec<_> = names.iter().map(|&name| (name, 0, false)).collect();
        self.write_keys(&mut script, &blank, false);
        for names in names.chunks(self.statement_size().0) {
            let (table, names) = (self.dialect.by_primary_key(&self.keys), script.any_text(names));
            let lock = self.dialect.lock();
            script.push(format!(
                "SELECT name, job, is_restored FROM {table} WHERE name {names} {lock}"
            ));
        }
        let mut rows =
            talk.read(&script, |row| Ok((row.text(0)?, row.int(1)?, row.int(2)?))).await?;
        rows.retain(|row| row.1 > 0);

        let is_debounced = |name: &str| calls.get(name).is_some_and(|call| call.is_debounced());
        let ids: Vec<_> = rows.iter().map(|row| row.1).collect();
        let mut standings = self.standings(talk, &ids).await?;
        let is_running = |job: &Standing| job.state == RUNNING;
        let is_outdated = is_applications
            && standings.values().any(is_running)
            && self.reads_a_snapshot(talk).await?;
        let is_own = |name: &str, id: i64| {
            calls.get(name).is_some_and(|call| call.caller.job == Some(id.cast_unsigned()))
        };
        // Locking any more would hold up claims and outcomes. A job that is not seen may be newer
        // than the application's snapshot.
        let needs_lock = |(name, id, _): &&(String, i64, i64)| match standings.get(id) {
            Some(job) if is_running(job) => {
                is_outdated && !is_debounced(name) && !is_own(name, *id)
            }
            Some(job) => job.is_unstarted() && (is_applications || is_debounced(name)),
            None => is_applications,
        };
        let unstarted: Vec<_> = rows.iter().filter(needs_lock).map(|row| row.1).collect();
        unstarted.iter().for_each(|id| drop(standings.remove(id)));
        standings.extend(self.lock_standings(talk, &unstarted, self.dialect.lock()).await?);

        let holder = |(name, id, is_restored): (String, i64, i64)| {
            let job = standings.get(&id).filter(|job| job.has_merge_key())?;
            let (has_started, is_restored) = (!job.is_unstarted(), is_restored == 1);
            Some((
                name.into(),
                Holder { job: Target::Stored(id), has_started, is_restored, newest: None },
            ))
        };
        Ok((rows.into_iter().filter_map(holder).collect(), standings))
    }

    /// Whether a read without a lock may show a job that has since ended.
    async fn reads_a_snapshot(&self, talk: &mut Talk<'_, '_>) -> sqlx::Result<bool> {
        if self.dialect != Dialect::Postgres {
            return Ok(self.dialect == Dialect::MySql);
        }
        let mut script = self.script();
        script.push("SELECT current_setting('transaction_isolation')".to_owned());
        Ok(talk.read(&script, |row| row.text(0)).await? != ["read committed"])
    }

    /// Without `replaces`, a row that is there is only locked.
    fn write_keys<'a>(
        &self,
        script: &mut Script<'a>,
        keys: &[(&'a str, i64, bool)],
        replaces: bool,
    ) {
        for keys in self.in_runs(keys) {
            let columns = [
                ("name", Column::texts(keys.iter().map(|key| key.0))),
                ("job", Column::ints(keys.iter().map(|key| key.1))),
                ("is_restored", Column::ints(keys.iter().map(|key| i64::from(key.2)))),
            ];
            self.upsert(script, &self.keys, columns, |new, old| if replaces { new } else { old });
        }
    }

    /// The state, `due_at` and pass that a debounced call leaves its job with.
    fn moved_by(&self, job: &Standing, call: &NewJob) -> (i64, i64, i64) {
        let (delay, not_before) = self.wait_of(call, duration(job.now - job.created_at));
        let due_at = (job.now + delay).max(not_before);
        // Sent back to the start, it would never get past a steady stream of calls.
        if due_at <= job.now && job.due_at % HELD <= job.now {
            return (job.state, job.due_at, job.pass);
        }
        let pass = if job.pass == NEEDS_NO_PASS { NEEDS_NO_PASS } else { NO_PASS };
        (WAITING, due_at + if job.is_held() { HELD } else { 0 }, pass)
    }

    /// Gives debounced jobs new arguments and due times, and all of their retries.
    fn put_off<'a>(&self, script: &mut Script<'a>, jobs: &[(i64, &Standing, &'a NewJob)]) {
        for jobs in runs_of(jobs, self.statement_size(), |job| job.2.size()) {
            let moved: Vec<_> =
                jobs.iter().map(|&(_, job, call)| self.moved_by(job, call)).collect();
            let batch = script.batch([
                ("id", Column::ints(jobs.iter().map(|job| job.0))),
                ("arguments", Column::texts(jobs.iter().map(|job| job.2.arguments.as_str()))),
                ("due_at", Column::ints(moved.iter().map(|job| job.1))),
                ("state", Column::ints(moved.iter().map(|job| job.0))),
                ("pass", Column::ints(moved.iter().map(|job| job.2))),
            ]);
            let changes = ["arguments", "due_at", "state", "pass"]
                .map(|column| format!("{column} = batch.{column}"));
            let changes = changes.iter().map(String::as_str).chain(["attempts = 0"]);
            self.update_from(script, &batch, &changes.collect::<Vec<_>>(), "TRUE");
        }
    }

    /// Deletes the keys that these jobs had, and gives the jobs for which that has to wait.
    pub(super) async fn drop_keys(
        &self,
        talk: &mut Talk<'_, '_>,
        jobs: &[i64],
    ) -> sqlx::Result<Vec<i64>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let mut script = self.script();
        let (table, among) = (self.dialect.through(&self.keys, "job"), script.any_int(jobs));
        script.push(format!("SELECT name, job FROM {table} WHERE job {among}"));
        let mut stale = HashMap::<_, _>::from_iter(
            talk.read(&script, |row| Ok((row.text(0)?, row.int(1)?))).await?,
        );
        if stale.is_empty() {
            return Ok(Vec::new());
        }
        let mut script = self.script();
        let names: Vec<_> = stale.keys().map(String::as_str).collect();
        let (table, among) = (self.dialect.by_primary_key(&self.keys), script.any_text(&names));
        let lock = self.dialect.skip_locked();
        script.push(format!("SELECT name, job FROM {table} WHERE name {among} {lock}"));
        let mut locked = talk.read(&script, |row| Ok((row.text(0)?, row.int(1)?))).await?;
        locked.retain(|(name, job)| stale.remove(name) == Some(*job));

        let names: Vec<_> = locked.iter().map(|(name, _)| name.as_str()).collect();
        let mut script = self.script();
        for names in self.in_runs(&names) {
            self.delete_among(
                &mut script,
                (&self.keys, "name"),
                Column::texts(names.iter().copied()),
                "TRUE",
            );
        }
        talk.run(&script).await?;
        Ok(stale.into_values().collect())
    }
}
