//! A queue with tables of its own, the functions that its workers have, and the running binary.

use std::{process::Stdio, time::Duration};

use afterward::{Error, JobContext, JobId, JobState, Queue, Status};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

pub use crate::databases::{Kind, Scratch};
pub(crate) use crate::each_database::on_each_database;

pub const LIMIT: Duration = Duration::from_secs(120);
pub const HOUR: Duration = Duration::from_hours(1);

#[afterward::func]
pub async fn double(ctx: JobContext, n: u32) -> anyhow::Result<u32> {
    ctx.job().set_status(Status::new("doubling").progress(50.0, "%")).await?;
    ctx.job().post("log", "half way").await?;
    Ok(n * 2)
}

#[afterward::func(tube = "mail")]
pub async fn fail(why: String) -> anyhow::Result<()> {
    Err(Error::permanent(why).into())
}

pub struct Site {
    pub scratch: Scratch,
    /// It runs nothing.
    pub queue: Queue,
}

impl Site {
    pub async fn new(kind: Kind) -> Self {
        let scratch = Scratch::new(kind);
        Self { queue: scratch.connect(Queue::builder().concurrency(0)).await, scratch }
    }

    pub async fn worker(&self) -> Queue {
        self.scratch.connect(Queue::builder()).await
    }

    /// Runs one call of `double` to its end and buries one of `fail`, and leaves no worker behind.
    pub async fn finished_and_buried(&self, why: &str) -> (JobId, JobId) {
        let worker = self.worker().await;
        let finished = DOUBLE.on(&worker).call(21).await.unwrap();
        let buried = FAIL.on(&worker).call(why.into()).await.unwrap();
        finished.wait().await.unwrap();
        buried.wait().await.unwrap_err();
        worker.shutdown(LIMIT).await.unwrap();
        (finished.id(), buried.id())
    }

    pub async fn ready(&self) -> JobId {
        DOUBLE.on(&self.queue).call(1).await.unwrap().id()
    }

    pub async fn waiting(&self) -> JobId {
        DOUBLE.on(&self.queue).after(HOUR).call(1).await.unwrap().id()
    }

    pub async fn state(&self, id: JobId) -> Option<JobState> {
        self.queue.job(id).state().await.ok()
    }

    pub fn command(&self, line: &str) -> Command {
        command_on(&self.scratch, line)
    }

    pub async fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line)).await
    }

    pub async fn json(&self, line: &str) -> Value {
        run(self.command(line).arg("--json")).await.json()
    }
}

/// The binary with these arguments, which are split at spaces, and with no URL.
pub fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_afterward"));
    command.args(line.split_whitespace()).env_remove("AFTERWARD_URL").env("TZ", "Asia/Tokyo");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub fn command_on(scratch: &Scratch, line: &str) -> Command {
    let mut command = command(line);
    command.env("AFTERWARD_URL", &scratch.url).args(["--prefix", &scratch.prefix]);
    command
}

pub async fn run(command: &mut Command) -> Ran {
    finish(command.spawn().unwrap()).await
}

pub async fn finish(child: Child) -> Ran {
    let output = tokio::time::timeout(LIMIT, child.wait_with_output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

/// For a command that goes on, and is killed when its `Child` is dropped.
pub fn start(command: &mut Command) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut child = command.spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines)
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Runs of spaces in the output count as one, so that a row of a table can be written plainly.
    #[track_caller]
    pub fn prints(&self, parts: &[&str]) -> &Self {
        let out = self.out.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        assert_eq!(self.code, Some(0), "{self:#?}");
        parts.iter().for_each(|part| assert!(out.contains(part), "no {part:?} in:\n{}", self.out));
        self
    }

    #[track_caller]
    pub fn fails(&self, code: i32, part: &str) -> &Self {
        assert!(self.code == Some(code) && self.err.contains(part), "{code}, {part:?}: {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.prints(&[]).out).unwrap()
    }

    #[track_caller]
    pub fn id(&self) -> JobId {
        self.prints(&[]).out.parse().unwrap()
    }
}
