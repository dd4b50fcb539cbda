//! Serves one schedule on one queue.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::future::BoxFuture;

use super::{Queue, Request};
use crate::{
    contain::{self, lock},
    engine::clock::nanos,
    error::{Error, ErrorKind},
    job::{
        ScheduleInfo,
        names::{check_label, excerpt},
        timetable::Turn,
    },
    registry::{self, Job, Spec},
    schedule::{Missed, Schedule, Timing},
    store::memory::{Alarm, Memory},
};
#[cfg(feature = "sql")]
use crate::{engine::hooks::tell_accepted, store::sql::Sql};

/// A timer does not notice when the wall clock is set.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// A schedule as it was declared.
pub(crate) struct Planned {
    pub schedule: Schedule,
    pub spec: &'static Spec,
    pub request: Request,
    pub make: Arc<dyn Fn() -> Result<Job, Error> + Send + Sync>,
}

/// A queue's schedules, checked.
pub(super) struct Tickers(Vec<Arc<Ticker>>);

struct Ticker {
    info: ScheduleInfo,
    timing: Timing,
    missed: Missed,
    request: Request,
    make: Arc<dyn Fn() -> Result<Job, Error> + Send + Sync>,
    /// In memory, the `last` of its last turn.
    last: std::sync::Mutex<SystemTime>,
    is_failing: std::sync::atomic::AtomicBool,
}

impl Queue {
    /// Its schedules, by name. With a database, those of every process.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn schedules(&self) -> Result<Vec<ScheduleInfo>, Error> {
        #[cfg(feature = "sql")]
        if let Some(sql) = self.sql() {
            return sql.schedules().await;
        }
        Ok(lock(&self.memory().timetable).values().cloned().collect())
    }
}

impl Tickers {
    /// Adds the schedules in the attributes of the functions that the queue `runs`.
    pub fn new(mut planned: Vec<Planned>, runs: impl Fn(&Spec) -> bool) -> Result<Self, Error> {
        let functions = registry::functions()?.iter().filter(|(name, spec)| **name == spec.name);
        planned.extend(functions.filter_map(|(_, &spec)| declared(spec).filter(|_| runs(spec))));
        let mut names = HashSet::new();
        let check = |planned: Planned| {
            let name = planned.schedule.name.clone().unwrap_or_else(|| planned.spec.name.into());
            let ticker = match names.insert(name.clone()) {
                true => Ticker::new(name.clone(), planned),
                false => Err("another has the same name; use `Schedule::name`".to_owned()),
            };
            ticker.map(Arc::new).map_err(|why| {
                let message = format!("the schedule {} cannot work: {why}", excerpt(&name));
                Error::new(ErrorKind::Config, message)
            })
        };
        planned.into_iter().map(check).collect::<Result<_, _>>().map(Self)
    }

    pub fn start_in_memory(self, memory: &Memory) {
        for ticker in self.0 {
            let now = memory.clock.wall_now();
            *lock(&ticker.last) = now;
            let left = ticker.note_turn(memory, ticker.judge(now, now), now);
            ticker.wait(memory, left);
        }
    }

    #[cfg(feature = "sql")]
    pub async fn start_stored(self, memory: &Memory, sql: &Sql) -> Result<(), Error> {
        for ticker in &self.0 {
            sql.check_size(&ticker.request.encode_for(memory, &(ticker.make)()?)?)?;
            sql.declare(&ticker.info, &|last, now| ticker.judge(last, now)).await?;
        }
        if !self.0.is_empty() {
            sql.forget_schedules(&Vec::from_iter(self.0.iter().map(|one| &*one.info.name))).await?;
        }
        self.0.iter().for_each(|ticker| ticker.wait(memory, Duration::ZERO));
        Ok(())
    }
}

fn declared(spec: &'static Spec) -> Option<Planned> {
    let schedule = Schedule::of_attribute(spec.schedule.as_ref()?);
    let make = Arc::new(|| spec.decode_arguments("{}"));
    Some(Planned { schedule, spec, request: Request::PLAIN, make })
}

impl Ticker {
    fn new(name: String, planned: Planned) -> Result<Self, String> {
        let Planned { schedule, spec, mut request, make } = planned;
        check_label("a schedule's name", &name).map_err(|error| error.to_string())?;
        let timing = Timing::of(&schedule)?;
        let merges = request.options.keys.as_ref().and_then(|keys| keys.merge_name("")).is_some();
        if !schedule.overlaps && !merges {
            let keys = request.options.change().keys.get_or_insert_default();
            Arc::make_mut(keys).unique = Some(format!("schedule:{name}"));
        }
        request.options.check().map_err(|error| error.to_string())?;
        request.queue = None;
        let (function, next_at) = (spec.name.to_owned(), SystemTime::UNIX_EPOCH);
        Ok(Self {
            info: ScheduleInfo { name, function, timing: timing.text(), next_at },
            timing,
            missed: schedule.missed,
            request,
            make,
            last: SystemTime::UNIX_EPOCH.into(),
            is_failing: false.into(),
        })
    }

    fn judge(&self, last: SystemTime, now: SystemTime) -> Turn {
        self.timing.turn(self.missed, last, now)
    }

    fn wait(self: &Arc<Self>, memory: &Memory, time: Duration) {
        let time = memory.clock.now().saturating_add(nanos(time.min(LONGEST_PAUSE)));
        memory.set_alarm(self, Some(time));
    }

    fn note_turn(&self, memory: &Memory, turn: Turn, now: SystemTime) -> Duration {
        let info = ScheduleInfo { next_at: turn.next, ..self.info.clone() };
        lock(&memory.timetable).insert(info.name.clone(), info);
        turn.next.duration_since(now).unwrap_or_default()
    }

    /// Gives how long until the next tick, and whether this one's call joined an earlier job.
    async fn look(&self, memory: &Memory) -> Result<(Duration, bool), Error> {
        #[cfg(feature = "sql")]
        if let Some(sql) = memory.backing::<Sql>() {
            let job = || contain::catch(|| self.request.encode_for(memory, &(self.make)()?))?;
            let (left, joined) =
                sql.tick(&self.info, &|last, now| self.judge(last, now), job).await?;
            if joined.is_some() {
                tell_accepted(&memory.settings.hooks.on_accepted, &self.info.function, 1);
            }
            return Ok((left, joined == Some(true)));
        }
        let now = memory.clock.wall_now();
        let turn = self.judge(*lock(&self.last), now);
        let has_joined =
            turn.runs && contain::catch(|| self.request.submit_to(memory, (self.make)()?))??;
        *lock(&self.last) = turn.last;
        Ok((self.note_turn(memory, turn, now), has_joined))
    }
}

impl Alarm for Ticker {
    fn ring(self: Arc<Self>, memory: Arc<Memory>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let (outcome, schedule) = (self.look(&memory).await, self.info.name.as_str());
            let was_failing =
                self.is_failing.swap(outcome.is_err(), std::sync::atomic::Ordering::Relaxed);
            match outcome {
                Ok((left, has_joined)) => {
                    if has_joined {
                        tracing::info!(
                            schedule,
                            "a tick made no job, since the last is unfinished"
                        );
                    }
                    self.wait(&memory, left);
                }
                Err(error) if error.kind() == ErrorKind::Closed => {}
                Err(error) => {
                    if !was_failing && error.kind() != ErrorKind::Conflict {
                        let error = error.to_string();
                        tracing::warn!(schedule, error, "cannot serve a schedule; trying on");
                    }
                    self.wait(&memory, RETRY_PAUSE);
                }
            }
        })
    }
}
