//! The one function that every test calls, also under two quotas.

use std::{
    collections::HashMap,
    process,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, SystemTime},
};

use afterward::{Error, JobContext, JobHandle, Status};
use tokio::{sync::oneshot, time::sleep};

use super::protocol::{Ending, Event, Plan, Run, describe};
use crate::pool::Pool;

/// What a process's runs share.
pub struct Runs {
    process: usize,
    pool: Pool,
    starts: Mutex<HashMap<u64, usize>>,
    endings: Mutex<HashMap<Run, oneshot::Sender<Ending>>>,
    /// Those of the runs that are held.
    handles: Mutex<HashMap<Run, JobHandle>>,
}

impl Runs {
    pub fn new(process: usize, pool: Pool) -> Self {
        let (starts, endings, handles) = Default::default();
        Self { process, pool, starts, endings, handles }
    }

    pub fn end(&self, run: Run, ending: Ending) {
        self.endings.lock().unwrap().remove(&run).unwrap().send(ending).unwrap();
    }

    pub async fn report(self: Arc<Self>, run: Run) {
        let job = self.handles.lock().unwrap()[&run].clone();
        let status = job.set_status(Status::new(run.process.to_string())).await;
        let message = job.post("log", run.process).await;
        Event::Reported([status, message].map(|outcome| outcome.map_err(describe))).tell();
    }

    fn start(&self, job: u64) -> (Run, oneshot::Receiver<Ending>) {
        let nth = *self.starts.lock().unwrap().entry(job).and_modify(|nth| *nth += 1).or_insert(1);
        let (run, (sender, ending)) = (Run { job, process: self.process, nth }, oneshot::channel());
        self.endings.lock().unwrap().insert(run, sender);
        (run, ending)
    }
}

/// It has no retries, so a crash that cost it an attempt would bury it.
#[afterward::func(retries = 0)]
pub async fn work(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<Run> {
    let runs = ctx.state::<Arc<Runs>>()?;
    let (run, ordered) = runs.start(job);
    if let Plan::Hold = plan {
        runs.handles.lock().unwrap().insert(run, ctx.job());
    }
    Event::Started { run, attempt: ctx.attempt() }.tell();
    let cancelled =
        async { Event::AskedToCancel(run, format!("{:?}", ctx.cancelled().await)).tell() };

    let mut ending = Ending::Finish;
    match plan {
        Plan::Sleep(time) => sleep(time).await,
        Plan::Timed(time) => {
            let began = SystemTime::now();
            sleep(time).await;
            Event::Ran(run, began..SystemTime::now()).tell();
        }
        Plan::Hold => {
            let listen = async {
                cancelled.await;
                std::future::pending().await
            };
            ending = tokio::select! { ending = ordered => ending?, never = listen => never };
            runs.handles.lock().unwrap().remove(&run);
        }
        Plan::FailOnCancel => {
            cancelled.await;
            ending = Ending::Fail;
        }
        Plan::BlockThread(time) => thread::sleep(time),
        Plan::HoldConnection(time) => runs.pool.hold_connection(time).await?,
        Plan::AbortProcess => {
            // Lets the jobs that were claimed with it start.
            sleep(Duration::from_millis(50)).await;
            process::abort();
        }
    }

    let outcome = match ending {
        Ending::Finish => Ok(run),
        Ending::Fail => Err(anyhow::anyhow!("told to fail")),
        Ending::AskForRetry => Err(Error::retry_after(Duration::ZERO).into()),
        Ending::FinishIn => {
            let finished = runs.pool.finish_in(&ctx, run).await?;
            Event::FinishedIn(run, finished.map_err(describe)).tell();
            Ok(run)
        }
    };
    Event::Ended(run).tell();
    outcome
}

#[afterward::func(retries = 0, max_running = 2)]
pub async fn work_in_pairs(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<Run> {
    work(ctx, job, plan).await
}

#[afterward::func(retries = 0, rate = "2/300ms")]
pub async fn work_slowly(ctx: JobContext, job: u64, plan: Plan) -> anyhow::Result<Run> {
    work(ctx, job, plan).await
}
