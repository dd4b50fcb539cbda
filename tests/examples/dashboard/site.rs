//! A queue, its dashboard on loopback, and a browser to look at it.

use std::{
    net::SocketAddr,
    ops::Deref,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU16, Ordering},
    },
    time::Duration,
};

use afterward::{JobContext, JobId, JobState, Queue, Schedule, Status, dashboard::Dashboard};
use axum::{
    Router,
    extract::Request,
    http::StatusCode,
    middleware::{self, Next},
    response::IntoResponse,
};
use tokio::{net::TcpListener, runtime::Runtime};

use crate::{browser::Browser, signals::wait_for};

pub const TOKEN: &str = "0123456789abcdef";
pub const HOUR: Duration = Duration::from_hours(1);

#[afterward::func(tube = "mail")]
pub async fn echo(number: u64) -> anyhow::Result<u64> {
    Ok(number)
}

/// A kick lets it succeed.
#[afterward::func(retries = 0)]
pub async fn fail_once(ctx: JobContext) -> anyhow::Result<()> {
    let is_first = ctx.job().channels().await?.is_empty();
    ctx.job().post("log", "tried").await?;
    anyhow::ensure!(!is_first, "the printer is on fire");
    Ok(())
}

#[afterward::func]
pub async fn linger(ctx: JobContext) -> anyhow::Result<()> {
    ctx.job().set_status(Status::new("Lingering").progress(25.0, "%")).await?;
    ctx.job().post("log", "first").await?;
    anyhow::bail!("{:?}", ctx.cancelled().await)
}

/// It derefs to its browser.
pub struct Site {
    browser: Browser,
    pub queue: Queue,
    pub runtime: Runtime,
    pub address: SocketAddr,
    /// Unless it is 0, the status of every answer.
    pub failure: Arc<AtomicU16>,
    _turn: MutexGuard<'static, ()>,
}

/// Several browsers at once would starve a small machine.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn dashboard(queue: &Queue) -> Dashboard {
    Dashboard::new(queue, afterward::http::Access::token(TOKEN).unwrap())
}

impl Site {
    pub fn start() -> Self {
        Self::of(|queue| Router::new().nest("/jobs", dashboard(queue).router()))
    }

    pub fn of(app: impl FnOnce(&Queue) -> Router) -> Self {
        let (turn, runtime) = (take_turn(), Runtime::new().unwrap());
        let hourly = Schedule::every(HOUR).name("<i>hourly</i>");
        let builder = Queue::builder().runtime(runtime.handle().clone());
        let queue = builder.schedule(hourly, &ECHO, 0).build().unwrap();

        let failure = Arc::new(AtomicU16::new(0));
        let status = failure.clone();
        let app = app(&queue).layer(middleware::from_fn(move |request: Request, next: Next| {
            let status = StatusCode::from_u16(status.load(Ordering::SeqCst));
            async move {
                match status {
                    Ok(status) => status.into_response(),
                    Err(_) => next.run(request).await,
                }
            }
        }));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(axum::serve(listener, app).into_future());

        let site =
            Self { browser: Browser::start(), queue, runtime, address, failure, _turn: turn };
        site.resize(1300);
        site
    }

    pub fn resize(&self, width: u32) {
        let size = serde_json::json!({
            "width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": false,
        });
        self.devtools("Emulation.setDeviceMetricsOverride", size);
    }

    /// Follows a link with the token.
    pub fn enter(&self, path: &str, route: &str) {
        self.open(&format!("http://{}{path}?token={TOKEN}#/{route}", self.address));
    }

    pub fn go(&self, route: &str) {
        self.run(&format!("location.hash = {}", serde_json::json!(format!("#/{route}"))));
    }

    #[track_caller]
    pub fn must<T>(&self, work: impl Future<Output = Result<T, afterward::Error>>) -> T {
        self.runtime.block_on(work).unwrap()
    }

    pub fn delayed(&self, number: u64) -> JobId {
        self.must(ECHO.on(&self.queue).after(HOUR).call(number)).id()
    }

    pub fn buried(&self) -> JobId {
        let id = self.must(FAIL_ONCE.on(&self.queue).call()).id();
        self.until_state(id, JobState::Buried);
        id
    }

    #[track_caller]
    pub fn until_state(&self, id: JobId, state: JobState) {
        let job = self.queue.job(id);
        wait_for(&state.to_string(), || (self.must(job.state()) == state).then_some(()));
    }

    #[track_caller]
    pub fn until_shown(&self, selector: &str, text: &str) {
        let is_shown = || self.texts(selector).iter().any(|own| own.contains(text));
        wait_for(&format!("{text:?} in {selector}"), || is_shown().then_some(()));
    }

    #[track_caller]
    pub fn until_count(&self, selector: &str, count: usize) {
        let what = format!("{count} of {selector}");
        wait_for(&what, || (self.texts(selector).len() == count).then_some(()));
    }

    /// Clicks it once it is there.
    #[track_caller]
    pub fn choose(&self, selector: &str) {
        self.until_shown(selector, "");
        self.click(selector);
    }

    #[track_caller]
    pub fn assert_quiet(&self) {
        let mut complaints = self.complaints();
        // A refresh may cross the deletion of its job.
        complaints.retain(|text| !(text.contains("/api/jobs/") && text.contains("status of 404")));
        assert_eq!(complaints, [""; 0]);
    }
}

impl Deref for Site {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}
