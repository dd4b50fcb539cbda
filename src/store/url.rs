//! Tells which database a URL is for. No message shows more of a URL than its scheme.

use crate::error::{Error, ErrorKind};

pub(crate) struct Url {
    /// The cargo feature that it needs.
    pub feature: &'static str,
    #[allow(dead_code, reason = "only a driver reads it")]
    pub text: String,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        let feature = match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => "sqlite",
            "postgres" | "postgresql" if rest.starts_with("//") => "postgres",
            "mysql" | "mariadb" if rest.starts_with("//") => "mysql",
            _ => {
                let message = "a database URL starts with sqlite://, postgres:// or mysql://, and \
                               this one does not";
                return Err(Error::new(ErrorKind::Config, message));
            }
        };
        Ok(Self { feature, text: format!("{feature}:{rest}") })
    }

    pub fn feature_is_off(&self) -> Error {
        let feature = self.feature;
        let message = format!(
            "this URL needs afterward's `{feature}` feature, which is off; turn it on with \
             `cargo add afterward --features {feature}`"
        );
        Error::new(ErrorKind::Config, message)
    }
}
