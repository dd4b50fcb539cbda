//! `pause` and `resume`.

use afterward::Queue;
use clap::Args;
use futures::future::join_all;
use serde_json::json;

use crate::{
    database::Database,
    failure::Outcome,
    output::{self, Output},
};

#[derive(Args)]
pub struct Tubes {
    /// The tubes, by name
    #[arg(value_name = "TUBE", required = true)]
    names: Vec<String>,
}

impl Tubes {
    pub async fn pause(self, database: &Database, out: Output) -> Outcome {
        let queue = database.connect().await?;
        // Together, since each waits for the workers to take notice.
        let pauses = join_all(self.names.iter().map(|name| queue.pause_tube(name))).await;
        pauses.into_iter().collect::<Result<(), _>>()?;
        for name in &self.names {
            if queue.jobs().tube(name).limit(1).page().await?.jobs.is_empty() {
                output::note(format!("warning: the tube {name} has no jobs; is that its name?"));
            }
        }
        print_paused(&queue, out).await
    }

    pub async fn resume(self, database: &Database, out: Output) -> Outcome {
        let queue = database.connect().await?;
        let paused = queue.paused_tubes().await?;
        for name in &self.names {
            queue.resume_tube(name).await?;
            if !paused.contains(name) {
                output::note(format!("warning: the tube {name} was not paused"));
            }
        }
        print_paused(&queue, out).await
    }
}

async fn print_paused(queue: &Queue, out: Output) -> Outcome {
    let paused = queue.paused_tubes().await?;
    let text = match paused.is_empty() {
        true => "No tube is paused".into(),
        false => format!("Paused tubes: {}", paused.join(", ")),
    };
    out.either(&json!({ "paused_tubes": paused }), text)
}
