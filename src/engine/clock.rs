//! A queue's time: nanoseconds since it was built, which saturate after 584 years.

use std::{
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::contain::lock;

/// tokio's timers reach about two years, so a long wait is slept in pieces.
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_hours(24);

#[derive(Debug)]
pub(crate) struct Clock {
    epoch: Instant,
    built_at: SystemTime,
    /// A runtime whose time can be paused, and its own reading at our epoch. On any other
    /// runtime, tokio's time is the real one.
    pausable: Option<(Handle, tokio::time::Instant)>,
    /// How far a test has moved this clock.
    skipped: AtomicU64,
    /// The stamp of each such move, and the total after it.
    skips: Mutex<Vec<(u64, u64)>>,
    /// The wall time at our epoch, on a test's queue. Others follow the system's clock as it is set.
    wall_epoch: OnceLock<SystemTime>,
}

#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}

fn time_on(runtime: &Handle) -> tokio::time::Instant {
    // tokio reads the clock of whichever runtime the caller is in.
    let _entered = runtime.enter();
    tokio::time::Instant::now()
}

impl Clock {
    pub fn new(runtime: &Handle) -> Self {
        let can_pause = runtime.runtime_flavor() == RuntimeFlavor::CurrentThread;
        let pausable = can_pause.then(|| (runtime.clone(), time_on(runtime)));
        Self {
            epoch: Instant::now(),
            built_at: SystemTime::now(),
            pausable,
            skipped: AtomicU64::new(0),
            skips: Mutex::default(),
            wall_epoch: OnceLock::new(),
        }
    }

    pub fn can_pause(&self) -> bool {
        self.pausable.is_some()
    }

    /// Real time, which orders calls even while the queue's time stands still.
    #[inline]
    pub fn stamp(&self) -> u64 {
        nanos(self.epoch.elapsed())
    }

    pub fn now(&self) -> u64 {
        self.now_at(self.stamp())
    }

    /// The queue's time, for a caller who has just taken a stamp.
    #[inline]
    pub fn now_at(&self, stamp: u64) -> u64 {
        let passed = match &self.pausable {
            Some((runtime, epoch)) => nanos(time_on(runtime) - *epoch),
            None => stamp,
        };
        passed.saturating_add(self.skipped.load(Relaxed))
    }

    pub fn skip(&self, duration: Duration) {
        // Half of the range is left, so that a call made afterwards can still wait.
        let add = |skipped: u64| Some(skipped.saturating_add(nanos(duration)).min(u64::MAX / 2));
        let mut skips = lock(&self.skips);
        let _ = self.skipped.try_update(Relaxed, Relaxed, add);
        skips.push((self.stamp(), self.skipped.load(Relaxed)));
    }

    /// The queue's time at a stamp, but for any pause of tokio's clock. It is for the record, and
    /// cheaper than [`now`](Self::now).
    #[inline]
    pub fn time_of(&self, stamp: u64) -> u64 {
        if self.skipped.load(Relaxed) == 0 {
            return stamp;
        }
        let skips = lock(&self.skips);
        let earlier = &skips[..skips.partition_point(|&(at, _)| at <= stamp)];
        stamp + earlier.last().map_or(0, |&(_, total)| total)
    }

    /// Stops reading the system's clock. Two clocks are never read at quite the same moment, so
    /// the wall time would jitter, and a test that advances by exactly a delay could fall short.
    pub fn fix_wall_epoch(&self) {
        // In this order the clock errs ahead, so the system's own `now` is never in its future.
        let passed = self.epoch.elapsed();
        self.wall_epoch.get_or_init(|| SystemTime::now() - passed);
    }

    /// The wall time of a moment that has passed. Unlike a [`reading`](Self::reading), it is the
    /// same whenever it is asked for.
    pub fn wall_time_at(&self, time: u64) -> SystemTime {
        self.built_at + Duration::from_nanos(time)
    }

    /// The wall time that schedules go by. On a test's queue it moves exactly as [`now`](Self::now).
    pub fn wall_now(&self) -> SystemTime {
        let fixed = |epoch: &SystemTime| *epoch + Duration::from_nanos(self.now());
        self.wall_epoch.get().map_or_else(|| self.reading().wall, fixed)
    }

    /// The queue's time and the wall time that it stands for.
    pub fn reading(&self) -> Reading {
        let stamp = self.stamp();
        let now = self.now_at(stamp);
        let wall = match self.wall_epoch.get() {
            Some(epoch) => *epoch + Duration::from_nanos(now.max(stamp)),
            None => SystemTime::now() + Duration::from_nanos(now.saturating_sub(stamp)),
        };
        Reading { now, wall }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub now: u64,
    pub wall: SystemTime,
}

impl Reading {
    /// How long until `time`; zero if it has passed.
    pub fn until(&self, time: SystemTime) -> Duration {
        time.duration_since(self.wall).unwrap_or_default()
    }

    /// The wall time of `due`, or of now if that has passed.
    #[inline]
    pub fn wall_time_of(&self, due: u64) -> SystemTime {
        self.wall + Duration::from_nanos(due.saturating_sub(self.now))
    }
}
