use std::{
    ops::Deref,
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{Keys, Metadata, Owner, names};
use crate::error::Error;

/// What one call sets for itself. What it leaves unset comes from its function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chosen {
    pub priority: Option<u32>,
    pub tube: Option<Arc<str>>,
    pub metadata: Metadata,
    pub owner: Option<Owner>,
    pub expiry: Option<Expiry>,
    pub keys: Option<Arc<Keys>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expiry {
    /// From when the job is made.
    After(Duration),
    At(SystemTime),
}

/// [`Chosen`] in one word, since most calls choose nothing and every call is copied a few times.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options(Option<Arc<Chosen>>);

impl Options {
    pub const NONE: Self = Self(None);

    #[inline]
    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub fn change(&mut self) -> &mut Chosen {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    pub fn is_serial(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.serial.is_some())
    }

    /// Whether thousands of these may be kept for a while at no great cost.
    #[inline]
    pub fn is_small(&self) -> bool {
        self.0.as_ref().is_none_or(|own| own.keys.is_none() && own.metadata.bytes() <= 256)
    }

    pub fn check(&self) -> Result<(), Error> {
        self.tube.as_deref().map_or(Ok(()), names::check_tube)?;
        self.owner.map_or(Ok(()), Owner::check)?;
        self.keys.as_deref().map_or(Ok(()), Keys::check)?;
        self.metadata.check_size()
    }
}

impl From<Chosen> for Options {
    fn from(chosen: Chosen) -> Self {
        let Chosen { priority, tube, metadata, owner, expiry, keys } = &chosen;
        let is_empty = priority.is_none()
            && tube.is_none()
            && metadata.is_empty()
            && owner.is_none()
            && expiry.is_none()
            && keys.is_none();
        Self((!is_empty).then(|| Arc::new(chosen)))
    }
}

impl Deref for Options {
    type Target = Chosen;

    #[inline]
    fn deref(&self) -> &Chosen {
        static NOTHING: Chosen = Chosen {
            priority: None,
            tube: None,
            metadata: Metadata::new(),
            owner: None,
            expiry: None,
            keys: None,
        };
        self.0.as_deref().unwrap_or(&NOTHING)
    }
}
