//! A child process: it connects, and then follows orders until its input ends.

use std::{
    io, panic, process,
    sync::Arc,
    thread,
    time::{Instant, SystemTime},
};

use afterward::{Missed, Queue, Schedule, Status};
use tokio::{runtime, sync::mpsc, time::sleep};

use super::{
    protocol::{Event, Key, Order, Plan, Setup, Ticks, Timing, When, describe},
    work::{Runs, WORK, WORK_IN_PAIRS, WORK_SLOWLY},
};
use crate::pool::Pool;

const PRODUCING_TASKS: usize = 4;

pub fn main() -> ! {
    // The queue would catch a panic, and the test would only see that something never happens.
    panic::set_hook(Box::new(|panic| {
        Event::Logged(panic.to_string()).tell();
        process::exit(101);
    }));
    tracing_subscriber::fmt().with_ansi(false).with_writer(io::stderr).init();

    let (sender, mut lines) = mpsc::unbounded_channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|line| drop(sender.send(line)));
        // Even a test program that was killed leaves no process behind.
        process::exit(0);
    });
    Event::Alive { pid: process::id(), clock: SystemTime::now() }.tell();

    let setup: Setup = serde_json::from_str(&lines.blocking_recv().unwrap()).unwrap();
    let mut runtime = match setup.role.has_one_thread {
        true => runtime::Builder::new_current_thread(),
        false => runtime::Builder::new_multi_thread(),
    };
    runtime.worker_threads(2).enable_all().build().unwrap().block_on(serve(setup, lines));
    process::exit(0)
}

async fn serve(setup: Setup, mut lines: mpsc::UnboundedReceiver<String>) {
    let Setup { process, url, prefix, role } = setup;
    let pool = Pool::new(&url, role.pool.unwrap_or(4));
    let runs = Arc::new(Runs::new(process, pool.clone()));
    let mut builder = Queue::builder().table_prefix(prefix).state(runs.clone());
    if let Some(lease) = role.lease {
        builder = builder.lease(lease);
    }
    if let Some(calls) = role.concurrency {
        builder = builder.concurrency(calls);
    }
    if let Some(tube) = &role.tube {
        builder = builder.only_tubes([tube]);
    }
    for Ticks { job, timing, skips_missed } in role.schedules {
        let schedule = match timing {
            Timing::Every(interval) => Schedule::every(interval),
            Timing::Cron(expression) => Schedule::cron(expression),
        };
        let missed = if skips_missed { Missed::Skip } else { Missed::RunOnce };
        // With overlaps, no unique key hides a second job for one tick.
        let schedule = schedule.name(job.to_string()).missed(missed).overlap(true);
        builder = builder.schedule(schedule, &WORK, (job, Plan::QUICK));
    }
    let connected = match role.pool {
        Some(_) => pool.connect(builder).await,
        None => builder.connect(url).await,
    };
    let tube = role.tube.unwrap_or_else(|| "default".to_owned());
    let mut caller = Some(Caller { queue: connected.unwrap(), tube });
    Event::Connected.tell();

    while let Some(line) = lines.recv().await {
        match serde_json::from_str(&line).unwrap() {
            Order::End(run, ending) => runs.end(run, ending),
            Order::Report(run) => drop(tokio::spawn(runs.clone().report(run))),
            Order::DropQueue => {
                caller = None;
                Event::DroppedQueue.tell();
            }
            order => drop(tokio::spawn(caller.clone().unwrap().follow(order))),
        }
    }
}

#[derive(Clone)]
struct Caller {
    queue: Queue,
    tube: String,
}

impl Caller {
    async fn follow(self, order: Order) {
        let began = Instant::now();
        let drained = |outcome: Result<_, _>| Event::Drained {
            outcome: outcome.map(drop).map_err(describe),
            took: began.elapsed(),
        };
        match order {
            Order::Call(job, plan, when) => self.call(job, plan, when).await,
            Order::CallWith(key, jobs, plan) => {
                let work = match key {
                    Key::Unique(key) => WORK.unique(key),
                    Key::Serial(key) => WORK.serial(key),
                    Key::Limit(key, quota) => WORK.limit(key, quota),
                    Key::TwoOfTheFunction => WORK_IN_PAIRS.clone(),
                    Key::RateOfTheFunction => WORK_SLOWLY.clone(),
                };
                for job in jobs {
                    let called = work.on(&self.queue).tube(&self.tube).call(job, plan).await;
                    Event::Called(job, called.map(|ticket| ticket.id()).map_err(describe)).tell();
                }
            }
            Order::Produce { jobs, plan, pause } => {
                let produce = async |task| {
                    for job in jobs.clone().skip(task).step_by(PRODUCING_TASKS) {
                        self.call(job, plan, When::Now).await;
                        sleep(pause).await;
                    }
                };
                futures::future::join_all((0..PRODUCING_TASKS).map(produce)).await;
            }
            Order::SetStatusIf(id, expected, text) => {
                let outcome = self.queue.job(id).set_status_if(expected, Status::new(text)).await;
                Event::SetStatus(outcome.map_err(|error| error.current_status().unwrap().id))
                    .tell();
            }
            Order::Health => {
                let outage = self.queue.health().await.outage.map(|outage| outage.cause);
                Event::Health { outage }.tell();
            }
            Order::Drain(limit) => drained(self.queue.drain(limit).await).tell(),
            Order::Shutdown(limit) => drained(self.queue.shutdown(limit).await).tell(),
            Order::End(..) | Order::Report(_) | Order::DropQueue => {
                unreachable!("`serve` follows these itself")
            }
        }
    }

    async fn call(&self, job: u64, plan: Plan, when: When) {
        let work = WORK.on(&self.queue).tube(&self.tube);
        let work = match when {
            When::Now => work,
            When::After(delay) => work.after(delay),
            When::At(time) => work.at(time),
        };
        let called = work.call(job, plan).await;
        Event::Called(job, called.map(|ticket| ticket.id()).map_err(describe)).tell();
    }
}
