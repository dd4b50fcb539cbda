//! Times batches: all workers put, and then all reserve and delete as many as they put.

use std::{
    net::SocketAddr,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use afterward::Queue;
use anyhow::Result;

use crate::{
    Case,
    clients::{Async, Blocking, Client, Worker},
    figures::{median, setting},
};

/// A turn is as many batches as begin within this time. A slow contender's batch is cut short.
const TURN: Duration = Duration::from_millis(150);

/// Jobs a second. To take a job is to reserve and delete it.
#[derive(Clone, Copy)]
pub struct Rates {
    pub put: f64,
    pub take: f64,
}

impl Rates {
    pub fn best(all: &[Self]) -> Self {
        let best = |rate: fn(&Self) -> f64| all.iter().map(rate).fold(0.0, f64::max);
        Self { put: best(|it| it.put), take: best(|it| it.take) }
    }

    fn median(all: &[Self]) -> Self {
        let median = |rate: fn(&Self) -> f64| median(all.iter().map(rate).collect());
        Self { put: median(|it| it.put), take: median(|it| it.take) }
    }
}

/// Lets the contenders take turns, and gives the medians of each.
pub async fn race(contenders: &mut [Contender], case: Case, rounds: usize) -> Result<Vec<Rates>> {
    let mut turns = vec![Vec::new(); contenders.len()];
    for _ in 0..setting("ROUNDS", rounds).max(1) {
        for (contender, turns) in contenders.iter_mut().zip(&mut turns) {
            turns.push(contender.turn(case).await?);
        }
    }
    Ok(turns.iter().map(|turns| Rates::median(turns)).collect())
}

/// One worker's share of a phase.
enum Work {
    Put(Vec<Vec<u8>>),
    Take { jobs: usize, body_bytes: usize },
}

struct Done {
    jobs: usize,
    began: Instant,
    ended: Instant,
}

/// Async workers are tasks, and blocking ones are threads.
#[derive(Default)]
pub struct Contender {
    tasks: Vec<Async>,
    threads: Vec<Blocking>,
}

impl Contender {
    pub fn on_queue(queue: &Queue, case: Case) -> Self {
        let tasks = (0..case.workers).map(|_| Async::Ours(queue.tube())).collect();
        Self { tasks, threads: Vec::new() }
    }

    pub async fn connect(client: Client, address: SocketAddr, case: Case) -> Result<Self> {
        let mut contender = Self::default();
        for _ in 0..case.workers {
            match client.connect(address).await? {
                Worker::Async(worker) => contender.tasks.push(worker),
                Worker::Blocking(worker) => contender.threads.push(worker),
            }
        }
        Ok(contender)
    }

    async fn turn(&mut self, Case { workers, body_bytes, .. }: Case) -> Result<Rates> {
        let share = if body_bytes < 1000 { 1024 } else { 256 } / workers;
        // Random, or PostgreSQL would compress it to nothing. Text, which one peer needs.
        let body: Vec<_> = (0..body_bytes).map(|_| fastrand::alphanumeric() as u8).collect();
        let (mut jobs, mut putting, mut taking) = (0, 0.0, 0.0);
        let began = Instant::now();
        while began.elapsed() < TURN {
            // Made before the clock starts: building a body is no part of putting it.
            let bodies = (0..workers).map(|_| Work::Put(vec![body.clone(); share]));
            let put = self.phase(bodies.collect()).await?;
            let shares = put.iter().map(|done| Work::Take { jobs: done.jobs, body_bytes });
            taking += seconds(&self.phase(shares.collect()).await?);
            putting += seconds(&put);
            jobs += put.iter().map(|done| done.jobs).sum::<usize>();
        }
        Ok(Rates { put: jobs as f64 / putting, take: jobs as f64 / taking })
    }

    async fn phase(&mut self, shares: Vec<Work>) -> Result<Vec<Done>> {
        if self.tasks.is_empty() {
            // So that starting the threads is not timed.
            let start = &Barrier::new(shares.len());
            return thread::scope(|scope| {
                let threads: Vec<_> = (self.threads.iter_mut().zip(shares))
                    .map(|(worker, work)| scope.spawn(move || on_thread(worker, work, start)))
                    .collect();
                threads.into_iter().map(|thread| thread.join().expect("a peer panicked")).collect()
            });
        }
        let tasks: Vec<_> = (self.tasks.drain(..).zip(shares))
            .map(|(worker, work)| tokio::spawn(on_task(worker, work)))
            .collect();
        let finished = futures::future::try_join_all(tasks).await?;
        let done;
        (self.tasks, done) = finished.into_iter().collect::<Result<_>>()?;
        Ok(done)
    }
}

fn seconds(phase: &[Done]) -> f64 {
    let began = phase.iter().map(|done| done.began).min();
    let ended = phase.iter().map(|done| done.ended).max();
    began.zip(ended).map_or(0.0, |(began, ended)| (ended - began).as_secs_f64())
}

/// The bodies, until the turn is over. The clock is read seldom, since a put in memory is as quick.
fn in_time(bodies: Vec<Vec<u8>>, began: Instant) -> impl Iterator<Item = Vec<u8>> {
    let is_in_time = move |index: usize| index % 4 != 3 || began.elapsed() < TURN;
    bodies.into_iter().enumerate().map_while(move |(index, body)| is_in_time(index).then_some(body))
}

fn on_thread(worker: &mut Blocking, work: Work, start: &Barrier) -> Result<Done> {
    start.wait();
    let began = Instant::now();
    let jobs = match work {
        Work::Put(bodies) => {
            in_time(bodies, began).try_fold(0, |jobs, body| worker.put(body).map(|()| jobs + 1))?
        }
        Work::Take { jobs, body_bytes } => {
            for _ in 0..jobs {
                assert_eq!(worker.take()?, body_bytes);
            }
            jobs
        }
    };
    Ok(Done { jobs, began, ended: Instant::now() })
}

async fn on_task(mut worker: Async, work: Work) -> Result<(Async, Done)> {
    let began = Instant::now();
    let jobs = match work {
        Work::Put(bodies) => worker.put(in_time(bodies, began)).await?,
        Work::Take { jobs, body_bytes } => {
            for _ in 0..jobs {
                assert_eq!(worker.take().await?, body_bytes);
            }
            jobs
        }
    };
    Ok((worker, Done { jobs, began, ended: Instant::now() }))
}
