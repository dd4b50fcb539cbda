//! Lists the lines that have ready jobs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Worker;
use crate::{
    error::Error,
    registry::{self, Spec},
    store::sql::verbs::{
        claim::{Line, Place},
        sight::Outlook,
    },
};

/// Up to this many seeks are repeated even if their lines are empty, since a job in a line that is
/// not expected costs a second query.
const REMEMBERED_SEEKS: usize = 4;
/// Each seek finds one new line, so after this many in a row a sample suggests where else to seek.
const SEEKS_BEFORE_A_SAMPLE: usize = 6;
const MOST_REPORTED_NAMES: usize = 100;

/// The first ready job of a line whose function this worker runs.
#[derive(Clone, Debug)]
pub(super) struct Head {
    pub line: Line,
    pub spec: &'static Spec,
    pub place: Place,
}

#[derive(Debug, Default)]
pub(super) struct Survey {
    /// In the order of their lines.
    pub heads: Vec<Head>,
    pub outlook: Outlook,
}

#[derive(Default)]
pub(super) struct Surveyor {
    /// Where the last survey sought. While the lines stay the same, one query covers them all.
    starts: BTreeSet<Line>,
    reported_names: HashSet<String>,
}

impl Surveyor {
    /// Seeks past each line that it finds, until no seek finds a new one.
    pub async fn survey(&mut self, worker: &Worker) -> Result<Survey, Error> {
        let (mut survey, mut lines) = (Survey::default(), BTreeMap::new());
        self.starts.insert(Line::default());
        let mut starts: Vec<_> = self.starts.iter().cloned().collect();
        let mut sought = self.starts.clone();
        for round in 0.. {
            if starts.is_empty() {
                break;
            }
            if round == SEEKS_BEFORE_A_SAMPLE {
                let sampled = worker.database.sample_lines().await?;
                let nexts = sampled.iter().map(|line| start_after(worker, line));
                starts.extend(nexts.filter(|next| sought.insert(next.clone())));
            }
            let sighting = worker.database.sight(&starts).await?;
            survey.outlook = sighting.outlook;
            starts.clear();
            for (line, place) in sighting.firsts.into_iter().flatten() {
                let next = start_after(worker, &line);
                starts.extend(sought.insert(next.clone()).then_some(next));
                lines.insert(line, place);
            }
        }
        let needed = || lines.keys().map(|line| start_after(worker, line)).collect();
        self.starts = if sought.len() <= REMEMBERED_SEEKS { sought } else { needed() };

        for (line, place) in lines {
            match worker.functions.get(line.function.as_str()) {
                Some(&spec) => survey.heads.push(Head { line, spec, place }),
                None => self.report_if_unknown(line.function)?,
            }
        }
        Ok(survey)
    }

    fn report_if_unknown(&mut self, function: String) -> Result<(), Error> {
        if !registry::functions()?.contains_key(function.as_str())
            && self.reported_names.len() < MOST_REPORTED_NAMES
            && self.reported_names.insert(function.clone())
        {
            tracing::warn!(
                function,
                "stored jobs wait for a function that is not linked here; `Queue::health` counts them"
            );
        }
        Ok(())
    }
}

/// Skips all lines of a function that the worker does not run. The characters of a tube's name lie
/// between the two used here.
fn start_after(worker: &Worker, line: &Line) -> Line {
    let is_served = worker.functions.contains_key(line.function.as_str());
    let tube = if is_served { format!("{}!", line.tube) } else { "\x7f".to_owned() };
    Line { function: line.function.clone(), tube }
}
