//! One queue's tables, and the processes that a test runs on them.

use std::{
    any::Any,
    cell::Cell,
    env,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, ExitStatus, Stdio},
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

use afterward::{Counts, Queue, Ticket};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::{
    CHILD, Ending, Event, Kind, Order, Plan, Role, Run, TEST_NAME,
    ledger::Ledger,
    poll,
    protocol::{Setup, line},
    until, within,
    work::WORK,
};
use crate::{databases::Scratch, pool::Pool};

pub struct Stage {
    pub ledger: Ledger,
    queue: OnceCell<Queue>,
    pool: Pool,
    pub scratch: Scratch,
    /// The children's working directory, where one that aborts may leave a core file.
    folder: TempDir,
    processes: Cell<usize>,
}

impl Stage {
    pub fn new(kind: Kind) -> Self {
        Self::on(Scratch::new(kind))
    }

    pub fn on(scratch: Scratch) -> Self {
        Self {
            ledger: Ledger::default(),
            queue: OnceCell::new(),
            pool: Pool::new(&scratch.url, 2),
            scratch,
            folder: TempDir::new().unwrap(),
            processes: Cell::new(0),
        }
    }

    /// The test's own, which runs nothing.
    pub async fn queue(&self) -> &Queue {
        self.queue.get_or_init(|| self.scratch.connect(Queue::builder().concurrency(0))).await
    }

    pub async fn call(&self, job: u64, plan: Plan) -> Ticket<Run> {
        self.call_in_tube("default", job, plan).await
    }

    pub async fn call_in_tube(&self, tube: &str, job: u64, plan: Plan) -> Ticket<Run> {
        WORK.on(self.queue().await).tube(tube).call(job, plan).await.unwrap()
    }

    /// The run whose value the job finished with.
    pub async fn result(&self, ticket: &Ticket<Run>) -> Run {
        within("a ticket", ticket.wait()).await.unwrap()
    }

    pub async fn counts(&self) -> Counts {
        self.queue().await.counts().await.unwrap()
    }

    pub async fn until_no_job_is_left(&self) {
        until("every job to finish", async || self.counts().await == Counts::default()).await;
    }

    /// The first column of a query, in which `{prefix}` stands for the tables' prefix.
    pub async fn numbers(&self, sql: &str) -> Vec<i64> {
        self.pool.numbers(sql.replace("{prefix}", &self.scratch.prefix)).await
    }

    /// Keeps every other writer from the jobs' rows, and on SQLite from the file, until dropped.
    pub async fn lock_jobs(&self) -> Box<dyn Any> {
        let sql = format!("UPDATE {}jobs SET attempts = attempts", self.scratch.prefix);
        within("the lock", self.pool.lock(sql)).await
    }

    /// A process that has connected.
    pub async fn start(&self, role: Role) -> Process {
        self.spawn(&[]).await.connect(self, role).await
    }

    /// A process that waits to be told to connect. `wrapper` is a command to run it under.
    pub async fn spawn(&self, wrapper: &[&str]) -> Process {
        let program = env::current_exe().unwrap();
        let test = [program.to_str().unwrap(), TEST_NAME.get(), "--exact", "--nocapture"];
        let words = [wrapper, &test].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env(CHILD, "1").current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot run {}: {error}; run the tests with scripts/test", words[0])
        });

        let (number, ledger) = (self.processes.replace(self.processes.get() + 1), &self.ledger);
        let (lines, copy) = (BufReader::new(child.stderr.take().unwrap()).lines(), ledger.clone());
        let read = move || lines.map_while(Result::ok).for_each(|line| copy.record(number, line));
        let reader = Some(thread::spawn(read));
        let process = Process { number, child, reader, ledger: ledger.clone() };
        until("a process to start", async || process.alive().is_some()).await;
        process
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if thread::panicking() {
            self.ledger.print_end();
        }
    }
}

/// Dropping it is `kill -9`.
pub struct Process {
    pub number: usize,
    child: Child,
    reader: Option<JoinHandle<()>>,
    ledger: Ledger,
}

impl Process {
    pub fn begin_to_connect(&self, stage: &Stage, role: Role) {
        let Scratch { url, prefix, .. } = &stage.scratch;
        let url = role.url.as_ref().unwrap_or(url).clone();
        self.write(&line(&Setup { process: self.number, url, prefix: prefix.clone(), role }));
    }

    pub async fn connect(self, stage: &Stage, role: Role) -> Self {
        self.begin_to_connect(stage, role);
        self.until_told(Event::Connected).await;
        self
    }

    pub fn order(&self, order: Order) {
        self.write(&line(&order));
    }

    fn write(&self, line: &str) {
        self.child.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
    }

    pub fn told<T>(&self, pick: impl Fn(&Event) -> Option<T>) -> Vec<T> {
        self.ledger.select(|entry| (entry.process == self.number).then(|| pick(&entry.event))?)
    }

    pub async fn until_told(&self, expected: Event) {
        let what = format!("process {} to tell {expected:?}", self.number);
        self.nth_told(&what, 0, |event| (*event == expected).then_some(())).await;
    }

    async fn nth_told<T>(&self, what: &str, nth: usize, pick: impl Fn(&Event) -> Option<T>) -> T {
        let find = async || {
            let has_ended = self.reader.as_ref().is_some_and(JoinHandle::is_finished);
            let found = self.told(&pick).into_iter().nth(nth);
            assert!(found.is_some() || !has_ended, "it ended while the test waited for {what}");
            found
        };
        poll(what, find).await
    }

    /// Gives an order, and waits for the next event that `pick` takes.
    pub async fn ask<T>(&self, order: Order, pick: impl Fn(&Event) -> Option<T>) -> T {
        let (what, earlier) = (format!("the answer to {order:?}"), self.told(&pick).len());
        self.order(order);
        self.nth_told(&what, earlier, pick).await
    }

    pub async fn end(&self, run: Run, ending: Ending) {
        self.order(Order::End(run, ending));
        self.until_told(Event::Ended(run)).await;
    }

    pub async fn outage(&self) -> Option<String> {
        let outage = |event: &Event| match event {
            Event::Health { outage } => Some(outage.clone()),
            _ => None,
        };
        self.ask(Order::Health, outage).await
    }

    /// How a drain or a shutdown ended, and how long it took.
    pub async fn drain(&self, order: Order) -> (Result<(), String>, Duration) {
        let drained = |event: &Event| match event {
            Event::Drained { outcome, took } => Some((outcome.clone(), *took)),
            _ => None,
        };
        self.ask(order, drained).await
    }

    /// Afterwards, it has written all that it will write.
    pub async fn drain_fully(&self) {
        self.drain(Order::Drain(Duration::from_secs(60))).await.0.unwrap();
    }

    /// At `INFO` and above, from the library and its dependencies.
    pub fn log(&self) -> Vec<String> {
        self.told(|event| match event {
            Event::Logged(line) => Some(line.clone()),
            _ => None,
        })
    }

    /// Its id, which is not its wrapper's, and what its clock said when it started.
    pub fn alive(&self) -> Option<(u32, SystemTime)> {
        let alive = |event: &Event| match *event {
            Event::Alive { pid, clock } => Some((pid, clock)),
            _ => None,
        };
        self.told(alive).pop()
    }

    pub fn signal(&self, name: &str) {
        let pid = self.alive().unwrap().0.to_string();
        assert!(Command::new("kill").args(["-s", name, &pid]).status().unwrap().success());
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Afterwards the ledger has all that it told.
    pub fn kill(mut self) {
        assert_eq!(self.exit_status(), None, "process {} had ended by itself", self.number);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A wrapper is left to tidy up. Its child exits when `wait` closes its input.
        if self.alive().is_none_or(|(pid, _)| pid == self.child.id()) {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
        let _ = self.reader.take().map(JoinHandle::join);
    }
}
