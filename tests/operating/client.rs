//! Requests to a router, without a socket.

use afterward::{
    JobId, JobState, Queue,
    http::{Access, Invoker, PATH},
};
use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, Request},
};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::site::{linger, soon, until};

pub const TOKEN: &str = "a+token/for-the-tests";
pub const BEARER: (&str, &str) = ("authorization", "Bearer a+token/for-the-tests");
pub const JSON: (&str, &str) = ("content-type", "application/json");

pub fn access() -> Access {
    Access::token(TOKEN).unwrap()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// `request` is a method and a path. Nothing is sent until the future is polled.
pub fn send<B: Into<Body>>(
    router: &Router,
    request: &str,
    headers: &[(&str, &str)],
    body: B,
) -> impl Future<Output = Answer> + Send + use<B> {
    let (method, path) = request.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = router.clone().oneshot(request.body(body.into()).unwrap());
    async {
        let (head, body) = soon("an answer", response).await.unwrap().into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }
}

pub fn invoker(queue: &Queue) -> Invoker {
    Invoker::new(queue, access())
}

pub fn post<B: Into<Body>>(router: &Router, body: B) -> impl Future<Output = Answer> + use<B> {
    send(router, &format!("POST {PATH}"), &[BEARER], body)
}

pub fn invoke(
    router: &Router,
    function: &str,
    arguments: Value,
) -> impl Future<Output = Answer> + use<> {
    post(router, json!({ "function": function, "arguments": arguments }).to_string())
}

/// Waits until a request has made a job in this state, and is waiting for it.
pub async fn until_one_is(queue: &Queue, state: JobState) {
    until("a request's job", async || queue.count(state).await.unwrap() == 1).await;
    linger().await; // A job can be seen before its caller hears that it is stored.
}

impl Answer {
    /// Its body, once its status is checked.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!((self.status, self.header("content-type")), (status, JSON.1), "{self:?}");
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn id(&self, status: u16) -> JobId {
        self.json(status)["id"].as_str().unwrap().parse().unwrap()
    }

    /// Empty if it has none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, word: &str) {
        let body = self.json(status);
        assert!(body["error"].as_str().unwrap().contains(word), "{word:?} is not in {body}");
    }
}
