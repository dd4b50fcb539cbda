//! Calls by name, with JSON arguments.

use std::sync::Arc;

use serde_json::Value;

use super::{Func, Signature};
use crate::{
    error::Error,
    json::Part,
    queue::{Request, Ticket},
    registry::{self, Output, Spec},
};

/// The shape of a [`Func`] that is known only by its name: JSON in, JSON out.
#[derive(Debug)]
pub enum ByName {}

impl Signature for ByName {
    type Arguments = Value;
    type Output = Value;
    type Target = Arc<str>;
}

impl Func<ByName> {
    /// The linked function with this name or alias, for when the name is only known at run time.
    ///
    /// ```
    /// #[afterward::func]
    /// async fn add(a: u32, b: u32) -> anyhow::Result<u32> {
    ///     Ok(a + b)
    /// }
    ///
    /// # #[tokio::main] async fn main() -> anyhow::Result<()> {
    /// # let _queue = afterward::testing::fresh();
    /// let ticket = afterward::Func::named("add").call(r#"{"a": 1, "b": 2}"#).await?;
    /// assert_eq!(ticket.wait().await?, 3);
    /// # Ok(()) }
    /// ```
    pub fn named(name: impl AsRef<str>) -> Self {
        Self { target: name.as_ref().into(), request: Request::PLAIN }
    }

    /// Calls the function later. `json` is an object keyed by parameter name, as text or as a
    /// [`serde_json::Value`].
    ///
    /// # Errors
    /// `UnknownFunction`; `BadJson` if the arguments do not fit the function; `TooLarge` past 1 MiB;
    /// and those of any call.
    pub fn call<J: ToString>(
        &self,
        json: J,
    ) -> impl Future<Output = Result<Ticket<Value>, Error>> + Send + use<J> {
        let (Self { target: name, request }, json) = (self.clone(), json.to_string());
        async move {
            let spec = registry::find(&name)?;
            Part::Arguments.check_size(spec.name, json.len())?;
            request.submit(spec.decode_arguments(&json)?, read)
        }
    }
}

fn read(spec: &Spec, output: &Output) -> Result<Value, Error> {
    match output {
        Output::Value(value) => Part::Result.decode(spec.name, &spec.encode_result(value)?),
        Output::Json(json) => Part::Result.decode(spec.name, json),
    }
}
