//! A producer and three workers, on a queue or on beanstalkd. Only `Broker` knows which.
//!
//! ```text
//! cargo run --example tubes                                                     # in memory
//! cargo run --example tubes --features sqlite -- sqlite://jobs.db
//! cargo run --example tubes --features beanstalkd -- beanstalk://127.0.0.1:11300
//! ```

use std::{env, time::Duration};

use afterward::{CancellationToken, Put, Queue, Tube};
use tokio::{task::JoinSet, time::sleep};

const TUBE: &str = "squares";

enum Broker {
    Queue(Queue),
    #[cfg(feature = "beanstalkd")]
    Beanstalkd(String),
}

impl Broker {
    async fn open(url: Option<String>) -> anyhow::Result<Self> {
        Ok(match url {
            #[cfg(feature = "beanstalkd")]
            Some(url) if url.starts_with("beanstalk://") => Self::Beanstalkd(url),
            Some(url) => Self::Queue(Queue::builder().connect(url).await?),
            None => Self::Queue(Queue::builder().build()?),
        })
    }

    async fn tube(&self) -> anyhow::Result<Tube> {
        match self {
            Self::Queue(queue) => Ok(queue.tube()),
            #[cfg(feature = "beanstalkd")]
            Self::Beanstalkd(url) => Ok(Tube::connect(url).await?),
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let broker = Broker::open(env::args().nth(1)).await?;
    let (stop, mut workers) = (CancellationToken::new(), JoinSet::new());
    for _ in 0..3 {
        // A reservation belongs to one `Tube`, so each worker has its own.
        workers.spawn(work(broker.tube().await?, stop.clone()));
    }

    let mut producer = broker.tube().await?;
    producer.use_tube(TUBE).await?;
    producer.put(Put::new("4").delay(Duration::from_secs(1))).await?;
    producer.put_many(["1", "2", "three"].map(Put::new)).await?;

    // Until the work is done, or a worker has failed.
    while let Some(jobs) = producer.tube_stats(TUBE).await?
        && jobs.delayed + jobs.ready + jobs.reserved > 0
        && workers.try_join_next().transpose()?.transpose()?.is_none()
    {
        sleep(Duration::from_millis(50)).await;
    }
    stop.cancel();
    workers.join_all().await.into_iter().collect::<anyhow::Result<()>>()?;

    while let Some(job) = producer.peek_buried().await? {
        println!("buried: {}", job.body.escape_ascii());
        producer.delete(job.id).await?;
    }
    Ok(())
}

async fn work(mut tube: Tube, stop: CancellationToken) -> anyhow::Result<()> {
    tube.watch(TUBE).await?;
    tube.ignore(Tube::DEFAULT_NAME).await?;
    // A reserve that is cancelled takes no job.
    while let Some(job) = stop.run_until_cancelled(tube.reserve()).await {
        let job = job?;
        match String::from_utf8_lossy(&job.body).parse::<u32>() {
            Ok(number) => {
                println!("{number} squared is {}", u64::from(number).pow(2));
                tube.delete(job.id).await?;
            }
            // Trying again would not help, so it is set aside for somebody to look at.
            Err(_) => tube.bury(job.id, 0).await?,
        }
    }
    Ok(())
}
