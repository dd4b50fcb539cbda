use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{
    Access, PATH, RequestHeaders, attempt,
    headers::METADATA_KEY,
    refusal::{Refusal, check_origin, read_body},
};
use crate::{ByName, Func, Queue};

/// The most that arguments may take, and room for what is around them.
const MAX_BODY_BYTES: usize = (1 << 20) + 4096;

/// How long Cloud Tasks and App Engine wait for an answer by default.
const DEFAULT_RUN_LIMIT: Duration = Duration::from_mins(10);

/// Makes the router that takes `POST`s of `{"function": name, "arguments": {..}}` at [`PATH`].
///
/// ```
/// use afterward::http::{Access, Invoker};
///
/// #[afterward::func]
/// async fn resize(image: u64) {}
///
/// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
/// # let (queue, token) = (afterward::Queue::builder().build()?, "0123456789abcdef");
/// let invoker = Invoker::new(&queue, Access::token(token)?).enqueue(&RESIZE);
/// let app: axum::Router = axum::Router::new().merge(invoker.router());
/// # Ok(()) }
/// ```
#[must_use]
pub struct Invoker {
    queue: Queue,
    access: Access,
    functions: HashMap<String, (Func<ByName>, Mode)>,
    run_limit: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Enqueue,
    Run,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `function` and `arguments`")]
struct Invocation<'a> {
    function: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl Invoker {
    /// It invokes no function until one is listed.
    pub fn new(queue: &Queue, access: Access) -> Self {
        let (queue, functions) = (queue.clone(), HashMap::new());
        Self { queue, access, functions, run_limit: DEFAULT_RUN_LIMIT }
    }

    /// Lists a function, with its options. A request makes an ordinary call, and is answered with 202
    /// and the job's id.
    pub fn enqueue(self, function: impl Into<Func<ByName>>) -> Self {
        self.list(function.into(), Mode::Enqueue)
    }

    /// Lists a function for a push queue, which does the retrying. A request makes
    /// [one attempt](Func::once), and is answered when that is over: with 200 if it succeeded or
    /// failed for good, and with a 5xx if it should be tried again.
    pub fn run(self, function: impl Into<Func<ByName>>) -> Self {
        self.list(function.into().once(), Mode::Run)
    }

    /// How long a request waits for a [`run`](Self::run) before it cancels that; ten minutes by default.
    pub fn run_limit(self, time: Duration) -> Self {
        Self { run_limit: time, ..self }
    }

    fn list(mut self, function: Func<ByName>, mode: Mode) -> Self {
        for name in function.aliases().iter().copied().chain([function.name()]) {
            self.functions.insert(name.to_owned(), (function.on(&self.queue), mode));
        }
        self
    }

    /// To merge into the application's.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        Router::new().route(PATH, post(invoke)).with_state(Arc::new(self))
    }
}

async fn invoke(
    State(invoker): State<Arc<Invoker>>,
    request: Request,
) -> Result<Response, Refusal> {
    let (request, body) = request.into_parts();
    invoker.access.admit(&request).await?;
    check_origin(&request.headers)?;
    let body = read_body(body, MAX_BODY_BYTES).await?;
    let invocation: Invocation<'_> = serde_json::from_slice(&body).map_err(|error| {
        Refusal(StatusCode::BAD_REQUEST, format!("the body is not the JSON of a call: {error}"))
    })?;
    let (function, mode) = invoker.functions.get(&invocation.function).ok_or_else(|| {
        let name: String = invocation.function.chars().take(200).collect();
        Refusal(StatusCode::NOT_FOUND, format!("no function named {name:?} can be invoked here"))
    })?;
    if invoker.queue.is_closed() {
        return Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, "the queue is shut down".into()));
    }

    let (mut function, headers) = (function.clone(), RequestHeaders::parse(&request.headers));
    if headers != RequestHeaders::default() {
        function = function.metadata(METADATA_KEY, json!(headers).to_string());
    }
    let ticket = function.call(invocation.arguments.map_or("{}", RawValue::get)).await?;
    if *mode == Mode::Run {
        return attempt::answer(&invoker.queue, ticket, invoker.run_limit).await;
    }
    let accepted = json!({ "id": ticket.id(), "joined": ticket.joined() });
    Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
}

impl fmt::Debug for Invoker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invoker").field("functions", &self.functions.keys()).finish_non_exhaustive()
    }
}
