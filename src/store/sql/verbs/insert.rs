//! Stores new jobs.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    READY, RUNNING, UNSET_PRIORITY, UNSET_TUBE, WAITING, encode_errors, expiry_code, micros_at,
};
use crate::{
    error::{Error, ErrorKind},
    job::{JobId, Options, life::History},
    registry::{Job, Spec},
    store::sql::{
        Dialect,
        database::Database,
        driver::Answer,
        script::{Column, MOST_REUSED_ROWS, Script, runs_of},
    },
};

const COLUMNS: &str = "arguments, func, tube, priority, lease, attempts, metadata, errors, owner, \
                       state, expires_at, created_at, started_at, due_at";

/// A call, encoded.
pub(crate) struct NewJob {
    pub(crate) function: Name,
    pub(in crate::store::sql) arguments: String,
    pub(in crate::store::sql) options: Options,
    pub(in crate::store::sql) history: History,
    pub(in crate::store::sql) due: Due,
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
        let (options, history) = (options.clone(), History::default());
        Self { function, arguments, options, history, due, metadata, errors: None, owner }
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

    fn size(&self) -> usize {
        let texts = [Some(&self.arguments), self.metadata.as_ref(), self.errors.as_ref()];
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

    /// MySQL takes longer to prepare a list of rows than to insert it, so lists come in few sizes.
    pub(super) fn in_reusable_sizes<'a, T>(
        &self,
        mut rows: &'a [T],
    ) -> impl Iterator<Item = &'a [T]> {
        std::iter::from_fn(move || {
            let reusable = MOST_REUSED_ROWS.min(1 << rows.len().checked_ilog2()?);
            rows.split_off(..if self.dialect == Dialect::MySql { reusable } else { rows.len() })
        })
    }

    fn rows_to_insert<'a>(&self, script: &mut Script<'a>, jobs: &[Insertion<'a>]) -> String {
        let each = || jobs.iter().map(|(job, _)| *job);
        let state = |(job, lease): &Insertion<'_>| match lease {
            Some(_) => RUNNING,
            None if job.is_due() => READY,
            None => WAITING,
        };
        let delay = |(job, lease): &Insertion<'_>| match (lease, job.due) {
            (&Some((_, delay)), _) | (None, Due::After(delay)) => self.delay(delay),
            (None, Due::At(_)) => 0,
        };
        let not_before = |job: &NewJob| match job.due {
            Due::At(time) => micros_at(time),
            Due::After(_) => 0,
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
            ("state", Column::ints(jobs.iter().map(state))),
            ("expiry", Column::ints(each().map(|job| job.options.expiry.map(expiry_code)))),
            ("delay", Column::ints(jobs.iter().map(delay))),
            ("not_before", Column::ints(each().map(not_before))),
        ];
        let expires = each().any(|job| job.options.expiry.is_some());
        let (now, greatest) = (self.dialect.now(), self.dialect.greatest());
        self.rows(script, columns, |[stored @ .., state, expiry, delay, not_before]| {
            format!(
                "{}, {state}, {}, {now}, CASE {state} WHEN {RUNNING} THEN {now} END, \
                 {greatest}({now} + {delay}, {not_before})",
                stored.join(", "),
                if expires { self.expiry(&expiry) } else { "NULL".to_owned() },
            )
        })
    }

    /// What an `INSERT` takes its rows from. `row` gives one row's values from those of `columns`.
    pub(super) fn rows<'a, const N: usize>(
        &self,
        script: &mut Script<'a>,
        columns: [(&str, Column<'a>); N],
        row: impl Fn([Cow<'_, str>; N]) -> String,
    ) -> String {
        let count = columns[0].1.len();
        // MySQL gives evenly spaced ids only to rows that it can count beforehand.
        if count > 1 && self.dialect != Dialect::MySql {
            let selected = row(columns.each_ref().map(|(name, _)| Cow::Borrowed(*name)));
            return format!("SELECT {selected} FROM {}", script.batch(columns));
        }
        let rows = (0..count).map(|index| {
            row(columns.each_ref().map(|(_, column)| script.bind(column.get(index)).into()))
        });
        format!("VALUES ({})", rows.collect::<Vec<_>>().join("), ("))
    }

    /// In the order of the jobs.
    pub fn inserted_ids(&self, answer: &Answer) -> Result<Vec<i64>, Error> {
        let mut numbers = self.read(answer, |row| row.int(0))?;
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
