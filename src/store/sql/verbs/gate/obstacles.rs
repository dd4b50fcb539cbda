//! What keeps a ready job from starting for long. The gate leaves such a job no pass,
//! since the others with its key would wait for that.

use std::collections::HashMap;

use crate::{
    job::{keys::function_name, quota::LONG_WAIT},
    registry,
    store::sql::{
        database::Database,
        talk::Talk,
        verbs::{micros, nudges::Starts, standing::Standing},
    },
};

#[derive(Default)]
pub(super) struct Obstacles {
    paused: Vec<String>,
    /// Whether each function's rate is used up for long, as far as this program knows its rate.
    is_shut: HashMap<String, bool>,
}

impl Obstacles {
    pub fn stop(&self, job: &Standing) -> bool {
        self.paused.contains(&job.tube) || self.is_shut.get(&job.function) == Some(&true)
    }

    pub async fn read_pauses(
        &mut self,
        database: &Database,
        talk: &mut Talk<'_, '_>,
    ) -> sqlx::Result<()> {
        self.paused = talk.read(&database.select_paused(), |row| row.text(0)).await?;
        Ok(())
    }

    pub async fn read_rates(
        &mut self,
        database: &Database,
        talk: &mut Talk<'_, '_>,
        jobs: Vec<&Standing>,
        now: i64,
    ) -> sqlx::Result<()> {
        for Standing { function, .. } in jobs {
            let spec = registry::functions().ok().and_then(|all| all.get(function.as_str()));
            let Some((spec, rate)) = spec.and_then(|spec| Some((spec, spec.quota?.rate?))) else {
                continue;
            };
            if rate.period <= LONG_WAIT || self.is_shut.contains_key(function) {
                continue;
            }
            let (name, mut starts) = (function_name(spec.name), Starts::default());
            let nudges = database.later_nudges(talk, (&[&name], &[]), now).await?;
            nudges.iter().for_each(|nudge| starts.add_stored(nudge));
            let is_long = starts.first_lapse() > Some(now + micros(LONG_WAIT));
            self.is_shut.insert(function.clone(), starts.count >= rate.starts.into() && is_long);
        }
        Ok(())
    }
}
