//! Opens a queue's connections. In an outage, all of its links together try about once a second.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{
    driver::{Lent, Source, explain},
    patience::{retrying, within},
    script::Statement,
};
use crate::{contain::lock, error::Error};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Dialer {
    pub source: Arc<dyn Source>,
    /// No pooler is in between, so a session's statements and settings last.
    pub is_direct: bool,
    /// Never held across an await, since links on two runtimes share it.
    last_failure: Mutex<Option<Failure>>,
}

struct Failure {
    at: Instant,
    error: Error,
    pause: Duration,
    next_try: Instant,
}

impl Dialer {
    pub fn new(source: Arc<dyn Source>, is_direct: bool) -> Arc<Self> {
        Arc::new(Self { source, is_direct, last_failure: Mutex::default() })
    }

    pub async fn open(&self, borrows: bool) -> Result<Box<dyn Lent>, Error> {
        self.wait_for_turn().await?;
        let opened = if borrows { within(self.source.open(true)).await } else { self.dial().await };
        // A pool that is only busy says nothing about the server.
        let is_news = !matches!(opened, Err(sqlx::Error::PoolTimedOut));
        let opened = opened.map_err(|error| explain(self.source.dialect(), error));
        if is_news {
            let mut last = lock(&self.last_failure);
            let pause = last.as_ref().map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last.pause * 2));
            *last = opened.as_ref().err().map(|error| {
                let at = Instant::now();
                Failure { at, error: error.duplicate(), pause, next_try: at + pause }
            });
        }
        opened
    }

    /// Fails if another link's try fails meanwhile.
    async fn wait_for_turn(&self) -> Result<(), Error> {
        let asked = Instant::now();
        loop {
            match &mut *lock(&self.last_failure) {
                None => return Ok(()),
                Some(last) if last.at > asked => return Err(last.error.duplicate()),
                Some(last) if last.next_try <= Instant::now() => {
                    last.next_try = Instant::now() + last.pause;
                    return Ok(());
                }
                Some(_) => {}
            }
            sleep(FIRST_PAUSE / 2).await;
        }
    }

    async fn dial(&self) -> sqlx::Result<Box<dyn Lent>> {
        let dialect = self.source.dialect();
        let dial = || async {
            let mut connection = self.source.open(false).await?;
            if let Some(settings) = dialect.session_settings().filter(|_| self.is_direct) {
                connection.session().run(&Statement::plain(settings)).await?;
            }
            Ok(connection)
        };
        retrying(dialect, dial).await
    }
}
