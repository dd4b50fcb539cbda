//! Timers by the queue's clock, for lines and schedules.
//!
//! None rings during a drain, or after one that was `Ok` until the program asks again. A drain
//! waits for those that are ringing.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
};

use futures::future::BoxFuture;

use super::{Memory, afterwards::Later, schedule::Locked};

pub(crate) trait Alarm: Send + Sync + 'static {
    /// Runs as a task of its own. It rings no more unless it is set again.
    fn ring(self: Arc<Self>, memory: Arc<Memory>) -> BoxFuture<'static, ()>;
}

#[derive(Default)]
pub(super) struct Alarms {
    /// By time and address.
    set: BTreeMap<(u64, usize), Arc<dyn Alarm>>,
    times: HashMap<usize, u64>,
    pub ringing: usize,
    pub is_asleep: bool,
}

impl Alarms {
    #[inline]
    pub fn first(&self) -> Option<u64> {
        self.set.first_key_value().filter(|_| !self.is_asleep).map(|(&(time, _), _)| time)
    }
}

impl fmt::Debug for Alarms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.times.fmt(f)
    }
}

impl Memory {
    /// Replaces any earlier time. It runs none of the user's code, so the caller may hold a lock.
    pub fn set_alarm(&self, alarm: &Arc<impl Alarm>, time: Option<u64>) {
        let (address, mut schedule) = (Arc::as_ptr(alarm).addr(), self.lock());
        if let Some(old) = schedule.alarms.times.remove(&address) {
            schedule.alarms.set.remove(&(old, address));
            // The timer keeps the store alive for as long as it sleeps.
            schedule.afterwards.wake_timer = schedule.timer == Some(old);
        }
        if let Some(time) = time.filter(|&time| time < u64::MAX && schedule.closed.is_none()) {
            schedule.alarms.times.insert(address, time);
            schedule.alarms.set.insert((time, address), alarm.clone());
            schedule.set_timer();
        }
    }

    pub(super) fn ring_alarm(&self, alarm: Arc<dyn Alarm>) {
        struct Ringing(Arc<Memory>);
        impl Drop for Ringing {
            fn drop(&mut self) {
                let mut schedule = self.0.lock();
                schedule.alarms.ringing -= 1;
                schedule.afterwards.may_be_quiet = true;
            }
        }

        self.spawn(|store| {
            let ringing = Ringing(store);
            async move {
                alarm.ring(ringing.0.clone()).await;
                drop(ringing)
            }
        });
    }
}

impl Locked<'_> {
    /// Rings those that are due, and says if there were any.
    pub(super) fn ring_alarms(&mut self, now: u64) -> bool {
        let mut has_rung = false;
        while self.alarms.first().is_some_and(|time| time <= now)
            && let Some(((_, address), alarm)) = self.alarms.set.pop_first()
        {
            self.alarms.times.remove(&address);
            self.alarms.ringing += 1;
            self.later(Later::Ring(alarm));
            has_rung = true;
        }
        has_rung
    }

    pub(super) fn drop_alarms(&mut self) {
        self.alarms.times.clear();
        let alarms = std::mem::take(&mut self.alarms.set).into_values();
        self.afterwards.later.extend(alarms.map(Later::DropAlarm));
    }
}
