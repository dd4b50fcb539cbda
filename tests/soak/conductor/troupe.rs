//! The members' processes, and the ledger that they write.

use std::{
    cell::{Cell, RefCell},
    env,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use tokio::time::sleep;

use crate::{
    judge::Book,
    ledger::{Event, Reader, Writer},
    settings::{MEMBER, Order, Settings, Setup},
};

const CONDUCTOR: u32 = u32::MAX;
/// Patience is counted in the elder's samples, which a slow machine or an outage also holds up.
const PATIENCE: usize = 80;
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Dropping it is `kill -9`.
struct Process {
    number: u32,
    child: Child,
    is_leaving: bool,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A member that ends is replaced in its seat. The elder has the first.
pub struct Troupe {
    pub book: RefCell<Book>,
    pub ledger: Writer,
    pub size: usize,
    reader: RefCell<Reader>,
    seats: RefCell<Vec<Process>>,
    started: Cell<u32>,
    test: &'static str,
    url: Option<String>,
    folder: PathBuf,
    seed: u64,
    pause: Duration,
}

impl Troupe {
    pub fn start(
        test: &'static str,
        url: Option<String>,
        folder: &Path,
        settings: &Settings,
    ) -> Self {
        let size = if url.is_some() { 3 } else { 2 };
        let troupe = Self {
            book: RefCell::new(Book::new()),
            ledger: Writer::new(&folder.join("ledger"), CONDUCTOR),
            size,
            reader: RefCell::new(Reader::new(&folder.join("ledger"))),
            seats: RefCell::default(),
            started: Cell::new(0),
            test,
            url,
            folder: folder.to_owned(),
            seed: settings.seed,
            pause: Duration::from_secs_f64(size as f64 / settings.pace),
        };
        troupe.seats.replace((0..size).map(|_| troupe.spawn()).collect());
        troupe
    }

    fn spawn(&self) -> Process {
        let number = self.started.replace(self.started.get() + 1);
        let setup = Setup {
            process: number,
            seed: self.seed ^ (u64::from(number + 1) << 32),
            url: self.url.clone(),
            ledger: self.folder.join("ledger"),
            pause: self.pause,
        };
        let log = File::create(self.folder.join(format!("{number}.log"))).unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([self.test, "--exact", "--nocapture"]);
        command.env(MEMBER, serde_json::to_string(&setup).unwrap());
        // A backtrace in each planned error would cost more than its job.
        command.env("RUST_BACKTRACE", "0").env("RUST_LIB_BACKTRACE", "0");
        let child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn();
        Process { number, child: child.unwrap(), is_leaving: false }
    }

    pub fn number(&self, seat: usize) -> u32 {
        self.seats.borrow()[seat].number
    }

    pub fn order(&self, seat: usize, order: Order) {
        let process = &mut self.seats.borrow_mut()[seat];
        if !process.is_leaving {
            process.is_leaving = matches!(order, Order::Shutdown) && self.url.is_some();
            let line = serde_json::to_string(&order).unwrap() + "\n";
            process.child.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
        }
    }

    pub fn signal(&self, seat: usize, name: &str) {
        let pid = self.seats.borrow()[seat].child.id().to_string();
        assert!(Command::new("kill").args(["-s", name, &pid]).status().unwrap().success());
    }

    pub fn kill_and_replace(&self, seat: usize) {
        let process = self.number(seat);
        self.seats.borrow_mut()[seat] = self.spawn();
        self.ledger.write(Event::Gone { process });
    }

    /// Afterwards the book has the whole ledger.
    pub fn dismiss(&self) {
        self.seats.borrow_mut().clear();
        self.catch_up();
        let torn = self.reader.borrow().torn_entries;
        assert!(torn <= self.started.get() as usize, "{torn} entries of the ledger are unreadable");
    }

    pub fn catch_up(&self) {
        while let Some(entry) = self.reader.borrow_mut().read() {
            self.book.borrow_mut().absorb(entry);
        }
        for Process { number, child, is_leaving } in self.seats.borrow_mut().iter_mut() {
            if let Some(status) = child.try_wait().unwrap() {
                assert!(
                    *is_leaving && status.success(),
                    "process {number} ended by itself: {status}"
                );
            }
        }
    }

    /// False if its patience ran out.
    pub async fn wait_until(&self, holds: impl Fn(&Book) -> bool) -> bool {
        self.catch_up();
        let (began, last_sample) = (Instant::now(), self.book.borrow().samples.len() + PATIENCE);
        while !holds(&self.book.borrow()) {
            if self.book.borrow().samples.len() > last_sample || began.elapsed() > LONGEST_WAIT {
                return false;
            }
            sleep(Duration::from_millis(50)).await;
            self.catch_up();
        }
        true
    }

    /// Once no more jobs are made: its patience lasts for as long as the backlog shrinks.
    pub async fn wait_out_backlog(&self, holds: impl Fn(&Book) -> bool) -> bool {
        loop {
            let progress = self.book.borrow().progress;
            let has_held = self.wait_until(&holds).await;
            let book = self.book.borrow();
            if has_held || book.progress == progress {
                return has_held;
            }
        }
    }

    pub async fn expect(&self, what: &str, holds: impl Fn(&Book) -> bool) {
        if !self.wait_until(holds).await {
            self.book.borrow_mut().findings.add("waited in vain", what.to_owned());
        }
    }
}
