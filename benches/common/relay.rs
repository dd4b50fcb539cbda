//! Puts a database at a distance, by holding back what passes in each direction.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

const HOST: &str = "127.0.0.1";

/// The URL by which each round trip to the server at `url` takes this much longer. The relay lasts
/// as long as the process. It has threads of its own, since tokio's timers step by a millisecond.
pub fn at_a_distance(url: &str, round_trip: Duration) -> Result<String> {
    let (login, rest) = url.split_once(&format!("{HOST}:")).context("a URL on loopback")?;
    let (port, database) = rest.split_once('/').context("a URL with a database")?;
    let (server, listener) = ((HOST, port.parse::<u16>()?), TcpListener::bind((HOST, 0))?);
    let relayed = format!("{login}{}/{database}", listener.local_addr()?);
    thread::spawn(move || -> Result<()> {
        for client in listener.incoming() {
            let (client, server) = (client?, TcpStream::connect(server)?);
            carry(client.try_clone()?, server.try_clone()?, round_trip / 2)?;
            carry(server, client, round_trip / 2)?;
        }
        Ok(())
    });
    Ok(relayed)
}

fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> Result<()> {
    to.set_nodelay(true)?;
    let (sent, on_the_way) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            _ = sent.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        _ = on_the_way.iter().try_for_each(|(arrival, bytes)| {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
