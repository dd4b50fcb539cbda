//! A private beanstalkd. `scripts/servers` fetches the program and gives its path.

#![allow(dead_code, reason = "each test program uses a part")]

use std::{
    env,
    hash::{BuildHasher, RandomState},
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, SocketAddr, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const PATIENCE: Duration = Duration::from_secs(30);

/// The path of the beanstalkd program.
pub fn program() -> String {
    env::var("AFTERWARD_BEANSTALKD").expect(
        "AFTERWARD_BEANSTALKD is not set; run the tests with scripts/test, or set it to the path \
         of the beanstalkd program",
    )
}

/// A server on a loopback port of its own, which is killed when this is dropped.
pub struct Server {
    child: Child,
    address: SocketAddr,
    arguments: Vec<String>,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With further arguments for beanstalkd, such as `["-z", "1024"]`.
    pub fn start_with(arguments: &[&str]) -> Self {
        let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
        let mut log = String::new();
        for _ in 0..20 {
            // Below the ports of outgoing connections, so that none takes it during a restart, and
            // apart from those that `scripts/servers` picks.
            let port = 12_000 + (RandomState::new().hash_one(()) % 8_000) as u16;
            let address = (Ipv4Addr::LOCALHOST, port).into();
            match launch(address, &arguments) {
                Ok(child) => return Self { child, address, arguments },
                Err(said) => log = said,
            }
        }
        panic!("{} does not start with {arguments:?}:\n{log}", program());
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("beanstalk://{}", self.address)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal by its name, such as `USR1`.
    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Kills it, as a crash would.
    pub fn stop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Kills it if it runs, and starts it again on the same port with the same arguments.
    pub fn restart(&mut self) {
        self.stop();
        let began = Instant::now();
        self.child = loop {
            match launch(self.address, &self.arguments) {
                Ok(child) => break child,
                Err(log) => assert!(began.elapsed() < PATIENCE, "it does not restart:\n{log}"),
            }
            thread::sleep(Duration::from_millis(100));
        };
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Fails with the server's output if it ends before it listens, as it does when the port is taken.
fn launch(address: SocketAddr, arguments: &[String]) -> Result<Child, String> {
    let program = program();
    let (output, writer) = io::pipe().unwrap();
    let mut child = Command::new(&program)
        .args(["-V", "-l", &address.ip().to_string(), "-p", &address.port().to_string()])
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {program} (AFTERWARD_BEANSTALKD): {error}"));
    // Only the server's own word shows that the port is its, and not somebody else's.
    let (mut output, mut log) = (BufReader::new(output), String::new());
    let mut is_bound = false;
    while !is_bound && output.read_line(&mut log).is_ok_and(|len| len > 0) {
        is_bound = log.lines().any(|line| line.starts_with("bind "));
    }
    thread::spawn(move || io::copy(&mut output, &mut io::sink()));

    let began = Instant::now();
    while is_bound && began.elapsed() < PATIENCE && child.try_wait().unwrap().is_none() {
        if greet(address).is_ok() {
            return Ok(child);
        }
        thread::sleep(Duration::from_millis(1));
    }
    _ = child.kill();
    _ = child.wait();
    Err(log)
}

/// Waits for the server to hang up, so that its statistics no longer count this connection.
fn greet(address: SocketAddr) -> io::Result<u64> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(b"quit\r\n")?;
    io::copy(&mut stream, &mut io::sink())
}
