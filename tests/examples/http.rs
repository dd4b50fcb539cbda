//! Just enough of an HTTP client for the examples and for ChromeDriver.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use serde_json::Value;

pub struct Response {
    pub status: u16,
    headers: Vec<String>,
    pub body: BufReader<TcpStream>,
}

/// `line` is the request's first. Chunks are not decoded, so a stream must be asked for in HTTP/1.0.
pub fn send(
    address: SocketAddr,
    line: &str,
    headers: &[String],
    body: Option<Value>,
) -> io::Result<Response> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    let body = body.map_or_default(|json| json.to_string());
    let mut head = vec![line.to_owned(), format!("Host: {address}")];
    head.extend([
        "Content-Type: application/json".into(),
        format!("Content-Length: {}", body.len()),
    ]);
    head.extend_from_slice(headers);
    stream.write_all(format!("{}\r\n\r\n{body}", head.join("\r\n")).as_bytes())?;

    let mut body = BufReader::new(stream);
    let lines = body.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let headers = lines.collect::<io::Result<Vec<_>>>()?;
    let status = headers.first().and_then(|line| line.split(' ').nth(1)?.parse().ok());
    Ok(Response { status: status.ok_or(io::ErrorKind::InvalidData)?, headers, body })
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().filter_map(|line| line.split_once(':'));
        headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn text(self) -> String {
        let length = self.header("content-length").unwrap().parse().unwrap();
        io::read_to_string(self.body.take(length)).unwrap()
    }

    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }
}
