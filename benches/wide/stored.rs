//! A load on a database: the producer's part and a worker's.

use std::{
    fs,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use afterward::Queue;
use anyhow::{Context, Result};
use sqlx::{AnyConnection, Connection};

use crate::{
    functions::{self, CALLERS, ENDED, make_calls},
    loads::{Load, Twist},
    relay::at_a_distance,
};

const CALLING_TIME: Duration = Duration::from_millis(500);
const IDLE_TIME: Duration = Duration::from_millis(400);

#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub url: &'a str,
}

impl Tables<'_> {
    async fn connect(self, twist: Twist, is_worker: bool) -> Result<Queue> {
        let url = match twist {
            Twist::Distance(round_trip) => at_a_distance(self.url, round_trip)?,
            _ => self.url.to_owned(),
        };
        let builder = functions::builder(twist);
        Ok(if is_worker { builder } else { builder.concurrency(0) }.connect(url).await?)
    }

    /// Gives calls a second, and then stores the rest of the load's jobs.
    pub async fn produce(self, Load { twist, jobs, .. }: Load) -> Result<f64> {
        let is_awaited = twist == Twist::Awaited;
        let queue = &*Box::leak(Box::new(self.connect(twist, is_awaited).await?));
        let call = move |n| functions::call(queue, twist, n);
        let mut made = make_calls(CALLERS, (4 * CALLERS, Duration::MAX), call).await?;
        let began = Instant::now();
        let timed = make_calls(CALLERS, (jobs - made, CALLING_TIME), call).await?;
        let rate = timed as f64 / began.elapsed().as_secs_f64();
        made += timed;
        if !is_awaited {
            make_calls(2048, (jobs - made, Duration::MAX), call).await?;
        }
        queue.shutdown(Duration::from_secs(60)).await?;
        Ok(rate)
    }

    /// Runs jobs until none is left or `time` is up. Gives the most bytes that the process took.
    pub async fn work(self, twist: Twist, time: Duration) -> Result<f64> {
        let (queue, began, mut ended) = (self.connect(twist, true).await?, Instant::now(), 0);
        while began.elapsed() < time {
            tokio::time::sleep(IDLE_TIME).await;
            let before = std::mem::replace(&mut ended, ENDED.load(Relaxed));
            if ended == before && ended > 0 {
                break;
            }
        }
        queue.shutdown(Duration::from_secs(60)).await?;
        let status = fs::read_to_string("/proc/self/status")?;
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(peak.context("no VmHWM")?.parse::<f64>()? * 1024.0)
    }

    /// Jobs a second by the database's own record, from the first start to the last end.
    pub async fn rate_of_work(self) -> Result<f64> {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(self.url).await?;
        let query = "SELECT COUNT(*), MAX(ended_at) - MIN(started_at) FROM afterward_history";
        let (jobs, micros): (i64, Option<i64>) =
            sqlx::query_as(query).fetch_one(&mut connection).await?;
        Ok(micros.map_or(0.0, |micros| jobs as f64 * 1e6 / micros as f64))
    }
}
