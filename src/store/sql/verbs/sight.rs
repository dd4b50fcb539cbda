//! Finds the [lines](super::claim) that have ready jobs, and reads their places.

use std::time::Duration;

use super::{
    CALL, READY, RUNNING, WAITING,
    claim::{LINES_A_STATEMENT, Line, Place, Stretch, union},
    duration,
};
use crate::{
    error::Error,
    store::sql::{database::Database, driver::Row},
};

const SAMPLE: usize = 4096;

#[derive(Debug, Default)]
pub(in crate::store::sql) struct Sighting {
    /// For each line that was asked for, the first job at or after it, if there is one.
    pub firsts: Vec<Option<(Line, Place)>>,
    pub outlook: Outlook,
}

/// How soon there is something to do, apart from claiming.
#[derive(Debug, Default)]
pub(in crate::store::sql) struct Outlook {
    pub next_due: Option<Duration>,
    pub next_expiry: Option<Duration>,
    /// Of any job, and not of a lease.
    pub next_overdue: Option<Duration>,
    /// At the gate.
    pub next_nudge: Option<Duration>,
    /// The paused tubes, and for how much longer.
    pub pauses: Vec<(String, Duration)>,
    /// The database's time.
    pub now: i64,
}

impl Database {
    pub async fn sight(&self, starts: &[Line]) -> Result<Sighting, Error> {
        let mut sighting = Sighting { firsts: vec![None; starts.len()], ..Sighting::default() };
        for (chunk, starts) in starts.chunks(LINES_A_STATEMENT).enumerate() {
            let mut script = self.script();
            let seeks = starts.iter().map(|start| {
                let bound = [script.text(&start.function), script.text(&start.tube)];
                format!(
                    "SELECT func, tube, priority, id FROM {} AND {} \
                     ORDER BY func, tube, priority, id LIMIT 1",
                    self.ready(CALL),
                    self.dialect.at_least(["func", "tube"], bound),
                )
            });
            let seeks = union(seeks, true);
            let [due, expiry] = [WAITING, RUNNING].map(|state| {
                format!("(SELECT due_at FROM {} ORDER BY due_at LIMIT 1)", self.timed(CALL, state))
            });
            // The last row's number is the time, which no seek's is.
            let now = self.dialect.now();
            let overdue = format!(
                "(SELECT expires_at - {now} FROM {} ORDER BY expires_at LIMIT 1)",
                self.expiring()
            );
            let nudge = format!(
                "COALESCE((SELECT due_at - due_at FROM {} ORDER BY due_at LIMIT 1), \
                 (SELECT due_at - {now} FROM {} ORDER BY due_at LIMIT 1))",
                self.arrivals(),
                self.nudges_by_time(),
            );
            let pauses = self.live_pauses();
            script.push(format!(
                "{seeks} UNION ALL SELECT -1, NULL, NULL, {overdue}, {nudge} \
                 UNION ALL SELECT -2, NULL, tube, ends_at - {now}, NULL FROM {pauses} AND tube > '' \
                 UNION ALL SELECT {now}, NULL, NULL, {due}, {expiry}"
            ));

            let rows = self.read(&self.claims.run(&script).await?, |row| {
                let line = Line { function: row.text(1)?, tube: row.text(2)? };
                Ok((row.int(0)?, line, row.maybe_int(3)?, row.maybe_int(4)?))
            })?;
            let outlook = &mut sighting.outlook;
            outlook.pauses.clear();
            for (number, line, a, b) in rows {
                if number == -2 {
                    outlook.pauses.push((line.tube, duration(a.unwrap_or_default())));
                } else if number < 0 {
                    (outlook.next_overdue, outlook.next_nudge) = (a.map(duration), b.map(duration));
                } else if number < LINES_A_STATEMENT as i64 {
                    let first = a.zip(b).map(|place| (line, place));
                    sighting.firsts[chunk * LINES_A_STATEMENT + number as usize] = first;
                } else {
                    let until = |time: i64| duration(time.saturating_sub(number));
                    (outlook.next_due, outlook.next_expiry) = (a.map(until), b.map(until));
                    outlook.now = number;
                }
            }
        }
        Ok(sighting)
    }

    /// The lines that the newest jobs are ready in.
    pub async fn sample_lines(&self) -> Result<Vec<Line>, Error> {
        let (mut script, jobs) = (self.script(), self.dialect.by_primary_key(&self.jobs));
        script.push(format!(
            "SELECT DISTINCT func, tube \
             FROM (SELECT func, tube, state, kind FROM {jobs} ORDER BY id DESC LIMIT {SAMPLE}) AS newest \
             WHERE state = {READY} AND kind = {CALL}"
        ));
        let line = |row: &dyn Row| Ok(Line { function: row.text(0)?, tube: row.text(1)? });
        self.read(&self.claims.run(&script).await?, line)
    }

    /// The places in each stretch.
    pub async fn peek(&self, stretches: &[Stretch<'_>]) -> Result<Vec<Vec<Place>>, Error> {
        let mut places = vec![Vec::new(); stretches.len()];
        let chunks = stretches.chunks(LINES_A_STATEMENT).zip(places.chunks_mut(LINES_A_STATEMENT));
        for (stretches, places) in chunks {
            let mut script = self.script();
            let selects =
                stretches.iter().map(|one| self.select(&mut script, "priority, id", one, ""));
            let text = union(selects, true);
            script.push(text);
            let answer = self.claims.run(&script).await?;
            for (index, place) in
                self.read(&answer, |row| Ok((row.int(0)?, (row.int(1)?, row.int(2)?))))?
            {
                places[index as usize].push(place);
            }
        }
        Ok(places)
    }
}
