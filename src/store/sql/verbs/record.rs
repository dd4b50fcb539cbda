//! What jobs' handles write.
//!
//! A change is judged and written while its job's row is locked. So ids commit in their order, and
//! no message commits after its job has ended.

use std::{
    collections::{BTreeMap, HashSet},
    time::SystemTime,
};

use super::{
    ABORTED, OUTSIDE, expiry_code,
    follow::{json, status},
    kind_of, micros, micros_at, state_of, time,
};
use crate::{
    error::Error,
    job::{
        Cancellation, DEFAULT_PRIORITY, Expiry, JobKind, JobState,
        life::CancelCause,
        message::Note,
        names::DEFAULT_TUBE,
        track::{Creation, Effect, Ending, IDLE_LIMIT, Standing, Tally},
    },
    store::sql::{
        Dialect,
        database::Database,
        driver::Answer,
        script::{Column, Script, Value},
    },
};

/// An idle expiry is set this much late, so that it need not move with every change.
const IDLE_SLACK: i64 = 1_000_000;

/// A job, as it was read and as changes have left it since.
pub(in crate::store::sql) struct Entry {
    pub standing: Standing,
    /// False if another transaction has its row.
    pub is_settled: bool,
    pub owner: String,
    pub lease: Option<i64>,
    pub status: Option<Note>,
    pub now: SystemTime,
    /// If it was aborted before it was read.
    abort_reason: Option<String>,
    idle_expiry: Option<i64>,
    is_changed: bool,
    has_new_status: bool,
    messages: Vec<Note>,
    is_started: bool,
    cancellation: Option<Cancellation>,
    ending: Option<Ending>,
}

impl Entry {
    /// What the attempt that has the lease `token` should be told.
    pub fn cause_for(&self, token: i64) -> Option<CancelCause> {
        let requested = self.cancellation.as_ref().map(|request| request.reason.clone());
        match self.standing.state {
            JobState::Expired => Some(CancelCause::Expired),
            JobState::Aborted => {
                let given = self.ending.as_ref().and_then(|ending| ending.reason.clone());
                Some(CancelCause::Aborted(given.or(self.abort_reason.clone()).unwrap_or_default()))
            }
            JobState::Finished => None,
            _ if self.lease != Some(token) => Some(CancelCause::LeaseLost),
            _ => requested.map(CancelCause::Requested),
        }
    }

    pub fn take_effect(&mut self, effect: Effect<'_>) {
        self.is_changed = true;
        self.has_new_status |= effect.status.is_some();
        self.status = effect.status.or(self.status.take());
        self.messages.extend(effect.message);
        self.is_started |= effect.starts;
        let request = |reason: &str| Cancellation { reason: reason.to_owned(), at: self.now };
        self.cancellation = effect.cancels.map(request).or(self.cancellation.take());
        self.ending = effect.ending.or(self.ending.take());
    }
}

impl Database {
    pub async fn create(&self, job: &Creation) -> Result<i64, Error> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let idle = job.expiry.is_none().then(|| micros(IDLE_LIMIT));
        let expiry = script.int(expiry_code(job.expiry.unwrap_or(Expiry::After(IDLE_LIMIT))));
        let values = [
            script.int(job.state() as i64),
            script.text(&job.job_type),
            script.text(serde_json::json!(job.name).to_string()),
            script.text(job.owner.to_hex()),
            script.bind(Value::Int(job.started_at.map(micros_at))),
            script.bind(Value::Int(idle)),
            self.expiry(&expiry),
        ];
        script.push(format!(
            "INSERT INTO {} (state, func, arguments, owner, started_at, ttr, expires_at, \
             kind, tube, priority, created_at, due_at) \
             VALUES ({}, {OUTSIDE}, '{DEFAULT_TUBE}', {DEFAULT_PRIORITY}, {now}, {now})",
            self.jobs,
            values.join(", "),
        ));
        let id = self.dialect.last_id();
        if let Some(status) = job.status.as_deref().map(|json| script.text(json)) {
            script.push(format!(
                "INSERT INTO {} (job, last_id, messages, bytes, status_id, status_at, status) \
                 VALUES ({id}, 1, 0, 0, 1, {now}, {status})",
                self.tracks,
            ));
        }
        script.push(format!("SELECT {id}"));
        Ok(self
            .read(&self.changes.run(&script).await?, |row| row.int(0))?
            .pop()
            .unwrap_or_default())
    }

    /// Locks those of these jobs that are free, and then reads them all.
    pub fn lock_for_changes(&self, ids: &[i64], reads_status: bool) -> Script<'static> {
        let (mut script, now) = (self.script(), self.dialect.now());
        let batch = script.batch([("id", Column::ints(ids.iter().copied()))]);
        let (jobs, lock) =
            (self.dialect.join_by_id(&batch, &self.jobs), self.dialect.skip_locked());
        if self.dialect != Dialect::Sqlite {
            // A statement of its own, since one that locks may see the other table as it was before.
            script.push(format!("SELECT job.id, -1 FROM {jobs} {lock}"));
        }
        let shared = format!(
            "kind, state, owner, cancellation, last_id, messages, bytes, status_id, status_at, {}, {now}",
            if reads_status { "status" } else { "NULL" },
        );
        let ended = format!("NULL, NULL, NULL, CASE state WHEN {ABORTED} THEN result END");
        let columns =
            ["lease, expires_at, ttr, NULL", &ended].map(|own| format!("{shared}, {own}"));
        self.select_from_both(&mut script, ids, [&columns[0], &columns[1]], &self.with_track());
        script
    }

    /// Reads the answer to [`lock_for_changes`](Self::lock_for_changes).
    pub fn entries(&self, answer: &Answer) -> sqlx::Result<BTreeMap<i64, Entry>> {
        let (mut locked, mut entries) = (HashSet::new(), BTreeMap::new());
        for row in &answer.rows {
            let (id, count) = (row.int(0)?, |column| row.int(column).map(i64::cast_unsigned));
            if row.int(1)? < 0 {
                locked.insert(id);
                continue;
            }
            let (kind, state, now) = (kind_of(row.int(1)?), state_of(row.int(2)?), row.int(11)?);
            let (last_id, messages, bytes) = (count(5)?, count(6)?, count(7)?);
            let tally = Tally { last_id, messages, bytes, status_id: count(8)? };
            let is_cancelled = json::<Cancellation>(row.bytes(4)?).is_some();
            let expires = row.maybe_int(13)?;
            let mut entry = Entry {
                standing: Standing { id: self.id_of(id), kind, state, is_cancelled, tally },
                is_settled: state.is_final()
                    || self.dialect == Dialect::Sqlite
                    || locked.contains(&id),
                owner: row.text(3)?,
                lease: row.maybe_int(12)?,
                status: status(&**row, 8)?,
                now: time(now),
                abort_reason: json(row.bytes(15)?),
                idle_expiry: None,
                is_changed: false,
                has_new_status: false,
                messages: Vec::new(),
                is_started: false,
                cancellation: None,
                ending: None,
            };
            if let Some(idle) = row.maybe_int(14)?.filter(|_| row.int(1).ok() == Some(OUTSIDE)) {
                let is_near = expires < Some(now + idle);
                entry.idle_expiry = is_near.then_some(now + idle + IDLE_SLACK);
            }
            if let Some(expires) = expires.filter(|&time| time <= now && entry.is_settled) {
                let state = if expires == 0 { JobState::Aborted } else { JobState::Expired };
                (entry.standing.state, entry.ending) = (state, Some(Ending::bare(state)));
            }
            entries.insert(id, entry);
        }
        Ok(entries)
    }

    /// Writes what has been done to these entries.
    pub fn record<'a>(&self, entries: &'a BTreeMap<i64, Entry>) -> Script<'a> {
        let mut script = self.script();
        let posted =
            entries.iter().flat_map(|(&id, one)| one.messages.iter().map(move |note| (id, note)));
        for run in self.in_reusable_sizes(&posted.collect::<Vec<_>>()) {
            self.insert_messages(&mut script, run);
        }
        let noted =
            entries.iter().filter(|(_, one)| one.has_new_status || !one.messages.is_empty());
        for run in self.in_reusable_sizes(&noted.map(|(&id, one)| (id, one)).collect::<Vec<_>>()) {
            self.upsert_tracks(&mut script, run);
        }
        for (&id, entry) in entries {
            self.update_job(&mut script, id, entry);
        }
        script
    }

    fn insert_messages<'a>(&self, script: &mut Script<'a>, notes: &[(i64, &'a Note)]) {
        let each = || notes.iter().map(|(_, note)| *note);
        let columns = [
            ("value", Column::texts(each().map(|note| &*note.json))),
            ("job", Column::ints(notes.iter().map(|(job, _)| *job))),
            ("id", Column::ints(each().map(|note| note.id.0.cast_signed()))),
            ("posted_at", Column::ints(each().map(|note| micros_at(note.at)))),
            ("channel", Column::texts(each().map(|note| &*note.channel))),
        ];
        let rows = self.rows(script, columns, |values| values.join(", "));
        script.push(format!(
            "INSERT INTO {} (value, job, id, posted_at, channel) {rows}",
            self.messages
        ));
    }

    fn upsert_tracks<'a>(&self, script: &mut Script<'a>, entries: &[(i64, &'a Entry)]) {
        let tally = |part: fn(Tally) -> u64| {
            Column::ints(entries.iter().map(|(_, one)| part(one.standing.tally).cast_signed()))
        };
        let statuses =
            || entries.iter().map(|(_, one)| one.status.as_ref().filter(|_| one.has_new_status));
        let columns = [
            ("job", Column::ints(entries.iter().map(|(job, _)| *job))),
            ("last_id", tally(|tally| tally.last_id)),
            ("messages", tally(|tally| tally.messages)),
            ("bytes", tally(|tally| tally.bytes)),
            ("status_id", tally(|tally| tally.status_id)),
            ("status_at", Column::ints(statuses().map(|note| Some(micros_at(note?.at))))),
            ("status", Column::texts(statuses().map(|note| Some(&*note?.json)))),
        ];
        self.upsert(script, &self.tracks, columns, |new, old| format!("COALESCE({new}, {old})"));
    }

    fn update_job<'a>(&self, script: &mut Script<'a>, id: i64, entry: &'a Entry) {
        let mut changes = Vec::new();
        if entry.is_started {
            let now = script.int(micros_at(entry.now));
            changes.push(format!("state = {}, started_at = {now}", JobState::Running as i64));
        }
        if let Some(request) = &entry.cancellation {
            changes.push(format!(
                "cancellation = {}",
                script.text(serde_json::json!(request).to_string())
            ));
        }
        if let Some(time) = entry.idle_expiry.filter(|_| entry.is_changed && entry.ending.is_none())
        {
            changes.push(format!("expires_at = {}", script.int(time)));
        }
        if !changes.is_empty() {
            let id = script.int(id);
            script.push(format!("UPDATE {} SET {} WHERE id = {id}", self.jobs, changes.join(", ")));
        }
        let Some(Ending { state, reason, result }) = &entry.ending else { return };
        if entry.standing.kind == JobKind::Call {
            let job = format!("{} WHERE id = {}", self.jobs, script.int(id));
            self.nudge_overruled(script, &job);
        }
        let media_types = result.as_ref().map(|result| serde_json::json!(result.media_types));
        let text = media_types.or(reason.as_ref().map(|reason| serde_json::json!(reason)));
        let ending = [
            script.int(*state as i64),
            script.bind(Value::Text(text.map(|json| json.to_string().into()))),
            result
                .as_ref()
                .map_or("NULL".to_owned(), |result| script.bind(Value::Blob(&result.bytes))),
        ];
        self.move_to_history(script, |script| format!("= {}", script.int(id)), ending);
    }
}
