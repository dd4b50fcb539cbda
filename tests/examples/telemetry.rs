//! Runs the `telemetry` example's two processes as a user would.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::{process::Process, programs::example, signals::wait_for};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

#[test]
fn a_trace_goes_from_a_request_to_another_process_and_both_export_metrics() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}", folder.path().join("jobs.db").display());
    let start = |role| {
        let mut command = example("telemetry");
        command.arg(role).env("DATABASE_URL", &url);
        Process::start(command)
    };
    let mut web = start("web");
    let parents = [format!("traceparent: 00-{TRACE}-{CALLER}-01\r\n"), "traceparent: x\r\n".into()];
    for headers in parents.iter().chain([&String::new()]) {
        let answer = ask(&web, "POST /signup/7", headers);
        assert!(answer.contains(" 202 Accepted"), "{answer}");
    }
    until_metric(&web, r#"afterward_calls_total{function="welcome"} 3"#);
    until_metric(&web, r#"afterward_jobs{state="ready"} 3"#);

    let mut worker = start("worker");
    until_metric(&worker, r#"afterward_attempts_total{function="welcome",outcome="finished"} 3"#);
    until_metric(&worker, r#"afterward_wait_seconds_count{function="welcome"} 3"#);
    until_metric(&worker, r#"afterward_run_seconds_bucket{function="welcome",le="600"} 3"#);
    until_metric(&web, r#"afterward_jobs{state="ready"} 0"#);
    assert!(!ask(&web, "GET /metrics", "").contains("afterward_attempts_total{"));
    web.terminate();
    worker.terminate();

    let (requests, work) = (spans(&web), spans(&worker));
    let [continued, malformed, fresh] = &requests[..] else { panic!("{requests:?}") };
    assert_eq!((&*continued.trace, &*continued.parent), (TRACE, CALLER));
    assert_eq!([&*malformed.parent, &*fresh.parent], ["0000000000000000"; 2]);
    assert!(fresh.trace != TRACE && fresh.trace != malformed.trace, "{requests:?}");
    assert_eq!(work.len(), 6, "{work:?}");
    for request in &requests {
        let child_of = |parent: &Span| {
            let is_child = |span: &&Span| span.trace == parent.trace && span.parent == parent.id;
            work.iter().find(is_child).unwrap_or_else(|| panic!("none for {parent:?}: {work:?}"))
        };
        let attempt = child_of(request);
        let names = [&*request.name, &*attempt.name, &*child_of(attempt).name];
        assert_eq!(names, ["signup", "welcome", "send_mail"]);
    }
}

#[derive(Debug)]
struct Span {
    name: String,
    trace: String,
    id: String,
    parent: String,
}

fn spans(process: &Process) -> Vec<Span> {
    let span = |line: &str| {
        let mut words = line.strip_prefix("span ")?.split([' ', '=']).map(String::from);
        let (name, trace) = (words.next()?, words.nth(1)?);
        Some(Span { name, trace, id: words.nth(1)?, parent: words.nth(1)? })
    };
    process.output().lines().filter_map(span).collect()
}

fn ask(process: &Process, request: &str, headers: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(process.address()).unwrap(), String::new());
    stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn until_metric(process: &Process, line: &str) {
    wait_for(line, || ask(process, "GET /metrics", "").lines().position(|own| own == line));
}
