use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};

/// The digest of an owner's key, which is all that is kept of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Owner([u8; 32]);

impl Owner {
    pub fn of(key: &str) -> Self {
        // Keyed, so that it matches no plain hash of the same key in the application's own tables.
        Self(hmac_sha256::HMAC::mac(key, "afterward owner"))
    }

    /// An empty key is what a missing header or variable looks like, and must own nothing.
    pub fn check(self) -> Result<(), Error> {
        if self == Self::of("") {
            return Err(Error::new(ErrorKind::InvalidInput, "an owner's key must not be empty"));
        }
        Ok(())
    }

    #[cfg(feature = "sql")]
    pub fn to_hex(self) -> String {
        hex::encode(self.0)
    }
}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Owner(..)")
    }
}
