//! One back end's clients, whose answers are put in a form that both sides share.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use afterward::{Error, JobId, JobState, JobStats, Put, Tube, TubeJob, TubeStats};

use super::{
    CLIENTS,
    command::{Command, KEPT, NAMES, NewJob},
};
use crate::{
    site::Site,
    steps::{state, until},
    support::HOUR,
};

pub struct Side {
    site: Site,
    clients: [Tube; CLIENTS],
    observer: Tube,
    /// By number.
    ids: Vec<JobId>,
    /// The client that has each reserved job.
    holders: BTreeMap<usize, usize>,
}

impl Side {
    pub async fn new(site: Site) -> Self {
        let (mut clients, mut observer) = (site.tubes().await, site.tube().await);
        // A server counts a client only once it has accepted it.
        for client in &mut clients {
            client.tubes().await.unwrap();
        }
        observer.watch(KEPT).await.unwrap();
        Self { site, clients, observer, ids: Vec::new(), holders: BTreeMap::new() }
    }

    pub fn jobs_made(&self) -> usize {
        self.ids.len()
    }

    pub fn held_by(&self, client: usize) -> Vec<usize> {
        self.holders.iter().filter(|(_, holder)| **holder == client).map(|(job, _)| *job).collect()
    }

    pub async fn answer(&mut self, client: usize, command: &Command) -> String {
        let answer = self.carry_out(client, command.clone()).await;
        let answer = answer.unwrap_or_else(|error| format!("error {:?}", error.kind()));
        let tube = &self.clients[client];
        format!("{answer}, using {}, watching {:?}", tube.using(), tube.watching())
    }

    async fn carry_out(&mut self, client: usize, command: Command) -> Result<String, Error> {
        let (tube, ids) = (&mut self.clients[client], &mut self.ids);
        Ok(match command {
            Command::Use(name) => show(tube.use_tube(name).await?),
            Command::Watch(names) => show(tube.watch_many(names).await?),
            Command::Ignore(names) => show(tube.ignore_many(names).await?),
            Command::Put(job) => {
                ids.push(tube.put(put(job)).await?);
                show(ids.len())
            }
            Command::PutMany(jobs) => {
                ids.extend(tube.put_many(jobs.into_iter().map(put)).await?);
                show(ids.len())
            }
            Command::Reserve => {
                let job = tube.reserve_timeout(Duration::ZERO).await?;
                self.reserved(client, job)
            }
            Command::ReserveJob(job) => {
                let job = tube.reserve_job(ids[job]).await?;
                self.reserved(client, job)
            }
            Command::Delete(job) => {
                tube.delete(ids[job]).await?;
                show(self.holders.remove(&job))
            }
            Command::Release(job, priority, delay) => {
                tube.release(ids[job], priority, delay).await?;
                show(self.holders.remove(&job))
            }
            Command::Bury(job, priority) => {
                tube.bury(ids[job], priority).await?;
                show(self.holders.remove(&job))
            }
            Command::Touch(job) => show(tube.touch(ids[job]).await?),
            Command::Kick(bound) => show(tube.kick(bound).await?),
            Command::KickJob(job) => show(tube.kick_job(ids[job]).await?),
            Command::Peek(job) => show(numbered(tube.peek(ids[job]).await?, ids)),
            Command::PeekReady => show(numbered(tube.peek_ready().await?, ids)),
            Command::PeekDelayed => show(numbered(tube.peek_delayed().await?, ids)),
            Command::PeekBuried => show(numbered(tube.peek_buried().await?, ids)),
            Command::JobStats(job) => {
                show(tube.job_stats(ids[job]).await?.map(|stats| steady_job(stats, ids[job])))
            }
            Command::TubeStats(name) => show(tube.tube_stats(name).await?.map(steady_tube)),
            Command::Tubes => show(tube.tubes().await?),
            Command::Pause(name, time) => show(tube.pause_tube(name, time).await?),
            Command::Replace => show(self.replace(client).await),
        })
    }

    fn reserved(&mut self, client: usize, job: Option<TubeJob>) -> String {
        let job = numbered(job, &self.ids);
        self.holders.extend(job.as_ref().map(|&(job, _)| (job, client)));
        show(job)
    }

    /// Waits until the drop has taken effect, which on a server or a database is a little later.
    async fn replace(&mut self, client: usize) -> Vec<usize> {
        let mut new = self.site.tube().await;
        new.tubes().await.unwrap();
        self.clients[client] = new;
        let users = async || {
            let mut users = 0;
            for name in NAMES {
                let stats = self.observer.tube_stats(name).await.unwrap();
                users += stats.map_or(0, |stats| stats.using);
            }
            users
        };
        until(CLIENTS as u64 + 1, users).await;

        let held = self.held_by(client);
        for job in &held {
            let id = self.ids[*job];
            until(Some(JobState::Ready), async || state(&mut self.observer, id).await).await;
            self.holders.remove(job);
        }
        held
    }
}

fn show(answer: impl Debug) -> String {
    format!("{answer:?}")
}

fn put(job: NewJob) -> Put {
    Put::new(job.body).priority(job.priority).delay(job.delay).ttr(job.ttr)
}

fn numbered(job: Option<TubeJob>, ids: &[JobId]) -> Option<(usize, Vec<u8>)> {
    job.map(|job| (ids.iter().position(|&id| id == job.id).unwrap(), job.body.into()))
}

/// Every time was set in whole hours, and far less than half of one passes.
fn to_the_hour(time: Duration) -> Duration {
    HOUR * (time + HOUR / 2).div_duration_f64(HOUR) as u32
}

fn steady_job(mut stats: JobStats, id: JobId) -> JobStats {
    assert_eq!(stats.id, id);
    stats.id = "0000000000000000-0".parse().unwrap();
    (stats.age, stats.time_left) = (to_the_hour(stats.age), to_the_hour(stats.time_left));
    stats
}

fn steady_tube(mut stats: TubeStats) -> TubeStats {
    stats.pause_left = to_the_hour(stats.pause_left);
    stats
}
