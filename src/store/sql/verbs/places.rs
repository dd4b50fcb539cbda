//! A place is a job's spot in a lane or in a quota's line, which the [gate](super::gate) moves on.

use super::{
    claim::{LINES_A_STATEMENT, union},
    duration, micros,
};
use crate::{
    job::{Quota, keys::KeyName, quota::Rate},
    store::sql::{
        database::Database,
        driver::Row,
        script::{Column, Script},
        talk::Talk,
    },
};

// The `stage` column.
pub(super) const IN_LINE: i64 = 0;
/// It holds its lane, or has its pass.
pub(super) const THROUGH: i64 = 1;
/// It runs, and its start has been counted.
pub(super) const STARTED: i64 = 2;

const PLACE: &str = "job, name, stage, priority, has_quota, max_running, max_starts, span";

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub job: i64,
    pub name: KeyName,
    pub stage: i64,
    pub priority: i64,
    /// `None` in a lane.
    pub quota: Option<Quota>,
}

impl Place {
    fn read(row: &dyn Row) -> sqlx::Result<Self> {
        let number = |column| Ok::<_, sqlx::Error>(row.maybe_int(column)?.map(|n| n as u32));
        let period = duration(row.int(7)?);
        let rate = number(6)?.map(|starts| Rate { starts, period });
        Ok(Self {
            job: row.int(0)?,
            name: row.text(1)?.into(),
            stage: row.int(2)?,
            priority: row.int(3)?,
            quota: (row.int(4)? == 1).then_some(Quota { max_running: number(5)?, rate }),
        })
    }
}

impl Database {
    pub(super) async fn places_of(
        &self,
        talk: &mut Talk<'_, '_>,
        jobs: &[i64],
    ) -> sqlx::Result<Vec<Place>> {
        let mut script = self.script();
        if !jobs.is_empty() {
            let (table, among) = (self.dialect.by_primary_key(&self.places), script.any_int(jobs));
            script.push(format!("SELECT {PLACE} FROM {table} WHERE job {among}"));
        }
        talk.read(&script, Place::read).await
    }

    /// The places of those that these keys have let through.
    pub(super) async fn places_through(
        &self,
        talk: &mut Talk<'_, '_>,
        names: &[&str],
    ) -> sqlx::Result<Vec<Place>> {
        let mut script = self.script();
        if !names.is_empty() {
            let (table, among) =
                (self.dialect.through(&self.places, "line"), script.any_text(names));
            script.push(format!(
                "SELECT {PLACE} FROM {table} WHERE name {among} AND stage > {IN_LINE}"
            ));
        }
        talk.read(&script, Place::read).await
    }

    /// The first so many in each line, in no particular order.
    pub(super) async fn places_in_line(
        &self,
        talk: &mut Talk<'_, '_>,
        lines: &[(&str, usize)],
    ) -> sqlx::Result<Vec<Place>> {
        let (mut script, table) = (self.script(), self.dialect.through(&self.places, "line"));
        for lines in lines.chunks(LINES_A_STATEMENT).flat_map(|lines| self.in_reusable_sizes(lines))
        {
            let selects = lines.iter().map(|&(name, count)| {
                format!(
                    "SELECT {PLACE} FROM {table} WHERE name = {} AND stage = {IN_LINE} \
                     ORDER BY priority, job LIMIT {}",
                    script.text(name),
                    script.limit(count),
                )
            });
            let text = union(selects, false);
            script.push(text);
        }
        talk.read(&script, Place::read).await
    }

    pub(super) fn add_places<'a>(&self, script: &mut Script<'a>, places: &'a [Place]) {
        for places in self.in_runs(places) {
            let ints = |of: fn(&Place) -> Option<i64>| Column::ints(places.iter().map(of));
            let columns = [
                ("job", ints(|place| Some(place.job))),
                ("name", Column::texts(places.iter().map(|place| &*place.name))),
                ("stage", ints(|place| Some(place.stage))),
                ("priority", ints(|place| Some(place.priority))),
                ("has_quota", ints(|place| Some(place.quota.is_some().into()))),
                ("max_running", ints(|place| place.quota?.max_running.map(i64::from))),
                ("max_starts", ints(|place| Some(place.quota?.rate?.starts.into()))),
                ("span", ints(|place| Some(micros(place.quota?.rate?.period)))),
            ];
            let rows = self.rows(script, columns, |values| values.join(", "));
            script.push(format!("INSERT INTO {} ({PLACE}) {rows}", self.places));
        }
    }

    /// Moves places to a stage, or with `None` deletes them.
    pub(super) fn move_places(&self, script: &mut Script<'_>, places: &[Place], to: Option<i64>) {
        for has_quota in [false, true] {
            let of_kind = places.iter().filter(|place| place.quota.is_some() == has_quota);
            let jobs: Vec<_> = of_kind.map(|place| place.job).collect();
            if jobs.is_empty() {
                continue;
            }
            let of_kind = format!("has_quota = {}", i64::from(has_quota));
            let Some(stage) = to else {
                self.delete_among(
                    script,
                    (&self.places, "job"),
                    Column::ints(jobs.into_iter()),
                    &of_kind,
                );
                continue;
            };
            let (places, among) =
                (self.dialect.by_primary_key(&self.places), script.any_int(&jobs));
            script.push(format!(
                "UPDATE {places} SET stage = {stage} WHERE job {among} AND {of_kind}"
            ));
        }
    }
}
