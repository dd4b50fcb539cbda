//! A web process and two workers take sign-ups from several threads, and are killed in turn.

use std::{
    collections::BTreeSet,
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::{
        Arc, Mutex, RwLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use afterward::JobId;

use crate::{
    databases::{Kind, Scratch},
    process::Process,
    programs::example,
    signals::wait_for,
};

const CLIENTS: usize = 4;
const CALLS_BETWEEN_KILLS: usize = 40;

crate::on_each_database!(killing_any_process_loses_no_acknowledged_call);

fn killing_any_process_loses_no_acknowledged_call(kind: Kind) {
    let database = Scratch::new(kind);
    let start = |role| {
        let mut command = example("web_and_workers");
        command.arg(role).env("DATABASE_URL", &database.url).env("TABLE_PREFIX", &database.prefix);
        Process::start(command)
    };
    let (mut web, mut workers) = (start("web"), [start("worker"), start("worker")]);
    let load = Arc::new(Load::default());
    *load.address.write().unwrap() = Some(web.address());
    let clients = [(); CLIENTS].map(|()| {
        // A client ends with the test's own reference, so also if the test fails.
        let load = Arc::downgrade(&load);
        thread::spawn(move || {
            while let Some(()) = load.upgrade().map(|load| load.sign_up()) {
                thread::sleep(Duration::from_millis(20));
            }
        })
    });

    let mut welcomed = BTreeSet::new();
    for _ in 0..2 {
        for worker in &mut workers {
            wait_for("the worker's first job", || worker.welcomed().pop());
            load.until_more_calls();
            worker.kill();
            welcomed.extend(worker.welcomed());
            *worker = start("worker");
        }
        load.until_more_calls();
        web.kill();
        *load.address.write().unwrap() = None;
        web = start("web");
        *load.address.write().unwrap() = Some(web.address());
    }
    load.until_more_calls();
    web.terminate();
    let acknowledged = load.acknowledged.clone();
    drop(load);
    clients.into_iter().for_each(|client| client.join().unwrap());

    let (users, ids): (BTreeSet<_>, BTreeSet<_>) =
        acknowledged.lock().unwrap().iter().copied().unzip();
    assert_eq!(ids.len(), users.len(), "two calls got one id");
    wait_for("every acknowledged call to run", || {
        welcomed.extend(workers.iter().flat_map(Process::welcomed));
        users.is_subset(&welcomed).then_some(())
    });
    for worker in &mut workers {
        wait_for("the worker's start", || worker.output().find("working as"));
        worker.terminate();
        assert!(worker.output().ends_with("drained\n"));
    }
}

#[cfg(feature = "sqlite")]
#[test]
fn with_no_role_and_no_set_up_it_runs_all_three_and_drains_them() {
    let mut command = example("web_and_workers");
    command.env_remove("DATABASE_URL").env_remove("TABLE_PREFIX");
    let mut all = Process::start(command);

    sign_up(all.address(), 7).unwrap();
    wait_for("the job", || all.welcomed().pop());
    all.terminate();

    assert_eq!(all.welcomed(), [7]);
    assert_eq!(all.output().matches("drained\n").count(), 2);
    assert!(all.folder.path().join("jobs.db").exists());
}

#[derive(Default)]
struct Load {
    /// `None` while no web process is up.
    address: RwLock<Option<SocketAddr>>,
    next_user: AtomicU64,
    acknowledged: Arc<Mutex<Vec<(u64, JobId)>>>,
}

impl Load {
    fn sign_up(&self) {
        let Some(address) = *self.address.read().unwrap() else { return };
        let user = self.next_user.fetch_add(1, Relaxed);
        if let Ok(id) = sign_up(address, user) {
            self.acknowledged.lock().unwrap().push((user, id));
        }
    }

    fn until_more_calls(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let goal = count() + CALLS_BETWEEN_KILLS;
        wait_for("load", || (count() >= goal).then_some(()));
    }
}

impl Process {
    fn welcomed(&self) -> Vec<u64> {
        let output = self.output();
        // The last line may be half written.
        let lines = output.rsplit_once('\n').unwrap_or_default().0.lines();
        lines.filter_map(|line| line.strip_prefix("welcomed ")?.parse().ok()).collect()
    }
}

/// Gives the job's id, or an error if the web process went away without an answer.
fn sign_up(address: SocketAddr, user: u64) -> io::Result<JobId> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(format!("POST /signup/{user} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    assert!(head.contains(" 202 Accepted"), "{response}");
    Ok(body.parse().unwrap())
}
