//! Pauses tubes for all workers.

use std::time::Duration;

use crate::{
    error::Error,
    job::{hand::PLAIN, names::check_tube},
    queue::{Queue, on_store},
};

impl Queue {
    /// Starts no more jobs in this tube, in any process, until it is [resumed](Self::resume_tube).
    /// Those that are running go on, and calls are still accepted. The tube need not have any.
    ///
    /// With a database the pause is stored, and this takes a quarter of a second, by when every
    /// worker knows of it.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name, and those of the database.
    pub async fn pause_tube(&self, name: impl AsRef<str>) -> Result<(), Error> {
        self.set_pause(name.as_ref(), Duration::MAX).await?;
        #[cfg(feature = "sql")]
        if self.sql().is_some() {
            self.memory().sleep(crate::store::sql::PAUSE_NOTICE).await;
        }
        Ok(())
    }

    /// Ends a tube's pause, if it has one.
    ///
    /// # Errors
    /// As for [`pause_tube`](Self::pause_tube).
    pub async fn resume_tube(&self, name: impl AsRef<str>) -> Result<(), Error> {
        self.set_pause(name.as_ref(), Duration::ZERO).await
    }

    /// The tubes that are paused, by name.
    ///
    /// # Errors
    /// Only those of the database.
    pub async fn paused_tubes(&self) -> Result<Vec<String>, Error> {
        let mut names = on_store!(self.memory(), desk.paused_tubes())?;
        names.sort_unstable();
        Ok(names)
    }

    pub(super) async fn set_pause(&self, tube: &str, time: Duration) -> Result<(), Error> {
        check_tube(tube)?;
        on_store!(self.memory(), desk.pause(tube, time))?;
        self.memory().lobby.ring(PLAIN, tube);
        self.memory().lobby.ring_finders();
        Ok(())
    }
}
