//! Looks at stored jobs.

use std::{collections::HashMap, time::Duration};

use super::{ABORTED, BURIED, CALL, EXPIRED, FINISHED, READY, WAITING, decode_errors, duration};
use crate::{
    error::Error,
    job::{BuriedCall, Health},
    registry::{self, Outcome, Output},
    store::sql::database::Database,
};

/// In place of a state.
const OVERDUE: i64 = -1;

impl Database {
    /// All of [`Health`] but the outage. It reads every unfinished job.
    pub async fn backlog(&self) -> Result<Health, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let jobs = &self.jobs;
        script.push(format!(
            "SELECT func, COUNT(*), COUNT(declined_at), \
             {now} - MIN(CASE WHEN due_at <= {now} THEN due_at END) \
             FROM {jobs} WHERE state + 0 IN ({WAITING}, {READY}) AND kind + 0 = {CALL} GROUP BY func"
        ));
        let functions = self.read(&self.surveys.run(&script).await?, |row| {
            let counts = [row.int(1)?, row.int(2)?].map(i64::cast_unsigned);
            Ok((row.text(0)?, counts, row.maybe_int(3)?.map(duration)))
        })?;
        let mut health = Health::default();
        for (function, [all, declined], age) in functions {
            health.oldest_ready = Option::<Duration>::max(health.oldest_ready, age);
            let linked = registry::functions()?;
            if !linked.is_empty() && !linked.contains_key(function.as_str()) {
                health.unknown_functions.insert(function, all);
            } else if declined > 0 {
                health.unknown_arguments.insert(function, declined);
            }
        }
        Ok(health)
    }

    pub async fn buried(&self, limit: usize) -> Result<Vec<BuriedCall>, Error> {
        let mut script = self.script();
        let (jobs, limit) = (self.timed(CALL, BURIED), script.limit(limit));
        script.push(format!(
            "SELECT id, func, attempts, errors FROM {jobs} AND NOT {} ORDER BY due_at, id LIMIT {limit}",
            self.is_doomed(),
        ));
        self.read(&self.reads.run(&script).await?, |row| {
            Ok(BuriedCall {
                id: self.id_of(row.int(0)?),
                function: row.text(1)?,
                attempts: row.int(2)?.try_into().unwrap_or_default(),
                errors: decode_errors(row.bytes(3)?),
            })
        })
    }

    /// How these jobs ended. Those that are still under way are left out.
    pub async fn outcomes(&self, ids: &[i64]) -> Result<HashMap<i64, Outcome>, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let unfinished = format!(
            "CASE WHEN expires_at <= {now} THEN {OVERDUE} ELSE state END, \
             CASE state WHEN {BURIED} THEN errors END"
        );
        self.select_from_both(&mut script, ids, [&unfinished, "state, result"], "");
        let answer = self.reads.run(&script).await?;
        if self.read(&answer, |row| row.int(1))?.contains(&OVERDUE) {
            self.end_some_overdue(Some(ids)).await?;
        }
        let found = self.read(&answer, |row| {
            let outcome = match row.int(1)? {
                BURIED => {
                    Some(Outcome::Buried(decode_errors(row.bytes(2)?).pop().unwrap_or_default()))
                }
                FINISHED => Some(Outcome::Finished(Output::Json(row.text(2)?))),
                ABORTED => Some(Outcome::Aborted),
                EXPIRED => Some(Outcome::Expired),
                _ => None,
            };
            Ok((row.int(0)?, outcome))
        })?;
        let mut outcomes: HashMap<_, _> = ids.iter().map(|&id| (id, Outcome::Gone)).collect();
        for (id, outcome) in found {
            match outcome {
                Some(outcome) => drop(outcomes.entry(id).and_modify(|known| *known = outcome)),
                None => drop(outcomes.remove(&id)),
            }
        }
        Ok(outcomes)
    }
}
