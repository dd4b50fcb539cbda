//! What any client gets.

use std::{io::BufRead, net::SocketAddr};

use serde_json::{Value, json};

use super::{TITLE, assert_whole, csv, role};
use crate::{
    databases::{Kind, Scratch},
    http::{Response, send},
    process::Process,
};

crate::on_each_database!(an_export_is_followed_resumed_and_downloaded);

fn an_export_is_followed_resumed_and_downloaded(kind: Kind) {
    let database = Scratch::new(kind);
    let mut web = Process::start(role("web", &database));
    let mut visitor = Visitor::new(&web);
    let id = visitor.start(TITLE, 6_000);
    assert_eq!(visitor.send("GET", &id, "download").status, 409);

    let mut events = visitor.events(&id, None);
    assert_eq!(events.next().unwrap().data, "ready");
    let _worker = Process::start(role("worker", &database));
    let mut seen: Vec<_> = events.by_ref().take(5).collect();
    // The open stream does not hold it up, and another process takes over.
    web.terminate();
    let web = Process::start(role("web", &database));
    visitor.address = web.address();
    let last = seen.iter().rev().find_map(|event| event.id.clone());
    seen.extend(visitor.events(&id, last.as_deref()));

    assert_whole(&log_of(&seen));
    assert_eq!(log_of(&seen).len(), 7);
    let status = seen.iter().rfind(|event| event.name == "status").unwrap();
    assert_eq!(status.data["progress"], json!({ "amount": 6000.0, "unit": "rows" }));
    assert_eq!(seen.last().unwrap().data, "finished");
    assert_eq!(log_of(&visitor.events(&id, None).collect::<Vec<_>>()), log_of(&seen));

    let download = visitor.send("GET", &id, "download");
    assert_eq!(download.header("content-type"), Some("text/csv; charset=utf-8"));
    assert_eq!(download.text(), csv(6_000));
    assert_eq!(visitor.send("POST", &id, "cancel").status, 409);
    assert_eq!(visitor.list(), json!([{ "id": id, "title": TITLE, "state": "finished" }]));
}

crate::on_each_database!(only_its_visitor_sees_and_cancels_an_export);

fn only_its_visitor_sees_and_cancels_an_export(kind: Kind) {
    let database = Scratch::new(kind);
    let [web, _worker] = ["web", "worker"].map(|name| Process::start(role(name, &database)));
    let (visitor, stranger) = (Visitor::new(&web), Visitor::new(&web));
    let nobody = Visitor { address: web.address(), cookie: "Cookie: export_visitor=".into() };
    let id = visitor.start(TITLE, 500_000);
    let mut events = visitor.events(&id, None);
    events.find(|event| event.name == "log").unwrap();

    for (method, action) in [("GET", "events"), ("POST", "cancel"), ("GET", "download")] {
        assert_eq!(stranger.send(method, &id, action).status, 404);
        assert_eq!(nobody.send(method, &id, action).status, 401);
        assert_eq!(visitor.send(method, "nonsense", action).status, 400);
    }
    assert_eq!(stranger.list(), json!([]));

    assert_eq!(visitor.send("POST", &id, "cancel").status, 202);
    let rest: Vec<_> = events.collect();
    assert!(rest.iter().any(|event| event.name == "cancelling"));
    assert_eq!(log_of(&rest).last().unwrap(), "Stopped: cancelled by the visitor");
    assert_eq!(rest.last().unwrap().data, "aborted");
    assert_eq!(visitor.send("GET", &id, "download").status, 409);
}

#[cfg(feature = "sqlite")]
#[test]
fn with_no_role_and_no_set_up_it_runs_both_and_keeps_titles_as_text() {
    let mut command = crate::programs::example("export");
    command.env_remove("DATABASE_URL").env_remove("TABLE_PREFIX");
    let mut both = Process::start(command);
    let visitor = Visitor::new(&both);
    assert!(visitor.address.ip().is_loopback());
    for (title, rows) in [("", 1), (&*"x".repeat(81), 1), ("x", 0), ("x", 500_001)] {
        assert_eq!(visitor.order(title, rows).status, 400);
    }

    let title = "é\"\r\n\r\nid: 9";
    let id = visitor.start(title, 1);
    let log = log_of(&visitor.events(&id, None).collect::<Vec<_>>());
    assert!(log[0].contains(title), "{log:?}");
    assert_eq!(
        visitor.send("GET", &id, "download").header("content-disposition"),
        Some("attachment; filename*=UTF-8''%C3%A9%22%0D%0A%0D%0Aid%3A%209.csv"),
    );

    // A long export does not hold up the worker's drain.
    let id = visitor.start(TITLE, 500_000);
    visitor.events(&id, None).find(|event| event.name == "log").unwrap();
    both.terminate();
    assert!(both.output().ends_with("drained\n"));
}

struct Visitor {
    address: SocketAddr,
    cookie: String,
}

#[derive(Default)]
struct Event {
    name: String,
    id: Option<String>,
    data: Value,
}

impl Visitor {
    fn new(web: &Process) -> Self {
        let page = send(web.address(), "GET / HTTP/1.0", &[], None).unwrap();
        let (cookie, _) = page.header("set-cookie").unwrap().split_once(';').unwrap();
        Self { address: web.address(), cookie: format!("Cookie: other=1; {cookie}") }
    }

    fn request(&self, line: &str, header: Option<String>, body: Option<Value>) -> Response {
        let headers: Vec<_> = header.into_iter().chain([self.cookie.clone()]).collect();
        send(self.address, &format!("{line} HTTP/1.0"), &headers, body).unwrap()
    }

    fn send(&self, method: &str, id: &str, action: &str) -> Response {
        self.request(&format!("{method} /exports/{id}/{action}"), None, None)
    }

    fn order(&self, title: &str, rows: u32) -> Response {
        self.request("POST /exports", None, Some(json!({ "title": title, "rows": rows })))
    }

    fn start(&self, title: &str, rows: u32) -> String {
        self.order(title, rows).json()["id"].as_str().unwrap().to_owned()
    }

    fn list(&self) -> Value {
        self.request("GET /exports", None, None).json()
    }

    fn events(&self, id: &str, after: Option<&str>) -> impl Iterator<Item = Event> + use<> {
        let after = after.map(|id| format!("Last-Event-ID: {id}"));
        let response = self.request(&format!("GET /exports/{id}/events"), after, None);
        assert_eq!(response.header("content-type"), Some("text/event-stream"));
        let mut event = Event::default();
        response.body.lines().filter_map(move |line| {
            let line = line.unwrap();
            match line.split_once(": ") {
                Some(("event", name)) => event.name = name.into(),
                Some(("id", id)) => event.id = Some(id.into()),
                Some(("data", json)) => event.data = serde_json::from_str(json).unwrap(),
                _ if line.is_empty() && !event.name.is_empty() => {
                    return Some(std::mem::take(&mut event));
                }
                _ => {}
            }
            None
        })
    }
}

fn log_of(events: &[Event]) -> Vec<String> {
    let lines = events.iter().filter(|event| event.name == "log");
    lines.map(|event| event.data.as_str().unwrap().to_owned()).collect()
}
