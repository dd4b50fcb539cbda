//! What jobs' handles read.

use std::{collections::HashMap, sync::Arc};

use super::{ABORTED, FINISHED, HELD, OUTSIDE, decode_errors, kind_of, state_of, time};
use bytes::Bytes;

use crate::{
    error::Error,
    job::{
        Cancellation, DEFAULT_PRIORITY, JobInfo, JobKind, JobResult, JobState, MessageId, Snapshot,
        hand::Want, message::Note, track::MESSAGE_PAGE,
    },
    store::sql::{
        Dialect,
        database::Database,
        driver::Row,
        script::{Column, Script},
    },
};

/// A stored job.
pub(in crate::store::sql) struct Seen {
    pub snapshot: Snapshot,
    /// Its digest in hexadecimal, or empty.
    pub owner: String,
    /// A chore would change its state.
    is_behind: bool,
}

impl Database {
    /// One statement over both tables, so that a job on its way to the history is seen in one or
    /// the other. `columns` has those of the unfinished, and those of the history.
    pub(super) fn select_from_both(
        &self,
        script: &mut Script<'_>,
        ids: &[i64],
        columns: [&str; 2],
        joins: &str,
    ) {
        let batch = script.batch([("id", Column::ints(ids.iter().copied()))]);
        let arms = columns.into_iter().zip([&self.jobs, &self.history]).map(|(columns, table)| {
            format!(
                "SELECT job.id, {columns} FROM {} {joins}",
                self.dialect.join_by_id(&batch, table)
            )
        });
        script.push(arms.collect::<Vec<_>>().join(" UNION ALL "));
    }

    pub(super) fn with_track(&self) -> String {
        format!("LEFT JOIN {} AS track ON track.job = job.id", self.tracks)
    }

    /// Those of these jobs that are there. `ids` is not empty.
    pub async fn see(&self, ids: &[i64]) -> Result<HashMap<i64, Seen>, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let shared = format!(
            "kind, state, attempts, func, tube, priority, metadata, errors, owner, cancellation, \
             CASE kind WHEN {OUTSIDE} THEN arguments END, created_at, started_at, \
             last_id, status_id, status_at, status, {now}"
        );
        let unfinished = format!("{shared}, due_at, expires_at, lease, call_keys");
        let ended =
            format!("{shared}, ended_at, NULL, NULL, CASE state WHEN {ABORTED} THEN result END");
        self.select_from_both(&mut script, ids, [&unfinished, &ended], &self.with_track());
        let seen =
            self.read(&self.reads.run(&script).await?, |row| Ok((row.int(0)?, self.seen(row)?)));
        Ok(seen?.into_iter().collect())
    }

    /// [`see`](Self::see), after any chore that one of them is waiting for.
    pub async fn see_current(&self, ids: &[i64]) -> Result<HashMap<i64, Seen>, Error> {
        let seen = self.see(ids).await?;
        if !seen.values().any(|job| job.is_behind) {
            return Ok(seen);
        }
        if self.end_some_overdue(Some(ids)).await? == 0 {
            self.catch_up(&Want::Functions(Arc::default())).await?;
        }
        self.see(ids).await
    }

    fn seen(&self, row: &dyn Row) -> sqlx::Result<Seen> {
        let (kind, stored) = (kind_of(row.int(1)?), state_of(row.int(2)?));
        let (now, due, expires) = (row.int(18)?, row.int(19)?, row.maybe_int(20)?);
        let has_lapsed = stored == JobState::Running && row.int(21)? < 0 && due <= now;
        let is_due = stored == JobState::Waiting && due <= now;
        let state = if has_lapsed || is_due { JobState::Ready } else { stored };
        let cancellation: Option<Cancellation> = json(row.bytes(10)?);
        let is_behind =
            expires.is_some_and(|time| time <= now) || (has_lapsed && cancellation.is_some());
        let requested = cancellation.as_ref().map(|request| request.reason.clone());
        let spent = row.int(3)?.try_into().unwrap_or(u32::MAX);
        let has_start = state == JobState::Running || state.is_final();
        let info = JobInfo {
            function: row.text(4)?,
            tube: row.text(5)?,
            priority: row.int(6)?.try_into().unwrap_or(DEFAULT_PRIORITY),
            metadata: json(row.bytes(7)?).unwrap_or_default(),
            errors: decode_errors(row.bytes(8)?),
            name: json(row.bytes(11)?),
            created_at: time(row.int(12)?),
            started_at: row.maybe_int(13)?.filter(|_| has_start).map(time),
            keys: json(row.bytes(22)?).filter(|_| !state.is_final()).unwrap_or_default(),
            due_at: (state == JobState::Waiting && due % HELD > now).then(|| time(due % HELD)),
            ended_at: state.is_final().then(|| time(due)),
            expires_at: expires.map(time),
            abort_reason: json(row.bytes(22)?).or(requested).filter(|_| state == JobState::Aborted),
            cancellation,
            ..JobInfo::new(self.id_of(row.int(0)?), kind, state, spent)
        };
        let (status, last_note) = (status(row, 15)?, row.int(14)?.cast_unsigned());
        let snapshot = Snapshot { info, status, last_note, changes_in: None };
        Ok(Seen { snapshot, owner: row.text(9)?, is_behind })
    }

    /// A page of one channel's messages, or of all.
    pub async fn messages(
        &self,
        job: i64,
        channel: Option<&str>,
        after: i64,
    ) -> Result<Vec<Note>, Error> {
        let mut script = self.script();
        let (job, after) = (script.int(job), script.int(after));
        let (table, place) = match channel.map(|name| script.text(name)) {
            // As a range, so that only the index of channels has the order.
            Some(name) if self.dialect == Dialect::Postgres => (
                self.messages.clone(),
                format!(
                    "channel <= {name} AND (channel, id) > ({name}, {after}) ORDER BY channel, id"
                ),
            ),
            Some(name) => (
                self.dialect.through(&self.messages, "channel"),
                format!("channel = {name} AND id > {after} ORDER BY id"),
            ),
            None => (self.messages.clone(), format!("id > {after} ORDER BY id")),
        };
        script.push(format!(
            "SELECT id, posted_at, channel, value FROM {table} \
             WHERE job = {job} AND {place} LIMIT {MESSAGE_PAGE}"
        ));
        self.read(&self.reads.run(&script).await?, |row| {
            let (id, at) = (MessageId(row.int(0)?.cast_unsigned()), time(row.int(1)?));
            let text = |column| row.bytes(column).map(|text| String::from_utf8_lossy(text).into());
            Ok(Note { id, at, channel: text(2)?, json: text(3)? })
        })
    }

    pub async fn channels(&self, job: i64) -> Result<Vec<String>, Error> {
        let mut script = self.script();
        let (table, job) = (self.dialect.through(&self.messages, "channel"), script.int(job));
        script.push(format!(
            "SELECT DISTINCT channel FROM {table} WHERE job = {job} ORDER BY channel"
        ));
        self.read(&self.reads.run(&script).await?, |row| row.text(0))
    }

    pub async fn arguments(&self, job: i64) -> Result<Option<Bytes>, Error> {
        let mut script = self.script();
        self.select_from_both(
            &mut script,
            &[job],
            ["kind, arguments, body", "kind, arguments, NULL"],
            "",
        );
        let read = self.first_row(&script, |row| {
            Ok((kind_of(row.int(1)?), row.bytes(2)?.to_vec(), row.bytes(3)?.to_vec()))
        });
        Ok(match read.await? {
            Some((JobKind::Call, json, _)) => Some(json.into()),
            Some((JobKind::Put, _, body)) => Some(body.into()),
            _ => None,
        })
    }

    pub async fn result(&self, job: i64) -> Result<Option<JobResult>, Error> {
        let mut script = self.script();
        let (history, job) = (&self.history, script.int(job));
        script.push(format!(
            "SELECT kind, result, body FROM {history} WHERE id = {job} AND state + 0 = {FINISHED}"
        ));
        let mut results = self.read(&self.reads.run(&script).await?, |row| {
            Ok(match kind_of(row.int(0)?) {
                JobKind::Call => Some(JobResult::of_call(row.bytes(1)?)),
                JobKind::Put => None,
                JobKind::Outside => {
                    let media_types = json(row.bytes(1)?).unwrap_or_default();
                    Some(JobResult { media_types, ..JobResult::new(row.bytes(2)?) })
                }
            })
        })?;
        Ok(results.pop().flatten())
    }
}

/// `None` for NULL, and for a value that is damaged.
pub(super) fn json<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    if bytes.is_empty() { None } else { serde_json::from_slice(bytes).ok() }
}

/// Reads `status_id, status_at, status`, from this column on.
pub(super) fn status(row: &dyn Row, first: usize) -> sqlx::Result<Option<Note>> {
    let (id, at) = (MessageId(row.int(first)?.cast_unsigned()), time(row.int(first + 1)?));
    let json = row.bytes(first + 2)?;
    let note =
        || Note { id, at, channel: Arc::default(), json: String::from_utf8_lossy(json).into() };
    Ok((!json.is_empty()).then(note))
}
