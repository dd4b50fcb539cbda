//! Each server takes sign-ups from several threads, and gets SIGTERM in the middle of them.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    process::Child,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use crate::{
    programs::example,
    signals::{terminate, wait_for},
};

const CLIENTS: usize = 8;
const ACCEPTED_BEFORE_SIGTERM: usize = 500;

#[test]
fn axum_accounts_for_every_accepted_call() {
    accounts_for_every_accepted_call("axum_server");
}

#[test]
fn actix_accounts_for_every_accepted_call() {
    accounts_for_every_accepted_call("actix_server");
}

fn accounts_for_every_accepted_call(name: &str) {
    let dir = tempfile::tempdir().unwrap();
    let (database, log) = (dir.path().join("mail.db"), dir.path().join("stdout"));
    let child = example(name).arg("0").arg(&database).stdout(File::create(&log).unwrap()).spawn();
    let server = Server(child.unwrap());
    let address = wait_for("the address", || {
        let log = fs::read_to_string(&log).unwrap();
        log.strip_circumfix("listening on ", '\n')?.parse().ok()
    });

    let accepted = terminate_under_load(server, address);

    let (rows, log) = (fs::read_to_string(database).unwrap(), fs::read_to_string(log).unwrap());
    let running = numbers(&log, "draining with ", " calls running");
    assert!(running[0] > 0, "the drain had nothing to wait for");
    // Each sign-up is a `welcome`, which must finish, and its `remind`, which must be reported.
    assert_eq!(numbers(&rows, "welcomed ", ""), accepted);
    assert_eq!(numbers(&log, r#"cut remind {"user":"#, "}"), accepted);
    assert_eq!(rows.lines().count(), accepted.len(), "a cut call ran too");
    assert_eq!(log.matches("cut ").count(), accepted.len(), "a finished call was cut too");
}

/// Gives the users whose sign-up was accepted, in order, once the server has exited cleanly.
fn terminate_under_load(server: Server, address: SocketAddr) -> Vec<u64> {
    let (next_user, accepted) = (AtomicU64::new(0), Mutex::new(Vec::new()));
    let client = || {
        loop {
            let user = next_user.fetch_add(1, Relaxed);
            let Ok(response) = sign_up(address, user) else { break };
            assert!(response.starts_with("HTTP/1.1 202 "), "{response}");
            accepted.lock().unwrap().push(user);
            // Keeps the backlog within what the server can drain in time.
            thread::sleep(Duration::from_millis(5));
        }
    };
    thread::scope(|scope| {
        // Owned here, so that a panic kills the server before the scope waits for its clients.
        let mut server = server;
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
        wait_for("load", || {
            assert!(!clients.iter().any(|client| client.is_finished()), "a request failed");
            (accepted.lock().unwrap().len() >= ACCEPTED_BEFORE_SIGTERM).then_some(())
        });
        terminate(&mut server.0);
    });
    let mut accepted = accepted.into_inner().unwrap();
    accepted.sort();
    accepted
}

/// Gives the response, or an error if the server closed the connection without one.
fn sign_up(address: SocketAddr, user: u64) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    let request = format!(
        "POST /signup/{user} HTTP/1.1\r\nHost: {address}\r\n\
         Content-Length: 0\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(request.as_bytes())?;
    let mut response = String::new();
    // A reset that follows the response does not take it back.
    let _ = stream.read_to_string(&mut response);
    if response.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(response) }
}

/// The number in each line of this form, in order and with any repeats.
fn numbers(text: &str, before: &str, after: &str) -> Vec<u64> {
    let found = text.lines().filter_map(|line| line.strip_circumfix(before, after));
    let mut numbers: Vec<_> = found.map(|number| number.parse().unwrap()).collect();
    numbers.sort();
    numbers
}

/// Does not outlive a test that fails.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
