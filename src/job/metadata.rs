use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, check_size};

const MAX_BYTES: usize = 8 * 1024;

const OWN_PREFIX: &str = "afterward.";
/// Marks a call that has only one attempt.
pub(crate) const ONCE: &str = "afterward.once";

/// A small string map (tenant, request id, trace parent) that travels with a call, and that the
/// calls which it makes inherit.
///
/// Keys and values together may take 8 KiB. `Debug` shows only the keys. Keys that start with
/// `afterward.` are the library's, and are not inherited.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Metadata(
    /// `None` when empty, so that a call without metadata allocates nothing.
    Option<Arc<BTreeMap<String, String>>>,
);

impl Metadata {
    /// An empty map.
    pub const fn new() -> Self {
        Self(None)
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.as_ref()?.get(key).map(String::as_str)
    }

    /// Sets the value under `key`.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Into<String>) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(key.into(), value.into());
    }

    /// Removes `key`, and gives its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        let value = Arc::make_mut(self.0.as_mut()?).remove(key);
        self.0.take_if(|map| map.is_empty());
        value
    }

    /// The entries, ordered by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|map| map.iter()).map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// What the calls of a job with this metadata start from.
    pub(crate) fn inheritance(&self) -> Self {
        let mut inherited = self.clone();
        self.iter()
            .filter(|(key, _)| key.starts_with(OWN_PREFIX))
            .for_each(|(key, _)| drop(inherited.remove(key)));
        inherited
    }

    /// Adds `other`'s entries, which win over those here.
    pub(crate) fn overlay(&mut self, other: &Self) {
        other.iter().for_each(|(key, value)| self.insert(key, value));
    }

    pub(crate) fn bytes(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    pub(crate) fn check_size(&self) -> Result<(), Error> {
        let bytes = self.bytes();
        check_size("the call's metadata", bytes, MAX_BYTES)
            .map_err(|error| error.followed_by("pass large values as arguments"))
    }
}

impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|(key, _)| key)).finish()
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_deref().unwrap_or(&BTreeMap::new()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let map = BTreeMap::deserialize(deserializer)?;
        Ok(Self((!map.is_empty()).then(|| Arc::new(map))))
    }
}
