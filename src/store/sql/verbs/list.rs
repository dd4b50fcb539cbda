//! Finds the jobs of one page, at a cost that does not depend on how many others there are.
//!
//! An index that put all jobs of a state in the listing's order would slow every call. The indexes
//! that there are do so within a group: one kind, function and tube, and for unfinished jobs one
//! priority. So this seeks from group to group, and merges the first jobs of each.

use super::{
    CALL, OUTSIDE, PUT, READY, RUNNING,
    claim::{LINES_A_STATEMENT, union},
    state_of,
};
use crate::{
    error::Error,
    job::{Cursor, Filter, JobState, filter::keep_first},
    store::sql::{Dialect, database::Database, reading::Reading, script::Script},
};

/// Past this many priorities, it is quicker to sort a line than to seek through it.
const MOST_PRIORITIES: usize = 16;
/// How many more than a page of the newest jobs are tried before any seeking.
const GLANCE: usize = 256;

/// Its parts are in the order of an index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Group {
    pub kind: i64,
    pub function: String,
    pub tube: String,
    /// A priority. In the history, the earliest `ended_at`.
    pub rank: i64,
}

impl Group {
    pub fn new(kind: i64, function: impl Into<String>, tube: impl Into<String>) -> Self {
        Self { kind, function: function.into(), tube: tube.into(), rank: i64::MIN }
    }

    /// A space comes before any character of a name.
    pub fn next_line(&self) -> Self {
        Self::new(self.kind, &self.function, format!("{} ", self.tube))
    }

    /// The first place from here on that `filter` could have.
    fn skip_to(self, filter: &Filter) -> Self {
        let Self { kind, function, tube, .. } = &self;
        let first_tube = filter.tube.as_deref().unwrap_or_default();
        match (&filter.function, &filter.tube) {
            (Some(wanted), _) if function < wanted => Self::new(*kind, wanted, first_tube),
            (Some(wanted), _) if function > wanted => Self::new(kind + 1, wanted, first_tube),
            (_, Some(wanted)) if tube < wanted => Self::new(*kind, function, wanted),
            (_, Some(wanted)) if tube > wanted => {
                Self::new(*kind, format!("{function} "), wanted).skip_to(filter)
            }
            _ => self,
        }
    }
}

impl Database {
    /// The places of the first `count` jobs that `filter` has.
    pub async fn list(&self, filter: &Filter, count: usize) -> Result<Vec<Cursor>, Error> {
        // A job that changed its state between two statements could be in neither's answer.
        let mut moment = Reading::begin(&self.reads, self.dialect).await?;
        let (reading, mut places) = (&mut moment, Vec::new());
        if filter.unfinished_states().next().is_some()
            && !self.glance(reading, filter, count, &mut places).await?
        {
            for state in filter.unfinished_states() {
                places.append(&mut self.first_in(reading, state, filter, count).await?);
            }
            let has_leased = filter.owner.is_some() || self.dialect == Dialect::MySql;
            if filter.has_state(JobState::Running) && !has_leased {
                places.append(&mut self.first_leased(reading, filter, count).await?);
            }
        }
        if places.len() < count {
            for state in JobState::ALL.into_iter().filter(|&s| s.is_final() && filter.has_state(s))
            {
                places.append(&mut self.first_in(reading, state, filter, count).await?);
            }
        }
        moment.end().await?;
        keep_first(&mut places, count);
        Ok(places)
    }

    /// Looks among the newest unfinished jobs, and gives whether that was enough.
    async fn glance(
        &self,
        reading: &mut Reading<'_>,
        filter: &Filter,
        count: usize,
        places: &mut Vec<Cursor>,
    ) -> Result<bool, Error> {
        if filter.owner.is_some() {
            return Ok(false);
        }
        let mut script = self.script();
        let (before, most) =
            (script.int(filter.bound().serial.cast_signed()), script.limit(count + GLANCE));
        script.push(format!(
            "SELECT id, state, func, tube FROM {} WHERE id < {before} ORDER BY id DESC LIMIT {most}",
            self.jobs,
        ));
        let seen = self.read(&reading.run(&script).await?, |row| {
            let is_listed = filter.has_state(state_of(row.int(1)?))
                && filter.has_line(&row.text(2)?, &row.text(3)?);
            Ok(is_listed.then_some(Cursor::unfinished(row.int(0)?.cast_unsigned())))
        })?;
        let is_enough = seen.len() < count + GLANCE || seen.iter().flatten().count() >= count;
        places.extend(seen.into_iter().flatten().filter(|_| is_enough));
        Ok(is_enough)
    }

    /// Running calls and reserved jobs are few and change fast, so no index groups them, but for
    /// the owners' and MySQL's.
    async fn first_leased(
        &self,
        reading: &mut Reading<'_>,
        filter: &Filter,
        count: usize,
    ) -> Result<Vec<Cursor>, Error> {
        let mut script = self.script();
        let mut only = format!("id + 0 < {}", script.int(filter.bound().serial.cast_signed()));
        for (column, name) in [("func", &filter.function), ("tube", &filter.tube)] {
            only.extend(name.as_ref().map(|name| format!(" AND {column} = {}", script.text(name))));
        }
        let most = script.limit(count);
        let selects = [CALL, PUT].map(|kind| {
            format!(
                "SELECT id FROM {} AND {only} ORDER BY id + 0 DESC LIMIT {most}",
                self.timed(kind, RUNNING)
            )
        });
        script.push(union(selects.into_iter(), false));
        self.read(&reading.run(&script).await?, |row| {
            Ok(Cursor::unfinished(row.int(0)?.cast_unsigned()))
        })
    }

    async fn first_in(
        &self,
        reading: &mut Reading<'_>,
        state: JobState,
        filter: &Filter,
        count: usize,
    ) -> Result<Vec<Cursor>, Error> {
        let mut places = Vec::new();
        for groups in self.groups(reading, state, filter).await?.chunks(LINES_A_STATEMENT) {
            let mut script = self.script();
            let selects = groups.iter().map(|(group, is_whole_line)| {
                let jobs = self.in_group(&mut script, state, filter, group);
                let place =
                    self.place_in(&mut script, state, filter.bound(), group, *is_whole_line);
                let ended = if state.is_final() { "ended_at" } else { "NULL AS ended_at" };
                format!("SELECT id, {ended} FROM {jobs} AND {place} LIMIT {}", script.limit(count))
            });
            let text = union(selects, false);
            script.push(text);
            places.append(&mut self.read(&reading.run(&script).await?, |row| {
                let place = Cursor::unfinished(row.int(0)?.cast_unsigned());
                let ended =
                    if state.is_final() { row.int(1)?.cast_unsigned() } else { place.ended };
                Ok(Cursor { ended, ..place })
            })?);
            keep_first(&mut places, count);
        }
        Ok(places)
    }

    /// The condition and order that give a group's jobs past `bound`.
    fn place_in(
        &self,
        script: &mut Script<'_>,
        state: JobState,
        bound: Cursor,
        group: &Group,
        is_whole_line: bool,
    ) -> String {
        let before = script.int(bound.serial.cast_signed());
        if state.is_final() {
            let ended = script.int(bound.ended.cast_signed());
            return format!(
                "ended_at <= {ended} AND (ended_at < {ended} OR id + 0 < {before}) ORDER BY ended_at DESC, id DESC"
            );
        }
        if is_whole_line {
            return format!("id + 0 < {before} ORDER BY id + 0 DESC");
        }
        let priority = script.int(group.rank);
        if self.dialect == Dialect::Postgres {
            // As a range, so that the index of ids does not have the order.
            format!(
                "priority >= {priority} AND (priority, id) < ({priority}, {before}) ORDER BY priority DESC, id DESC"
            )
        } else {
            format!("priority = {priority} AND id < {before} ORDER BY id DESC")
        }
    }

    /// The groups that `filter` has in this state, each with whether it stands for its whole line.
    pub(super) async fn groups(
        &self,
        reading: &mut Reading<'_>,
        state: JobState,
        filter: &Filter,
    ) -> Result<Vec<(Group, bool)>, Error> {
        let (mut groups, mut start) = (Vec::<(Group, bool)>::new(), Group::new(CALL, "", ""));
        let mut in_line = 0;
        while let Some(group) =
            self.group_from(reading, state, filter, start.skip_to(filter)).await?
        {
            if !filter.has_line(&group.function, &group.tube) {
                start = group;
                continue;
            }
            let next_line = group.next_line();
            let is_same_line = groups.last().is_some_and(|(last, _)| last.next_line() == next_line);
            in_line = if is_same_line { in_line + 1 } else { 0 };
            let is_whole_line = state.is_final() || in_line == MOST_PRIORITIES;
            start = if is_whole_line {
                next_line
            } else {
                Group { rank: group.rank + 1, ..group.clone() }
            };
            groups.truncate(groups.len() - if is_whole_line { in_line } else { 0 });
            groups.push((group, is_whole_line));
        }
        Ok(groups)
    }

    async fn group_from(
        &self,
        reading: &mut Reading<'_>,
        state: JobState,
        filter: &Filter,
        start: Group,
    ) -> Result<Option<Group>, Error> {
        let mut script = self.script();
        let jobs = self.in_state(&mut script, state, filter);
        let columns =
            ["kind", "func", "tube", if state.is_final() { "ended_at" } else { "priority" }];
        let Group { kind, function, tube, rank } = start;
        let start = [script.int(kind), script.text(function), script.text(tube), script.int(rank)];
        let (from, order) = (self.dialect.at_least(columns, start), columns.join(", "));
        script.push(format!("SELECT {order} FROM {jobs} AND {from} ORDER BY {order} LIMIT 1"));
        let groups = self.read(&reading.run(&script).await?, |row| {
            Ok(Group { rank: row.int(3)?, ..Group::new(row.int(0)?, row.text(1)?, row.text(2)?) })
        });
        Ok(groups?.pop())
    }

    pub(super) fn in_group<'a>(
        &self,
        script: &mut Script<'a>,
        state: JobState,
        filter: &Filter,
        group: &'a Group,
    ) -> String {
        let (jobs, kind) = (self.in_state(script, state, filter), script.int(group.kind));
        let (function, tube) = (script.text(&group.function), script.text(&group.tube));
        format!("{jobs} AND kind = {kind} AND func = {function} AND tube = {tube}")
    }

    /// The jobs in this state, by way of an index that groups them.
    pub(super) fn in_state(
        &self,
        script: &mut Script<'_>,
        state: JobState,
        filter: &Filter,
    ) -> String {
        let (table, code) =
            (if state.is_final() { &self.history } else { &self.jobs }, state as i64);
        // SQLite uses a partial index only if the query repeats its condition.
        let (index, condition) = match filter.owner {
            Some(owner) => ("owned", format!("owner = {} AND", script.text(owner.to_hex()))),
            None if state.is_final() => ("ended", String::new()),
            None if code == READY || self.dialect == Dialect::MySql => ("ready", String::new()),
            None => (
                "resting",
                format!("state <> {READY} AND (state <> {RUNNING} OR kind = {OUTSIDE}) AND"),
            ),
        };
        // Bound, it rules out PostgreSQL's other indexes, which are partial and have the same order.
        let code = if filter.owner.is_some() { script.int(code) } else { code.to_string() };
        format!("{} WHERE {condition} state = {code}", self.dialect.through(table, index))
    }
}
