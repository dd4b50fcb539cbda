//! `call`: enqueues a call of a function that only the workers have.

use std::{
    io::{self, Read},
    time::{Duration, SystemTime},
};

use afterward::{ByName, Func};
use clap::Args;
use serde_json::json;

use crate::{
    database::Database,
    failure::{Failure, Outcome},
    output::{self, Output},
    progress, time,
};

/// Far past what a call may take. It only keeps endless input from filling the memory.
const MOST_INPUT_BYTES: u64 = 64 << 20;

#[derive(Args)]
pub struct Call {
    /// The function. Nothing checks it here: a call that no worker knows stays ready
    name: String,
    /// An object keyed by parameter name, or - to read it from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Run it after this long: 90s, "1h 30m", "2 days"
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration)]
    after: Option<Duration>,
    /// Run it at this time: "2027-01-05 09:00", "tomorrow 9am", or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_time, conflicts_with = "after")]
    at: Option<SystemTime>,
    /// Put it in this tube, and not in the function's
    #[arg(long, short, value_name = "NAME")]
    tube: Option<String>,
    /// Give it this priority, and not the function's; lower runs first
    #[arg(long, value_name = "NUMBER")]
    priority: Option<u32>,
    /// Join the function's unfinished job with this key, if there is one
    #[arg(long, value_name = "KEY")]
    unique: Option<String>,
    /// Take turns with the other calls that have this key
    #[arg(long, value_name = "KEY")]
    serial: Option<String>,
    /// Wait for a worker to run it, and print its result
    #[arg(long)]
    wait: bool,
}

impl Call {
    pub async fn run(self, database: &Database, out: Output) -> Outcome {
        let arguments = if self.arguments == "-" { read_input()? } else { self.arguments.clone() };
        let queue = database.connect().await?;
        if let Some(time) = self.at.filter(|time| time.elapsed().is_ok()) {
            output::note(format!(
                "warning: {} has passed, so the call is due now",
                time::local(time)
            ));
        }
        let ticket = self.function().on(&queue).call(arguments).await?;
        let (id, joined) = (ticket.id(), ticket.joined());
        if joined && !out.is_json {
            output::note("A job with this key is unfinished, so the call joined it.");
        }
        if !self.wait {
            return out.either(&json!({ "id": id, "joined": joined }), id.to_string());
        }
        // Whoever gives up waiting still needs the id.
        output::note(format!("Waiting for job {id}"));
        let spinner = progress::spinner("waiting");
        let result = ticket.wait().await?;
        drop(spinner);
        match out.is_json {
            true => output::json(&json!({ "id": id, "joined": joined, "result": result })),
            false => output::json(&result),
        }
    }

    fn function(&self) -> Func<ByName> {
        let call = Func::unlinked(&self.name);
        let call = self.after.iter().fold(call, |call, &delay| call.after(delay));
        let call = self.at.iter().fold(call, |call, &time| call.at(time));
        let call = self.tube.iter().fold(call, |call, tube| call.tube(tube));
        let call = self.priority.iter().fold(call, |call, &priority| call.priority(priority));
        let call = self.unique.iter().fold(call, |call, key| call.unique(key));
        self.serial.iter().fold(call, |call, key| call.serial(key))
    }
}

fn read_input() -> Outcome<String> {
    let mut input = io::stdin().take(MOST_INPUT_BYTES);
    match io::read_to_string(&mut input) {
        _ if input.limit() == 0 => Err("there are too many bytes".to_owned()),
        read => read.map_err(|error| error.to_string()),
    }
    .map_err(|cause| Failure::Failed(format!("cannot read the arguments: {cause}")))
}
