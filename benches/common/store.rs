//! Empty queues on one store.

use std::{cell::Cell, time::Duration};

use afterward::{Builder, Queue};
use anyhow::Result;

use crate::database::DatabaseServer;

pub struct Store {
    /// With its URL.
    server: Option<(DatabaseServer, String)>,
    queues: Cell<usize>,
}

impl Store {
    pub fn start(name: &str) -> Result<Self> {
        let mut store = Self { server: None, queues: Cell::new(0) };
        if name != "Memory" {
            let server = DatabaseServer::new(name)?;
            let url = server.up()?;
            store.server = Some((server, url));
        }
        Ok(store)
    }

    pub fn is_memory(&self) -> bool {
        self.server.is_none()
    }

    /// On a database, it has tables of its own.
    pub async fn new_queue(&self, builder: Builder) -> Result<Queue> {
        self.queues.set(self.queues.get() + 1);
        self.join(builder).await
    }

    /// The URL and the table prefix of the last new queue.
    pub fn place(&self) -> Option<(&str, String)> {
        self.server.as_ref().map(|(_, url)| (url.as_str(), format!("bench{}_", self.queues.get())))
    }

    /// On a database, it shares the tables of the last new queue.
    pub async fn join(&self, builder: Builder) -> Result<Queue> {
        Ok(match self.place() {
            Some((url, prefix)) => builder.table_prefix(prefix).connect(url).await?,
            None => builder.capacity(usize::MAX).build()?,
        })
    }
}

/// So that its background work does not disturb the next case.
pub async fn close(queue: Queue) -> Result<()> {
    queue.shutdown(Duration::from_secs(60)).await?;
    Ok(())
}
