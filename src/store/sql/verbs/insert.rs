//! Stores new jobs.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    HELD, READY, RUNNING, UNSET_PRIORITY, UNSET_TUBE, WAITING, encode_errors, expiry_code,
    micros_at,
    places::{IN_LINE, Place},
    standing::{NEEDS_NO_PASS, NO_PASS},
};
use crate::{
    error::{Error, ErrorKind},
    job::{
        JobId, Options,
        keys::{Caller, KeyName},
        life::History,
    },
    registry::{Job, Spec},
    store::sql::{
        Dialect,
        database::Database,
        driver::{Answer, explain},
        script::{Column, Script, runs_of},
    },
};

const COLUMNS: &str = "arguments, func, tube, priority, lease, attempts, metadata, errors, owner, \
                       call_keys, pass, state, expires_at, created_at, started_at, due_at";

/// A call, encoded.
pub(crate) struct NewJob {
    pub(crate) function: Name,
    pub(in crate::store::sql) arguments: String,
    pub(in crate::store::sql) options: Options,
    pub(in crate::store::sql) history: History,
    pub(in crate::store::sql) due: Due,
    pub(crate) caller: Caller,
    keys: Option<String>,
    metadata: Option<String>,
    errors: Option<String>,
    owner: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Name {
    Linked(&'static Spec),
    Unlinked(Arc<str>),
}

impl Name {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Linked(spec) => spec.name,
            Self::Unlinked(name) => name,
        }
    }
}

/// By the database's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Due {
    After(Duration),
    At(SystemTime),
}

impl NewJob {
    pub fn of(job: &Job, options: &Options, due: Due) -> Result<Self, Error> {
        let mut new = Self::new(Name::Linked(job.spec()), job.encode()?, options, due);
        new.history = job.history();
        new.errors = encode_errors(&new.history.errors);
        Ok(new)
    }

    pub fn new(function: Name, arguments: String, options: &Options, due: Due) -> Self {
        let metadata = Some(&options.metadata).filter(|metadata| !metadata.is_empty());
        let metadata = metadata.map(|metadata| serde_json::json!(metadata).to_string());
        let owner = options.owner.map(|owner| owner.to_hex());
        let keys = options.keys.as_deref().map(|keys| serde_json::json!(keys).to_string());
        let (options, history, caller) = (options.clone(), History::default(), Caller::default());
        Self {
            function,
            arguments,
            options,
            history,
            due,
            caller,
            keys,
            metadata,
            errors: None,
            owner,
        }
    }

    pub(in crate::store::sql) fn spec(&self) -> Option<&'static Spec> {
        match self.function {
            Name::Linked(spec) => Some(spec),
            Name::Unlinked(_) => None,
        }
    }

    pub(in crate::store::sql) fn tube(&self) -> &str {
        let of_function = || self.spec().map_or(UNSET_TUBE, |spec| spec.tube);
        self.options.tube.as_deref().unwrap_or_else(of_function)
    }

    fn priority(&self) -> i64 {
        let priority = self.options.priority.or(self.spec().map(|spec| spec.priority));
        priority.map_or(UNSET_PRIORITY, i64::from)
    }

    pub(in crate::store::sql) fn is_due(&self) -> bool {
        self.due == Due::After(Duration::ZERO)
    }

    pub(in crate::store::sql) fn merge_name(&self) -> Option<KeyName> {
        self.options.keys.as_ref()?.merge_name(self.function.as_str())
    }

    /// Where it waits from the start, if anywhere. It comes to a quota's line only once it is due
    /// and has its lane.
    pub(super) fn place(&self, job: i64) -> Option<Place> {
        let keys = self.options.keys.as_ref()?;
        let (name, priority, quota) = match keys.lane_name(self.function.as_str()) {
            Some(lane) => (lane, 0, None),
            None => (keys.limit_name().filter(|_| self.is_due())?, self.priority(), keys.quota()),
        };
        Some(Place { job, name, stage: IN_LINE, priority, quota })
    }

    pub(super) fn is_debounced(&self) -> bool {
        self.options.keys.as_ref().is_some_and(|keys| keys.debounce.is_some())
    }

    /// Whether storing it takes more than its own row.
    pub(in crate::store::sql) fn needs_key_rows(&self) -> bool {
        self.options.keys.is_some()
    }

    pub(super) fn size(&self) -> usize {
        let texts = [
            Some(&self.arguments),
            self.keys.as_ref(),
            self.metadata.as_ref(),
            self.errors.as_ref(),
        ];
        512 + texts.into_iter().flatten().map(String::len).sum::<usize>()
    }
}

/// A job to insert, and if this worker runs it at once, the token and length of its lease.
pub(in crate::store::sql) type Insertion<'a> = (&'a NewJob, Option<(i64, Duration)>);

impl Database {
    pub fn check_size(&self, job: &NewJob) -> Result<(), Error> {
        self.check_bytes("arguments", job.function.as_str(), job.size())
    }

    pub fn check_bytes(&self, part: &str, function: &str, bytes: usize) -> Result<(), Error> {
        if bytes <= self.max_bytes {
            return Ok(());
        }
        let message = format!(
            "the {part} of `{function}` would take {bytes} bytes, and the server takes {}; raise \
             its `max_allowed_packet`",
            self.max_bytes,
        );
        Err(Error::new(ErrorKind::TooLarge, message))
    }

    /// With `announces`, PostgreSQL tells listening workers at the commit.
    pub fn insert<'a>(&self, jobs: &[Insertion<'a>], announces: bool) -> Script<'a> {
        let (size, channel) =
            (|(job, _): &Insertion<'_>| job.size(), announces.then_some(&*self.jobs));
        self.insert_rows(jobs, size, COLUMNS, channel, |script, run| {
            self.rows_to_insert(script, run)
        })
    }

    /// Its answer is for [`inserted_ids`](Self::inserted_ids).
    pub(super) fn insert_rows<'a, T>(
        &self,
        jobs: &[T],
        size: impl Fn(&T) -> usize,
        columns: &str,
        channel: Option<&str>,
        rows: impl Fn(&mut Script<'a>, &[T]) -> String,
    ) -> Script<'a> {
        let mut script = self.script();
        script.searches = false;
        let runs = runs_of(jobs, self.statement_size(), size);
        for run in runs.flat_map(|run| self.in_reusable_sizes(run)) {
            let insert =
                format!("INSERT INTO {} ({columns}) {}", self.jobs, rows(&mut script, run));
            script.push(match self.dialect {
                Dialect::Postgres => {
                    let notice =
                        channel.map(|channel| format!(", (SELECT pg_notify('{channel}', ''))"));
                    format!("{insert} RETURNING id{}", notice.unwrap_or_default())
                }
                Dialect::Sqlite | Dialect::MySql => insert,
            });
        }
        if self.dialect == Dialect::MySql && jobs.len() > 1 {
            script.push("SELECT CAST(@@auto_increment_increment AS SIGNED)".to_owned());
        }
        script
    }

    /// SQLite takes ids back when a transaction rolls back, and would give them to the next jobs
    /// while their tickets live. So those made in a caller's transaction lie millions ahead.
    pub fn skip_ids(&self) -> Option<Script<'_>> {
        const LEAST_GAP: u64 = 1 << 24;
        (self.dialect == Dialect::Sqlite).then(|| {
            let (mut script, jobs) = (self.script(), &self.jobs);
            let gap = script.int((LEAST_GAP + JobId::new_origin() % LEAST_GAP).cast_signed());
            script.push(format!(
                "UPDATE sqlite_sequence SET seq = seq + {gap} WHERE name = '{jobs}'"
            ));
            script
        })
    }

    /// How long a call waits, if its job has this age, and the time before which it does not start.
    pub(super) fn wait_of(&self, job: &NewJob, age: Duration) -> (i64, i64) {
        let debounce = job.options.keys.as_ref().map(|keys| keys.wait(job.caller, age));
        match (job.due, debounce.unwrap_or_default()) {
            (Due::After(delay), debounce) => (self.delay(delay.max(debounce)), 0),
            (Due::At(time), debounce) => (self.delay(debounce), micros_at(time)),
        }
    }

    /// The state, and the two parts of the `due_at`, that a job is stored with.
    fn start_of(&self, (job, lease): &Insertion<'_>) -> (i64, (i64, i64)) {
        let (wait, keys) = (self.wait_of(job, Duration::ZERO), job.options.keys.as_deref());
        match (lease, keys) {
            (&Some((_, length)), _) => (RUNNING, (self.delay(length), 0)),
            (_, Some(keys)) if keys.serial.is_some() || keys.debounce.is_some() => {
                (WAITING, (HELD + wait.0, HELD + wait.1))
            }
            _ if wait != (0, 0) || !job.is_due() => (WAITING, wait),
            (_, Some(keys)) if keys.limit.is_some() => (WAITING, (HELD, 0)),
            _ => (READY, wait),
        }
    }

    fn rows_to_insert<'a>(&self, script: &mut Script<'a>, jobs: &[Insertion<'a>]) -> String {
        let each = || jobs.iter().map(|(job, _)| *job);
        let starts: Vec<_> = jobs.iter().map(|job| self.start_of(job)).collect();
        let waits = starts.iter().any(|start| start.1 != (0, 0));
        let pass = |job: &NewJob| {
            job.options
                .keys
                .as_ref()
                .map(|keys| if keys.limit.is_some() { NO_PASS } else { NEEDS_NO_PASS })
        };
        let columns = [
            ("arguments", Column::texts(each().map(|job| job.arguments.as_str()))),
            ("func", Column::texts(each().map(|job| job.function.as_str()))),
            ("tube", Column::texts(each().map(NewJob::tube))),
            ("priority", Column::ints(each().map(NewJob::priority))),
            ("lease", Column::ints(jobs.iter().map(|(_, lease)| lease.map(|lease| lease.0)))),
            ("attempts", Column::ints(each().map(|job| i64::from(job.history.attempts)))),
            ("metadata", Column::texts(each().map(|job| job.metadata.as_deref()))),
            ("errors", Column::texts(each().map(|job| job.errors.as_deref()))),
            ("owner", Column::texts(each().map(|job| job.owner.as_deref()))),
            ("call_keys", Column::texts(each().map(|job| job.keys.as_deref()))),
            ("pass", Column::ints(each().map(pass))),
            ("state", Column::ints(starts.iter().map(|start| start.0))),
            ("expiry", Column::ints(each().map(|job| job.options.expiry.map(expiry_code)))),
            ("delay", Column::ints(starts.iter().map(|start| waits.then_some(start.1.0)))),
            ("not_before", Column::ints(starts.iter().map(|start| waits.then_some(start.1.1)))),
        ];
        let expires = each().any(|job| job.options.expiry.is_some());
        let has_leases = jobs.iter().any(|(_, lease)| lease.is_some());
        let (now, greatest) = (self.dialect.now(), self.dialect.greatest());
        // MySQL works these out for each row, so they are left out where no row needs them.
        self.rows(script, columns, |[stored @ .., state, expiry, delay, not_before]| {
            let expires_at = if expires { self.expiry(&expiry) } else { "NULL".to_owned() };
            let started_at = match has_leases {
                true => format!("CASE {state} WHEN {RUNNING} THEN {now} END"),
                false => "NULL".to_owned(),
            };
            let due_at = match waits {
                true => format!("{greatest}({now} + {delay}, {not_before})"),
                false => now.to_owned(),
            };
            format!("{}, {state}, {expires_at}, {now}, {started_at}, {due_at}", stored.join(", "))
        })
    }

    /// In the order of the jobs.
    pub fn inserted_ids(&self, answer: &Answer) -> Result<Vec<i64>, Error> {
        self.ids_in(answer).map_err(|error| explain(self.dialect, error))
    }

    pub(super) fn ids_in(&self, answer: &Answer) -> sqlx::Result<Vec<i64>> {
        let mut numbers =
            answer.rows.iter().map(|row| row.int(0)).collect::<sqlx::Result<Vec<_>>>()?;
        if self.dialect == Dialect::Postgres {
            numbers.sort_unstable();
            return Ok(numbers);
        }
        let step = numbers.pop().unwrap_or(1);
        let runs = answer.effects.iter().flat_map(|effect| {
            let count = effect.changed.cast_signed();
            let earlier = if self.dialect == Dialect::Sqlite { count - 1 } else { 0 };
            (0..count).map(move |index| effect.inserted_id - earlier + index * step)
        });
        Ok(runs.collect())
    }
}
