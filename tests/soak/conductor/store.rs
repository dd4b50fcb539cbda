//! A database of the soak's own, and the way to take it away.

use std::{path::Path, sync::Arc, time::Duration};

use afterward::Queue;
use tempfile::TempDir;
use tokio::{task::spawn_blocking, time::sleep};

use crate::{databases::Kind, pool::Pool, server::Server};

pub struct Database {
    pub url: String,
    pub pool: Pool,
    /// `None` for SQLite.
    server: Option<Arc<Server>>,
}

impl Database {
    /// A server's folder goes in `servers`, where the server's user can reach it.
    pub async fn create(kind: Kind, folder: &Path, servers: &Path) -> Self {
        let server = (kind != Kind::Sqlite).then(|| {
            let folder =
                TempDir::with_prefix_in(format!("{kind:?}-server-").to_lowercase(), servers);
            Arc::new(Server::in_folder(kind, folder.unwrap()))
        });
        let url = match &server {
            None => format!("sqlite://{}", folder.join("jobs.db").display()),
            // Unoptimized TLS would take much of the soak's share of the machine.
            Some(server) if kind == Kind::Postgres => format!("{}?sslmode=disable", server.url),
            Some(server) => server.url.clone(),
        };
        drop(Queue::builder().concurrency(0).connect(&url).await.unwrap());
        let pool = Pool::new(&url, 1);
        pool.create_tables().await;
        Self { url, pool, server }
    }

    pub async fn take_away(&self, time: Duration) {
        let Some(server) = self.server.clone() else {
            let _lock = self.pool.lock("UPDATE soak_pulses SET beats = 0".to_owned()).await;
            return sleep(time).await;
        };
        let restart = move || {
            server.crash();
            std::thread::sleep(time);
            server.restart();
        };
        spawn_blocking(restart).await.unwrap();
    }
}
