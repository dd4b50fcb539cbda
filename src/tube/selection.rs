//! Which tubes a client uses and watches.

use std::{collections::BTreeSet, sync::Arc};

use super::{Tube, on_backend};
use crate::{
    error::{Error, ErrorKind},
    job::{hand::Names, names},
};

#[derive(Clone, Debug)]
pub(super) struct Selection {
    pub used: Arc<str>,
    /// Never empty.
    pub watched: Names,
}

/// Its names are valid, and each makes a difference.
#[derive(Debug)]
pub(super) enum Change {
    Use(Arc<str>),
    Watch(BTreeSet<Arc<str>>),
    Ignore(BTreeSet<Arc<str>>),
}

impl Default for Selection {
    fn default() -> Self {
        let used = Arc::<str>::from(names::DEFAULT_TUBE);
        Self { watched: Arc::new([used.clone()].into()), used }
    }
}

impl Selection {
    pub fn apply(&mut self, change: &Change) {
        let watched = Arc::make_mut(&mut self.watched);
        match change {
            Change::Use(name) => self.used = name.clone(),
            Change::Watch(names) => watched.extend(names.iter().cloned()),
            Change::Ignore(names) => names.iter().for_each(|name| _ = watched.remove(name)),
        }
    }
}

pub(super) fn checked(
    names: impl IntoIterator<Item: AsRef<str>>,
    check: fn(&str) -> Result<(), Error>,
) -> Result<BTreeSet<Arc<str>>, Error> {
    names.into_iter().map(|name| check(name.as_ref()).map(|()| name.as_ref().into())).collect()
}

impl Tube {
    /// The tube that jobs are put into, peeked at and kicked in.
    pub fn using(&self) -> &str {
        &self.selection().used
    }

    /// The tubes that jobs are reserved from, ordered by name.
    pub fn watching(&self) -> Vec<&str> {
        self.selection().watched.iter().map(|name| &**name).collect()
    }

    /// Uses this tube from now on. A name is 1 to 200 ASCII letters, digits or any of `-+/;.$_()`,
    /// and does not start with a hyphen. Case matters.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name.
    pub async fn use_tube(&mut self, name: impl AsRef<str>) -> Result<(), Error> {
        names::check_tube(name.as_ref())?;
        self.select(Change::Use(name.as_ref().into())).await.map(drop)
    }

    /// Also watches this tube, and gives how many are watched.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name.
    pub async fn watch(&mut self, name: impl AsRef<str>) -> Result<usize, Error> {
        self.watch_many([name]).await
    }

    /// [`watch`](Self::watch) for all of these tubes, or on an error for none.
    ///
    /// # Errors
    /// As for `watch`.
    pub async fn watch_many(
        &mut self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<usize, Error> {
        let mut names = checked(names, names::check_tube)?;
        names.retain(|name| !self.selection().watched.contains(name));
        self.select(Change::Watch(names)).await
    }

    /// Stops watching this tube, and gives how many are still watched.
    ///
    /// # Errors
    /// `InvalidInput` for a bad name. `NotIgnored` if no tube would be left.
    pub async fn ignore(&mut self, name: impl AsRef<str>) -> Result<usize, Error> {
        self.ignore_many([name]).await
    }

    /// [`ignore`](Self::ignore) for all of these tubes, or on an error for none.
    ///
    /// # Errors
    /// As for `ignore`.
    pub async fn ignore_many(
        &mut self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<usize, Error> {
        let mut names = checked(names, names::check_tube)?;
        names.retain(|name| self.selection().watched.contains(name));
        if names.len() == self.selection().watched.len() {
            let message = "the last watched tube cannot be ignored; watch another one first";
            return Err(Error::new(ErrorKind::NotIgnored, message));
        }
        self.select(Change::Ignore(names)).await
    }

    async fn select(&mut self, change: Change) -> Result<usize, Error> {
        on_backend!(&mut self.backend, |backend| backend.select(change).await)?;
        Ok(self.selection().watched.len())
    }
}
