//! A web page for watching and repairing a queue, with the feature `dashboard`. See [`Dashboard`].

mod api;
mod census;
mod guard;
mod page;

use std::sync::Arc;

use axum::{
    Router, middleware,
    routing::{get, post},
};

use self::census::Census;
use crate::{Queue, http::Access};

/// Makes the router that serves the dashboard and its JSON API, under any prefix.
///
/// ```
/// use afterward::{dashboard::Dashboard, http::Access};
///
/// # #[tokio::main] async fn main() -> Result<(), afterward::Error> {
/// # let (queue, token) = (afterward::Queue::builder().build()?, "0123456789abcdef");
/// let dashboard = Dashboard::new(&queue, Access::token(token)?);
/// let app: axum::Router = axum::Router::new().nest_service("/jobs", dashboard.router::<()>());
/// # Ok(()) }
/// ```
///
/// With a token, open `/jobs?token=...`. The browser then keeps a cookie in its place.
///
/// To axum, `/jobs/` is another path. `nest_service("/jobs", dashboard.router::<()>())` serves both.
#[derive(Debug)]
#[must_use]
pub struct Dashboard {
    queue: Queue,
    access: Access,
    is_read_only: bool,
    census: Arc<Census>,
}

impl Dashboard {
    /// Whoever `access` admits sees every job's arguments, messages and result.
    pub fn new(queue: &Queue, access: Access) -> Self {
        Self { queue: queue.clone(), access, is_read_only: false, census: Arc::default() }
    }

    /// Refuses every change, and shows no way to make one.
    pub fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// To nest in the application's, or to serve alone.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let dashboard = Arc::new(self);
        Router::new()
            .route("/", get(page::index))
            .route("/assets/{asset}", get(page::asset))
            .route("/api/overview", get(api::overview))
            .route("/api/activity", get(api::activity))
            .route("/api/schedules", get(api::schedules))
            .route("/api/jobs", get(api::jobs))
            .route("/api/jobs/{job}", get(api::job))
            .route("/api/jobs/{job}/messages", get(api::messages))
            .route("/api/jobs/{job}/result", get(api::result))
            .route("/api/jobs/{job}/{action}", post(api::act_on_job))
            .route("/api/actions/{action}", post(api::act_on_filter))
            .route("/api/tubes/{action}", post(api::act_on_tube))
            .route_layer(middleware::from_fn_with_state(dashboard.clone(), guard::guard))
            .with_state(dashboard)
    }
}
