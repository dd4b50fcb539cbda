//! Claims the jobs of functions with a quota. One process at a time does so.

use std::{collections::HashMap, time::Duration};

use super::{
    CALL, RUNNING,
    claim::{Claimed, Stretch},
    duration,
    nudges::{QUOTA_LOCK, Starts},
};
use crate::{
    error::{Error, ErrorKind},
    job::{keys::function_name, quota::Usage},
    registry::Spec,
    store::sql::{database::Database, link::Waits, talk::Talk},
};

/// What came of a claim for one function.
pub(in crate::store::sql) struct Ration {
    pub spec: &'static Spec,
    /// Set if its rate allows no more for this long.
    pub rate_wait: Option<Duration>,
    pub is_full: bool,
}

type Rationed = (Vec<Claimed>, Vec<Ration>);

impl Database {
    /// [`claim`](Self::claim), as far as the quotas allow. `None` if another process is at it.
    pub async fn claim_rationed(
        &self,
        stretches: &[(&'static Spec, Stretch<'_>)],
        token: i64,
        lease: Duration,
    ) -> Result<Option<Rationed>, Error> {
        let claim = self.claims.transact(Waits::Briefly, |mut talk| {
            Box::pin(async move {
                let Some(now) = self.try_lock(&mut talk, QUOTA_LOCK).await? else {
                    return Ok(None);
                };
                let mut by_function = HashMap::<_, Vec<_>>::new();
                for (spec, stretch) in stretches {
                    by_function.entry(spec.key()).or_default().push((*spec, *stretch));
                }
                let (mut jobs, mut rations) = (Vec::new(), Vec::new());
                for own in by_function.into_values() {
                    let (mut more, ration) =
                        self.ration(&mut talk, own, (token, lease), now).await?;
                    jobs.append(&mut more);
                    rations.push(ration);
                }
                Ok(Some((jobs, rations)))
            })
        });
        match claim.await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(None),
            outcome => outcome,
        }
    }

    async fn ration(
        &self,
        talk: &mut Talk<'_, '_>,
        stretches: Vec<(&'static Spec, Stretch<'_>)>,
        (token, lease): (i64, Duration),
        now: i64,
    ) -> sqlx::Result<(Vec<Claimed>, Ration)> {
        let spec = stretches[0].0;
        let (quota, name) = (spec.quota.unwrap_or_default(), function_name(spec.name));
        let (mut usage, mut starts) = (Usage::default(), Starts::default());
        if quota.max_running.is_some() {
            let mut script = self.script();
            let among = script.any_text(&Vec::from_iter(spec.names()));
            let running = self.timed(CALL, RUNNING);
            script.push(format!("SELECT COUNT(*) FROM {running} AND func {among}"));
            let among = script.any_text(&Vec::from_iter(spec.names()));
            script.push(format!("SELECT COUNT(*) FROM {} WHERE func {among}", self.running_on()));
            usage.running = talk.read(&script, |row| row.int(0)).await?.iter().sum::<i64>() as u64;
        }
        if quota.rate.is_some() {
            let nudges = self.later_nudges(talk, (&[&name], &[]), now).await?;
            nudges.iter().for_each(|nudge| starts.add_stored(nudge));
            usage.starts = starts.count;
        }

        let mut room = usize::try_from(quota.room(usage)).unwrap_or(usize::MAX);
        let trim = |(_, stretch): (_, Stretch<'_>)| {
            let count = stretch.count.min(room);
            room -= count;
            count
        };
        let counts: Vec<_> = stretches.iter().copied().map(trim).collect();
        let trimmed = stretches.iter().zip(counts).map(|(one, count)| Stretch { count, ..one.1 });
        let trimmed: Vec<_> = trimmed.filter(|stretch| stretch.count > 0).collect();
        let answer = talk.run(&self.claim_script(&trimmed, token, lease)).await?;
        let jobs = self.claimed(&answer, &trimmed, token)?;

        let count = jobs.iter().filter(|job| job.may_start()).count() as u64;
        if let Some(rate) = quota.rate.filter(|_| count > 0) {
            // The claim's own time, which is nearer to the start than the lock's.
            let mut script = self.script();
            script.push(format!("SELECT {}", self.dialect.now()));
            let time = talk.read(&script, |row| row.int(0)).await?.pop().unwrap_or(now);
            starts.add(rate, (time, self.dialect.clock_step()), count, now);
            let (mut old, mut new, mut script) = (Vec::new(), Vec::new(), self.script());
            starts.write(&name, &mut old, &mut new);
            self.drop_nudges(&mut script, &old);
            self.add_nudges(&mut script, &new);
            talk.run(&script).await?;
        }
        let usage = Usage { running: usage.running + count, starts: starts.count, ..usage };
        let lapse = starts.first_lapse().filter(|_| quota.rate_room(usage) == 0);
        let rate_wait = lapse.map(|time| duration(time - now));
        Ok((jobs, Ration { spec, rate_wait, is_full: quota.room(usage) == 0 }))
    }
}
